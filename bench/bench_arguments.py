#!/usr/bin/env python3
"""Measure what --args adds to a call, and --libcalls to a recording of SQLite."""

from statistics import median

import jobs
from commands import Command, scratch_folder, seconds_of
from table import print_table

FLUORO = jobs.HERE.parent / "build" / "fluoro"
ROUNDS = 3
TURNS = 500_000
# The argument is no valid address, but a string costs its system calls all the same.
SPECS = ("first(uint)", "first(uint)->uint", "first(str)")


def main() -> None:
    with scratch_folder(FLUORO.parent) as folder:
        record: Command = [FLUORO, "record", "--clock=exact", "-o", folder / "arguments.fluoro"]

        def seconds(*words: str, job: Command) -> float:
            return median(seconds_of([*record, *words, "--", *job]) for _ in range(ROUNDS))

        tiny: Command = [jobs.compile_program("tiny_calls", folder), str(TURNS)]
        plain = seconds(job=tiny)
        rows = [
            [
                f"--args '{spec}'",
                f"{(seconds('--args', spec, job=tiny) - plain) / TURNS * 1e9:.0f} ns",
            ]
            for spec in SPECS
        ]
        sqlite = jobs.prepare("sqlite", folder).command
        ratio = seconds("--libcalls", job=sqlite) / seconds(job=sqlite)
        rows.append(["--libcalls, on SQLite", f"{ratio - 1:.0%}"])
    print_table(["option", "added to a plain recording"], rows)


if __name__ == "__main__":
    main()
