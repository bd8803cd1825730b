#!/usr/bin/env python3
"""Measure what the scheduler's switches, and --kernel, add to a recording."""

import argparse
import json
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean, median

import jobs
from commands import Command, output_of, scratch_folder, seconds_of
from table import print_table

FLUORO = jobs.HERE.parent / "build" / "fluoro"
MOST_PERCENT = 5
# The shortest, where the fixed cost weighs most.
DEFAULT_JOBS = ("lua", "python", "zstd", "rg")
LEVELS: dict[str, list[str]] = {"none": ["--no-switches"], "switches": [], "kernel": ["--kernel"]}
# The kernel takes this long to put its tracepoints away, and holds up the next user meanwhile.
SETTLING_SECONDS = 0.15
# After a second without perf events, the first one is slow to open.
COOLING_SECONDS = 1.2
SYSTEM_CALLS = 200_000


def seconds_at(level: str, command: Command, trace: Path) -> float:
    trace.unlink(missing_ok=True)
    record: Command = [FLUORO, "record", "--clock=exact", "-o", trace, *LEVELS[level], "--"]
    seconds = seconds_of([*record, *command])
    if level == "kernel":
        time.sleep(SETTLING_SECONDS)
    return seconds


def measure(
    command: Command, trace: Path, rounds: int, levels: Iterable[str] = ("switches", "kernel")
) -> list[dict[str, float]]:
    """The last trace is one with --kernel."""
    seconds_at("kernel", command, trace)  # fills the caches
    return [{level: seconds_at(level, command, trace) for level in levels} for _ in range(rounds)]


def totals_of(trace: Path) -> dict[str, int]:
    return dict(json.loads(output_of([FLUORO, "info", trace, "--format", "json"]))["totals"])


def percent(ratio: float) -> str:
    return f"{100 * (ratio - 1):+.1f}%"


def compare_workloads(names: list[str], rounds: int, folder: Path) -> None:
    trace = folder / "trace.fluoro"
    rows, kernel = [], []
    for name in names:
        times = measure(jobs.prepare(name, folder).command, trace, rounds)
        kernel.append(median(each["kernel"] / each["switches"] for each in times))
        totals = totals_of(trace)
        counts = [f"{totals[key]:,}" for key in ("system_calls", "kernel_samples", "kernel_lost")]
        rows.append([name, *counts, percent(kernel[-1]), "", ""])
    mean = geometric_mean(kernel)
    verdict = "pass" if mean <= 1 + MOST_PERCENT / 100 else "MISS"
    means = [percent(mean), f"<= {MOST_PERCENT}%", verdict]
    header = ["the kernel", "system calls", "samples", "lost", "--kernel adds"]
    print_table([*header, "target", ""], [*rows, ["mean", "", "", "", *means]])


def compare_fixed_costs(rounds: int, folder: Path) -> None:
    trace = folder / "trace.fluoro"
    starts = measure(["true"], trace, rounds, LEVELS)
    start = {level: median(each[level] for each in starts) for level in LEVELS}
    time.sleep(COOLING_SECONDS)
    cold = seconds_at("switches", ["true"], trace)
    copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={SYSTEM_CALLS // 2}"]
    added = median(each["kernel"] - each["switches"] for each in measure(copy, trace, 1))
    added -= start["kernel"] - start["switches"]
    rows = [
        ["recording `true`, with --no-switches", f"{1e3 * start['none']:.1f} ms"],
        ["with switches", f"{1e3 * start['switches']:.1f} ms"],
        ["with switches, after a second without perf events", f"{1e3 * cold:.1f} ms"],
        ["with --kernel", f"{1e3 * start['kernel']:.1f} ms"],
        ["added to a system call by --kernel", f"{1e9 * added / SYSTEM_CALLS:.0f} ns"],
    ]
    print_table(["", "time"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=jobs.WORKLOADS, default=DEFAULT_JOBS)
    parser.add_argument("--rounds", type=int, default=3, help="runs for a median (default: 3)")
    arguments = parser.parse_args()
    with scratch_folder(FLUORO.parent) as folder:
        seconds_at("kernel", ["true"], folder / "trace.fluoro")
        if not totals_of(folder / "trace.fluoro")["system_calls"]:
            print("the kernel: not measured, as system calls can't be recorded; run with sudo")
            return
        compare_workloads(arguments.jobs, arguments.rounds, folder)
        print()
        compare_fixed_costs(arguments.rounds, folder)


if __name__ == "__main__":
    main()
