"""Each kind of filter and literal selects the rows that Spark's rules give. These need no session."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from picodelta_spark import PicodeltaSource
from pyspark.sql import datasource as f
from pyspark.sql.types import LongType, StructType

SCHEMA = "id long, s string, x float, n decimal(5,2), d date, t timestamp, z timestamp_ntz, b binary, "
SCHEMA += "`a.b` struct<ok: boolean>"
NOON = "2024-01-31T12:00:00"
ROWS = [
    {"id": 1, "s": "it's 5%\\\0", "x": 3.3, "n": 1.5, "d": "2024-01-31", "t": NOON, "z": NOON, "a.b": {"ok": True}},
    {"id": 2, "s": "it's 50", "x": "NaN", "n": -2, "d": "1969-01-01", "b": "AP8=", "a.b": {"ok": False}},
    {"id": 3},
    {"id": 4},
]


@pytest.fixture(scope="module")
def reader(picodelta, tmp_path_factory):
    table = str(tmp_path_factory.mktemp("filters"))
    picodelta("create", table, SCHEMA)
    picodelta("append", table, "-", stdin="\n".join(map(json.dumps, ROWS)))
    source = PicodeltaSource({"path": table, "columns": "ID", "pushdown": "true", "where": "id < 4 OR id > 4"})
    assert source.schema() == "`id` long"
    return lambda: source.reader(StructType().add("id", LongType()))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (f.EqualTo(("s",), "it's 5%\\\0"), [1]),
        (f.StringStartsWith(("s",), "it's 5%"), [1]),
        (f.StringEndsWith(("s",), "50"), [2]),
        (f.StringContains(("s",), "\\"), [1]),
        (f.StringContains(("s",), "_"), []),
        (f.EqualTo(("x",), 3.299999952316284), [1]),
        (f.GreaterThan(("x",), 1e30), [2]),
        (f.LessThan(("n",), Decimal("-1.50")), [2]),
        (f.LessThanOrEqual(("d",), date(1969, 1, 1)), [2]),
        (f.GreaterThanOrEqual(("t",), datetime(2024, 1, 31, 12, tzinfo=UTC)), [1]),
        (f.EqualTo(("z",), datetime(2024, 1, 31, 12)), [1]),
        (f.EqualTo(("b",), b"\x00\xff"), [2]),
        (f.Not(f.EqualTo(("a.b", "ok"), True)), [2]),
        (f.Not(f.EqualNullSafe(("a.b", "ok"), True)), [2, 3]),
        (f.In(("id",), (1, 3, None)), [1, 3]),
        (f.Not(f.In(("id",), (1, None))), []),
        (f.IsNull(("s",)), [3]),
        (f.IsNotNull(("s",)), [1, 2]),
    ],
)
def test_a_pushed_filter_selects_its_rows(reader, condition, expected):
    reader = reader()
    assert list(reader.pushFilters([condition])) == []
    batches = [batch for partition in reader.partitions() for batch in reader.read(partition)]
    assert [row["id"] for batch in batches for row in batch.to_pylist()] == expected


def test_what_cannot_be_pushed_is_left_to_spark(reader):
    conditions = [f.EqualTo(("x",), float("inf")), f.In(("id",), tuple(range(50_000)))]
    assert list(reader().pushFilters(conditions)) == conditions
