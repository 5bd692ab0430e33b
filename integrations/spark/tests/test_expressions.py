"""Spark evaluates the expressions that we store, as they stand in the log, and gets the values that we get."""

import json

import pytest

INPUTS = {
    "i int": [7, -3, None],
    "l long": [9007199254740993, -2, None],
    "n long": [2, 1, None],
    "f float": [3.3, 1.15, None],
    "x double": [0.1, 12.5, None],
    "p decimal(10,2)": [1.25, -7.5, None],
    "w decimal(38,0)": [1, 0, None],
    "s string": ["Straße_%", "a'b\\c${x}", None],
    "num string": ["2", "01", None],
    "frac string": ["2.5", "1e1", None],
    "day string": ["2024-01-31", "1999-12-05", None],
    "b binary": ["MQ==", "YWI=", None],
    "d date": ["2024-01-31", "1969-12-31", None],
    "e date": ["2024-03-01", "1970-01-02", None],
    "t timestamp": ["2024-01-31T12:00:00Z", "1969-12-31T23:59:59.5Z", None],
    "z timestamp_ntz": ["2024-01-31T12:00:00", "2000-02-29T01:02:03.000004", None],
    "a array<int>": [[1, 2, 3], [3, None, 7], None],
    "fs array<float>": [[3.3], [1.5], None],
    "m map<string, int>": [{"k": 1}, {"j": 2}, None],
    "mi map<int, string>": [{"2": "two"}, {"7": "seven"}, None],
    "r struct<u: int, v: string>": [{"u": 1, "v": "x"}, {"u": None, "v": "y"}, None],
    "interval int": [1, 2, None],
    "`größe` int": [4, 5, None],
}

# By the type of the column, the expressions as a user types them.
FORMS = {
    "boolean": r"""
        f >= 3.3; 3.3 = f; f IN (3.3, 1); f BETWEEN 1.15 AND 3.3; f = '3.3'; f <=> 3.3D; f = x; x = 0.1F; f > 0
        l = 9007199254740992D; l = '9007199254740993'; i < '7.5'; i IN ('7', 2.5, 1e0); i IN (n, x); i IN (); p = '1.25'
        w > 0.5; w >= 0.5; w = 0.5; w <> 0.5; w IN (0.5, 0); w BETWEEN 0.5 AND 1.5; p < 1.3F; num > 1; num IN (1, '2')
        d < '2024-01-31 12:00'; d = '2024-01-31'; d IN ('2024-01-31 12:00', '1969-12-31'); d < t; t = z; day = d
        t < '2024-01-31 12:00:00.0000005'; t = '2024-01-31 12:00:00.0000005'; t >= '2024-01-31T13:00+01:00'
        z < '2024-01-31 12:30:00+01:00'; e - d > 29; e <= d + INTERVAL '30 days'; t < current_timestamp; d < current_date
        s LIKE 'S%\_\%'; s NOT LIKE '%!%' ESCAPE '!'; s ILIKE 'sTRAßEX_%' ESCAPE 'X'; like(s, 'S%'); like(s, '%!%', '!')
        s = 'a\'b\\c${x}'; s <> "it's\n\u0000"; b = X'31'; b = 'ab'; startswith(s, 'St'); endswith(s, '%'); contains(s, '')
        i IS NULL; NOT i > 0 OR x < 1 AND true; (i > 0) IS NOT TRUE; i IS DISTINCT FROM 7; isnull(i); isnotnull(i); isnan(x)
        array_contains(a, 3); array_contains(a, '7'); array_contains(a, 2.5); array_contains(a, n); array_contains(fs, 3.3)
        a = array(1.0, 2, 3); a < array(2L); r = named_struct('u', 1, 'v', 'x'); bool(i); 0.1F = 0.1D; f < 3.4028235e38F
    """,
    "int": """
        i / 2; e - d; (e - d) * 2; interval - 1; `größe` + 1; -i; i % 2; pmod(i, 5); mod(i, 2); a[0]; a[n]; m.k; m['k']; r.u
        element_at(a, -1); element_at(a, num); try_element_at(a, 9); size(a); array_size(m); cardinality(a); length(s)
        octet_length(s); instr(s, 'a'); year(d); quarter(d); month(t); weekofyear(d); day(day); dayofweek(d); weekday(d)
        dayofyear(z); hour(t); minute(z); second(t); extract(year FROM d); date_part('doy', day); datediff(e, d); integer(x)
        CASE f WHEN 3.3 THEN 1 ELSE 0 END; CASE WHEN i > 0 THEN 1 END; if(i > 0, 1, 2.5); nvl2(i, 1, 2); TRY_CAST(s AS int)
    """,
    "long": """
        i * 3000000000; i * 3L; i + 1Y; i + 1S; l DIV 2; p DIV 2; i + num; long(x); floor(x); ceil(p); greatest(i, num)
        least(i); coalesce(i, num, 0); unix_timestamp(t); unix_timestamp(day); unix_millis(d); unix_micros(z); 3
    """,
    "double": """
        f * 2; f * f; f / 3; frac / 2; x + 1e300; p + frac; sqrt(x); exp(x); ln(x); log2(x); log10(x); pow(x, 2.7); sign(i)
        abs(frac); round(f, 1); round(x); negative(f); positive(x); nullif(f, 3.3); CAST(t AS double); 1.5
    """,
    "decimal(38,20)": """
        p / 3; p / 3L; p / CAST(3 AS int); p / (1 + 2); p / i; p * 1.5; p % 2; pmod(p, 100000000000.5); pmod(-1, p); x; f
        round(p, 1); w + 12BD; extract(second FROM z)
    """,
    "string": """
        lower(s); upper(s); trim(BOTH 'S%' FROM s); ltrim('a', s); rtrim(s); substring(s FROM 2 FOR n); substr(s, -3)
        left(s, 2); right(s, n); s || i || d; concat_ws('-', a, s); replace(s, 'a', 'b'); repeat(s, n); reverse(s)
        lpad(i, 4, 0); rpad(b, 4); date_format(t, 'yyyy-MM-dd HH:mm'); x; t; r; mi[2]; mi['7']; mi[n]; element_at(mi, 2.5)
        CASE WHEN e - d > 29 THEN 'late' END; r['v']; string(f); 'a' 'b'; e - d
    """,
    "date": """
        d + 1; d - n; n + d; d + num; d + INTERVAL 1 WEEK; d - INTERVAL '1' quarter; INTERVAL 2 yy + d; t; date(t)
        d + interval(n, 'months'); date_add(d, n); dateadd(d, 1); date_sub(d, num); add_months(d, n); last_day(d)
        trunc(d, 'months'); to_date(day); to_date(z); to_date(d, 'yyyy-MM-dd'); make_date(2024, n, 1); DATE '2024-1-5'
    """,
    "timestamp": """
        d + INTERVAL 36 HOURS; t - INTERVAL -1 MONTH; t + INTERVAL '5 milliseconds'; day + INTERVAL 1 DAY; d; z
        t - interval(n, 'weeks'); timestampadd(QUARTER, i, d); dateadd(hours, 1, t); date_trunc('hours', t)
        to_timestamp(day, 'yyyy-MM-dd'); to_timestamp(i); timestamp_seconds(num); timestamp_millis(i); timestamp_micros(l)
        CAST('2024-01-31t12:00Z' AS timestamp); TIMESTAMP '2024-01-31 12:00:00+01:00'
    """,
    "timestamp_ntz": "z + INTERVAL 1 YEAR; z - INTERVAL 1 SECOND; timestamp_ntz(t); to_timestamp_ntz(day)",
    "array<long>": "a; array(i, n); array()",
    "map<string, double>": "m; map('a', x)",
    "struct<v: string, u: long>": "r; named_struct('u', i, 'v', s)",
}
CASES = [
    (kind, form.strip())
    for kind, forms in FORMS.items()
    for line in forms.strip().splitlines()
    for form in line.split("; ")
]

DEFAULTS = [
    ("long", "3"),
    ("long", "3L"),
    ("byte", "3"),
    ("float", "3.3"),
    ("decimal(5,2)", "1.5"),
    ("int", "7 / 2"),
    ("int", "DATE '2024-03-01' - DATE '2024-01-31'"),
    ("string", "'it''s ${x}'"),
    ("string", "NULL"),
    ("date", "'2024-01-31'"),
    ("date", "DATE '2024-01-31' + INTERVAL '1 quarter'"),
    ("boolean", "0.1F = 0.1"),
    ("array<string>", "array()"),
]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def metadata(table):
    actions = map(json.loads, (table / "_delta_log" / f"{0:020}.json").read_text().splitlines())
    return next(action["metaData"] for action in actions if "metaData" in action)


def stored(table, key):
    fields = json.loads(metadata(table)["schemaString"])["fields"]
    return {field["name"]: field["metadata"][key] for field in fields if key in field["metadata"]}


def failing(frame, conditions):
    """The conditions that are not true for every row."""
    rows = frame.selectExpr(*conditions).collect()
    assert rows
    return [condition for at, condition in enumerate(conditions) if not all(row[at] for row in rows)]


def same(a, b):
    """Maps cannot be compared, so Spark renders both sides."""
    return f"to_json(array({a})) = to_json(array({b}))"


@pytest.fixture
def utc(spark):
    # Compiling and optimizing hundreds of expressions would take far longer than to interpret them for three rows.
    settings = {
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.subexpressionElimination.enabled": "false",
        "spark.sql.constraintPropagation.enabled": "false",
    }
    before = {key: spark.conf.get(key) for key in settings}
    for key, value in settings.items():
        spark.conf.set(key, value)
    yield spark
    for key, value in before.items():
        spark.conf.set(key, value)


@pytest.fixture(scope="module")
def typed(picodelta, tmp_path_factory):
    """The schema and rows of the inputs and of each form's value in an update, where nothing is respelled."""
    table = tmp_path_factory.mktemp("typed")
    schema = ", ".join([*INPUTS, *(f"c{at} {kind}" for at, (kind, _) in enumerate(CASES))])
    names = [column.split()[0].strip("`") for column in INPUTS]
    picodelta("create", table, schema)
    picodelta(
        "append",
        table,
        "-",
        stdin=lines(dict(zip(names, row, strict=True)) for row in zip(*INPUTS.values(), strict=True)),
    )
    picodelta("update", table, *(f"--set=c{at} = {form}" for at, (_, form) in enumerate(CASES)))
    rows = table.with_suffix(".parquet")
    picodelta("read", table, "--output", rows)
    return schema, rows


def test_generated_columns_have_our_types_and_values(utc, picodelta, typed, tmp_path):
    schema, rows = typed
    generated = (f"g{at} {kind} generated always as ({form})" for at, (kind, form) in enumerate(CASES))
    picodelta("create", tmp_path, ", ".join([schema, *generated]))
    picodelta("append", tmp_path, rows)
    texts = stored(tmp_path, "delta.generationExpression")
    frame = utc.read.parquet(str(tmp_path))
    assert len(texts) == len(CASES)
    assert (
        frame.selectExpr(*(f"{text} AS {name}" for name, text in texts.items())).dtypes == frame.select(*texts).dtypes
    )
    assert failing(frame, [same(text, name) for name, text in texts.items()]) == []
    assert failing(frame, [same(f"/* {form} */ c{at}", f"g{at}") for at, (_, form) in enumerate(CASES)]) == []


def test_constraints_hold_for_the_rows_that_they_hold_for_here(utc, picodelta, typed, tmp_path):
    schema, rows = typed
    rules = [
        f"CAST({form} AS {kind}) <=> c{at}" for at, (kind, form) in enumerate(CASES) if "," not in kind or "(" in kind
    ]
    picodelta(
        "create", tmp_path, schema, *(f"--property=delta.constraints.k{at}={rule}" for at, rule in enumerate(rules))
    )
    picodelta("append", tmp_path, rows)
    texts = [text for key, text in metadata(tmp_path)["configuration"].items() if key.startswith("delta.constraints.")]
    assert len(texts) == len(rules)
    assert failing(utc.read.parquet(str(tmp_path)), texts) == []


def test_defaults_have_our_values(utc, picodelta, tmp_path):
    columns = (f"c{at} {kind} default {form}" for at, (kind, form) in enumerate(DEFAULTS))
    picodelta("create", tmp_path, ", ".join(["id int", *columns]))
    picodelta("append", tmp_path, "-", stdin='{"id": 1}')
    texts = stored(tmp_path, "CURRENT_DEFAULT")
    assert len(texts) == len(DEFAULTS)
    assert failing(utc.read.parquet(str(tmp_path)), [f"({text}) <=> {name}" for name, text in texts.items()]) == []
