"""Runs benchmark suites. `benches/run` builds the binary, starts the brokers and calls this."""

import argparse
import importlib
import tempfile
from pathlib import Path

from harness import Bench

SUITES = ["files", "browse", "rabbitmq", "sqs", "rocketmq", "artemis", "hornetq", "kafka", "s3"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run")
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--binary", type=Path, default=Path("target/release/dlqctl"))
    parser.add_argument("--rounds", type=int, default=3, help="runs per median")
    parser.add_argument("--scale", type=float, default=1, help="multiplies message counts")
    parser.add_argument("--only", default="", help="only cases whose name contains this")
    args = parser.parse_args()
    print(f"\n{args.suite}\n")
    print("| work | messages | dlqctl | rate | peak | CPU a message | baseline | ratio | target |")
    print("|---|--:|--:|--:|--:|--:|---|--:|---|")
    with tempfile.TemporaryDirectory(prefix="dlqctl-bench-") as scratch:
        bench = Bench(args.binary.resolve(), Path(scratch), args.rounds, args.scale, args.only)
        importlib.import_module(f"suite_{args.suite}").run(bench)


if __name__ == "__main__":
    main()
