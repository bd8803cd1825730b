#!/usr/bin/env python3
"""Measure --budget on the workloads, and an attach to Redis under load."""

import json
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean, median

import jobs
from commands import Command, output_of, scratch_folder, seconds_of
from table import print_table

FLUORO = jobs.HERE.parent / "build" / "fluoro"
ROUNDS = 7
BUDGET = "10%"
MOST_SLOWDOWN = 1.10
LEAST_THROUGHPUT = 0.90
MOST_PAUSE_MS = 10
REQUESTS = "200000"
MILLISECONDS = {"ns": 1e-6, "µs": 1e-3, "ms": 1.0, "s": 1e3}


def verdict(is_met: bool) -> str:
    return "pass" if is_met else "MISS"


def functions_in(trace: Path) -> int:
    return len(json.loads(output_of([FLUORO, "report", "--format", "json", trace]))["functions"])


def workload_rows(folder: Path) -> list[list[str]]:
    trace = folder / "budget.fluoro"
    rows, slowdowns = [], []
    for name in jobs.SINGLE_THREADED:
        command = jobs.prepare(name, folder).command
        output_of([FLUORO, "record", "-o", trace, "--clock", "none", "--", *command])
        ran = functions_in(trace)
        budgeted: Command = [FLUORO, "record", "-o", trace, "--budget", BUDGET, "--", *command]
        output_of(budgeted)
        slowdowns.append(median(seconds_of(budgeted) / seconds_of(command) for _ in range(ROUNDS)))
        listed = f"{functions_in(trace):,} of {ran:,}"
        rows.append([f"{name}, --budget {BUDGET}", "", f"{slowdowns[-1]:.2f}x", listed, ""])
    mean = geometric_mean(slowdowns)
    target = f"{MOST_SLOWDOWN:.2f}x"
    return [*rows, ["geometric mean", target, f"{mean:.2f}x", "", verdict(mean <= MOST_SLOWDOWN)]]


@contextmanager
def redis(folder: Path) -> Iterator[tuple[int, str]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    words = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            time.sleep(0.5)
            yield server.pid, port
        finally:
            server.kill()


def requests_a_second(port: str) -> float:
    table = output_of(["redis-benchmark", "-p", port, "-t", "set", "-n", REQUESTS, "--csv"])
    return float(table.splitlines()[-1].split(",")[1].strip('"'))


def attached_round(pid: int, port: str, trace: Path) -> tuple[float, float]:
    """The share of its requests a second that Redis keeps, and the pause in milliseconds."""
    untraced = requests_a_second(port)
    words: Command = [FLUORO, "record", "-o", trace, "-p", str(pid), "--budget", BUDGET]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as recorder:
        assert recorder.stderr
        line = recorder.stderr.readline()
        traced = requests_a_second(port)
        recorder.send_signal(signal.SIGINT)
        recorder.stderr.read()
    pause = re.search(r"pause of ([\d.]+)(\w+)", line)
    if not pause:
        raise RuntimeError(line)
    return traced / untraced, float(pause[1]) * MILLISECONDS[pause[2]]


def redis_rows(folder: Path) -> list[list[str]]:
    with redis(folder) as (pid, port):
        rounds = [attached_round(pid, port, folder / "redis.fluoro") for _ in range(ROUNDS)]
    kept, pause = (median(figures) for figures in zip(*rounds, strict=True))
    return [
        [
            "Redis's requests a second",
            f"{LEAST_THROUGHPUT:.0%}",
            f"{kept:.0%}",
            "",
            verdict(kept >= LEAST_THROUGHPUT),
        ],
        [
            "its pause to attach",
            f"{MOST_PAUSE_MS} ms",
            f"{pause:.1f} ms",
            "",
            verdict(pause <= MOST_PAUSE_MS),
        ],
    ]


def main() -> None:
    with scratch_folder(FLUORO.parent) as folder:
        rows = workload_rows(folder) + redis_rows(folder)
    print_table(["live", "target", "fluoro", "functions listed", ""], rows)


if __name__ == "__main__":
    main()
