organization: Test Shop
notifications:
  to:
  - data-team@shop.example
destinations:
  ads:
    type: google_ads
    advertiser_id: 123-456-7890
    accept_customer_match_terms: true
    endpoint: sandbox
  yahoo:
    type: yahoo
    mdm_id: 4711
    endpoint: sandbox
    gdpr: false
    gdpr_mode: oath_is_processor
  drop:
    type: files
    path: exports
identity:
  table: shop_wh.identities
suppression:
  opt_outs: shop_wh.opt_outs
  deletions: shop_wh.deletions
activations:
  mailing:
    source:
      table: shop_wh.mailing
    destination: drop
