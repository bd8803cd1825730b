#!/usr/bin/env python3
"""Measure what libfluoro's zones, hooks and events cost."""

from pathlib import Path
from statistics import median

import jobs
from commands import Command, output_of, scratch_folder
from table import print_table

BUILD = jobs.HERE.parent / "build"
ROUNDS = 5
MOST_FLOORS = 1.2
MOST_NS_WHILE_OFF = 1.0


def cost(command: Command, floor_program: Path) -> tuple[float, float]:
    """In nanoseconds and in floors, each round beside a floor of its own."""
    rounds = [
        (float(output_of(command)), float(output_of([floor_program]).split()[0]))
        for _ in range(ROUNDS)
    ]
    return median(ns for ns, _ in rounds), median(ns / floor for ns, floor in rounds)


def main() -> None:
    with scratch_folder(BUILD) as folder:
        floor_program = jobs.compile_program("floor", folder)
        program, trace = folder / "markers", folder / "markers.fluoro"
        library = [f"-I{BUILD.parent}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lfluoro"]
        output_of(["gcc", "-O2", jobs.HERE / "programs" / "markers.c", "-o", program, *library])
        record: Command = [BUILD / "fluoro", "record", "-o", trace, "-f", "main", "--", program]
        cases: dict[str, Command] = {
            "a zone, recording itself": [program, "zone", trace],
            "a zone, under record": [*record, "zone"],
            "a hooked call, recording itself": [program, "hook", trace],
            "a hooked call, under record": [*record, "hook"],
        }
        rows = []
        for name, command in cases.items():
            ns, floors = cost(command, floor_program)
            verdict = "pass" if floors <= MOST_FLOORS else "MISS"
            rows.append([name, f"{MOST_FLOORS} floors", f"{floors:.2f}", f"{ns:.1f}", verdict])
        ns, floors = cost([program, "event", trace], floor_program)
        rows.append(["an event of 16 bytes", "", f"{floors:.2f}", f"{ns:.1f}", ""])
        ns, _ = cost([program, "zone"], floor_program)
        verdict = "pass" if ns < MOST_NS_WHILE_OFF else "MISS"
        rows.append(
            ["a zone, tracing off", f"{MOST_NS_WHILE_OFF:.0f} ns", "", f"{ns:.2f}", verdict]
        )
    print_table(["libfluoro", "target", "floors", "ns", ""], rows)


if __name__ == "__main__":
    main()
