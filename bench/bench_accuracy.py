#!/usr/bin/env python3
"""Measure how true a default recording is, beside perf on the untraced run, and what it costs."""

import argparse
import json
import math
import os
import re
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any

import jobs
import profiles
from commands import Command, CommandFailed, output_of, scratch_folder
from profiles import Namer, Profile
from table import print_table, verdict

PROGRAMS = jobs.HERE / "programs"
BEYOND = ("zstd", "rg", "short", "idle", "one-core", "execs")
WASM = "wasm"
PARTS = ("default", "denied", "budget", "counts")
REFERENCE_RUNS = 5
EXECS = 300

MOST_POINTS = {"default": 5, "denied": 10}
MOST_TOTAL_ERROR = 15
MOST_SLOWDOWN = {"default": 1.35, "budget": 1.10}


@dataclass(frozen=True)
class Job:
    name: str
    command: Command
    prefix: Command = ()  # before fluoro and perf too


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    stderr: str


@dataclass
class Figures:
    """One way of recording one job, round by round."""

    overlaps: list[float] = field(default_factory=list)
    totals: list[float] = field(default_factory=list)
    slowdowns: list[float] = field(default_factory=list)
    printed: list[float] = field(default_factory=list)


@dataclass
class Result:
    ceiling: float = 0
    counts: str = ""
    is_comparable: bool = True  # with a profile of user code alone
    by_part: dict[str, Figures] = field(default_factory=dict)

    def points(self, part: str) -> float:
        return self.ceiling - median(self.by_part[part].overlaps)

    def total_error(self, part: str) -> float:
        return 100 * (median(self.by_part[part].totals) - 1)


def timed(command: Command) -> Run:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=False,
    )
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise CommandFailed(command, done.returncode, done.stderr)
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Run(seconds, cpu_seconds, done.stderr.decode(errors="replace"))


def prepare(name: str, folder: Path) -> Job:
    if name == "short":
        return Job(name, ["/usr/bin/python3", "-I", "-c", "import argparse"])
    if name == "idle":
        return Job(name, ["/usr/bin/python3", "-I", "-S", PROGRAMS / "requests.py"])
    if name == "execs":
        loop = f"i=0; while [ $((i += 1)) -le {EXECS} ]; do /usr/bin/true; done"
        return Job(name, ["/usr/bin/dash", "-c", loop])
    if name == "one-core":
        pin = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
        return Job(name, jobs.prepare("lua", folder).command, pin)
    return Job(name, jobs.prepare(name, folder).command)


class Accuracy:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments = arguments
        self.folder = folder
        self.fluoro = arguments.fluoro.resolve()
        self.trace = folder / "trace.fluoro"
        self.namer = Namer(self.fluoro)
        self.without_perf = jobs.compile_program("without_perf", folder)

    def references(self, name: str, take: Callable[[], Profile]) -> list[Profile]:
        kept = self.arguments.keep / f"{name}.json" if self.arguments.keep else None
        if kept and kept.exists():
            return list(json.loads(kept.read_text()))
        taken = [take() for _ in range(REFERENCE_RUNS)]
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(json.dumps(taken))
        return taken

    def query(self, command: str) -> Any:
        return json.loads(output_of([self.fluoro, command, self.trace, "--format", "json"]))

    def record(self, job: Job, *options: str, wrapper: Command = ()) -> Run:
        self.trace.unlink(missing_ok=True)
        record: Command = [self.fluoro, "record", "-o", self.trace, *options]
        return timed([*job.prefix, *wrapper, *record, "--", *job.command])

    def record_part(self, job: Job, part: str) -> Run:
        options = ["--budget", "10%"] if part == "budget" else []
        return self.record(job, *options, wrapper=[self.without_perf] if part == "denied" else [])

    def calls(self, job: Job, clock: str) -> Counter[tuple[str, int]]:
        self.record(job, "--clock", clock)
        rows = self.query("report")["functions"]
        return +Counter({(row["module"], row["address"]): row["calls"] for row in rows})

    def compare_counts(self, job: Job) -> str:
        """Against every call as an event. Programs that hash addresses vary by themselves."""
        exact = self.calls(job, "exact")
        if self.calls(job, "auto") == exact:
            return "exact"
        return "WRONG" if all(self.calls(job, "exact") == exact for _ in range(2)) else "vary"

    def measure(self, job: Job) -> Result:
        parts = [part for part in self.arguments.only if part != "counts"]
        result = Result(
            is_comparable=job.name != "execs", by_part={part: Figures() for part in parts}
        )
        if "counts" in self.arguments.only:
            result.counts = self.compare_counts(job)
        if not parts:
            return result
        untraced = [*job.prefix, *job.command]
        *four, fifth = self.references(job.name, lambda: self.namer.of_perf(untraced, self.folder))
        truth = profiles.pooled(four)
        result.ceiling = profiles.overlap(truth, fifth)
        # That fills the caches of plans and source lines.
        for part in {"denied" if part == "denied" else "default" for part in parts}:
            self.record_part(job, part)
        for _ in range(self.arguments.rounds):
            for part, figures in result.by_part.items():
                before, traced = timed(untraced), self.record_part(job, part)
                report = self.query("report")
                profile = self.namer.of_fluoro(self.query("info"), report)
                total_ns = sum(row["cpu_ns"] for row in report["functions"])
                figures.overlaps.append(profiles.overlap(truth, profile))
                figures.totals.append(total_ns / 1e9 / before.cpu_seconds)
                figures.slowdowns.append(traced.seconds / before.seconds)
                figures.printed += map(float, re.findall(r"slowdown\D+([\d.]+)x", traced.stderr))
        return result

    def measure_wasm(self) -> Result:
        # Linking with -O would run wasm-opt, which drops the names.
        module, clang = self.folder / "words.wasm", ["clang", "--target=wasm32-wasi"]
        compiled = self.folder / "words.o"
        output_of([*clang, "-O2", "-fno-inline", "-c", PROGRAMS / "words.c", "-o", compiled])
        output_of([*clang, compiled, "-o", module])
        host: Command = ["--no-warnings", PROGRAMS / "wasi_host.mjs", module]
        *four, fifth = self.references(WASM, lambda: profiles.of_node(host, self.folder))
        truth, figures = profiles.pooled(four), Figures()
        for _ in range(self.arguments.rounds):
            before = timed(["node", *host])
            traced = self.record(Job(WASM, [module]), "--engine", "node")
            rows = self.query("report")["functions"]
            profile = profiles.shares((row["name"], row["cpu_ns"]) for row in rows)
            figures.overlaps.append(profiles.overlap(truth, profile))
            figures.totals.append(sum(row["cpu_ns"] for row in rows) / float(before.stderr))
            figures.slowdowns.append(traced.seconds / before.seconds)
        return Result(profiles.overlap(truth, fifth), by_part={"default": figures})


def print_figures(results: dict[str, Result]) -> None:
    rows = [
        [
            f"{name}, {part}",
            f"{result.ceiling:.0f}%",
            f"{median(figures.overlaps):.0f}%",
            f"{result.points(part):.1f}",
            f"{result.total_error(part):+.0f}%",
            f"{median(figures.slowdowns):.2f}x",
            f"{median(figures.printed):.2f}x" if figures.printed else "",
            result.counts if part == "default" else "",
        ]
        for name, result in results.items()
        for part, figures in result.by_part.items()
    ]
    header = ["", "ceiling", "overlap", "points under", "total", "slowdown", "printed", "counts"]
    print_table(header, rows)


def verdicts(group: str, results: list[Result]) -> Iterator[list[str]]:
    for part in results[0].by_part:
        if part in MOST_POINTS:
            judged = [result.points(part) for result in results if result.is_comparable]
            points, most = mean(judged or [math.nan]), MOST_POINTS[part]
            subject = f"{group}, {part}: points under the ceiling, mean"
            yield [subject, str(most), f"{points:.1f}", verdict(points <= most)]
            error = max(abs(result.total_error(part)) for result in results)
            subject, is_met = (
                f"{group}, {part}: error of the total, worst",
                error <= MOST_TOTAL_ERROR,
            )
            yield [subject, f"{MOST_TOTAL_ERROR}%", f"{error:.0f}%", verdict(is_met)]
        if part in MOST_SLOWDOWN:
            slowdown = geometric_mean(median(result.by_part[part].slowdowns) for result in results)
            subject, limit = f"{group}, {part}: slowdown, geometric mean", MOST_SLOWDOWN[part]
            yield [subject, f"{limit:.2f}x", f"{slowdown:.2f}x", verdict(slowdown <= limit)]
    if compared := [result.counts for result in results if result.counts not in ("", "vary")]:
        figure = f"{compared.count('exact')} of {len(compared)}"
        yield [f"{group}: exact counts", "all", figure, verdict("WRONG" not in compared)]


def parse_arguments() -> argparse.Namespace:
    names = (*jobs.SINGLE_THREADED, *BEYOND, WASM)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="these parts")
    parser.add_argument("--jobs", nargs="+", choices=names, default=names, help="these jobs")
    parser.add_argument("--rounds", type=int, default=5, help="runs for a median (default: 5)")
    parser.add_argument("--keep", type=Path, help="a folder for perf's profiles, to use them again")
    parser.add_argument("--fluoro", type=Path, default=jobs.HERE.parent / "build" / "fluoro")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    results = {}
    with scratch_folder(arguments.fluoro.resolve().parent) as folder:
        accuracy = Accuracy(arguments, folder)
        for name in arguments.jobs:
            print(f"measuring {name}", file=sys.stderr)
            results[name] = (
                accuracy.measure_wasm() if name == WASM else accuracy.measure(prepare(name, folder))
            )
    print_figures(results)
    print()
    rows: list[list[str]] = []
    for group, names in {"workloads": jobs.SINGLE_THREADED, "beyond": BEYOND, WASM: [WASM]}.items():
        if measured := [results[name] for name in names if name in results]:
            rows += verdicts(group, measured)
    print_table(["", "target", "fluoro", ""], rows)
    return int(any(result.counts == "WRONG" for result in results.values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (CommandFailed, FileNotFoundError) as failure:
        sys.exit(f"bench: {failure}")
