"""Spark's filters as picodelta expressions."""

import math
import re
from datetime import date, datetime
from decimal import Decimal

from pyspark.sql import datasource as spark

COMPARISONS = {
    spark.EqualTo: "=",
    spark.EqualNullSafe: "<=>",
    spark.GreaterThan: ">",
    spark.GreaterThanOrEqual: ">=",
    spark.LessThan: "<",
    spark.LessThanOrEqual: "<=",
}
PATTERNS = {spark.StringStartsWith: "{}%", spark.StringEndsWith: "%{}", spark.StringContains: "%{}%"}


class Untranslatable(Exception):
    """Spark has to apply this filter itself."""


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def translate(condition: spark.Filter) -> str:
    if isinstance(condition, spark.Not):
        return f"NOT ({translate(condition.child)})"
    column = ".".join(map(quote, getattr(condition, "attribute", ())))
    kind, value = type(condition), getattr(condition, "value", None)
    if isinstance(condition, spark.IsNull):
        return f"{column} IS NULL"
    if isinstance(condition, spark.IsNotNull):
        return f"{column} IS NOT NULL"
    if isinstance(condition, spark.In) and condition.value:
        return f"{column} IN ({', '.join(map(literal, condition.value))})"
    if kind in COMPARISONS:
        return f"{column} {COMPARISONS[kind]} {literal(value)}"
    if kind in PATTERNS and isinstance(value, str):
        pattern = PATTERNS[kind].format(re.sub(r"[\\%_]", r"\\\g<0>", value))
        return f"{column} LIKE {literal(pattern)}"
    raise Untranslatable


def literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool() | int():
            return str(value)
        case float() if math.isfinite(value):
            return f"{value!r}D"
        case Decimal():
            return f"{value:f}BD"
        case str():
            return "'" + re.sub(r"[\\'\x00-\x1f]", lambda found: f"\\u{ord(found[0]):04X}", value) + "'"
        case bytes() | bytearray():
            return f"X'{value.hex()}'"
        case datetime():
            return f"{'TIMESTAMP' if value.tzinfo else 'TIMESTAMP_NTZ'} '{value.isoformat()}'"
        case date():
            return f"DATE '{value.isoformat()}'"
    raise Untranslatable
