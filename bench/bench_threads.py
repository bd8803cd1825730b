#!/usr/bin/env python3
"""Measure a call's cost with one, two and many busy threads, and the recorder's own rate."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median

import jobs
from commands import Command, scratch_folder, seconds_of
from table import print_table, verdict

FLUORO = jobs.HERE.parent / "build" / "fluoro"
ROUNDS = 7
CALLS_PER_TURN = 3
TURNS = 10_000_000
MANY = 64
MOST_RATIO = 1.7


def traced(command: Command, folder: Path) -> Command:
    trace = folder / "threads.fluoro"
    trace.unlink(missing_ok=True)
    return [FLUORO, "record", "--clock=exact", "-q", "-o", trace, "--", *command]


def added_seconds(program: Path, threads: int, turns: int) -> float:
    command: Command = [program, str(threads), str(turns)]
    return seconds_of(traced(command, program.parent)) - seconds_of(command)


def own_processor_seconds(command: Command) -> float:
    """Of the recorder's threads, without the program's. They are read once it has ended."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as recorder:
        os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
        # The clock of a process, as clock_getcpuclockid gives it.
        return time.clock_gettime(~recorder.pid << 3 | 2)


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    calls = CALLS_PER_TURN * TURNS
    with scratch_folder(FLUORO.parent) as folder:
        program = jobs.compile_program("busy_threads", folder)
        added_seconds(program, 1, 1)
        rounds = [
            (
                added_seconds(program, 1, TURNS),
                added_seconds(program, 2, TURNS),
                added_seconds(program, MANY, 2 * TURNS // MANY),
                own_processor_seconds(traced([program, "1", str(TURNS)], folder)),
            )
            for _ in range(ROUNDS)
        ]
    one, two, many, draining = (median(figures) for figures in zip(*rounds, strict=True))
    ratio = median(figures[1] / figures[0] for figures in rounds)
    rows = [
        ["a call, one thread", "", f"{one * 1e9 / calls:.1f} ns", ""],
        ["a call, in each of two", "", f"{two * 1e9 / calls:.1f} ns", ""],
        ["two against one", f"{MOST_RATIO}x", f"{ratio:.2f}x", verdict(ratio <= MOST_RATIO)],
        [f"calls a second, {MANY} threads", "", f"{2 * calls / many / 1e6:.0f} M", ""],
        [
            "calls that one recorder thread drains a second",
            "",
            f"{calls / draining / 1e6:.0f} M",
            "",
        ],
    ]
    print_table(["on two processors", "target", "fluoro", ""], rows)


if __name__ == "__main__":
    main()
