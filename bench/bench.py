#!/usr/bin/env python3
"""Measure fluoro against its targets, beside uftrace. A missed target is only reported; the
status is 1 where a workload printed something else under fluoro, or lost events."""

import argparse
import os
import sys
from pathlib import Path
from statistics import median

import jobs
import targets
from commands import CommandFailed, scratch_folder
from measure import Bench, Results
from table import print_table
from targets import shown
from tracers import Fluoro, Tracer, Uftrace

ALL_JOBS = (jobs.TINY, *jobs.WORKLOADS)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=targets.PARTS, default=targets.PARTS, help="these targets"
    )
    parser.add_argument("--jobs", nargs="+", choices=ALL_JOBS, default=ALL_JOBS, help="these jobs")
    parser.add_argument("--rounds", type=int, default=5, help="runs for a median (default: 5)")
    parser.add_argument("--no-uftrace", action="store_true", help="measure fluoro alone")
    parser.add_argument(
        "--fluoro",
        type=Path,
        default=jobs.HERE.parent / "build" / "fluoro",
        help="the program to measure; traces are written beside it (default: build/fluoro)",
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not arguments.fluoro.is_file():
        parser.error(f"{arguments.fluoro} is missing: run make")
    return arguments


def measure(arguments: argparse.Namespace) -> Results:
    program = arguments.fluoro.resolve()
    # Not in /tmp, which is often memory rather than a disk.
    with scratch_folder(program.parent) as folder:
        tracers: list[Tracer] = [Fluoro(program, folder)]
        if not arguments.no_uftrace:
            tracers.append(Uftrace(folder))
        bench = Bench(tracers, arguments.only, arguments.rounds, folder)
        if set(arguments.only) != {"share"}:
            for name in arguments.jobs:
                bench.measure_job(name)
        if "share" in arguments.only:
            bench.measure_share()
        return bench.results


def print_figures(results: Results) -> None:
    rows = [
        [
            f"{job}, {tracer}",
            f"{figures.calls:,}",
            shown(figures.floors_per_call, "{:.2f}"),
            shown(figures.slowdown, "{:.1f}x"),
            shown(figures.bytes_per_call, "{:.2f}"),
            shown(
                figures.calls_read_per_second and figures.calls_read_per_second / 1e6, "{:.1f} M"
            ),
            shown(figures.peak_bytes and figures.peak_bytes / 1e6, "{:.0f} MB"),
        ]
        for tracer, by_job in results.by_tracer.items()
        for job, figures in by_job.items()
    ]
    print_table(
        ["", "calls", "floors a call", "slowdown", "bytes a call", "read/s", "memory"], rows
    )


def main() -> int:
    arguments = parse_arguments()
    try:
        results = measure(arguments)
    except (CommandFailed, FileNotFoundError) as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 1

    floor, step = median(results.floors_ns), median(results.clock_steps_ns)
    processors = len(os.sched_getaffinity(0))
    print(
        f"\n{processors} processors. A floor is {floor:.1f} ns, the clock's step {step:.1f} ns.\n"
    )
    print_figures(results)
    print()
    fidelity = list(targets.fidelity(results))
    verdicts = [verdict for part in arguments.only for verdict in targets.PARTS[part](results)]
    rows = [
        [each.subject, each.target, each.fluoro, each.uftrace, "pass" if each.is_met else "MISS"]
        for each in verdicts + fidelity
    ]
    print_table(["", "target", "fluoro", "uftrace", ""], rows)
    return 0 if all(verdict.is_met for verdict in fidelity) else 1


if __name__ == "__main__":
    sys.exit(main())
