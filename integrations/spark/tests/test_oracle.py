"""Spark's own Parquet reader on our data files and checkpoints."""

import json

import pytest

# The type, the value in picodelta's JSON, and the same in Spark SQL.
VALUES = [
    ("boolean", "true", "true"),
    ("byte", "-128", "-128"),
    ("short", "-32768", "-32768"),
    ("int", "2147483647", "2147483647"),
    ("long", "-9007199254740993", "-9007199254740993"),
    ("float", "3.3", "3.3"),
    ("double", '"-Infinity"', "'-Infinity'"),
    ("decimal(5,2)", "-123.45", "-123.45"),
    ("decimal(18,0)", "9" * 18, "9" * 18),
    ("decimal(38,10)", f"-{'9' * 28}.0123456789", f"-{'9' * 28}.0123456789"),
    ("string", '"é😀"', "'é😀'"),
    ("binary", '"AP8="', "X'00FF'"),
    ("date", '"1500-02-28"', "DATE '1500-02-28'"),
    ("timestamp", '"1969-12-31T23:59:59.999999Z"', "TIMESTAMP '1969-12-31 23:59:59.999999Z'"),
    ("timestamp_ntz", '"2024-01-31T12:00:00.123456"', "TIMESTAMP_NTZ '2024-01-31 12:00:00.123456'"),
    ("array<array<int>>", "[[1,null],[],null]", "array(array(1, NULL), array(), NULL)"),
    ("map<string, array<long>>", '{"a":[1],"b":null}', "map('a', array(1), 'b', NULL)"),
    ("struct<a: int, b: struct<c: string>>", '{"a":null,"b":{"c":""}}', "struct(NULL, struct(''))"),
    ("variant", '{"a":[1,"x",null],"b":1.5}', """parse_json('{"a":[1,"x",null],"b":1.5}')"""),
    ("void", "null", "NULL"),
]


def as_text(frame):
    """Spark renders the values, so that Python's types cannot blur a difference."""
    return sorted(frame.selectExpr("to_json(struct(*))").collect())


@pytest.fixture(scope="module")
def table(picodelta, tmp_path_factory):
    """A row of every type and a row of nulls."""
    table = tmp_path_factory.mktemp("types")
    picodelta("create", table, ", ".join(f"c{at} {kind}" for at, (kind, _, _) in enumerate(VALUES)))
    row = ",".join(f'"c{at}":{value}' for at, (_, value, _) in enumerate(VALUES))
    picodelta("append", table, "-", "--txn=loader:7", stdin=f'{{{row}}}\n{{"c0":null}}')
    return table


@pytest.fixture(scope="module")
def expected(spark):
    values = [f"CAST(IF(id = 0, {sql}, NULL) AS {kind}) AS c{at}" for at, (kind, _, sql) in enumerate(VALUES)]
    return spark.range(0, 2, numPartitions=1).selectExpr(*values)


def test_spark_reads_our_values_of_every_type(spark, table, expected):
    # A void column is not stored.
    stored = expected.drop(expected.columns[-1])
    # Only the table's schema says that a group is a variant.
    unmarked = "struct<value:binary,metadata:binary>"
    in_files = [(name, kind.replace("variant", unmarked)) for name, kind in stored.dtypes]
    assert spark.read.parquet(str(table)).dtypes == in_files
    assert as_text(spark.read.schema(stored.schema).parquet(str(table))) == as_text(stored)


def test_every_type_passes_the_data_source_both_ways(spark, picodelta, table, expected, tmp_path):
    found = spark.read.format("picodelta").load(str(table))
    assert found.dtypes == expected.dtypes
    assert as_text(found) == as_text(expected)
    expected.write.format("picodelta").mode("append").save(str(tmp_path))
    assert picodelta("read", tmp_path) == picodelta("read", table)


def test_spark_finds_the_actions_of_the_commits_in_our_checkpoint(spark, picodelta, tmp_path):
    picodelta("create", tmp_path, "id long, p string", "--partition-by=p")
    picodelta("append", tmp_path, "-", "--txn=loader:7", stdin='{"id":1,"p":"a"}\n{"id":2,"p":"b"}')
    picodelta("delete", tmp_path, "--where=p = 'a'")
    picodelta("checkpoint", tmp_path)
    log = tmp_path / "_delta_log"
    actions = [json.loads(line) for file in log.glob("*.json") for line in file.read_text().splitlines()]
    rows = spark.read.parquet(str(log / f"{2:020}.checkpoint.parquet")).selectExpr("to_json(struct(*))").collect()

    def state(actions):
        pairs = [(key, {**fields, "dataChange": None}) for action in actions for key, fields in action.items()]
        return sorted(json.dumps(pair, sort_keys=True) for pair in pairs if pair[0] != "commitInfo")

    live = [action for action in actions if not action.get("add", {}).get("path", "").startswith("p=a/")]
    assert len(rows) == 5
    assert state(json.loads(row[0]) for row in rows) == state(live)
