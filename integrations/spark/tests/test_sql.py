"""Spark gives the names and rows that the Rust tests expect of each query, and the types that we give."""

import csv
import io
import math
from pathlib import Path

import pyarrow.parquet as pq
from pyspark.sql.pandas.types import from_arrow_type

ROOT = Path(__file__).parents[3]
LINES = [line.strip() for line in (ROOT / "tests/roundtrip/sql/cases.txt").read_text().splitlines() if line]


def cell(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value).replace("inf", "Infinity")
    return value


def text(result):
    out = io.StringIO()
    csv.writer(out).writerows([result.columns, *([cell(value) for value in row] for row in result.collect())])
    # A lone null is an empty line to us, and a pair of quotes to Python.
    return " | ".join("" if line == '""' else line for line in out.getvalue().splitlines()).strip()


def test_spark_gives_the_expected_names_rows_and_types(spark, picodelta, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sales = tmp_path / "t"
    picodelta("read", ROOT / "fixtures/sales", "--format", "parquet", "--output", sales)
    spark.read.parquet(str(sales)).createOrReplaceTempView("t")
    for query, expected in zip(LINES[::2], LINES[1::2], strict=True):
        result = spark.sql(query)
        assert text(result) == expected, query
        ours = tmp_path / "result.parquet"
        picodelta("sql", query, "--output", ours)
        types = [from_arrow_type(field.type).simpleString() for field in pq.read_schema(ours)]
        assert types == [field.dataType.simpleString() for field in result.schema], query
