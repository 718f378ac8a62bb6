"""Timing and reporting, shared by every benchmark."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# Runs a command with its output in the file that is named first.
INTO_FILE = ["sh", "-c", 'exec "$@" >"$0"']


def expect(what: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise RuntimeError(f"{what}: {found}, not {wanted}")


def lines_with(path: Path, text: bytes) -> int:
    """Counts them, and deletes the file."""
    with path.open("rb") as lines:
        count = sum(text in line for line in lines)
    path.unlink()
    return count


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_mib: float | None = None
    cpu_seconds: float | None = None


def median_of(samples: Sequence[Sample]) -> Sample:
    """The median times and the highest peak."""
    cpu = [s.cpu_seconds for s in samples if s.cpu_seconds is not None]
    return Sample(
        statistics.median(s.seconds for s in samples),
        max((s.peak_mib for s in samples if s.peak_mib is not None), default=None),
        statistics.median(cpu) if cpu else None,
    )


@dataclass
class Bench:
    """One run of the benchmarks. Each suite is a module with `run(bench: Bench) -> None`."""

    binary: Path
    scratch: Path
    rounds: int
    scale: float
    # Only cases whose name contains this run.
    only: str = ""
    rows: list[tuple[str, ...]] = field(default_factory=list)

    def count(self, full: int) -> int:
        """A message count, shrunk by --scale."""
        return max(10, round(full * self.scale))

    def wants(self, name: str) -> bool:
        return self.only in name

    def command(self, argv: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Sample:
        """Times a whole process, which must exit 0. Its standard output is discarded."""
        with tempfile.NamedTemporaryFile("r") as usage:
            # A child of this process would report this process's peak memory as its own.
            measured = ["time", "-f", "%M %U %S", "-o", usage.name, *map(str, argv)]
            start = time.perf_counter()
            done = subprocess.run(
                measured,
                env={**os.environ, **(env or {})},
                cwd=self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                check=False,
            )
            seconds = time.perf_counter() - start
            if done.returncode != 0:
                raise RuntimeError(f"{argv[:2]} exited {done.returncode}: {done.stderr[-2000:]}")
            peak_kib, user, system = map(float, usage.read().split())
            return Sample(seconds, peak_kib / 1024, user + system)

    def dlqctl(self, *args: str | Path, env: Mapping[str, str] | None = None) -> Sample:
        """Times the release binary, with an empty journal."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as state:
            return self.command([self.binary, *args], {"DLQCTL_STATE_DIR": state, **(env or {})})

    def median(self, once: Callable[[], Sample]) -> Sample:
        """`once` sets up, measures, and checks the result."""
        return self.in_turn(once)[0]

    def in_turn(self, *works: Callable[[], Sample]) -> list[Sample]:
        """The median of each. They take turns, so a slow minute of the machine hits all."""
        rounds = [[once() for once in works] for _ in range(self.rounds)]
        return [median_of(samples) for samples in zip(*rounds, strict=True)]

    def report(
        self,
        work: str,
        messages: int,
        ours: Sample,
        baseline: tuple[str, Sample] | None = None,
        target: float | None = None,
    ) -> None:
        """Adds a row. `target` is the least that the baseline's time over ours should be."""
        peak = "" if ours.peak_mib is None else f"{ours.peak_mib:.0f} MiB"
        row = [
            work,
            f"{messages:,}",
            f"{ours.seconds:.3f} s",
            f"{messages / ours.seconds:,.0f}/s",
            peak,
            "" if ours.cpu_seconds is None else f"{ours.cpu_seconds / messages * 1e6:,.1f} µs",
        ]
        if baseline is None:
            row += ["", "", ""]
        else:
            name, theirs = baseline
            ratio = theirs.seconds / ours.seconds
            verdict = (
                "" if target is None else f"{target:.2g}x {'met' if ratio >= target else 'missed'}"
            )
            row += [f"{name}: {theirs.seconds:.3f} s", f"{ratio:.2f}x", verdict]
        self.rows.append(tuple(row))
        print("| " + " | ".join(row) + " |", flush=True)
