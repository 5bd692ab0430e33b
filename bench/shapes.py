#!/usr/bin/env python3
"""Times picodelta on tables of unusual shapes, at two sizes a factor of ten apart.

    shapes.py DATA_DIR --binary PATH [SHAPE]...

A cliff shows as a low rate, and work that is not linear as a time that grows more than tenfold. Times are processor
seconds of all threads, without the waits for the disk. Needs `pip install -r bench/requirements.txt`.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def mixed(rows: int) -> dict[str, Any]:
    import numpy as np

    ids = np.arange(rows)
    return {"id": ids, "kind": (ids % 7).astype(str), "note": (ids * 2654435761 % 2**32).astype(str), "x": ids / 7}


def write_table(path: str, columns: dict[str, Any], **options: Any) -> None:
    import deltalake
    import pyarrow as pa

    deltalake.write_deltalake(path, pa.table(columns), **options)


def rows(path: str, size: int, _: str) -> None:
    write_table(path, mixed(size))


def zstd(path: str, size: int, _: str) -> None:
    import deltalake

    write_table(path, mixed(size), writer_properties=deltalake.WriterProperties(compression="ZSTD"))


def columns(path: str, size: int, _: str) -> None:
    import numpy as np

    write_table(path, {f"c{n}": np.arange(10_000) * n % 9973 for n in range(size)})


def long_strings(path: str, size: int, _: str) -> None:
    write_table(path, {"text": [os.urandom(50_000).hex() for _ in range(size)]})


def mostly_null(path: str, size: int, _: str) -> None:
    import pyarrow as pa

    full = mixed(size)
    write_table(path, {name: pa.array(values, mask=full["id"] % 100 > 0) for name, values in full.items()})


def tiny_files(path: str, size: int, binary: str) -> None:
    write_table(f"{path}.rows", {**mixed(size * 10), "part": [n % size for n in range(size * 10)]})
    run([binary, "append", path, f"{path}.rows", "--create", "--partition-by", "part"])


def commits(path: str, size: int, binary: str) -> None:
    run([binary, "create", path, "id long", "--property", "delta.checkpointInterval=1000000"])
    write_table(f"{path}.rows", {"id": [1]})
    data = next(Path(f"{path}.rows").glob("*.parquet"))
    for version in range(1, size + 1):
        os.link(data, f"{path}/{version}.parquet")
        add = f'{{"add":{{"path":"{version}.parquet","size":{data.stat().st_size},"dataChange":true}}}}\n'
        Path(path, "_delta_log", f"{version:020}.json").write_text(add)


def vectors(path: str, size: int, binary: str) -> None:
    write_table(path, mixed(size), configuration={"delta.enableDeletionVectors": "true"})
    run([binary, "delete", path, "--where", "x * 7 % 3 < 1.5"])


# How to make each shape, and its smaller size.
SHAPES: dict[str, tuple[Callable[[str, int, str], None], int]] = {
    "rows": (rows, 1_000_000),
    "zstd": (zstd, 100_000),
    "mostly-null": (mostly_null, 100_000),
    "vectors": (vectors, 100_000),
    "columns": (columns, 100),
    "long-strings": (long_strings, 200),
    "tiny-files": (tiny_files, 1000),
    "commits": (commits, 1000),
}


def run(command: list[str]) -> str:
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss / 1024:.0f} MB"


def measure(shape: str, size: int, binary: str) -> None:
    table = f"{shape}-{size}"
    if not Path(table).exists():
        # In a process of its own, since a child's peak memory starts from its parent's.
        maker = multiprocessing.Process(target=SHAPES[shape][0], args=(table, size, binary))
        maker.start()
        maker.join()
    shutil.rmtree("scratch", ignore_errors=True)
    commands = [["read", table], ["read", table, "--threads", "1"], ["append", "scratch", table, "--create"]]
    print(f"| {shape} | {size:,} | " + " | ".join(run([binary, *command]) for command in commands) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    parser.add_argument("--binary", type=os.path.abspath, required=True)
    options = parser.parse_intermixed_args()
    (options.data / "shapes").mkdir(parents=True, exist_ok=True)
    os.chdir(options.data / "shapes")
    print("| Shape | Size | Read | Read on one thread | Append |\n|---|---|---|---|---|")
    for shape in options.shapes or SHAPES:
        for factor in (1, 10):
            measure(shape, SHAPES[shape][1] * factor, options.binary)


if __name__ == "__main__":
    main()
