"""Artemis: a redrive beside transacted JMS loops, and every other command at three body sizes."""

import contextlib
import json
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from delay import delayed
from harness import Bench, Sample

URL = os.environ["DLQCTL_TEST_ARTEMIS"]
BROKER = urlsplit(URL)
KIB = 1024


def ask(op: str, **fields: object) -> Any:
    """One request to the JMS application that runs beside the test broker."""
    host, port = os.environ["DLQCTL_TEST_ARTEMIS_APPLICATION"].split(":")
    with socket.create_connection((host, int(port))) as link, link.makefile() as lines:
        link.sendall(json.dumps({"op": op, **fields}).encode() + b"\n")
        reply = json.loads(lines.readline())
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return reply


def create(name: str) -> None:
    ask("create", queue={"name": name, "address": name, "routing-type": "ANYCAST"})


def await_depth(queue: str, wanted: int) -> None:
    deadline = time.monotonic() + 120
    while (depth := ask("count", name=queue)["messages"]) != wanted:
        if time.monotonic() > deadline:
            raise RuntimeError(f"{queue} holds {depth} messages, not {wanted}")
        time.sleep(0.05)


@dataclass(frozen=True)
class Queues:
    work: str
    dlq: str
    count: int


@contextlib.contextmanager
def dead_letters(count: int, size: int) -> Iterator[Queues]:
    """A DLQ of text messages that a JMS consumer has failed."""
    work = f"bench-{uuid.uuid4().hex[:10]}"
    queues = Queues(work, f"{work}.dlq", count)
    ask(
        "configure", name=work, settings={"deadLetterAddress": queues.dlq, "maxDeliveryAttempts": 1}
    )
    create(work)
    create(queues.dlq)
    try:
        step = max(1, min(50_000, (64 << 20) // size))
        for done in range(0, count, step):
            copies = min(step, count - done)
            ask(
                "send", name=work, messages=[{"body": '{"n": {n}}', "size": size, "copies": copies}]
            )
            ask("fail", name=work, count=copies)
        await_depth(queues.dlq, count)
        yield queues
    finally:
        ask("destroy", name=work)
        ask("destroy", name=queues.dlq)


def jms(bench: Bench, queues: Queues, *more: str) -> Sample:
    classes, jars = bench.scratch / "classes", os.environ["DLQCTL_TEST_ARTEMIS_JARS"] + "/*"
    if not classes.exists():
        source = Path(__file__).parent / "artemis" / "Baseline.java"
        subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", classes, source], check=True)
    login = [f"tcp://{BROKER.hostname}:{BROKER.port}", str(BROKER.username), str(BROKER.password)]
    java = ["java", "-cp", f"{classes}:{jars}", "Baseline"]
    return bench.command([*java, *login, queues.dlq, str(queues.count), *more])


def moving(bench: Bench, count: int, move: Callable[[Queues], Sample], moved: int = 0) -> Sample:
    """Times `move`, which must take `moved` messages (else all) back to the work queue."""

    def once() -> Sample:
        with dead_letters(count, KIB) as queues:
            sample = move(queues)
            await_depth(queues.work, moved or count)
            await_depth(queues.dlq, count - (moved or count))
            return sample

    return bench.median(once)


def redrives(bench: Bench) -> None:
    def ours(*more: str, url: str = URL) -> Callable[[Queues], Sample]:
        return lambda queues: bench.dlqctl("-b", url, "redrive", queues.dlq, "--yes", *more)

    def loop(per_commit: int) -> Callable[[Queues], Sample]:
        return lambda queues: jms(bench, queues, queues.work, str(per_commit))

    for name, full, per_commit in [
        ("redrive, batched", 50_000, 1000),
        ("redrive, single", 2000, 1),
    ]:
        if bench.wants(name):
            count = bench.count(full)
            baseline = (
                f"JMS loop, {per_commit} per commit",
                moving(bench, count, loop(per_commit)),
            )
            bench.report(name, count, moving(bench, count, ours()), baseline, 2)
    count = bench.count(50_000)
    if bench.wants(name := "redrive of one in four"):
        quarter = ours("--where", ".body.n % 4 == 0")
        bench.report(name, count, moving(bench, count, quarter, (count + 3) // 4))
    if bench.wants(name := "redrive with --edit"):
        bench.report(name, count, moving(bench, count, ours("--edit", ".fixed = true")))
    if bench.wants(name := "redrive with 20 ms added"):
        with delayed(BROKER.port or 0, 20) as port:
            far = URL.replace(f":{BROKER.port}", f":{port}")
            bench.report(name, count, moving(bench, count, ours(url=far)))


def export(bench: Bench, queues: Queues, *more: str) -> Sample:
    out = bench.scratch / "dead.csv"
    sample = bench.dlqctl("-b", URL, "export", queues.dlq, "--out", out, *more)
    with out.open("rb") as rows:
        if sum(1 for _ in rows) != queues.count + 1:
            raise RuntimeError("the export is short")
    out.unlink()
    return sample


def commands(bench: Bench, label: str, count: int, size: int) -> None:
    def purge(queues: Queues) -> Sample:
        return bench.dlqctl("-b", URL, "purge", queues.dlq, "--yes")

    def drain(queues: Queues) -> Sample:
        return export(bench, queues, "--remove", "--yes")

    def emptying(command: Callable[[Queues], Sample]) -> Sample:
        with dead_letters(count, size) as queues:
            sample = command(queues)
            await_depth(queues.dlq, 0)
            return sample

    if bench.wants(f"query, summary, export: {label}"):
        with dead_letters(count, size) as queues:
            browser = None
            # On large messages, and on a queue that pages, a JMS browser stops short of the end.
            if size <= KIB and count <= 50_000:
                browser = ("JMS browser", bench.median(partial(jms, bench, queues)))
            for command in ["query", "summary"]:
                once = partial(bench.dlqctl, "-b", URL, command, queues.dlq, "--format", "jsonl")
                bench.report(f"{command}: {label}", count, bench.median(once), browser)
            bench.report(
                f"export: {label}", count, bench.median(partial(export, bench, queues)), browser
            )
    for name, remover in [(f"export --remove: {label}", drain), (f"purge: {label}", purge)]:
        if bench.wants(name):
            bench.report(name, count, bench.median(partial(emptying, remover)))


def audit(bench: Bench) -> None:
    names = [f"bench-{uuid.uuid4().hex[:10]}" for _ in range(bench.count(5000))]
    with ThreadPoolExecutor(16) as pool:
        try:
            list(pool.map(create, names))
            # The stock configuration has findings, which make the exit code 5.
            finds = ["sh", "-c", '"$@"; test $? = 5', "sh", str(bench.binary), "-b", URL, "audit"]
            bench.report("audit of queues", len(names), bench.median(partial(bench.command, finds)))
        finally:
            list(pool.map(lambda name: ask("destroy", name=name), names))


def run(bench: Bench) -> None:
    redrives(bench)
    commands(bench, "ten messages", 10, KIB)
    commands(bench, "100 B", bench.count(20_000), 100)
    commands(bench, "256 KiB", bench.count(400), 256 * KIB)
    if bench.wants("audit of queues"):
        audit(bench)
    # These take minutes, so they run only when --only names them.
    if "million" in bench.only:
        commands(bench, "a million", bench.count(1_000_000), 100)
    if "16 MiB" in bench.only:
        commands(bench, "16 MiB", bench.count(40), 16 * KIB * KIB)
