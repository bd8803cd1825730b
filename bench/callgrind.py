#!/usr/bin/env python3
"""Compare each function's calls, by address, with callgrind's count, and print the disagreements.

A program with threads or with randomised hashing does not do the same on each run. So fluoro
records it several times, and functions whose counts vary are set aside. Others in such a program
may still differ by chance: they are printed, but only a program that repeats exactly can fail."""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import callgrind_profile
import jobs
from commands import CommandFailed, output_of, scratch_folder
from jobs import Job
from table import print_table
from tracers import Fluoro

RECORDINGS = 3
DISAGREEMENTS_SHOWN = 20

# A module's base name, and an address in it.
Function = tuple[str, int]


@dataclass(frozen=True)
class Disagreement:
    name: str
    ours: int
    theirs: int


@dataclass
class Comparison:
    """Numbers of functions that ran."""

    agreeing: int = 0
    varying: int = 0
    refused: int = 0
    outside_text: int = 0
    disagreements: list[Disagreement] = field(default_factory=list)
    agreeing_calls: int = 0


def record_counts(fluoro: Fluoro, job: Job) -> Counter[Function]:
    output_of(fluoro.record_command(job))
    counts: Counter[Function] = Counter()
    for row in fluoro.query("report")["functions"]:
        counts[row["module"], row["address"]] += row["calls"]
    return counts


def compare(fluoro: Fluoro, job: Job, folder: Path) -> Comparison:
    recordings = [record_counts(fluoro, job) for _ in range(RECORDINGS)]
    profiles = callgrind_profile.profile(job.command, folder)
    result = Comparison()
    for path in {Path(each["path"]) for each in fluoro.query("info")["modules"] if each["traced"]}:
        profile = profiles.get(str(path.resolve())) or callgrind_profile.ModuleProfile(str(path))
        text = profile.text_section()
        for function in fluoro.query("list", path)["functions"]:
            address = function["address"]
            counts = {recording[path.name, address] for recording in recordings}
            ours, theirs = max(counts), profile.calls(address, function["size"])
            if ours == theirs == 0:
                continue
            if address not in text:
                result.outside_text += 1
            elif function["status"] == "refused":
                result.refused += 1
            elif len(counts) > 1:
                result.varying += 1
            elif ours == theirs:
                result.agreeing += 1
                result.agreeing_calls += ours
            else:
                name = f"{path.name}+{address:#x} {function['name']:.50}"
                result.disagreements.append(Disagreement(name, ours, theirs))
    return result


def print_comparison(name: str, result: Comparison) -> None:
    print(
        f"{name}: {result.agreeing} functions agree ({result.agreeing_calls:,} calls),"
        f" {len(result.disagreements)} disagree; not compared: {result.varying} vary from run to"
        f" run, {result.refused} are refused, {result.outside_text} lie outside .text",
        flush=True,
    )
    worst = sorted(result.disagreements, key=lambda each: -abs(each.ours - each.theirs))
    rows = [[f"  {each.name}", f"{each.ours:,}", f"{each.theirs:,}"] for each in worst]
    print_table(["", "fluoro", "callgrind"], rows[:DISAGREEMENTS_SHOWN])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(jobs.WORKLOADS)}")
    parser.add_argument("--fluoro", type=Path, default=jobs.HERE.parent / "build" / "fluoro")
    parser.add_argument("--command", nargs=argparse.REMAINDER, help="a job of your own instead")
    arguments = parser.parse_args()
    program = arguments.fluoro.resolve()

    status = 0
    try:
        with scratch_folder(program.parent) as folder:
            if arguments.command:
                chosen = [Job(arguments.command[0], arguments.command)]
            else:
                chosen = [
                    jobs.prepare(name, folder) for name in arguments.workloads or jobs.WORKLOADS
                ]
            for job in chosen:
                result = compare(Fluoro(program, folder), job, folder)
                print_comparison(job.name, result)
                if not result.agreeing or (result.disagreements and not result.varying):
                    status = 1
    except (CommandFailed, FileNotFoundError) as failure:
        print(f"crosscheck: {failure}", file=sys.stderr)
        return 1
    return status


if __name__ == "__main__":
    sys.exit(main())
