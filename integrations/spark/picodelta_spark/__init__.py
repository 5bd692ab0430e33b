"""Delta tables in PySpark through the picodelta binary: `register(spark)`, then `format("picodelta")`."""

from pyspark.sql import SparkSession

from .binary import PicodeltaError
from .source import PicodeltaSource

__all__ = ["PicodeltaError", "PicodeltaSource", "register"]


def register(spark: SparkSession) -> None:
    """Adds the format `picodelta` to a session, and lets its option `pushdown` work."""
    spark.conf.set("spark.sql.python.filterPushdown.enabled", "true")
    spark.dataSource.register(PicodeltaSource)
