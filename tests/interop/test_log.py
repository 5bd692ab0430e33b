"""Checkpoints, transaction ids, schema changes and rules, written by one engine and honoured by the other."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import CommitProperties, Transaction, write_deltalake
from deltalake.exceptions import DeltaError
from samples import DDL, ROWS
from support import assert_same

CHECKPOINTS = {
    "classic": [],
    "v2": ["delta.checkpointPolicy=v2"],
    "struct-stats": ["delta.checkpoint.writeStatsAsStruct=true", "delta.checkpoint.writeStatsAsJson=false"],
    "mapped": ["delta.columnMapping.mode=name", "delta.checkpoint.writeStatsAsStruct=true"],
    "vectors": ["delta.enableDeletionVectors=true", "delta.enableRowTracking=true"],
}


@pytest.mark.parametrize("kind", CHECKPOINTS)
def test_our_checkpoint_stands_in_for_the_commits(table, kind):
    table.create(DDL, "--partition-by", "flag,i8", properties=["owner=sales", *CHECKPOINTS[kind]])
    table.append(ROWS[:12], "--txn", "feed:7")
    table.append(ROWS[12:])
    table.run("delete", "--where", "id < 3")
    before = table.peer()
    table.run("checkpoint")
    table.drop_commits_before(3)

    after = table.peer()
    assert (after.version(), after.transaction_version("feed")) == (3, 7)
    for part in (lambda peer: peer.protocol(), lambda peer: peer.schema(), lambda peer: peer.metadata().configuration):
        assert part(after) == part(before)
    assert_same(table.query(), ROWS[3:])
    assert_same(table.query("select * from t where id > 17"), ROWS[18:])
    assert_same(table.read(ROWS.schema), ROWS[3:])
    table.verify()


def test_checkpoints_come_at_the_interval_and_keep_tombstones(table):
    table.create("id long", properties=["delta.checkpointInterval=3"])
    table.append([{"id": 1}])
    table.write("overwrite", [{"id": 2}])
    table.append([{"id": 3}])
    [checkpoint] = table.path.glob("_delta_log/*.checkpoint.parquet")
    removed = pq.read_table(checkpoint)["remove"].drop_null().to_pylist()
    assert [remove["path"] for remove in removed] == [add["path"] for add in table.actions(1, "add")]
    table.drop_commits_before(3)
    write_deltalake(table.path, pa.table({"id": [4]}), mode="append")
    assert_same(table.lines("read"), [{"id": 2}, {"id": 3}, {"id": 4}])


def test_we_carry_on_from_a_checkpoint_of_deltalake(table):
    write_deltalake(table.path, ROWS[:5], partition_by=["flag"])
    write_deltalake(table.path, ROWS[5:10], mode="overwrite")
    table.peer().create_checkpoint()
    table.drop_commits_before(1)
    table.append(ROWS[10:])
    table.run("checkpoint")
    table.drop_commits_before(2)
    assert_same(table.query(), ROWS[5:])
    table.verify()


def test_transaction_ids_are_shared(table):
    theirs = CommitProperties(app_transactions=[Transaction("feed", 5)])
    write_deltalake(table.path, pa.table({"id": [5]}), commit_properties=theirs)
    for number in (4, 5, 6, 6):
        table.append([{"id": number}], "--txn", f"feed:{number}")
    assert (table.peer().version(), table.peer().transaction_version("feed")) == (1, 6)
    assert_same(table.query(), [{"id": 5}, {"id": 6}])


@pytest.mark.parametrize("form", [list, pa.Table.from_pylist])
def test_merge_schema_adds_columns_and_fields_that_old_files_lack(table, form):
    table.create("id long, at struct<x: long>, items array<struct<a: long>>")
    table.append([{"id": 1, "at": {"x": 1}, "items": [{"a": 1}]}])
    new = {"id": 2, "at": {"x": 2, "y": "two"}, "items": [{"a": 2, "b": True}], "note": "new"}
    table.append(form([new]), "--merge-schema")
    old = {"id": 1, "at": {"x": 1, "y": None}, "items": [{"a": 1, "b": None}], "note": None}
    assert_same(table.query(), [old, new])
    assert_same(table.through_pyarrow(), [old, new])


def test_overwrite_schema_replaces_the_columns(table):
    write_deltalake(table.path, pa.table({"id": [1]}))
    table.write("overwrite", [{"id": "one", "n": 2}], "--overwrite-schema")
    assert_same(table.query(), [{"id": "one", "n": 2}])
    assert_same(table.query(version=0), [{"id": 1}])


def test_a_plain_table_has_the_oldest_protocol_and_a_readable_history(table):
    report = table.append([{"id": 1}], "--create")
    protocol, [commit] = table.peer().protocol(), table.peer().history()
    assert (protocol.min_reader_version, protocol.min_writer_version) == (1, 2)
    assert report["commit_id"] in commit.values()


def test_constraints_bind_both_engines(table):
    table.create("low long, high long")
    table.run("alter", "add-constraint", "positive", "low > 0")
    table.peer().alter.add_constraint({"ordered": "low <= high"})
    with pytest.raises(DeltaError, match="valid"):
        write_deltalake(table.path, pa.table({"low": [0], "high": [1]}), mode="append")
    table.run("append", "-", stdin=b"low,high\n2,1\n", code=4)
    table.append([{"low": 1, "high": 2}])
    assert_same(table.query(), [{"low": 1, "high": 2}])


def test_append_only_binds_both_engines(table):
    table.append([{"id": 1}], "--create", "--property", "delta.appendOnly=true")
    with pytest.raises(DeltaError, match="append-only"):
        table.peer().delete()
    table.run("delete", "--all", code=4)
    assert_same(table.query(), [{"id": 1}])
