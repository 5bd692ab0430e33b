"""Partition values, which travel as text in the log and in directory names."""

import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from samples import SCALARS
from support import assert_same, duck

ODD_TEXT = [
    *["a/b", "a=b", "a b", "a+b", "%", "%20", "%2F", "a:b", "a\\b", "?#&*", "'\"", "\n\t", " ", ".", "..", "_x", "É"],
    *["é", "漢😀", "null", "NULL", "1.0"],
]
VALUES = {name: values for name, (_, _, values) in SCALARS.items()} | {"text": ODD_TEXT, "blob": [b"ab", b"a/ %"]}
# deltalake spells a double out in full, and the largest are too long for a directory's name.
VALUES["f64"] = [*VALUES["f64"][:-2], 1e100, 1e-100]


def rows_for(name, values=None):
    values = [*(values or VALUES[name]), None]
    return pa.table({"id": range(len(values)), "p": pa.array(values, SCALARS[name][1])})


@pytest.mark.parametrize("name", SCALARS)
def test_deltalake_reads_our_partition_values(table, name):
    rows = rows_for(name)
    table.append(rows, "--create", "--partition-by", "p")
    table.verify()
    assert_same(table.read(rows.schema), rows)
    assert_same(table.query(), rows)
    assert_same(table.through_pyarrow(), rows)
    assert_same(pl.read_delta(str(table.path)).to_arrow(), rows)


@pytest.mark.parametrize("name", SCALARS)
def test_we_read_the_partition_values_of_deltalake(table, name):
    rows = rows_for(name)
    write_deltalake(table.path, rows, partition_by=["p"])
    assert_same(table.read(rows.schema), rows)


def test_values_that_no_directory_can_be_named_after_come_from_the_log(table):
    rows = rows_for("text", ["x" * 999 + "a", "x" * 999 + "b", "漢" * 300, "\0", "__HIVE_DEFAULT_PARTITION__"])
    table.append(rows, "--create", "--partition-by", "p")
    assert_same(table.read(rows.schema), rows)
    assert_same(table.query(), rows)


def test_rows_reach_their_partitions_when_most_are_spilled(table):
    rows = [{"id": id, "p": id % 20, "q": str(id % 11)} for id in range(2000)]
    assert table.append(rows, "--create", "--partition-by", "q,p")["files_added"] == 220
    assert_same(table.query(), rows)


def test_an_empty_string_is_a_null_partition(table):
    table.append(rows_for("text", [""]), "--create", "--partition-by", "p")
    assert_same(table.query(), [{"id": 0, "p": None}, {"id": 1, "p": None}])


def test_directory_names_are_those_of_hive(table):
    rows = rows_for("text", [text for text in ODD_TEXT if text.lower() != "null"])
    table.append(rows, "--create", "--partition-by", "p")
    assert_same(duck().read_parquet(table.paths(), hive_partitioning=True).to_arrow_table(), rows)


@pytest.mark.parametrize("ours_first", [True, False])
def test_each_engine_removes_and_vacuums_the_oddly_named_files_of_the_other(table, ours_first):
    rows = rows_for("text")
    if ours_first:
        table.append(rows, "--create", "--partition-by", "p")
        table.peer().delete("id % 2 = 1")
        table.peer().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    else:
        write_deltalake(table.path, rows, partition_by=["p"])
        table.run("delete", "--where", "id % 2 = 1")
        table.run("vacuum", "--retain", "0h", "--force", "--apply")
    kept = rows.to_pylist()[::2]
    table.verify()
    assert_same(table.query(), kept)
    assert_same(table.read(rows.schema), kept)
    assert len(list(table.path.glob("p=*/*.parquet"))) == len(kept)
