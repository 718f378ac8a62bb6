"""RabbitMQ. Every case fills a vhost of its own, and checks the queues' depths afterwards."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from delay import delayed
from harness import Bench, Sample, expect, median_of
from rabbitmq.vhost import DLQ, WORK, Vhost, filled
from terminal import agreeing

HERE = Path(__file__).parent / "rabbitmq"
REDRIVE = ["redrive", DLQ, "--yes"]
QUARTER = [*REDRIVE, "--header", "part=0"]
EXPORT = ["export", DLQ, "--out", "dead.csv"]
COMMANDS = {
    "query": ["query", DLQ, "--format", "jsonl"],
    "summary": ["summary", DLQ],
    "export": EXPORT,
    "export --remove": [*EXPORT, "--remove", "--yes"],
    "purge": ["purge", DLQ, "--yes"],
    "redrive": REDRIVE,
}

Work = Callable[[Vhost], Sample]


def once(work: Work, kind: str, count: int, left: int, sent: int, size: int = 1024) -> Sample:
    with filled(kind, count, size) as vhost:
        sample = work(vhost)
        vhost.await_depth(DLQ, left)
        vhost.await_depth(WORK, sent)
        return sample


def measure(
    bench: Bench, work: Work, kind: str, count: int, left: int, sent: int, size: int = 1024
) -> Sample:
    return bench.median(partial(once, work, kind, count, left, sent, size))


def moving_all(bench: Bench, kind: str, count: int, *works: Work) -> list[Sample]:
    return bench.in_turn(*(partial(once, work, kind, count, 0, count) for work in works))


def ours(bench: Bench, args: list[str], rows: int = 0) -> Work:
    def work(vhost: Vhost) -> Sample:
        sample = bench.dlqctl(*args, env=vhost.env)
        if "--out" in args:
            archive = bench.scratch / "dead.csv"
            with archive.open("rb") as lines:
                if sum(1 for _ in lines) != rows + 1:
                    raise RuntimeError("the export is not whole")
            archive.unlink()
        return sample

    return work


def script(bench: Bench, action: str, count: int) -> Work:
    command = [sys.executable, str(HERE / "baseline.py"), action]
    return lambda vhost: bench.command([*command, vhost.url, DLQ, str(count)])


def shovel(vhost: Vhost, count: int, protocol: str) -> Sample:
    login = urlsplit(vhost.url)
    # Without a host, the shovel connects inside the broker.
    uri = f"amqp://{login.username}:{login.password}@/{vhost.name}"
    value = {"src-uri": uri, "src-queue": DLQ, "dest-uri": uri, "dest-queue": WORK}
    value |= {"ack-mode": "on-confirm", "src-delete-after": "queue-length"}
    value |= {"src-protocol": protocol, "dest-protocol": protocol}
    start = time.perf_counter()
    vhost.api("PUT", f"parameters/shovel/{vhost.name}/redrive", {"value": value})
    vhost.await_depth(WORK, count)
    return Sample(time.perf_counter() - start)


def redrive(bench: Bench, kind: str) -> None:
    count, few = bench.count(50_000), bench.count(5_000)
    moved, stated, dynamic, local = moving_all(
        bench,
        kind,
        count,
        ours(bench, REDRIVE),
        ours(bench, [*REDRIVE, "--published-in", "0-9-1"]),
        partial(shovel, count=count, protocol="amqp091"),
        partial(shovel, count=count, protocol="local"),
    )
    slow = measure(bench, script(bench, "redrive", few), kind, few, 0, few)
    scaled = f"confirming script, scaled from {few:,}", Sample(slow.seconds * count / few)
    name = f"redrive, {kind}"
    bench.report(name, count, moved, scaled, 10)
    bench.report(name, count, moved, ("dynamic shovel", dynamic), 0.85)
    bench.report(name, count, moved, ("local shovel", local))
    bench.report(f"{name}, protocol stated", count, stated, ("dynamic shovel", dynamic), 1)


def interactive(bench: Bench) -> None:
    count, questions = bench.count(500_000), []

    def asked(vhost: Vhost) -> Sample:
        env = {**vhost.env, "DLQCTL_STATE_DIR": str(bench.scratch / vhost.name)}
        until_question, whole = agreeing([bench.binary, "redrive", DLQ], env)
        questions.append(until_question)
        return whole

    whole, unasked = moving_all(bench, "classic", count, asked, ours(bench, REDRIVE))
    bench.report("interactive redrive, to the question", count, median_of(questions))
    bench.report("interactive redrive", count, whole, ("with --yes", unasked), 1 / 1.15)


def early_id(bench: Bench) -> None:
    count = bench.count(500_000)
    with filled("classic", count) as vhost:
        env = {**os.environ, **vhost.env, "DLQCTL_STATE_DIR": str(bench.scratch / "no-journal")}

        def ids(*args: str) -> list[str]:
            rows = subprocess.check_output([bench.binary, *COMMANDS["query"], *args], env=env)
            return [json.loads(row)["id"] for row in rows.splitlines()]

        look_up = ["--id", ids("--limit", "10")[-1], "--limit", "1"]
        expect("rows", len(ids(*look_up)), 1)
        found = bench.median(partial(ours(bench, [*COMMANDS["query"], *look_up]), vhost))
        vhost.await_depth(DLQ, count)
    bench.report(f"query --id --limit 1, the tenth of {count:,}", 1, found)


def export(bench: Bench, kind: str) -> None:
    count = bench.count(50_000)

    def bare(vhost: Vhost) -> Sample:
        sample = bench.command([sys.executable, HERE / "bare.py", vhost.url, DLQ, str(count)])
        start = time.perf_counter()
        vhost.await_depth(DLQ, count)
        return Sample(sample.seconds + time.perf_counter() - start)

    exported = measure(bench, ours(bench, EXPORT, count), kind, count, count, 0)
    limit = measure(bench, bare, kind, count, count, 0)
    bench.report(f"export, {kind}", count, exported, ("bare read and close", limit), 0.9)
    picked = one_in_four(bench, kind, count)
    bench.report(f"redrive one in four, {kind}", count, picked, ("our export", exported), 1 / 3)


def one_in_four(bench: Bench, kind: str, count: int) -> Sample:
    sent = (count + 3) // 4
    return measure(bench, ours(bench, QUARTER), kind, count, count - sent, sent)


def far(bench: Bench) -> None:
    count = bench.count(50_000)

    def through_relays(vhost: Vhost) -> Sample:
        amqp, http = (urlsplit(url).port or 0 for url in (vhost.url, vhost.management))
        with delayed(amqp, 20) as far_amqp, delayed(http, 20) as far_http:
            env = {
                "DLQCTL_BROKER": vhost.url.replace(f":{amqp}", f":{far_amqp}"),
                "DLQCTL_MANAGEMENT_URL": vhost.management.replace(f":{http}", f":{far_http}"),
            }
            return bench.dlqctl(*REDRIVE, env=env)

    near = measure(bench, ours(bench, REDRIVE), "classic", count, 0, count)
    slow = measure(bench, through_relays, "classic", count, 0, count)
    bench.report("redrive, 20 ms away", count, slow, ("on loopback", near), 0.5)


def paced(bench: Bench) -> None:
    count = bench.count(4_000)
    sample = measure(bench, ours(bench, [*REDRIVE, "--rate", "200"]), "classic", count, 0, count)
    bench.report("redrive at --rate 200", count, sample)


def ten(bench: Bench, kind: str) -> None:
    queried = measure(bench, ours(bench, ["query", DLQ]), kind, 10, 10, 0)
    theirs = measure(bench, script(bench, "query", 10), kind, 10, 10, 0)
    bench.report(f"query of ten, {kind}", 10, queried, ("pika script", theirs), 2)


def add_service(vhost: Vhost, name: str, count: int) -> str:
    """Returns the DLQ of a new work queue, in which `count` messages have expired."""
    dlq = f"{name}.dlq"
    expiring = {"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dlq}
    vhost.channel.queue_declare(dlq, durable=True)
    vhost.channel.queue_declare(name, durable=True, arguments=expiring)
    for number in range(count):
        vhost.channel.basic_publish("", name, f'{{"order":{number},"note":"{"x" * 1000}"}}')
    vhost.await_depth(dlq, count)
    return dlq


@contextmanager
def services(count: int, each: int) -> Iterator[tuple[Vhost, list[str]]]:
    """A vhost, and its `count` DLQs."""
    with filled("classic", each) as vhost:
        yield vhost, [DLQ, *(add_service(vhost, f"service-{n}", each) for n in range(1, count))]


def many_dlqs(bench: Bench) -> None:
    count, each = bench.count(200), 5
    with services(count, each) as (vhost, dlqs):
        query = ["query", "--all", "--grep", "12345"]
        loop = 'for dlq; do "$0" query "$dlq" --grep 12345 || exit; done'
        env = {**vhost.env, "DLQCTL_STATE_DIR": str(bench.scratch / "no-journal")}

        def checked(sample: Sample) -> Sample:
            for dlq in dlqs:
                vhost.await_depth(dlq, each)
            return sample

        queried = bench.median(lambda: checked(bench.dlqctl(*query, env=vhost.env)))
        looped = bench.median(
            lambda: checked(bench.command(["sh", "-c", loop, bench.binary, *dlqs], env))
        )
    bench.report(f"query --all, {count} DLQs", count * each, queried, ("shell loop", looped), 5)


def export_all(bench: Bench) -> None:
    count, each = bench.count(2_000), 5
    with services(count, each) as (vhost, dlqs):
        work = ours(bench, ["export", "--all", "--out", "dead.csv"], count * each)
        exported = bench.median(lambda: work(vhost))
        for dlq in dlqs:
            vhost.await_depth(dlq, each)
    bench.report(f"export --all, {count:,} DLQs", count * each, exported)


def every_command(bench: Bench, label: str, full: int, size: int) -> None:
    count = bench.count(full)
    for name, args in COMMANDS.items():
        left, sent = (0 if "--yes" in args else count), (count if name == "redrive" else 0)
        sample = measure(bench, ours(bench, args, count), "classic", count, left, sent, size)
        bench.report(f"{name}, {label} bodies", count, sample)


def largest_bodies(bench: Bench) -> None:
    count, size = bench.count(48), 16 << 20
    for name, left, sent in ("export", count, 0), ("redrive", 0, count):
        work = ours(bench, COMMANDS[name], count)
        sample = measure(bench, work, "classic", count, left, sent, size)
        bench.report(f"{name}, 16 MiB bodies", count, sample)


def audit(bench: Bench) -> None:
    count = bench.count(5_000)
    with filled("classic", 4) as vhost:
        for number in range(count):
            vhost.declare(f"queue-{number}", "classic")
        bench.report("audit, queues", count, bench.median(lambda: ours(bench, ["audit"])(vhost)))


def half_a_million(bench: Bench) -> None:
    count = bench.count(500_000)
    tenth, whole = (one_in_four(bench, "classic", part) for part in (count // 10, count))
    bench.report("redrive one in four", count, whole, ("a tenth as many", tenth), 1 / 15)


def a_million(bench: Bench) -> None:
    count = bench.count(1_000_000)
    for name, left, sent in ("export", count, 0), ("redrive", 0, count):
        sample = measure(
            bench, ours(bench, COMMANDS[name], count), "classic", count, left, sent, 100
        )
        bench.report(f"{name}, 100-byte bodies", count, sample)


def run(bench: Bench) -> None:
    cases: dict[str, Callable[[Bench], None]] = {
        f"{case.__name__} {kind}": partial(case, kind=kind)
        for case in (redrive, export, ten)
        for kind in ("classic", "quorum")
    }
    cases |= {
        "far": far,
        "paced": paced,
        "many DLQs": many_dlqs,
        "all to one file": export_all,
        "small bodies": partial(every_command, label="100-byte", full=20_000, size=100),
        "large bodies": partial(every_command, label="256 KiB", full=500, size=256 << 10),
        "largest bodies": largest_bodies,
    }
    if bench.only.startswith("long"):
        cases = {
            "long audit": audit,
            "long selective": half_a_million,
            "long interactive": interactive,
            "long id": early_id,
            "long million": a_million,
        }
    for name, case in cases.items():
        if bench.wants(name):
            case(bench)
