"""Statistics never make an engine skip a row that matches, and do let it skip."""

import math
import operator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from deltalake import write_deltalake
from samples import INF, NAN
from support import duck, flags

NOON = datetime(2024, 1, 1, 12)
MOMENTS = [NOON + timedelta(microseconds=micros) for micros in (1, 999, 1000, 1001)]
MOMENTS += [datetime(1969, 12, 31, 23, 59, 59, 999001), datetime.max]

# A type in SQL and in Arrow, and values of which each two neighbours share a file.
CASES = {
    "long": ("bigint", pa.int64(), [2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1, -(2**63), None]),
    "double": ("double", pa.float64(), [1.0, NAN, -INF, 0.1, 2.5, INF, NAN, None, 1e-300, 1e300]),
    "float": ("float", pa.float32(), [0.1, 0.3, 1.0, NAN, 16777216.0, 3e38]),
    "string": (
        "string",
        pa.string(),
        ["x" * 99 + "a", "x" * 99 + "b", "€" * 30, "€" * 31, "\uffff", "😀", "a", "\U0010ffff" * 30, "", '"'],
    ),
    "decimal": (
        "decimal(38,2)",
        pa.decimal128(38, 2),
        [Decimal(whole + cents) for whole in ("1234567890123456", "-" + "9" * 36, "0") for cents in (".11", ".12")],
    ),
    "date": ("date", pa.date32(), [date.min, date(1969, 12, 31), date(2024, 1, 1), date.max]),
    "timestamp": ("timestamp", pa.timestamp("us", "UTC"), [moment.replace(tzinfo=UTC) for moment in MOMENTS]),
    "timestamp_ntz": ("timestamp", pa.timestamp("us"), MOMENTS),
    "boolean": ("boolean", pa.bool_(), [False, False, True, None]),
}
COMPARISONS = {"=": operator.eq, "<": operator.lt, ">": operator.gt, "!=": operator.ne}


def files_of(case):
    _, kind, values = CASES[case]
    rows = pa.table({"id": range(len(values)), "v": pa.array(values, kind)})
    return rows, [rows.slice(start, 2) for start in range(0, len(rows), 2)]


def filters(rows):
    """Each comparison with each value, and the ids that it picks when NaN is above every number."""
    values = rows["v"].to_pylist()
    rank = {
        index: (isinstance(value, float) and math.isnan(value), value)
        for index, value in enumerate(values)
        if value is not None
    }
    for value in {value for is_nan, value in rank.values() if not is_nan}:
        for sign, compare in COMPARISONS.items():
            yield sign, value, [index for index in rank if compare(rank[index], (False, value))]


def literal(value):
    return "'" + {INF: "Infinity", -INF: "-Infinity"}.get(value, str(value)) + "'"


def ids(found):
    return sorted(pa.table(found)["id"].to_pylist())


def our_ids(table, sign, value):
    return sorted(row["id"] for row in table.lines("read", "--where", f"v {sign} {literal(value)}"))


def their_ids(table, sign, value):
    # A bare text would be taken as nanoseconds, which end in 2262.
    typed = {
        bool: str(value),
        datetime: f"arrow_cast({literal(value)}, 'Timestamp(Microsecond, None)')",
    }.get(type(value), literal(value))
    return ids(table.query(f"select id from t where v {sign} {typed}"))


@pytest.mark.parametrize("case", CASES)
def test_other_engines_lose_no_row_to_our_statistics(table, case):
    rows, files = files_of(case)
    for file in files:
        table.append(file, "--create")
    table.verify()
    dataset, frame = table.peer().to_pyarrow_dataset(), pl.scan_delta(str(table.path))
    bare, kind = duck().read_parquet(table.paths()), frame.collect_schema()["v"]
    for sign, value, expected in filters(rows):
        compare, scalar = COMPARISONS[sign], pa.scalar(value, rows["v"].type)
        where = f"v {sign} cast({literal(value)} as {CASES[case][0]})"
        assert their_ids(table, sign, value) == expected, where
        assert ids(bare.filter(where).to_arrow_table()) == expected, where
        assert ids(frame.filter(compare(pl.col("v"), pl.lit(value, kind))).collect()) == expected, where
        # To pyarrow, NaN is neither above nor below anything.
        matches = compare(ds.field("v"), scalar)
        assert ids(dataset.to_table(filter=matches)) == ids(rows.filter(matches)), where


@pytest.mark.parametrize("writer", ["picodelta", "deltalake"])
@pytest.mark.parametrize("case", CASES)
def test_we_lose_no_row_to_statistics(table, case, writer):
    rows, files = files_of(case)
    for file in files:
        if writer == "picodelta":
            table.append(file, "--create")
        else:
            write_deltalake(table.path, file, mode="append")
    for sign, value, expected in filters(rows):
        assert our_ids(table, sign, value) == expected, (sign, value)


@pytest.mark.parametrize("case", CASES)
def test_no_row_is_lost_to_the_typed_statistics_of_our_checkpoint(table, case):
    rows, files = files_of(case)
    typed_only = ["delta.checkpoint.writeStatsAsStruct=true", "delta.checkpoint.writeStatsAsJson=false"]
    for file in files:
        table.append(file, "--create", *flags("--property", typed_only))
    table.run("checkpoint")
    table.verify()
    for sign, value, expected in filters(rows):
        assert (our_ids(table, sign, value), their_ids(table, sign, value)) == (expected, expected), (sign, value)


@pytest.mark.parametrize("case", CASES)
def test_deltalake_skips_files_by_our_statistics(table, case):
    rows, files = files_of(case)
    for file in files:
        table.append(file, "--create")
    fragments = table.peer().to_pyarrow_dataset().get_fragments(ds.field("v") == rows["v"][0])
    assert 0 < len(list(fragments)) < len(files)


def test_null_counts_of_nested_fields_include_null_parents(table):
    table.create("s struct<a: int>, items array<int>")
    table.append([{"s": None, "items": []}, {"s": {"a": None}, "items": [None]}, {"s": {"a": 4}, "items": None}])
    [add] = pa.table(table.peer().get_add_actions(flatten=True)).to_pylist()
    assert (add["num_records"], add["null_count.s.a"], add["min.s.a"], add["max.s.a"]) == (3, 2, 4, 4)
    assert len(table.query("select * from t where items is null")) == 1
    assert len(table.query("select * from t where items is not null")) == 2
