"""Archives: reading them beside Python's standard library, and rewriting them."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from files import generate, nightly
from harness import Bench, Sample

BASELINE = Path(__file__).parent / "files" / "baseline.py"
PYTHON = "Python's standard library"
ARGUMENTS = {
    "verify": ["verify"],
    "query": ["query", "--format", "jsonl", "--file"],
    "summary": ["summary", "--file"],
}


def run(bench: Bench) -> None:
    beside_python(bench, "1 KiB", 1024, bench.count(1_000_000), target=5)
    beside_python(bench, "100 B", 100, bench.count(100_000))
    beside_python(bench, "256 KiB", 256 << 10, bench.count(1_000))
    gzipped(bench, "1 KiB", 1024, bench.count(1_000_000), target=5)
    gzipped(bench, "200 B", 200, bench.count(100_000))
    gzipped(bench, "64 KiB", 64 << 10, bench.count(5_000))
    ten_messages(bench)
    other_formats(bench, bench.count(100_000))
    for count in 1, bench.count(20):
        huge_bodies(bench, count)
    if bench.only == "nightly":
        nightly.run(bench)


def answer(bench: Bench, *args: str | Path) -> Any:
    """What dlqctl prints as JSON, untimed."""
    env = {**os.environ, "DLQCTL_STATE_DIR": str(bench.scratch / "state")}
    return json.loads(subprocess.check_output([bench.binary, *args, "--format", "json"], env=env))


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise RuntimeError(f"{what}: {found}, not {wanted}")


def check(bench: Bench, archive: Path, count: int) -> None:
    """Every row is read, and falls under the right cause."""
    causes = answer(bench, "summary", "--file", archive)["causes"]
    expect(f"causes in {archive.name}", len(causes), min(count, len(generate.CAUSES)))
    expect(f"rows in {archive.name}", sum(cause["count"] for cause in causes), count)


def beside_python(
    bench: Bench, bodies: str, size: int, count: int, target: float | None = None
) -> None:
    jobs = [job for job in ARGUMENTS if bench.wants(f"{job}, {bodies} bodies")]
    if not jobs:
        return
    archive = generate.write(bench.scratch / "dead.csv", range(count), size)
    check(bench, archive, count)
    # Otherwise the first job shares the machine with the writing of this file.
    os.sync()
    for job in jobs:
        ours = bench.median(partial(bench.dlqctl, *ARGUMENTS[job], archive))
        theirs = bench.median(partial(bench.command, [sys.executable, BASELINE, job, archive]))
        bench.report(f"{job}, {bodies} bodies", count, ours, (PYTHON, theirs), target)
    archive.unlink()


def gzipped(bench: Bench, bodies: str, size: int, count: int, target: float | None = None) -> None:
    name = f"summary --by a field, gzipped {bodies} bodies"
    if not bench.wants(name):
        return
    archive = generate.write(bench.scratch / "gz.csv", range(count), size, generate.gzipped_order)
    arguments: list[str | Path] = ["summary", "--by", ".payload.currency", "--file", archive]
    script: list[str | Path] = [sys.executable, BASELINE, "currencies", archive]
    counts = {value["id"]: value["count"] for value in answer(bench, *arguments)["causes"]}
    expect(name, counts, json.loads(subprocess.check_output(script)))
    os.sync()
    ours = bench.median(partial(bench.dlqctl, *arguments))
    bench.report(name, count, ours, (PYTHON, bench.median(partial(bench.command, script))), target)
    archive.unlink()


def ten_messages(bench: Bench) -> None:
    name = "query of ten messages, whole process"
    if bench.wants(name):
        archive = generate.write(bench.scratch / "ten.csv", range(10))
        expect(name, len(answer(bench, "query", "--file", archive)), 10)
        ours = bench.median(partial(bench.dlqctl, *ARGUMENTS["query"], archive))
        theirs = bench.median(partial(bench.command, [sys.executable, BASELINE, "query", archive]))
        bench.report(name, 10, ours, (PYTHON, theirs), 2)


def rewrite(bench: Bench, source: Path, out: Path, count: int) -> Sample:
    sample = bench.median(
        partial(bench.dlqctl, "export", "--file", source, "--out", out, "--overwrite")
    )
    check(bench, out, count)
    return sample


def other_formats(bench: Bench, count: int) -> None:
    source = bench.scratch / "source.csv"
    for extension in ["csv", "jsonl", "csv.zst", "csv.gz"]:
        name, out = f"export from a file to .{extension}", bench.scratch / f"out.{extension}"
        if bench.wants(name):
            if not source.exists():
                generate.write(source, range(count))
            bench.report(name, count, rewrite(bench, source, out, count))
            verified = bench.median(partial(bench.dlqctl, "verify", out))
            bench.report(f"verify .{extension}", count, verified)
            out.unlink()
    source.unlink(missing_ok=True)


def huge_bodies(bench: Bench, count: int) -> None:
    name = "export from a file, 16 MiB bodies"
    if bench.wants(name):
        source = generate.write(bench.scratch / "huge.csv", range(count), 16 << 20)
        bench.report(name, count, rewrite(bench, source, bench.scratch / "huge.jsonl", count))
        where: list[str | Path] = ["query", "--file", source, "--where", ".failures > 0"]
        expect(name, len(answer(bench, *where)), count)
        selected = bench.median(partial(bench.dlqctl, *where, "--format", "jsonl"))
        bench.report("--where on a field, 16 MiB bodies", count, selected)
