"""Other engines against the binary that PICODELTA names: `PICODELTA=... python -m pytest tests/interop`."""

import os

import pytest

pytest.register_assert_rewrite("support")


def pytest_configure():
    if not os.path.isfile(os.environ.get("PICODELTA", "")):
        raise pytest.UsageError("set PICODELTA to the path of the picodelta binary")


@pytest.fixture
def table(tmp_path):
    from support import Table  # Only now are its assertions rewritten.

    return Table(tmp_path / "table")
