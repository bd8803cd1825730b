#!/usr/bin/env python3
"""Measure each clock and --budget on the workloads, and an attach to Redis under load."""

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
from table import print_table, verdict

FLUORO = jobs.HERE.parent / "build" / "fluoro"
ROUNDS = 7
CLOCK_ROUNDS = 3
MOST_FLOORS = {"coarse": 0.45, "none": 0.15}
# Noise can make a traced run the faster, and a geometric mean needs figures above 0.
LEAST_FLOORS = 0.01
BUDGET = "10%"
MOST_SLOWDOWNS = {"--clock=auto": 1.35, f"--budget={BUDGET}": 1.10}
LEAST_THROUGHPUT = 0.90
MOST_PAUSE_MS = 10
REQUESTS = "200000"
MILLISECONDS = {"ns": 1e-6, "µs": 1e-3, "ms": 1.0, "s": 1e3}


def functions_in(trace: Path) -> int:
    rows = json.loads(output_of([FLUORO, "report", "--format", "json", trace]))["functions"]
    return sum(row["calls"] > 0 for row in rows)


def workload_rows(folder: Path, option: str) -> list[list[str]]:
    trace = folder / "budget.fluoro"
    rows, slowdowns = [], []
    for name in jobs.SINGLE_THREADED:
        command = jobs.prepare(name, folder).command
        output_of([FLUORO, "record", "-o", trace, "--clock", "none", "--", *command])
        ran = functions_in(trace)
        traced: Command = [FLUORO, "record", "-o", trace, option, "--", *command]
        output_of(traced)
        slowdowns.append(median(seconds_of(traced) / seconds_of(command) for _ in range(ROUNDS)))
        listed = f"{functions_in(trace):,} of {ran:,}"
        rows.append([f"{name}, {option}", "", f"{slowdowns[-1]:.2f}x", listed, ""])
    mean = geometric_mean(slowdowns)
    most = MOST_SLOWDOWNS[option]
    return [*rows, ["geometric mean", f"{most:.2f}x", f"{mean:.2f}x", "", verdict(mean <= most)]]


def clock_rows(folder: Path) -> list[list[str]]:
    trace = folder / "clock.fluoro"
    floor_ns = float(output_of([jobs.compile_program("floor", folder)]).split()[0])
    commands = {
        name: jobs.prepare(name, folder).command for name in (jobs.TINY, *jobs.SINGLE_THREADED)
    }
    rows = []
    for clock, most in MOST_FLOORS.items():
        floors = {}
        for name, command in commands.items():
            traced: Command = [FLUORO, "record", "-o", trace, "--clock", clock, "--", *command]
            output_of(traced)
            calls = json.loads(output_of([FLUORO, "info", "--format", "json", trace]))["calls"]
            added = median(seconds_of(traced) - seconds_of(command) for _ in range(CLOCK_ROUNDS))
            floors[name] = max(added * 1e9 / calls / floor_ns, LEAST_FLOORS)
        figures = {
            "tiny calls": floors.pop(jobs.TINY),
            "workloads": geometric_mean(floors.values()),
        }
        for name, figure in figures.items():
            subject = f"--clock {clock}, floors a call, {name}"
            rows.append([subject, f"{most}", f"{figure:.2f}", "", verdict(figure <= most)])
    return rows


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
        rows = (
            [row for option in MOST_SLOWDOWNS for row in workload_rows(folder, option)]
            + clock_rows(folder)
            + redis_rows(folder)
        )
    print_table(["live", "target", "fluoro", "functions listed", ""], rows)


if __name__ == "__main__":
    main()
