#!/usr/bin/env python3
"""Measure the workloads' slowdown beside tools that don't trace: perf samples, callgrind counts."""

from pathlib import Path
from statistics import geometric_mean, median

import jobs
from commands import Command, output_of, scratch_folder, seconds_of
from table import print_table

FLUORO = jobs.HERE.parent / "build" / "fluoro"
ROUNDS = 3


def tools(output: Path) -> dict[str, Command]:
    fluoro: Command = [FLUORO, "record", "-o", output]
    perf: Command = ["perf", "record", "--no-buildid-cache", "--no-bpf-event", "-o", output]
    return {
        "fluoro": [*fluoro, "--"],
        "--clock exact": [*fluoro, "--clock", "exact", "--"],
        "--budget 10%": [*fluoro, "--budget", "10%", "--"],
        "perf record": [*perf, "--"],
        "with DWARF stacks": [*perf, "--call-graph", "dwarf", "--"],
        "--clock none": [*fluoro, "--clock", "none", "--"],
        "callgrind": ["valgrind", "--tool=callgrind", f"--callgrind-out-file={output}"],
    }


def main() -> None:
    with scratch_folder(FLUORO.parent) as folder:
        output = folder / "output"
        slowdowns: dict[str, list[float]] = {tool: [] for tool in tools(output)}
        for name in jobs.SINGLE_THREADED:
            command = jobs.prepare(name, folder).command
            for tool, prefix in tools(output).items():
                if prefix[0] == FLUORO:
                    output_of([*prefix, *command])
                ratios = []
                for _ in range(1 if tool == "callgrind" else ROUNDS):
                    output.unlink(missing_ok=True)
                    ratios.append(seconds_of([*prefix, *command]) / seconds_of(command))
                slowdowns[tool].append(median(ratios))
    rows = [
        [tool, *(f"{ratio:.2f}x" for ratio in [*ratios, geometric_mean(ratios)])]
        for tool, ratios in slowdowns.items()
    ]
    print_table(["time against untraced", *jobs.SINGLE_THREADED, "mean"], rows)


if __name__ == "__main__":
    main()
