#!/usr/bin/env python3
"""Compare one read of the clock for brief calls with two: the cost, and the report's shares."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median

import jobs
from commands import output_of, scratch_folder, seconds_of
from jobs import Job
from table import print_table, verdict

FLUORO = jobs.HERE.parent / "build" / "fluoro"
ROUNDS = 5
# Within this on every workload, one read could be the default.
MOST_POINTS = 5
CHOICES = ("counted", "timed")


class Runs:
    """Of one job, with one choice of --leaves."""

    def __init__(self) -> None:
        self.floors: list[float] = []
        self.shares: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
        self.brief_share = 0.0

    def add(self, job: Job, choice: str, floor_ns: float, folder: Path) -> None:
        trace = folder / "leaves.fluoro"
        trace.unlink(missing_ok=True)
        added = seconds_of(
            [FLUORO, "record", "--clock=exact", "-o", trace, "--leaves", choice, "--", *job.command]
        )
        added -= seconds_of(job.command)
        rows = json.loads(output_of([FLUORO, "report", "--format", "json", trace]))["functions"]
        calls, all_ns = (sum(row[field] for row in rows) for field in ("calls", "self_ns"))
        self.floors.append(added * 1e9 / calls / floor_ns)
        self.brief_share = sum(row["calls"] for row in rows if row["too_short"]) / calls
        for row in rows:
            self.shares[row["module"], row["address"]].append(100 * row["self_ns"] / all_ns)


def greatest_shift(one: Runs, other: Runs) -> float:
    both = one.shares.keys() & other.shares.keys()
    return max(abs(median(one.shares[key]) - median(other.shares[key])) for key in both)


def main() -> None:
    rows = []
    costs: dict[str, list[float]] = {choice: [] for choice in CHOICES}
    with scratch_folder(FLUORO.parent) as folder:
        floor = jobs.compile_program("floor", folder)
        for name in jobs.SINGLE_THREADED:
            job = jobs.prepare(name, folder)
            Runs().add(job, "timed", 1, folder)
            runs = {choice: Runs() for choice in CHOICES}
            for _ in range(ROUNDS):
                for choice in CHOICES:
                    runs[choice].add(job, choice, float(output_of([floor]).split()[0]), folder)
            for choice in CHOICES:
                costs[choice].append(median(runs[choice].floors))
            shift = greatest_shift(*runs.values())
            floors = [f"{costs[choice][-1]:.2f}" for choice in CHOICES]
            brief = f"{runs['counted'].brief_share:.0%}"
            rows.append([name, brief, *floors, f"{shift:.1f}", verdict(shift <= MOST_POINTS)])
    means = [f"{geometric_mean(costs[choice]):.2f}" for choice in CHOICES]
    header = ["--leaves", "brief calls", "floors, counted", "timed", "a share's shift, points", ""]
    print_table(header, [*rows, ["geometric mean", "", *means, "", ""]])


if __name__ == "__main__":
    main()
