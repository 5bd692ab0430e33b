import json
import os
import subprocess
import uuid

import deltalake
import pytest
import store
from proxy import Proxy


class Table:
    """A fresh prefix. picodelta reaches it through the proxy, and deltalake directly."""

    def __init__(self, endpoint, name=""):
        self.prefix = f"{uuid.uuid4().hex}{name}"
        self.url = f"s3://{store.BUCKET}/{self.prefix}"
        self.env = os.environ | {"AWS_ENDPOINT_URL": endpoint}

    def run(self, command, *arguments, rows=(), code=0, url=None, **env):
        """Returns standard output, or standard error if a failure is expected."""
        done = subprocess.run(
            [os.environ["PICODELTA"], command, url or self.url, *map(str, arguments)],
            input="".join(f"{json.dumps(row)}\n" for row in rows),
            env=self.env | env,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            check=False,
        )
        assert done.returncode == code, done.stderr
        assert store.SECRET not in done.stdout + done.stderr
        return done.stderr if code else done.stdout

    def append(self, *ids, **how):
        return self.run("append", "-", rows=[{"id": n} for n in ids], **how)

    def read(self, *arguments, **how):
        return by_id(map(json.loads, self.run("read", *arguments, **how).splitlines()))

    def ids(self, *arguments, **how):
        return [row["id"] for row in self.read(*arguments, **how)]

    def peer(self):
        return deltalake.DeltaTable(self.url, storage_options=store.peer_options())

    def peer_rows(self):
        return by_id(self.peer().to_pyarrow_table(engine="datafusion").to_pylist())

    def peer_ids(self):
        return [row["id"] for row in self.peer_rows()]

    def peer_write(self, rows, **how):
        deltalake.write_deltalake(self.url, rows, mode="append", storage_options=store.peer_options(), **how)

    def objects(self):
        return store.keys(self.prefix)


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


@pytest.fixture(scope="session", autouse=True)
def bucket():
    store.create_bucket()


@pytest.fixture
def proxy():
    with Proxy() as running:
        yield running


@pytest.fixture
def fresh(proxy):
    return Table(proxy.url)


@pytest.fixture
def table(fresh, proxy):
    """Version 0, with the one row 0."""
    fresh.run("append", "-", "--create", rows=[{"id": 0}])
    proxy.reset()
    return fresh
