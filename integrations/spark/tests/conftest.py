import json
import os
import subprocess
import sys

import picodelta_spark
import pytest
from pyspark.sql import SparkSession


@pytest.fixture(scope="session")
def binary():
    # Executors inherit the variable, and run in other directories.
    os.environ["PICODELTA"] = os.path.abspath(os.environ["PICODELTA"])
    return os.environ["PICODELTA"]


@pytest.fixture(scope="session")
def picodelta(binary):
    """Runs a command, and returns the JSON lines that it prints."""

    def run(*arguments, stdin=""):
        done = subprocess.run(
            [binary, *map(str, arguments)], input=stdin, capture_output=True, encoding="utf-8", check=False
        )
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()] if arguments[0] == "read" else done.stdout

    return run


@pytest.fixture(scope="session")
def spark(binary, tmp_path_factory):
    """Two executor processes, on loopback only."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    short_lived = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.extraJavaOptions": short_lived,
        "spark.executor.extraJavaOptions": short_lived,
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Asia/Kolkata",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    picodelta_spark.register(session)
    yield session
    session.stop()
