#!/usr/bin/env python3
"""Measure how the memory of `fluoro top` grows, and what Redis keeps of its speed under it."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import jobs
from bench_live import FLUORO, LEAST_THROUGHPUT, redis, requests_a_second
from commands import Command, output_of, scratch_folder
from table import print_table, verdict

PROGRAM = jobs.HERE.parent / "tests" / "top" / "watched.c"
ROUNDS = 3
SETTLING_SECONDS = 3
GROWING_SECONDS = 5
# Buffers of a fixed size are still being touched for the first time.
MOST_GROWTH_KB = 1024


@contextmanager
def top(*words: str | Path) -> Iterator[int]:
    command: Command = [FLUORO, "top", *words]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def own_kb(pid: int) -> int:
    """Of the display and the recorder, less the buffer that they share with the program."""
    pids = [str(pid), *output_of(["pgrep", "-P", str(pid)]).split()]
    status = "".join(Path(f"/proc/{each}/status").read_text() for each in pids)
    return sum(map(int, re.findall(r"RssAnon:\s*(\d+)", status)))


def growth_row(program: Path, mode: str, title: str) -> list[str]:
    with top("--no-budget", "-i", "100ms", program, mode) as pid:
        time.sleep(SETTLING_SECONDS)
        before = own_kb(pid)
        time.sleep(GROWING_SECONDS)
        growth = own_kb(pid) - before
    figure = f"{growth:+,} kB on {before:,} kB"
    return [title, f"+{MOST_GROWTH_KB:,} kB", figure, verdict(growth <= MOST_GROWTH_KB)]


def kept_share(pid: int, port: str) -> float:
    untraced = requests_a_second(port)
    with top("-p", str(pid)):
        time.sleep(0.5)
        return requests_a_second(port) / untraced


def main() -> None:
    with scratch_folder(FLUORO.parent) as folder:
        program = folder / "watched"
        output_of(["gcc", "-O1", "-pthread", PROGRAM, "-o", program])
        rows = [
            growth_row(program, "hot", f"memory after {GROWING_SECONDS} s of nothing but calls"),
            growth_row(program, "churning", f"after {GROWING_SECONDS} s of starting threads"),
        ]
        with redis(folder) as (pid, port):
            kept = median(kept_share(pid, port) for _ in range(ROUNDS))
    target, is_met = f"{LEAST_THROUGHPUT:.0%}", kept >= LEAST_THROUGHPUT
    rows.append(["Redis's requests a second", target, f"{kept:.0%}", verdict(is_met)])
    print_table(["top", "target", "fluoro", ""], rows)


if __name__ == "__main__":
    main()
