"""Runs the binary, reads a table with each engine, and compares rows exactly."""

import base64
import json
import os
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder


def command(*args):
    return [os.environ["PICODELTA"], *map(str, args)]


def run(*args, stdin=b"", code=0):
    done = subprocess.run(command(*args), input=stdin, capture_output=True, timeout=120, check=False)
    assert done.returncode == code, done.stderr.decode()
    return done


def flags(name, values):
    return [word for value in values for word in (name, value)]


def duck():
    return duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})


class Table:
    def __init__(self, path):
        self.path = Path(path)

    def run(self, name, *args, **options):
        return run(name, self.path, *args, **options).stdout.decode()

    def report(self, name, *args, **options):
        return json.loads(self.run(name, *args, "--format", "json", **options))

    def create(self, schema, *args, properties=()):
        self.run("create", schema, *args, *flags("--property", properties))
        return self

    def write(self, name, rows, *args):
        """Gives the command an Arrow table as Parquet, or a list of dicts as JSON Lines."""
        if isinstance(rows, pa.Table):
            source = self.path.with_name("input.parquet")
            pq.write_table(rows, source)
        else:
            source = self.path.with_name("input.jsonl")
            source.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return self.report(name, source, *args)

    def append(self, rows, *args):
        return self.write("append", rows, *args)

    def lines(self, name, *args):
        """Numbers with a fraction stay text, to keep their digits and the sign of zero."""
        return [json.loads(line, parse_float=str) for line in self.run(name, *args).split("\n")[:-1]]

    def read(self, schema, *args):
        return decode_rows(self.lines("read", *args), schema)

    def paths(self, *args):
        return [str(self.path / line) for line in self.run("scan", "--format", "paths", *args).splitlines()]

    def actions(self, version, kind):
        lines = (self.path / "_delta_log" / f"{version:020}.json").read_text().split("\n")
        return [action[kind] for action in map(json.loads, filter(None, lines)) if kind in action]

    def drop_commits_before(self, version):
        for earlier in range(version):
            (self.path / "_delta_log" / f"{earlier:020}.json").unlink(missing_ok=True)

    def verify(self):
        self.run("verify")

    def peer(self, version=None):
        return DeltaTable(self.path, version=version)

    def through_pyarrow(self):
        return self.peer().to_pyarrow_dataset().to_table()

    def query(self, sql="select * from t", version=None):
        """Through deltalake's own engine, which knows more table features than its pyarrow reader."""
        return pa.table(QueryBuilder().register("t", self.peer(version)).execute(sql).read_all())


def decode_rows(rows, schema):
    return pa.Table.from_pylist([decode(row, pa.struct(schema)) for row in rows], schema)


def decode(value, kind):
    """From the documented JSON encoding to what pyarrow takes."""
    types = pa.types
    if value is None:
        return None
    if types.is_struct(kind):
        assert list(value) == [field.name for field in kind]
        return {field.name: decode(value[field.name], field.type) for field in kind}
    if types.is_map(kind):
        pairs = value.items() if isinstance(value, dict) else [(entry["key"], entry["value"]) for entry in value]
        return [(decode(key, kind.key_type), decode(item, kind.item_type)) for key, item in pairs]
    if types.is_list(kind):
        return [decode(item, kind.value_type) for item in value]
    parsers = [
        (types.is_floating, float),
        (types.is_decimal, Decimal),
        (types.is_binary, base64.b64decode),
        (types.is_date, date.fromisoformat),
        (types.is_timestamp, datetime.fromisoformat),
    ]
    return next((parse(value) for applies, parse in parsers if applies(kind)), value)


def exact(value):
    """A form whose `repr` is equal only for the same value: NaN is NaN, and -0.0 is not 0.0."""
    match value:
        case dict():
            return sorted((key, exact(item)) for key, item in value.items())
        case list() | tuple():
            return [exact(item) for item in value]
        case datetime() if value.tzinfo:
            return value.astimezone(UTC)
        case _:
            return value


def assert_same(actual, expected):
    """The same rows in any order. Each side is an Arrow table or a list of dicts."""
    sides = [side.to_pylist() if isinstance(side, pa.Table) else side for side in (actual, expected)]
    actual, expected = (sorted(repr(exact(row)) for row in side) for side in sides)
    assert actual == expected
