"""Runs commands, and takes their time, their output and their memory."""

import contextlib
import hashlib
import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

# The peak never falls, so only what is added in the last such interval can be missed.
MEMORY_POLL_SECONDS = 0.002


class CommandFailed(Exception):
    def __init__(self, command: Command, status: int, stderr: bytes) -> None:
        words = shlex.join(map(str, command))
        super().__init__(f"`{words}` ended with {status}\n{stderr.decode(errors='replace')}")


@dataclass(frozen=True)
class Observation:
    output_digest: bytes
    peak_bytes: int


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder for inputs, traces and the plan cache, which goes with them."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        os.environ.pop("DEBUGINFOD_URLS", None)
        yield Path(folder)


def run(command: Command, stdout: int) -> bytes:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE, check=False
    )
    if done.returncode != 0:
        raise CommandFailed(command, done.returncode, done.stderr)
    return done.stdout


def output_of(command: Command) -> str:
    return run(command, subprocess.PIPE).decode(errors="replace")


def seconds_of(command: Command) -> float:
    start = time.perf_counter()
    run(command, subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_bytes_of(pid: int) -> int:
    """Of that process alone: getrusage would mix in the children that it has waited for."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def observe(command: Command) -> Observation:
    """Not for timing: the watching takes processor time."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        peak = 0
        while process.poll() is None:
            peak = max(peak, peak_bytes_of(process.pid))
            time.sleep(MEMORY_POLL_SECONDS)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode != 0:
            raise CommandFailed(command, process.returncode, stderr.read())
        return Observation(hashlib.sha256(stdout.read()).digest(), peak)
