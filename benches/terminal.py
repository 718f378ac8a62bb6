"""Timing a command that asks before it goes ahead."""

import contextlib
import os
import pty
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import Sample, expect

QUESTION = b"[y/N]"


def agreeing(argv: Sequence[str | Path], env: Mapping[str, str]) -> tuple[Sample, Sample]:
    """Answers yes at once. Returns the time to the question, and to the end."""
    terminal, inner = pty.openpty()
    start, shown = time.perf_counter(), b""
    process = subprocess.Popen(
        argv, env={**os.environ, **env}, stdin=inner, stdout=inner, stderr=inner
    )
    os.close(inner)
    while QUESTION not in shown:
        shown += os.read(terminal, 1 << 16)
    asked = time.perf_counter()
    os.write(terminal, b"y\n")
    # Linux fails the read once the command has closed its terminal.
    with contextlib.suppress(OSError):
        while os.read(terminal, 1 << 16):
            pass
    os.close(terminal)
    expect("exit code", process.wait(), 0)
    return Sample(asked - start), Sample(time.perf_counter() - start)
