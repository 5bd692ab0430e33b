"""deltalake reads what each operation leaves, with each table feature, and the engines take turns on one table."""

import json
from collections import Counter

import pyarrow as pa
import pytest
from deltalake import DeltaTable, Schema, write_deltalake
from support import assert_same, duck

FEED = "delta.enableChangeDataFeed=true"
VECTORS = "delta.enableDeletionVectors=true"
BY_NAME, BY_ID = "delta.columnMapping.mode=name", "delta.columnMapping.mode=id"
STAMPS, TRACKING = "delta.enableInCommitTimestamps=true", "delta.enableRowTracking=true"
FEATURES = {
    "plain": [],
    "feed": [FEED],
    "vectors": [VECTORS],
    "vectors-feed": [VECTORS, FEED],
    "name-mapping": [BY_NAME, FEED],
    "id-mapping": [BY_ID, VECTORS],
    "row-tracking": [TRACKING, FEED],
    "commit-timestamps": [STAMPS, FEED],
    "everything": [
        *[FEED, VECTORS, BY_NAME, STAMPS, TRACKING, "delta.checkpointPolicy=v2", "delta.checkpointInterval=4"],
        "delta.feature.vacuumProtocolCheck=supported",
    ],
}
DDL = "id long, part string, n int, at struct<x: long>"
SCHEMA = pa.schema({"id": pa.int64(), "part": pa.string(), "n": pa.int32(), "at": pa.struct({"x": pa.int64()})})
PARTS = ["a", "b c/%", None]


def make(ids, n=0, part=None):
    return [{"id": id, "part": part or PARTS[id % 3], "n": n, "at": {"x": id} if id % 4 else None} for id in ids]


def is_mapped(table):
    """With column mapping, deltalake 1.7 neither reads the change feed nor optimizes."""
    return "delta.columnMapping.mode" in table.peer().metadata().configuration


class Ours:
    def __init__(self, table):
        self.table = table

    def append(self, rows):
        self.table.append(rows)

    def replace(self, where, rows):
        self.table.write("overwrite", rows, "--where", where)

    def delete(self, where):
        self.table.run("delete", "--where", where)

    def update(self, where, column, value):
        self.table.run("update", "--where", where, "--set", f"{column} = {value}")

    def merge(self, rows):
        self.table.write("merge", rows, "--on", "id")

    def optimize(self, *zorder):
        self.table.run("optimize", *(["--zorder", ",".join(zorder)] if zorder else []))

    def restore(self, version):
        self.table.run("restore", "--version", version)

    def checkpoint(self):
        self.table.run("checkpoint")

    def vacuum(self):
        self.table.run("vacuum", "--retain", "0h", "--force", "--apply")


class Theirs:
    def __init__(self, table):
        self.table, self.peer = table, table.peer

    def append(self, rows):
        write_deltalake(self.peer(), pa.Table.from_pylist(rows, SCHEMA), mode="append")

    def replace(self, where, rows):
        write_deltalake(self.peer(), pa.Table.from_pylist(rows, SCHEMA), mode="overwrite", predicate=where)

    def delete(self, where):
        self.peer().delete(where)

    def update(self, where, column, value):
        self.peer().update({column: value}, predicate=where)

    def merge(self, rows):
        merge = self.peer().merge(pa.Table.from_pylist(rows, SCHEMA), "s.id = t.id", "s", "t")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def optimize(self, *zorder):
        if is_mapped(self.table):
            return Ours(self.table).optimize(*zorder)
        optimizer = self.peer().optimize
        return optimizer.z_order(list(zorder)) if zorder else optimizer.compact()

    def restore(self, version):
        self.peer().restore(version)

    def checkpoint(self):
        self.peer().create_checkpoint()

    def vacuum(self):
        self.peer().vacuum(0, dry_run=False, enforce_retention_duration=False)


def without(rows, is_dropped):
    return [row for row in rows if not is_dropped(row)]


def changed(rows, is_chosen, **values):
    return [row | values if is_chosen(row) else row for row in rows]


def life(table, engine):
    """Runs every operation, each on the engine that `engine()` gives, and yields the rows that each should leave."""
    engine().append(make(range(30)))
    yield (rows := make(range(30)))
    engine().append(make(range(30, 48)))
    yield (rows := rows + make(range(30, 48)))
    engine().delete("id % 5 = 0")
    yield (rows := without(rows, lambda row: row["id"] % 5 == 0))
    earlier, version = rows, table.peer().version()
    engine().update("id < 9", "n", "7")
    yield (rows := changed(rows, lambda row: row["id"] < 9, n=7))
    engine().update("id > 43", "part", "'moved'")
    yield (rows := changed(rows, lambda row: row["id"] > 43, part="moved"))
    engine().merge(new := make([1, 5, 31, 60], n=8))
    yield (rows := without(rows, lambda row: row["id"] in (1, 31)) + new)
    engine().checkpoint()
    yield rows
    engine().replace("id >= 20 and id < 25", new := make([21, 22], n=9, part="a"))
    yield (rows := without(rows, lambda row: 20 <= row["id"] < 25) + new)
    engine().delete("part is null")
    yield (rows := without(rows, lambda row: row["part"] is None))
    engine().optimize()
    yield rows
    engine().restore(version)
    yield (rows := earlier)
    engine().delete("id = 7")
    yield (rows := without(rows, lambda row: row["id"] == 7))
    engine().optimize("id", "n")
    yield rows
    engine().vacuum()
    yield rows


def check(table, rows):
    assert_same(table.query(), rows)
    assert_same(table.lines("read"), rows)
    assert int(table.run("count")) == len(rows)
    table.verify()


def tally(rows):
    return Counter(json.dumps({name: row[name] for name in SCHEMA.names}) for row in rows)


def check_feed(table, version, before, after):
    """Both engines see the same changes, and these lead from the rows before to the rows after."""
    ours = table.lines("changes", "--from", version, "--to", version)
    if not is_mapped(table):
        theirs = pa.table(table.peer().load_cdf(version, version).read_all()).to_pylist()
        assert_same(*([row | {"_commit_timestamp": None} for row in feed] for feed in (ours, theirs)))
    gone = [row for row in ours if row["_change_type"] in ("delete", "update_preimage")]
    come = [row for row in ours if row["_change_type"] in ("insert", "update_postimage")]
    assert tally(before + come) == tally(after + gone)


def live_through(table, features, engine):
    table.create(DDL, "--partition-by", "part", properties=features)
    before, seen = [], 0
    for rows in life(table, engine):
        check(table, rows)
        version = table.peer().version()
        if FEED in features and version == seen + 1:
            check_feed(table, version, before, rows)
        before, seen = rows, version


@pytest.mark.parametrize("features", FEATURES)
def test_deltalake_reads_the_result_of_each_operation(table, features):
    live_through(table, FEATURES[features], lambda: Ours(table))


# deltalake 1.7 does not write to tables with row tracking.
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("features", [name for name, features in FEATURES.items() if TRACKING not in features])
def test_the_engines_take_turns(table, features, first):
    turns = iter([Ours(table), Theirs(table)][(first + turn) % 2] for turn in range(99))
    live_through(table, FEATURES[features], lambda: next(turns))


@pytest.mark.parametrize("features", ["feed", "vectors-feed"])
def test_every_kind_of_merge(table, features):
    table.create(DDL, properties=FEATURES[features]).append(before := make(range(6)))
    for ids, options, after in [
        ([0, 9], "--matched=delete --unmatched=skip", make(range(1, 6))),
        ([1, 9], "--matched=keep", make(range(1, 6)) + make([9], n=1)),
        ([2, 8], "--missing=delete", make([2, 8], n=1)),
    ]:
        report = table.write("merge", make(ids, n=1), "--on=id", *options.split())
        check(table, after)
        check_feed(table, report["version"], before, after)
        before = after


def test_vectors_of_every_container_kind_are_read(table):
    table.append(pa.table({"id": range(200_000)}), "--create", "--property", VECTORS)
    table.run("delete", "--where", "id < 65536 and id % 3 = 0 or id between 70000 and 90000 or id % 50000 = 1")
    [add] = table.actions(1, "add")
    kept = [id for id in range(200_000) if not (id < 65536 and id % 3 == 0 or 70000 <= id <= 90000 or id % 50000 == 1)]
    assert add["deletionVector"]["cardinality"] == 200_000 - len(kept)
    assert table.query("select id from t order by id")["id"].to_pylist() == kept


@pytest.mark.parametrize("start", [[], [BY_NAME], [BY_ID], [VECTORS, TRACKING]], ids=str)
def test_deltalake_reads_the_result_of_each_alter(table, start):
    table.create("id int, p string, at struct<x: int, y: int>", "--partition-by", "p", properties=start)
    table.append([{"id": 1, "p": "a", "at": {"x": 2, "y": 3}}])
    row = {"id": 1, "p": "a", "at": {"x": 2, "y": 3}}

    def alter(*action):
        table.run("alter", *action)
        check(table, [row])

    row["note"] = None
    alter("add-column", "note string")
    row["at"]["z"] = None
    alter("add-column", "at.z long")
    alter("add-constraint", "positive", "id > 0")
    alter("drop-constraint", "positive")
    alter("set-property", "owner=sales")
    assert table.peer().metadata().configuration["owner"] == "sales"
    alter("unset-property", "owner")
    assert "owner" not in table.peer().metadata().configuration
    if BY_ID not in start:
        alter("set-property", BY_NAME)
    row["the key"] = row.pop("id")
    alter("rename-column", "id", "`the key`")
    row["q"] = row.pop("p")
    alter("rename-column", "p", "q")
    row["at"]["w"] = row["at"].pop("x")
    alter("rename-column", "at.x", "w")
    del row["at"]["y"]
    alter("drop-column", "at.y")
    row["at"]["y"] = None
    alter("add-column", "at.y int")
    row["the key"] = "1"
    alter("set-type", "`the key`", "string", "--rewrite")
    table.append([new := {"the key": "k", "q": "b", "note": "n", "at": {"w": 4, "z": 5, "y": 6}}])
    check(table, [row, new])
    table.run("restore", "--version", 1)
    check(table, [{"id": 1, "p": "a", "at": {"x": 2, "y": 3}}])


def test_widening_changes_the_schema_and_leaves_the_files(table):
    table.create("n int, at struct<x: short>", properties=["delta.enableTypeWidening=true"])
    table.append([old := {"n": 1, "at": {"x": 2}}])
    assert table.report("alter", "set-type", "n", "long")["files_added"] == 0
    assert table.report("alter", "set-type", "at.x", "int")["files_added"] == 0
    table.append([new := {"n": 2**40, "at": {"x": 2**20}}])
    # deltalake 1.7 reads the log of such a table, but not its rows.
    fields = json.loads(table.peer().schema().to_json())["fields"]
    assert fields[0]["metadata"] == {"delta.typeChanges": [{"fromType": "integer", "toType": "long"}]}
    assert_same(duck().read_parquet(table.paths(), union_by_name=True).to_arrow_table(), [old, new])
    assert_same(table.lines("read"), [old, new])
    table.verify()


def schema_json(**columns):
    fields = [{"name": name, "type": "long", "nullable": True, "metadata": data} for name, data in columns.items()]
    return json.dumps({"type": "struct", "fields": fields})


def test_both_engines_compute_generated_columns(table):
    DeltaTable.create(table.path, Schema.from_json(schema_json(n={}, twice={"delta.generationExpression": "n * 2"})))
    table.append([{"n": 1}])
    write_deltalake(table.path, pa.table({"n": [2]}), mode="append")
    table.run("update", "--set", "n = n + 10")
    check(table, [{"n": 11, "twice": 22}, {"n": 12, "twice": 24}])


def test_deltalake_reads_identities_and_defaults(table):
    identity = {"delta.identity.start": 10, "delta.identity.step": 5, "delta.identity.allowExplicitInsert": False}
    table.create(schema_json(id=identity, n={}, level={"CURRENT_DEFAULT": "3"}))
    table.append([{"n": 1}])
    table.append([{"n": 2}])
    check(table, [{"id": 10, "n": 1, "level": 3}, {"id": 15, "n": 2, "level": 3}])


def test_other_engines_read_our_variants(table):
    values = [1, "text", {"b": [True, None], "a": {"c": -(2**40)}}, []]
    table.create("id long, v variant").append([{"id": id, "v": value} for id, value in enumerate(values)])
    table.run("delete", "--where", "id = 0")
    assert sorted(table.query()["id"].to_pylist()) == [1, 2, 3]
    # A data file does not mark its variants, since Spark 4.0 could not read it. A file that stands alone does.
    exported = table.path.parent / "exported.parquet"
    table.run("read", "--output", exported)
    found = duck().read_parquet(str(exported)).order("id").select("v::json").fetchall()
    assert [json.loads(text) for (text,) in found] == values[1:]
    table.verify()
