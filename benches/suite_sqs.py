"""Amazon SQS, on ElasticMQ. The emulator shares the machine, and is usually the limit."""

import sys
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from delay import delayed
from harness import Bench, Sample
from sqs.bare import Queue, dead_letters, move
from sqs.emulator import in_memory

BASELINE = [sys.executable, str(Path(__file__).parent / "sqs" / "baseline.py")]
KIB = 1024
# Given the work queue and its DLQ.
Mover = Callable[[Queue, Queue], Sample]


def environment(port: int) -> dict[str, str]:
    return {
        "DLQCTL_BROKER": "sqs://us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_DEFAULT_REGION": "us-east-1",
    }


class Suite:
    def __init__(self, bench: Bench, port: int) -> None:
        self.bench = bench
        self.port = port

    def moved(self, count: int, mover: Mover, size: int = KIB, groups: int = 0) -> Sample:
        return self.bench.median(partial(self.once, count, mover, size, groups))

    def once(self, count: int, mover: Mover, size: int, groups: int = 0) -> Sample:
        with dead_letters(self.port, count, size, groups) as (work, dead):
            sample = mover(work, dead)
            dead.expect(0)
            work.expect(count)
            return sample

    def beside_bare_calls(self, name: str, count: int, size: int, port: int, aim: float) -> Sample:
        def bare(work: Queue, dead: Queue) -> Sample:
            start = time.perf_counter()
            move(port, dead, work, size)
            return Sample(time.perf_counter() - start)

        runs = (partial(self.once, count, mover, size) for mover in (self.ours(port), bare))
        ours, limit = self.bench.in_turn(*runs)
        self.bench.report(name, count, ours, ("bare calls on 64 connections", limit), aim)
        return ours

    def ours(self, port: int) -> Mover:
        return lambda work, dead: self.bench.dlqctl(
            "redrive", dead.name, "--to", work.name, "--yes", env=environment(port)
        )

    def warm_up(self) -> None:
        """The emulator is several times slower until Java has compiled it."""
        with dead_letters(self.port, self.bench.count(30_000), KIB) as (work, dead):
            move(self.port, dead, work, KIB)

    def redrive_with_delay(self, name: str) -> None:
        count, few = self.bench.count(30_000), 1000
        with delayed(self.port, 20) as port:

            def serial(work: Queue, dead: Queue) -> Sample:
                return self.bench.command(
                    [*BASELINE, "redrive", dead.url, work.url], environment(port)
                )

            ours = self.beside_bare_calls(name, count, KIB, port, 0.85)
            # The loop would take minutes on them all. Its start and last poll are counted once.
            fixed = self.moved(0, serial).seconds
            loop = Sample(fixed + (self.moved(few, serial).seconds - fixed) * count / few)
        self.bench.report(name, count, ours, (f"serial batch loop, scaled from {few:,}", loop), 15)

    def redrive_large(self, name: str) -> None:
        self.beside_bare_calls(name, self.bench.count(600), 256 * KIB, self.port, 0.8)

    def redrive(self, name: str, full: int, size: int, groups: int = 0, delay: int = 0) -> None:
        count = self.bench.count(full)
        if not delay:
            self.bench.report(name, count, self.moved(count, self.ours(self.port), size, groups))
            return
        with delayed(self.port, delay) as port:
            self.bench.report(name, count, self.moved(count, self.ours(port), size, groups))

    def query_of_ten(self, name: str) -> None:
        env = environment(self.port)
        with dead_letters(self.port, 10, KIB) as (_, dead):
            ours = self.bench.median(lambda: self.bench.dlqctl("query", dead.name, env=env))
            script = self.bench.median(
                lambda: self.bench.command([*BASELINE, "query", dead.url], env)
            )
            dead.expect(10)
        self.bench.report(name, 10, ours, ("boto3 script", script), 2)

    def command(self, name: str, words: str, full: int, size: int) -> None:
        count, (verb, *options) = self.bench.count(full), words.split()

        def once() -> Sample:
            archive = self.bench.scratch / f"{uuid.uuid4().hex}.jsonl"
            out = ["--out", str(archive)] if verb == "export" else []
            with dead_letters(self.port, count, size) as (_, dead):
                sample = self.bench.dlqctl(
                    verb, dead.name, *options, *out, env=environment(self.port)
                )
                dead.expect(0 if "--yes" in options else count)
            if out:
                with archive.open("rb") as lines:
                    if sum(1 for _ in lines) != count:
                        raise RuntimeError(f"{archive} does not hold {count} messages")
                archive.unlink()
            return sample

        self.bench.report(name, count, self.bench.median(once))


def run(bench: Bench) -> None:
    with in_memory() as port:
        run_cases(bench, Suite(bench, port))


def run_cases(bench: Bench, suite: Suite) -> None:
    cases: dict[str, Callable[[str], None]] = {
        "redrive, 20 ms added": suite.redrive_with_delay,
        "redrive, loopback": partial(suite.redrive, full=30_000, size=KIB),
        "redrive, 256 KiB": suite.redrive_large,
        "redrive, 50 FIFO groups, 20 ms": partial(
            suite.redrive, full=3000, size=KIB, groups=50, delay=20
        ),
        "query of ten": suite.query_of_ten,
    }
    for words in ["query", "summary", "export", "export --remove --yes", "purge --yes"]:
        # ElasticMQ rebuilds the whole queue for each message that is handed back.
        small = 10_000 if "--yes" in words else 1000
        for label, full, size in [("100 B", small, 100), ("256 KiB", 150, 256 * KIB)]:
            name = f"{words.removesuffix(' --yes')}, {label}"
            cases[name] = partial(suite.command, words=words, full=full, size=size)
    if "million" in bench.only:
        cases["redrive of a million"] = partial(suite.redrive, full=1_000_000, size=100)
    suite.warm_up()
    for name, case in cases.items():
        if bench.wants(name):
            case(name)
