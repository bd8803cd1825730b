#!/usr/bin/env python3
"""How often `diff --fail-above 5%` passes, fails or is inconclusive, by the work that was added."""

import argparse
import contextlib
import os
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import jobs
from commands import Command, output_of, scratch_folder
from table import print_table

FLUORO = jobs.HERE.parent / "build" / "fluoro"
# The work of each build, in percent. The first is the one that the others are compared with.
BUILDS = {"before": 100, "the same": 100, "10% more": 110, "50% more": 150}
RUNS_A_SIDE = (1, 5)
VERDICTS = {0: "passed", 1: "failed", 3: "inconclusive"}
ROWS_PER_UNIT = 6000
QUERY = (
    "with recursive c(x) as (select 1 union all select x+1 from c limit {}) select sum(x) from c"
)

Program = Callable[[int], Command]


@contextlib.contextmanager
def spinners(count: int) -> Iterator[None]:
    processes = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def record_in_turns(program: Program, rounds: int, folder: Path) -> None:
    output_of([FLUORO, "record", "-o", os.devnull, "--", *program(1)])  # fills the plan cache
    for number in range(rounds):
        for build, work in BUILDS.items():
            trace = folder / f"{build}.{number}"
            output_of([FLUORO, "record", "-o", trace, "--", *program(work)])


def side_of(build: str, first: int, runs: int, folder: Path) -> Path:
    side = folder / f"{build}.{first}+{runs}"
    if not side.exists():
        side.mkdir()
        for number in range(first, first + runs):
            (side / f"{number}.fluoro").symlink_to(folder / f"{build}.{number}")
    return side


def verdicts(build: str, runs: int, rounds: int, folder: Path) -> str:
    """Of each stretch of `runs` consecutive rounds."""
    seen: Counter[str] = Counter()
    for first in range(rounds - runs + 1):
        sides = (side_of(name, first, runs, folder) for name in ("before", build))
        check: Command = [FLUORO, "diff", "--fail-above", "5%", *sides]
        seen[VERDICTS[subprocess.run(check, capture_output=True, check=False).returncode]] += 1
    return "/".join(str(seen[verdict]) for verdict in VERDICTS.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument(
        "--machine", nargs="+", choices=["quiet", "busy"], default=["quiet", "busy"]
    )
    options = parser.parse_args()
    changed = list(BUILDS)[1:]
    rows = []
    with scratch_folder(FLUORO.parent) as scratch:
        loop = jobs.compile_program("gate", scratch)
        programs: dict[str, Program] = {
            "longer calls": lambda work: [loop, str(work)],
            "SQLite": lambda work: ["sqlite3", ":memory:", QUERY.format(ROWS_PER_UNIT * work)],
        }
        for machine in options.machine:
            for name, program in programs.items():
                folder = scratch / f"{machine} {name}"
                folder.mkdir()
                with spinners(2 * len(os.sched_getaffinity(0)) if machine == "busy" else 0):
                    record_in_turns(program, options.rounds, folder)
                for runs in RUNS_A_SIDE:
                    cells = [verdicts(build, runs, options.rounds, folder) for build in changed]
                    rows.append([name, machine, str(runs), *cells])
    print_table(["/".join(VERDICTS.values()), "machine", "runs a side", *changed], rows)


if __name__ == "__main__":
    main()
