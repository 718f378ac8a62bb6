"""RocketMQ: dlqctl beside mqadmin and Apache's Java client, on the 5.x test broker."""

import functools
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from harness import INTO_FILE, Bench, Sample, expect, lines_with
from rocketmq.application import Group
from rocketmq.far import far_cluster

KIB = 1024
MQADMIN = "org.apache.rocketmq.tools.command.MQAdminStartup"


class Cases:
    """Each method runs one command on a group's DLQ, and checks that it did the work."""

    def __init__(self, bench: Bench, count: int, size: int) -> None:
        self.bench = bench
        self.group = Group(count, size)
        self.name_server = self.group.url.removeprefix("rocketmq://")
        self.out = bench.scratch / "out.csv"

    def java(self, *args: str, marker: bytes | None = None, lines: int = 0) -> Sample:
        classpath = f"{self.bench.scratch}:{os.environ['DLQCTL_TEST_ROCKETMQ_JARS']}/*"
        home = os.environ["DLQCTL_TEST_ROCKETMQ_HOME"]
        java = ["java", "-cp", classpath, f"-Duser.home={self.bench.scratch}"]
        java += [f"-Drocketmq.namesrv.domain={self.name_server}"]
        env = {"ROCKETMQ_HOME": home, "NAMESRV_ADDR": self.name_server}
        sample = self.bench.command([*INTO_FILE, self.out, *java, *args], env)
        expect(args[0], lines_with(self.out, marker or b"\0"), lines)
        return sample

    def printed(self, *args: str, marker: str, lines: int) -> Sample:
        dlqctl = [str(self.bench.binary), "-b", self.group.url, args[0], self.group.dlq, *args[1:]]
        state = {"DLQCTL_STATE_DIR": str(self.bench.scratch / "state")}
        sample = self.bench.command([*INTO_FILE, self.out, *dlqctl], state)
        expect(args[0], lines_with(self.out, marker.encode()), lines)
        return sample

    def query(self) -> Sample:
        return self.printed("query", "--format=jsonl", marker='"id"', lines=self.group.count)

    def summary(self) -> Sample:
        return self.printed(
            "summary", "--format=jsonl", marker=f'"count":{self.group.count}', lines=1
        )

    def lookup(self) -> Sample:
        wanted = self.group.last_id
        return self.printed("query", "--format=jsonl", "--id", wanted, marker=wanted, lines=1)

    def export(self, url: str | None = None) -> Sample:
        sample = self.bench.dlqctl(
            "-b", url or self.group.url, "export", self.group.dlq, "--out", self.out
        )
        expect("exported", lines_with(self.out, self.group.name.encode()), self.group.count)
        return sample

    def print_msg(self) -> Sample:
        command = [MQADMIN, "printMsg", "-t", self.group.dlq, "-d", "true"]
        return self.java(*command, marker=b"MSGID: ", lines=self.group.count)

    def query_by_key(self) -> Sample:
        command = [MQADMIN, "queryMsgByUniqueKey", "-t", self.group.dlq, "-i", self.group.last_id]
        return self.java(*command, marker=b"Queue Offset:", lines=1)

    def resending(self, send: Callable[[], Sample]) -> Sample:
        before = self.group.resent()
        sample = send()
        expect("resent", self.group.resent() - before, self.group.count)
        return sample

    def resend(self, url: str | None = None) -> Sample:
        args = ["-b", url or self.group.url, "resend", self.group.dlq, "--yes"]
        return self.resending(lambda: self.bench.dlqctl(*args))

    def serial_sender(self) -> Sample:
        args = ["SerialSender", self.name_server, self.group.name, str(self.group.count)]
        return self.resending(lambda: self.java(*args))


def compile_baseline(bench: Bench) -> None:
    source = Path(__file__).parent / "rocketmq" / "SerialSender.java"
    jars = f"{os.environ['DLQCTL_TEST_ROCKETMQ_JARS']}/*"
    subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", bench.scratch, source], check=True)


def run(bench: Bench) -> None:
    median = bench.median

    @functools.cache
    def cases(count: int, size: int = KIB) -> Cases:
        return Cases(bench, count, size)

    count = bench.count(100_000)
    if bench.wants(name := "export, 1 KiB"):
        baseline = "mqadmin printMsg", median(cases(count).print_msg)
        bench.report(name, count, median(cases(count).export), baseline, 10)
    if bench.wants(name := "resend, 1 KiB"):
        compile_baseline(bench)
        baseline = "serial sender", median(cases(count).serial_sender)
        bench.report(name, count, median(cases(count).resend), baseline, 2)
    if bench.wants(name := "resend, 20 ms added"):
        with far_cluster(cases(count).group.url, 20) as url:
            far = median(lambda: cases(count).resend(url))
        bench.report(name, count, far, ("loopback", median(cases(count).resend)), 0.5)
    if bench.wants(name := "export, 20 ms added"):
        with far_cluster(cases(count).group.url, 20) as url:
            bench.report(name, count, median(lambda: cases(count).export(url)))
    if bench.wants(name := f"lookup by id among {count:,}"):
        deep = median(cases(count).lookup)
        bench.report(name, 1, deep, ("among 100", median(cases(100).lookup)), 0.5)
        bench.report(name, 1, deep, ("mqadmin", median(cases(count).query_by_key)))
    if bench.wants(name := "query of ten"):
        baseline = "mqadmin printMsg", median(cases(10).print_msg)
        bench.report(name, 10, median(cases(10).query), baseline, 2)

    if bench.wants(name := "resend beside Java, 256 KiB"):
        compile_baseline(bench)
        large = cases(bench.count(2000), 256 * KIB)
        ours, theirs = bench.in_turn(large.resend, large.serial_sender)
        bench.report(name, large.group.count, ours, ("serial sender", theirs), 0.8)

    for label, size, full in [("100 B", 100, 50_000), ("256 KiB", 256 * KIB, 500)]:
        for case in Cases.query, Cases.summary, Cases.export, Cases.resend:
            if bench.wants(name := f"{case.__name__}, {label}"):
                sized = cases(bench.count(full), size)
                bench.report(name, sized.group.count, median(functools.partial(case, sized)))

    for label, size, full in [("a million", 100, 1_000_000), ("largest bodies", 4000 * KIB, 100)]:
        for case in Cases.export, Cases.resend:
            if bench.only and bench.only in label:
                sized = cases(bench.count(full), size)
                sample = median(functools.partial(case, sized))
                bench.report(f"{case.__name__}, {label}", sized.group.count, sample)
