#!/usr/bin/env python3
"""Measure how soon and how fast a Tracy viewer is served, and what one costs the traced program. A
missed target is only reported."""

import contextlib
import re
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from commands import Command, CommandFailed, output_of, scratch_folder
from jobs import HERE, TINY_TURNS, compile_program
from table import print_table

FLUORO = HERE.parent / "build" / "fluoro"
ROUNDS = 5
CALLS_A_TURN = 5
GREETING = b"TracyPrf" + struct.pack("<I", 82)
READ_BYTES = 1 << 20
# Longer than any pause in a stream, and shorter than that between two of its keep-alives.
QUIET_SECONDS = 0.3

MAX_DELAY_MS = 100
# Twice what Tracy's fastest receiver takes in.
MIN_MILLION_ZONES_A_SECOND = 16
MAX_SLOWDOWN = 1.1


@contextlib.contextmanager
def served(command: Command) -> Iterator[tuple["subprocess.Popen[bytes]", socket.socket]]:
    """fluoro, and a viewer of it that has been welcomed."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as process:
        assert process.stderr
        line = process.stderr.readline()
        port = re.search(rb":(\d+)", line)
        if not port:
            raise CommandFailed(command, process.wait(), line)
        with socket.create_connection(("127.0.0.1", int(port[1]))) as viewer:
            viewer.sendall(GREETING)
            viewer.recv(1)
            yield process, viewer
        process.terminate()


def drain(viewer: socket.socket) -> float:
    """Reads until it is quiet. Returns when the last bytes came."""
    viewer.settimeout(QUIET_SECONDS)
    last, room = time.perf_counter(), bytearray(READ_BYTES)
    with contextlib.suppress(OSError):
        while viewer.recv_into(room):
            last = time.perf_counter()
    return last


def measure_delay_ms(trace: Path) -> float:
    """From a line that makes a shell run some functions, to the bytes that tell of them."""
    delays = []
    with served([FLUORO, "record", "--clock=exact", "--tracy=0", "-o", trace, "sh"]) as (
        process,
        viewer,
    ):
        assert process.stdin
        for _ in range(2 * ROUNDS):
            drain(viewer)
            viewer.settimeout(None)
            start = time.perf_counter()
            process.stdin.write(b"true\n")
            viewer.recv(1)
            delays.append(time.perf_counter() - start)
    return 1000 * median(delays)


def measure_rate(trace: Path) -> float:
    with served([FLUORO, "view", "--tracy=0", trace]) as (_, viewer):
        start = time.perf_counter()
        return TINY_TURNS * CALLS_A_TURN / (drain(viewer) - start) / 1e6


def run_seconds(process: "subprocess.Popen[bytes]") -> float:
    """Of the program that a shell is waiting to run."""
    assert process.stdin and process.stdout
    start = time.perf_counter()
    process.stdin.write(b"\n")
    process.stdout.readline()
    return time.perf_counter() - start


def measure_slowdowns(program: Path, trace: Path) -> tuple[float, float]:
    """With a viewer that never reads, and with one that reads all; against no --tracy."""
    job: Command = [
        "-o",
        trace,
        "sh",
        "-c",
        'echo; read go; exec "$0" "$1"',
        program,
        str(TINY_TURNS),
    ]
    stuck: list[float] = []
    eager: list[float] = []
    for _ in range(ROUNDS):
        pipe = subprocess.PIPE
        plain: Command = [FLUORO, "record", "--clock=exact", "--quiet", *job]
        with subprocess.Popen(plain, stdin=pipe, stdout=pipe, bufsize=0) as process:
            assert process.stdout
            process.stdout.readline()
            alone = run_seconds(process)
        for ratios in (stuck, eager):
            with served([FLUORO, "record", "--clock=exact", "--tracy=0", *job]) as (
                process,
                viewer,
            ):
                assert process.stdout
                process.stdout.readline()
                reader = threading.Thread(target=drain, args=[viewer])
                if ratios is eager:
                    reader.start()
                ratios.append(run_seconds(process) / alone)
                viewer.shutdown(socket.SHUT_RDWR)
    return median(stuck), median(eager)


def row(subject: str, figure: str, target: str, is_met: bool) -> list[str]:
    return [subject, figure, target, "pass" if is_met else "MISS"]


def main() -> None:
    with scratch_folder(FLUORO.parent) as folder:
        program, trace = compile_program("tiny_calls", folder), folder / "trace.fluoro"
        output_of([FLUORO, "record", "--clock=exact", "-o", trace, program, str(TINY_TURNS)])
        rate = median(measure_rate(trace) for _ in range(ROUNDS))
        delay = measure_delay_ms(trace)
        slowdowns = measure_slowdowns(program, trace)
    least = MIN_MILLION_ZONES_A_SECOND
    rows = [
        row(
            "delay of a live call",
            f"{delay:.0f} ms",
            f"<= {MAX_DELAY_MS} ms",
            delay <= MAX_DELAY_MS,
        ),
        row("zones a second", f"{rate:.0f} M", f">= {least} M", rate >= least),
    ]
    for kind, ratio in zip(("that never reads", "that reads all"), slowdowns, strict=True):
        subject = f"program's time, with a viewer {kind}"
        rows.append(row(subject, f"{ratio:.2f}x", f"<= {MAX_SLOWDOWN}x", ratio <= MAX_SLOWDOWN))
    print_table(["Tracy", "fluoro", "target", ""], rows)


if __name__ == "__main__":
    try:
        main()
    except (CommandFailed, FileNotFoundError) as failure:
        sys.exit(f"bench: {failure}")
