"""Runs the picodelta binary."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

MISSING_OR_EXISTING = 3


class PicodeltaError(RuntimeError):
    """A command failed. `code` is its exit code."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Binary:
    """The program, which each machine finds for itself, and the flags for every command."""

    path: str | None
    flags: tuple[str, ...]

    @classmethod
    def of(cls, options: Mapping[str, str]) -> "Binary":
        return cls(options.get("binary"), tuple(shlex.split(options.get("flags", ""))))

    def run(self, command: str, *arguments: str, stdin: str = "") -> str:
        """Returns what the command prints."""
        program = self.path or os.environ.get("PICODELTA") or "picodelta"
        words = [program, command, *self.flags, *arguments]
        try:
            done = subprocess.run(words, input=stdin, capture_output=True, encoding="utf-8", check=False)
        except FileNotFoundError as error:
            raise PicodeltaError(f"`{program}` was not found; set the option `binary` or PICODELTA") from error
        if done.returncode != 0:
            message = done.stderr.strip() or f"it ended with code {done.returncode}"
            raise PicodeltaError(f"picodelta {command}: {message}", done.returncode)
        return done.stdout
