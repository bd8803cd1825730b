#!/usr/bin/env python3
"""Measure the viewer and `report` on a billion calls of SQLite, or on the trace that is named."""

import contextlib
import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import jobs
from chromium import Browser
from commands import output_of, peak_bytes_of, scratch_folder, seconds_of
from table import print_table

BUILD = jobs.HERE.parent / "build"
FLUORO = BUILD / "fluoro"
# Each makes 67.6 million calls.
RUNS = 15
NARROWEST_NS = 100
MOST_FIRST_PICTURE_S = 2.0
MOST_MOVE_MS = 100.0
MOST_REPORT_S = 1.0
MOST_MEMORY_MB = 1000.0

IS_DRAWN = "document.getElementById('timeline')?.ariaBusy === 'false'"
HAS_CALLS = f"""{IS_DRAWN} &&
    performance.getEntriesByType('resource').some(
        (entry) => entry.name.includes('/timeline?') && entry.decodedBodySize > 1000)"""
IS_WHOLE = "fetch('lanes').then((answer) => answer.json()).then((lanes) => lanes.isWhole)"
# From a change of the view until the frame after that which shows the server's answer.
MOVE = """new Promise((resolve) => {
    const canvas = document.getElementById('timeline');
    const start = performance.now();
    new MutationObserver((_, observer) => {
        if (canvas.ariaBusy !== 'false') return;
        observer.disconnect();
        requestAnimationFrame(() => resolve(performance.now() - start));
    }).observe(canvas, {attributes: true});
    location.hash = 'from=%d&to=%d';
})"""


def record(folder: Path) -> Path:
    trace, script = folder / "billion.fluoro", folder / "again.sql"
    script.write_text(f".open :memory:\n.read '{jobs.HERE}/workloads/orders.sql'\n" * RUNS)
    output_of(
        [
            FLUORO,
            "record",
            "--clock=exact",
            "-o",
            trace,
            "--",
            "sqlite3",
            ":memory:",
            f".read '{script}'",
        ]
    )
    return trace


@contextlib.contextmanager
def opened(page: Browser, trace: Path) -> Iterator[tuple[int, float, float]]:
    """The server's pid, and the seconds to the first picture and to that of the whole run."""
    start = time.perf_counter()
    with subprocess.Popen(
        [FLUORO, "view", "--no-browser", trace],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        try:
            assert server.stdout
            page.load(server.stdout.readline().strip())
            page.wait_for(HAS_CALLS)
            first = time.perf_counter() - start
            page.wait_for(IS_WHOLE)
            page.wait_for(IS_DRAWN)
            yield server.pid, first, time.perf_counter() - start
        finally:
            server.terminate()


def move_around(page: Browser, duration_ns: int) -> list[float]:
    """Halves the width again and again, each time at a new place, and pans from there."""
    places = random.Random(1)
    times = []
    width = duration_ns
    while (width := width // 2) > NARROWEST_NS:
        start = places.randrange(duration_ns - width * 3 // 2)
        for left in (start, start + width // 2):
            times.append(page.evaluate(MOVE % (left, left + width)))
    return times


def row(name: str, figure: float, unit: str, most: float | None = None) -> list[str]:
    verdict = "" if most is None else "pass" if figure <= most else "MISS"
    digits = 2 if unit == "s" else 0
    return [name, f"{most:.0f} {unit}" if most else "", f"{figure:.{digits}f} {unit}", verdict]


def measure(page: Browser, trace: Path) -> list[list[str]]:
    first_report, report = (seconds_of([FLUORO, "report", trace]) for _ in range(2))
    with opened(page, trace) as (pid, first, whole):
        page.settle()
        facts = page.evaluate("fetch('facts').then((answer) => answer.text())")
        facts = json.loads(facts)
        moves = move_around(page, int(facts["steps"] * facts["stepNs"]))
        peak_mb = peak_bytes_of(pid) / 1e6
    with opened(page, trace) as (_, _, whole_again):
        pass
    print(f"{facts['calls']:,} calls, {trace.stat().st_size / 1e6:.0f} MB")
    return [
        row("first opening: first picture", first, "s", MOST_FIRST_PICTURE_S),
        row("first opening: the whole run", whole, "s"),
        row("later openings: the whole run", whole_again, "s", MOST_FIRST_PICTURE_S),
        row("zoom or pan, median", median(moves), "ms", MOST_MOVE_MS),
        row(f"zoom or pan, slowest of {len(moves)}", max(moves), "ms", MOST_MOVE_MS),
        row("the server's memory", peak_mb, "MB", MOST_MEMORY_MB),
        row("the first report", first_report, "s", MOST_REPORT_S),
        row("later reports", report, "s", MOST_REPORT_S),
    ]


def main() -> None:
    with scratch_folder(BUILD) as folder:
        trace = Path(sys.argv[1]) if sys.argv[1:] else record(folder)
        with contextlib.closing(Browser(folder)) as page:
            print_table(["viewer", "target", "measured", ""], measure(page, trace))


if __name__ == "__main__":
    main()
