"""Spark gives the types and values that the Rust tests expect of each function."""

from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

CASES = Path(__file__).parents[3] / "src/expr/tests/functions.txt"


def outcome(spark, text):
    try:
        described = f"concat(typeof({text}), ' ', coalesce(CAST({text} AS string), 'null'))"
        return spark.sql(f"SELECT {described} FROM VALUES (1)").collect()[0][0].strip()
    except (PySparkException, Py4JJavaError):
        return "error"


def test_spark_gives_the_expected_types_and_values(spark):
    session = spark.newSession()
    session.conf.set("spark.sql.session.timeZone", "UTC")
    session.conf.set("spark.sql.variable.substitute", "false")
    cases = [line.rsplit(" => ", 1) for line in CASES.read_text().splitlines() if line]
    assert [(text, expected) for text, expected in cases if outcome(session, text) != expected] == []
