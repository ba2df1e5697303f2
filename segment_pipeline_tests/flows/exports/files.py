"""Reads exports as a recipient would."""

import csv
import hashlib
import json

import pyarrow.parquet as pq


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def export(shop, header=None, rows=(), name="mail", **settings):
    shop.activation(name, header, rows, destination="drop", **settings)
    return shop.deliver(name)


def read(path):
    """Each row's cells that are not empty."""
    if path.suffix == ".parquet":
        rows = pq.read_table(path).to_pylist()
    else:
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))
    return [{name: cell for name, cell in row.items() if cell not in (None, "")} for row in rows]


def exported(shop, name="mail"):
    (path,) = (shop.folder / "out").glob(f"{name}.*")
    return read(path)


def column(shop, header, name="mail"):
    return [row.get(header) for row in exported(shop, name)]


def skipped(result):
    assert result.rows == result.members + result.skipped.total
    return result.skipped.model_dump(exclude_defaults=True)


def state_bytes(shop):
    """All that state holds, with its Parquet files decoded."""
    found = []
    for path in filter(lambda each: each.is_file(), (shop.folder / ".state").rglob("*")):
        found.append(path.read_bytes())
        if path.suffix == ".parquet":
            found.append(repr(pq.read_table(path).to_pylist()).encode())
    return b"".join(found)


def write_parquet(shop, name, table):
    path = shop.folder / "warehouse/shop_wh" / f"{name}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)


def proof(shop):
    """The status in `suppression_result` for each request ID and list name."""
    rows = shop.rows("shop_wh.suppression_result")
    statuses = {(row["request_id"], row["list_name"]): row["status"] for row in rows}
    assert len(statuses) == len(rows)
    return statuses
