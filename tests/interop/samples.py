"""Every type at its extremes, alone and nested."""

import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import cycle, islice

import pyarrow as pa

NAN, INF = float("nan"), float("inf")
MOMENTS = [
    datetime.min,
    datetime.max,
    datetime(1970, 1, 1),
    datetime(1969, 12, 31, 23, 59, 59, 999999),
    datetime(1582, 10, 10, 1, 2, 3),
    datetime(2024, 2, 29, 12, 0, 0, 123456),
]


def integers(bits):
    return [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 0, -1, 1]


def decimals(precision, scale):
    digits = ["9" * precision, "-" + "9" * precision, "0", "1", "-1"]
    values = [Decimal(f"{text}E-{scale}") for text in digits]
    return f"decimal({precision},{scale})", pa.decimal128(precision, scale), values


# A column name, then its type in DDL and in Arrow, and its values.
SCALARS = {
    "flag": ("boolean", pa.bool_(), [True, False]),
    "i8": ("byte", pa.int8(), integers(8)),
    "i16": ("short", pa.int16(), integers(16)),
    "i32": ("int", pa.int32(), integers(32)),
    "i64": ("long", pa.int64(), [*integers(64), 2**53 + 1]),
    "f32": ("float", pa.float32(), [NAN, INF, -INF, -0.0, 0.0, 0.1, 1e-45, 3.4028234e38]),
    "f64": ("double", pa.float64(), [NAN, INF, -INF, -0.0, 0.0, 0.1, 5e-324, sys.float_info.max]),
    "dec1": decimals(1, 0),
    "dec9": decimals(9, 2),
    "dec18": decimals(18, 18),
    "dec19": decimals(19, 4),
    "dec38": decimals(38, 10),
    "text": (
        "string",
        pa.string(),
        ["", " ", "\0", 'a,"b"\r\n\\', "é漢😀\u2028", "null", "\U0010ffff" * 40, "x" * 5000],
    ),
    "blob": ("binary", pa.binary(), [b"", b"\0", b"\xff" * 100, bytes(range(256))]),
    "day": ("date", pa.date32(), [date.min, date.max, date(1970, 1, 1), date(1582, 10, 10), date(1969, 12, 31)]),
    "ts": ("timestamp", pa.timestamp("us", "UTC"), [moment.replace(tzinfo=UTC) for moment in MOMENTS]),
    "ntz": ("timestamp_ntz", pa.timestamp("us"), MOMENTS),
}


def array_of(ddl, kind, values):
    return f"array<{ddl}>", pa.list_(kind), [values, [], [None], [None, *values[:2], None]]


def map_of(key, value):
    pairs = list(zip(key[2], cycle([None, *value[2]])))
    return f"map<{key[0]}, {value[0]}>", pa.map_(key[1], value[1]), [pairs, [], pairs[:1]]


def struct_of(fields):
    ddl = ", ".join(f"{name}: {field[0]}" for name, field in fields.items())
    kind = pa.struct({name: field[1] for name, field in fields.items()})
    columns = [islice(cycle([None, *field[2]]), 9) for field in fields.values()]
    return f"struct<{ddl}>", kind, [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]


NESTED = {
    "record": struct_of(SCALARS),
    "records": array_of(*struct_of(SCALARS)),
    "grid": array_of(*array_of(*SCALARS["i64"])),
    "by_text": map_of(SCALARS["text"], SCALARS["dec38"]),
    "by_day": map_of(SCALARS["day"], array_of(*SCALARS["f64"])),
    "deep": struct_of({"maps": array_of(*map_of(SCALARS["i32"], struct_of({"at": SCALARS["ts"]})))}),
}
COLUMNS = {"id": ("long", pa.int64(), range(20)), **SCALARS, **NESTED}
DDL = ", ".join(f"{name} {column[0]}" for name, column in COLUMNS.items())
ROWS = pa.table(
    {name: pa.array(list(islice(cycle([*values, None]), 20)), kind) for name, (_, kind, values) in COLUMNS.items()}
)
