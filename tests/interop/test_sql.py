"""Seeded random queries give DuckDB's rows, on one thread, on eight, and with too little memory to sort or group in.

The queries keep to what means the same in both dialects. Spark's own rules are in integrations/spark/tests/test_sql.py.
"""

import json
import random
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import Table, duck, run

ROWS = 12_000
SETTINGS = [["--threads", 1], ["--threads", 8], ["--threads", 8, "--memory-limit", "4M"]]
WORDS = ["", "a", "ab", "b", "Z", "é", "a longer text with a common start, 1", "a longer text with a common start, 2"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The path of a partitioned table with deleted rows, and a DuckDB that has the same rows as `t`."""
    draw = random.Random(1)

    def column(make, kind):
        return pa.array([None if draw.random() < 0.1 else make() for _ in range(ROWS)], kind)

    rows = pa.table(
        {
            "id": pa.array(range(ROWS), pa.int64()),
            "p": column(lambda: draw.choice("xyz"), pa.string()),
            "i": column(lambda: draw.randint(-5, 5), pa.int32()),
            "n": column(lambda: draw.randint(-4000, 4000), pa.int64()),
            "x": column(lambda: draw.randint(-800, 800) / 8, pa.float64()),
            "m": column(lambda: Decimal(draw.randint(-99999, 99999)) / 100, pa.decimal128(9, 2)),
            "s": column(lambda: draw.choice(WORDS), pa.string()),
            "u": column(lambda: f"{draw.getrandbits(200):x}", pa.string()),
            "d": column(lambda: date(1969, 6, 1) + timedelta(draw.randint(0, 900)), pa.date32()),
            "b": column(lambda: draw.random() < 0.5, pa.bool_()),
            "r": column(lambda: {"k": draw.choice([None, 1, 2])}, pa.struct([("k", pa.int32())])),
            "l": column(lambda: draw.sample(range(9), draw.randint(0, 3)), pa.list_(pa.int32())),
        }
    )
    folder = tmp_path_factory.mktemp("sql")
    table = Table(folder / "table")
    pq.write_table(rows, folder / "rows.parquet")
    vectors = "delta.enableDeletionVectors=true"
    table.run("append", folder / "rows.parquet", "--create", "--partition-by", "p", "--property", vectors)
    table.run("delete", "--where", "id % 17 = 3")
    peer = duck()
    peer.sql("SET default_null_order = 'nulls_first_on_asc_last_on_desc'")
    peer.sql(f"CREATE TABLE t AS FROM '{folder / 'rows.parquet'}' WHERE id % 17 <> 3")
    return table.path, peer


class Queries:
    """Makes queries whose order is total, so that rows can be compared one by one."""

    def __init__(self, seed):
        self.draw = random.Random(seed)

    def pick(self, *choices):
        return self.draw.choice(choices)

    def some(self, make, most):
        return [make() for _ in range(self.draw.randint(1, most))]

    def number(self):
        return self.pick("i", "n", "x", "m", "r.k", "i + n", "n % 7", "m * i", "abs(i)", "coalesce(i, 9)", "length(s)")

    def value(self):
        others = ["p", "s", "u", "d", "b", "year(d)", "s || p", "substr(u, 1, 2)", "i > 0"]
        return self.pick(self.number(), self.pick(*others), self.pick(*others, f"CASE WHEN {self.test()} THEN n END"))

    def test(self):
        tests = ["p = 'x'", "p <> 'y'", "b", "i IN (1, 2, -3)", "s LIKE 'a%'", "d >= DATE '1970-03-01'", "id < 9000"]
        return self.pick(*tests, "r.k IS NULL", "x < n", f"{self.number()} > {self.draw.randint(-3, 3)}")

    def where(self):
        joined = f" {self.pick('AND', 'OR')} ".join(self.some(self.test, 2))
        return self.pick("", f" WHERE {joined}", f" WHERE NOT ({joined})")

    def aggregate(self):
        number, value = self.number(), self.value()
        call = self.pick(
            "count(*)",
            f"count({value})",
            f"count(DISTINCT {value})",
            f"sum({number})",
            f"sum(DISTINCT {number})",
            f"min({value})",
            f"max({value})",
            f"avg({self.pick('i', 'x')})",
            "max_by(id + 1, id)",
            "bool_or(b)",
        )
        return call + self.pick("", "", f" FILTER (WHERE {self.test()})")

    def ending(self, width, hidden=()):
        keys = [self.pick(f"c{place}", str(place + 1)) for place in self.draw.sample(range(width), width)]
        ways = ["", " DESC", " ASC NULLS LAST", " DESC NULLS FIRST"]
        order = ", ".join(key + self.pick(*ways) for key in [*hidden, *keys])
        limit = self.pick("", "", " LIMIT 7", " LIMIT 300 OFFSET 5", " LIMIT 6000", " OFFSET 2")
        return f" ORDER BY {order}{limit}"

    def source(self):
        return self.pick(
            "{t}",
            "{t} AS q",
            f"(SELECT * FROM {{t}}{self.where()})",
            f"(SELECT * {{except}} (n), n - 1 AS n FROM {{t}}{self.where()} ORDER BY u, id LIMIT 7000)",
            "(SELECT * {except} (i), {explode}(l) AS i FROM {t})",
        )

    def query(self):
        kind = self.pick("plain", "distinct", "grouped", "grouped", "total")
        items = [] if kind == "total" else self.some(self.value, 3)
        grouping = ""
        hidden = self.pick([], [self.value()]) if kind == "plain" else []
        if kind == "grouped":
            places = range(len(items))
            keys = self.pick(items, [f"c{place}" for place in places], [str(place + 1) for place in places], ["ALL"])
            grouping = f" GROUP BY {', '.join(keys)}" + self.pick("", " HAVING count(*) > 1", " HAVING min(i) < 0")
            hidden = self.pick([], ["max(n)"])
        if kind in ("grouped", "total"):
            items += self.some(self.aggregate, 3)
        selected = ", ".join(f"{item} AS c{place}" for place, item in enumerate(items))
        start = "SELECT DISTINCT" if kind == "distinct" else "SELECT"
        return f"{start} {selected} FROM {self.source()}{self.where()}{grouping}{self.ending(len(items), hidden)}"


def plain(value):
    """A value of either engine in one form. Doubles are multiples of 1/8, so only a mean is ever rounded."""
    if isinstance(value, date):
        return value.isoformat()
    return Decimal(repr(value)) if isinstance(value, float) else value


@pytest.mark.parametrize("seed", range(60))
def test_a_random_query_agrees_with_duckdb(source, seed):
    path, peer = source
    query = Queries(seed).query()
    theirs = query.format_map({"t": "t", "except": "EXCLUDE", "explode": "unnest"})
    ours = query.format_map({"t": f"'{path}'", "except": "EXCEPT", "explode": "explode"})
    expected = [[plain(value) for value in row] for row in peer.sql(theirs).fetchall()]
    for settings in SETTINGS:
        lines = run("sql", ours, *settings).stdout.decode().splitlines()
        assert [list(json.loads(line, parse_float=Decimal).values()) for line in lines] == expected, (ours, settings)
