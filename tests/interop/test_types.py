"""Values survive the trip between engines."""

import json

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from samples import DDL, ROWS
from support import Table, assert_same, duck, run


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    table = Table(tmp_path_factory.mktemp("types") / "table").create(DDL)
    table.append(ROWS[:7])
    table.append(ROWS[7:])
    table.verify()
    return table


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    table = Table(tmp_path_factory.mktemp("types") / "table")
    write_deltalake(table.path, ROWS)
    return table


READERS = {
    "picodelta": lambda table: table.read(ROWS.schema),
    "deltalake": lambda table: table.through_pyarrow(),
    "deltalake-sql": lambda table: table.query(),
    "polars-delta": lambda table: pl.read_delta(str(table.path)).to_arrow(),
    "polars": lambda table: pl.read_parquet(table.paths()).to_arrow(),
    "pyarrow": lambda table: pq.read_table(table.paths(), page_checksum_verification=True),
    "duckdb": lambda table: duck().read_parquet(table.paths()).to_arrow_table(),
}


@pytest.mark.parametrize("reader", READERS)
def test_every_engine_reads_every_type_that_we_write(ours, reader):
    assert_same(READERS[reader](ours), ROWS)


def test_the_log_and_the_files_declare_the_same_types(ours):
    assert pa.schema(ours.peer().schema().to_arrow()) == ROWS.schema
    assert pq.read_schema(ours.paths()[0]) == ROWS.schema


def test_we_read_every_type_that_deltalake_writes(theirs):
    assert_same(theirs.read(ROWS.schema), ROWS)


@pytest.mark.parametrize("form", ["jsonl", "csv", "tsv", "parquet"])
def test_what_read_prints_is_appended_without_loss(theirs, table, form):
    printed = run("read", theirs.path, "--format", form).stdout
    table.create(DDL).run("append", "-", "--input-format", form, stdin=printed)
    assert_same(table.query(), ROWS)


def test_another_table_is_copied_with_its_types(theirs, table):
    table.run("append", theirs.path, "--create")
    assert table.peer().schema() == theirs.peer().schema()
    assert_same(table.query(), ROWS)


def test_read_prints_parquet_that_others_read(theirs, tmp_path):
    output = tmp_path / "rows.parquet"
    theirs.run("read", "--output", output)
    assert pq.read_schema(output) == ROWS.schema
    assert_same(pq.read_table(output), ROWS)
    assert_same(duck().read_parquet(str(output)).to_arrow_table(), ROWS)


@pytest.mark.parametrize("limit", [0, 3])
def test_parquet_on_standard_output_holds_just_the_chosen_rows(theirs, limit):
    printed = run("read", theirs.path, "--format=parquet", "--columns=id,grid", "--where=id > 9", "--limit", limit)
    found = pq.read_table(pa.BufferReader(printed.stdout))
    assert found.equals(ROWS.select(["id", "grid"]).slice(10, limit))


@pytest.mark.parametrize("engine", ["duckdb", "polars"])
def test_the_parquet_of_other_engines_is_appended(table, tmp_path, engine):
    source = str(tmp_path / "rows.parquet")
    if engine == "duckdb":
        duck().from_arrow(ROWS).write_parquet(source)
    else:
        pl.from_arrow(ROWS).write_parquet(source)
    table.create(DDL).run("append", source)
    assert_same(table.query(), ROWS)


@pytest.mark.parametrize(
    "feature", ["enableChangeDataFeed=true", "enableDeletionVectors=true", "columnMapping.mode=id"]
)
def test_every_type_survives_every_rewrite(table, feature):
    table.create(DDL, "--partition-by", "i16", properties=[f"delta.{feature}"]).append(ROWS[:15])
    table.run("update", "--set", "id = id + 100", "--set", "i16 = i16", "--where", "id < 8")
    table.write("merge", ROWS[5:], "--on", "id")
    table.run("delete", "--where", "id > 104")
    table.run("optimize", "--zorder", "f64,text,dec38,ts")
    table.run("update", "--set", "id = id - 100", "--where", "id >= 100")
    assert_same(table.query(), ROWS)
    table.verify()


def test_mapped_files_carry_the_names_and_ids_of_the_schema(table):
    table.create("id long, items array<struct<x: int>>", properties=["delta.columnMapping.mode=id"])
    table.append([{"id": 1, "items": [{"x": 2}]}])
    id, items = json.loads(table.peer().schema().to_json())["fields"]
    stored = pq.read_schema(table.paths()[0])
    [x] = items["type"]["elementType"]["fields"]
    for declared, found in [(id, stored[0]), (items, stored[1]), (x, stored[1].type.value_type[0])]:
        assert found.name == declared["metadata"]["delta.columnMapping.physicalName"]
        assert int(found.metadata[b"PARQUET:field_id"]) == declared["metadata"]["delta.columnMapping.id"]


def test_dates_and_times_beyond_four_digit_years_keep_their_numbers(table):
    days, micros = [-(2**31), -719529, 2932897, 2**31 - 1], [-(2**63), -(2**62), 2**62, 2**63 - 1]
    rows = pa.table({"day": pa.array(days, pa.date32()), "ts": pa.array(micros, pa.timestamp("us", "UTC"))})
    table.append(rows, "--create")
    table.verify()
    assert table.through_pyarrow().equals(rows)


def test_required_fields_are_required_in_the_file(table):
    table.create("id long not null, at struct<x: int not null>")
    rows = [{"id": 1, "at": {"x": 2}}, {"id": 2, "at": None}]
    table.append(rows)
    schema = pq.read_schema(table.paths()[0])
    assert not schema.field("id").nullable and not schema.field("at").type.field("x").nullable
    assert_same(table.query(), rows)
