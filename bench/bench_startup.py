#!/usr/bin/env python3
"""Measure what is added before and after a program that does next to nothing, and a first plan."""

import json
import os
import shutil
from pathlib import Path
from statistics import median

import jobs
from commands import Command, output_of, scratch_folder, seconds_of
from table import print_table, verdict

FLUORO = jobs.HERE.parent / "build" / "fluoro"
ROUNDS = 21
PLANNING_ROUNDS = 5
MOST_PLANNING_SECONDS = 2


def start_row(name: str, command: Command, most_ms: int, folder: Path) -> list[str]:
    trace = folder / "start.fluoro"
    traced: Command = [FLUORO, "record", "-o", trace, "--", *command]
    output_of(traced)
    info = json.loads(output_of([FLUORO, "info", "--format", "json", trace]))
    functions = sum(module["functions"] for module in info["modules"])
    added = 1e3 * median(seconds_of(traced) - seconds_of(command) for _ in range(ROUNDS))
    subject = f"added to {name}, with a cached plan"
    return [
        subject,
        f"{functions:,}",
        f"{most_ms} ms",
        f"{added:.1f} ms",
        verdict(added <= most_ms),
    ]


def planning_row() -> list[str]:
    library = Path(output_of(["cc", "-print-file-name=libLLVM.so.19.1"]).strip()).resolve()
    times = []
    for _ in range(PLANNING_ROUNDS):
        shutil.rmtree(os.environ["XDG_CACHE_HOME"])
        times.append(seconds_of([FLUORO, "list", "--problems", library]))
    functions = len(
        json.loads(output_of([FLUORO, "list", "--format", "json", library]))["functions"]
    )
    seconds = median(times)
    return [
        f"first plan of {library.name}",
        f"{functions:,}",
        f"{MOST_PLANNING_SECONDS} s",
        f"{seconds:.2f} s",
        verdict(seconds <= MOST_PLANNING_SECONDS),
    ]


def main() -> None:
    with scratch_folder(FLUORO.parent) as folder:
        compiler = jobs.prepare("cc1plus", folder).command[0]
        rows = [
            start_row("/bin/true", ["/bin/true"], 15, folder),
            start_row("cc1plus", [compiler, "-quiet", os.devnull, "-o", os.devnull], 100, folder),
            planning_row(),
        ]
    print_table(["start-up", "functions", "target", "fluoro", ""], rows)


if __name__ == "__main__":
    main()
