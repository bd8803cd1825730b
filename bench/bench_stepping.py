#!/usr/bin/env python3
"""Time examples/primes.c untraced, probed and stepped, and list the blocks that is_prime ran."""

import argparse
import json
import re
import sys
from pathlib import Path
from statistics import median

import jobs
from commands import Command, output_of, scratch_folder
from table import print_table

ROOT = jobs.HERE.parent
BUILD = ROOT / "build"
FLUORO = BUILD / "fluoro"
ROUNDS = 5


def seconds_in_loop(command: Command) -> float:
    """By the program's own clock, so without the start and the patching."""
    return float(re.findall(r"in (\S+) s", output_of(command))[0])


def blocks_in(trace: Path) -> tuple[str, dict[int, int]]:
    """How they were recorded, and their counts by address."""
    found = json.loads(output_of([FLUORO, "annotate", "is_prime", trace, "--format", "json"]))
    return found["method"], {block["address"]: block["count"] for block in found["blocks"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--below", default="1000", help="test the numbers below this (1000)")
    below = parser.parse_args().below
    with scratch_folder(BUILD) as folder:
        program, trace = folder / "primes", folder / "primes.fluoro"
        library = [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lfluoro"]
        output_of(["gcc", "-O1", "-g", ROOT / "examples" / "primes.c", "-o", program, *library])

        def record(option: str) -> float:
            words: Command = [FLUORO, "record", "-o", trace, option, "is_prime", program, below]
            return seconds_in_loop(words)

        untraced = median(seconds_in_loop([program, below]) for _ in range(ROUNDS))
        probed_seconds = median(record("--blocks") for _ in range(ROUNDS))
        _, probed = blocks_in(trace)
        stepped_seconds = record("--step")
        method, stepped = blocks_in(trace)

    total = sum(stepped.values())
    times = {"untraced": untraced, "probes": probed_seconds, method: stepped_seconds}
    print_table(
        [f"is_prime, n < {below}", "ms", "slowdown", "ns a block"],
        [
            [name, f"{time * 1e3:,.2f}", f"{time / untraced:,.1f}x", f"{time / total * 1e9:,.1f}"]
            for name, time in times.items()
        ],
    )
    print()
    rows = [
        [f"{address:#x}", f"{probed.get(address, 0):,}", f"{stepped.get(address, 0):,}"]
        for address in sorted(probed | stepped)
    ]
    rows.append([f"{len(rows)} blocks", f"{sum(probed.values()):,}", f"{total:,}"])
    print_table(["block", "probed", "stepped"], rows)
    print("target: the same counts;", "pass" if probed == stepped else "MISS")
    return 0 if probed == stepped else 1


if __name__ == "__main__":
    sys.exit(main())
