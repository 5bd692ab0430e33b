"""Real processes that race, and that die, lose and duplicate nothing."""

import json
import os
import pty
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from deltalake import CommitProperties, write_deltalake
from support import command


def append(table, id, *args):
    return table.report("append", "-", *args, stdin=json.dumps({"id": id}).encode())


def ids(table):
    ours = sorted(row["id"] for row in table.lines("read"))
    assert ours == sorted(table.query()["id"].to_pylist())
    table.verify()
    return ours


def race(task, count):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(task, range(count)))


def test_eight_processes_make_200_appends_to_a_table_that_they_race_to_create(table):
    reports = race(lambda id: append(table, id, "--create"), 200)
    assert sorted(report["version"] for report in reports) == list(range(200))
    assert ids(table) == list(range(200))


def test_appends_succeed_beside_those_of_deltalake(table):
    def either(id):
        if id % 4:
            return append(table, id)
        patient = CommitProperties(max_commit_retries=1000)
        return write_deltalake(table.path, pa.table({"id": [id]}), mode="append", commit_properties=patient)

    table.create("id long", properties=["delta.checkpointInterval=10"])
    race(either, 200)
    assert ids(table) == list(range(200))
    assert table.peer().version() == 200


def test_of_racing_retries_one_commits(table):
    table.create("id long")
    race(lambda number: append(table, number // 8, "--txn", f"job-{number // 8}:1"), 40)
    assert ids(table) == list(range(5))
    assert len(list(table.path.glob("*.parquet"))) == 5


def test_appends_succeed_beside_optimize(table):
    table.create("id long")
    race(lambda id: append(table, id) if id % 20 else table.run("optimize"), 20)
    race(lambda id: append(table, 20 + id) if id != 10 else table.run("optimize"), 20)
    assert ids(table) == [id for id in range(1, 40) if id != 30]


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_100_kills_leave_whole_versions_and_retries_duplicate_nothing(table, tmp_path):
    table.create("id long, part long", "--partition-by", "part", properties=["delta.checkpointInterval=2"])
    source, rng = tmp_path / "batch.csv", random.Random(3)
    # The window follows how long a run takes, so that on any machine the kills fall all over it.
    batch, kills, window = 0, 0, 0.02
    while kills < 100:
        source.write_text("id,part\n" + "".join(f"{3 * batch + part},{part}\n" for part in range(3)))
        arguments = command("append", table.path, source, "--txn", f"job:{batch}")
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
            time.sleep(rng.uniform(0, window))
            process.kill()
        found = sorted(row["id"] for row in table.lines("read"))
        if process.returncode == 0:
            assert found == list(range(3 * batch + 3))
            batch, window = batch + 1, window * 0.8
        else:
            assert process.returncode == -signal.SIGKILL
            assert found in (list(range(3 * batch)), list(range(3 * batch + 3)))
            kills, window = kills + 1, window * 1.1
    table.run("append", source, "--txn", f"job:{batch}")
    table.run("vacuum", "--retain", "0h", "--force", "--apply")
    assert ids(table) == list(range(3 * batch + 3))
    assert sorted(str(path) for path in table.path.glob("part=*/*")) == sorted(table.paths())


def test_a_terminal_named_as_the_output_gets_no_escape_sequence(table):
    table.run("append", "-", "--create", stdin=json.dumps({"s": "\x1b[2J"}).encode())
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb"):
        table.run("read", "--format", "csv", "--output", os.ttyname(terminal))
        assert [shown.readline().strip() for _ in range(2)] == [b"s", rb"\u{1b}[2J"]
        table.run("read", "--format", "parquet", "--output", os.ttyname(terminal), code=2)
