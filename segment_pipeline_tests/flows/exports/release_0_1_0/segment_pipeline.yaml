organization: Test Shop
destinations:
  csv:
    type: files
    path: out
    format: csv
  jsonl:
    type: files
    path: out
    format: jsonl
  parquet:
    type: files
    path: out
    format: parquet
state: state
activations:
  logins_csv:
    source:
      table: shop_wh.logins
    destination: csv
  logins_jsonl:
    source:
      table: shop_wh.logins
    destination: jsonl
  logins_parquet:
    source:
      table: shop_wh.logins
    destination: parquet
  by_id:
    source:
      table: shop_wh.by_id
    destination: csv
    holdout: 0.5
  a-b:
    source:
      table: shop_wh.ids
    destination: csv
    holdout: 0.5
  x y:
    source:
      table: shop_wh.ids
    destination: csv
    holdout: 0.5
  x-y:
    source:
      table: shop_wh.ids
    destination: csv
    holdout: 0.5
suppression:
  deletions: shop_wh.deletions
