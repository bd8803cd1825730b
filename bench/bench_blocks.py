#!/usr/bin/env python3
"""Measure what recording basic blocks by probes costs, start-up and the file included."""

import json
import sys
from pathlib import Path
from statistics import median

import jobs
from commands import Command, output_of, scratch_folder, seconds_of
from table import print_table

FLUORO = jobs.HERE.parent / "build" / "fluoro"
ROUNDS = 3
PRIMES_BELOW = 70_000
MOST_IN_ORDER = 4.0
MOST_COUNTED = 1.5


def blocks_in(trace: Path, function: str) -> int:
    listing = json.loads(output_of([FLUORO, "annotate", "--format", "json", function, trace]))
    return sum(block["count"] for block in listing["blocks"])


def measure(function: str, job: Command, trace: Path) -> list[list[str]]:
    """Each round has its own untraced time, as the machine's speed drifts."""
    modes: dict[str, tuple[Command, float | None]] = {
        "counts": (["-f", function, "--clock", "none"], MOST_COUNTED),
        "counts, with those of all calls": (["--clock", "none"], None),
        "in order": (["-f", function], MOST_IN_ORDER),
        "in order, among all calls": (["--clock", "exact"], None),
    }
    rows, blocks = [], 0
    for mode, (options, most) in modes.items():
        print(f"measuring {function}, {mode}", file=sys.stderr)
        record: Command = [FLUORO, "record", "-o", trace, "--blocks", function, *options, "--"]
        output_of([*record, job[0], "--version"])  # fills the plan cache
        ratio = median(seconds_of([*record, *job]) / seconds_of(job) for _ in range(ROUNDS))
        blocks = blocks or blocks_in(trace, function)
        rows.append(
            [
                f"{function}, {mode}",
                f"{blocks:,}",
                f"{8 * trace.stat().st_size / blocks:.3f}",
                f"{most}x" if most else "",
                f"{ratio:.2f}x",
                "" if not most else "pass" if ratio <= most else "MISS",
            ]
        )
    return rows


def main() -> None:
    with scratch_folder(FLUORO.parent) as folder:
        trace = folder / "blocks.fluoro"
        primes: Command = [jobs.compile_program("is_prime", folder), str(PRIMES_BELOW)]
        rows = measure("is_prime", primes, trace)
        rows += measure("sqlite3VdbeExec", jobs.prepare("sqlite", folder).command, trace)
    print_table(["blocks by probes", "blocks", "bits a block", "target", "time", ""], rows)


if __name__ == "__main__":
    main()
