"""An incremental export into a new directory and into one with ten years of segments.

It needs RabbitMQ, so it runs only when asked for:

    scripts/brokers up rabbitmq && eval "$(scripts/brokers env rabbitmq)"
    benches/run files --only nightly
"""

from pathlib import Path

from harness import Bench, Sample
from rabbitmq.vhost import DLQ, Vhost, filled

from files import generate

ROWS_A_SEGMENT = 50
# A message leaves the index once this many runs have not seen it.
RUNS_TO_SETTLE = 3


def run(bench: Bench) -> None:
    depth, segments = bench.count(2_000), bench.count(3_650)
    with filled("classic", depth) as vhost:
        new = night(bench, vhost, bench.scratch / "new", 0)
        old = night(bench, vhost, bench.scratch / "old", segments)
    bench.report(f"nightly export after {segments:,} segments", depth, old, ("after none", new))


def night(bench: Bench, vhost: Vhost, directory: Path, segments: int) -> Sample:
    folder = directory / DLQ
    folder.mkdir(parents=True)
    for number in range(segments):
        rows = range(number * ROWS_A_SEGMENT, (number + 1) * ROWS_A_SEGMENT)
        generate.write(folder / f"{number + 1:06}.csv", rows, 100)

    def once() -> Sample:
        depth, before = vhost.depth(DLQ), len(list(folder.glob("*.csv")))
        vhost.channel.basic_publish("", DLQ, f"arrival {depth}")
        vhost.await_depth(DLQ, depth + 1)
        sample = bench.dlqctl("export", DLQ, "--incremental", "--out", directory, env=vhost.env)
        vhost.await_depth(DLQ, depth + 1)
        if len(list(folder.glob("*.csv"))) != before + 1:
            raise RuntimeError("the run did not add one segment")
        return sample

    for _ in range(RUNS_TO_SETTLE):
        once()
    return bench.median(once)
