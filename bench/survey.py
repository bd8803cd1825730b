#!/usr/bin/env python3
"""Plan and verify every x86-64 program and library under some folders, and sum up the coverage.

Fails if fluoro crashes or gives up on a file, or if a patch fails verification."""

import argparse
import json
import os
import struct
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from table import print_table

# Magic, class, type and machine; then the values for a 64-bit x86 program or library.
ELF_HEADER = struct.Struct("<4sB11xHH")
TRACEABLE = {(b"\x7fELF", 2, kind, 62) for kind in (2, 3)}
# Files of detached debug information have headers, but no code.
DEBUG_FOLDER = Path("/usr/lib/debug")
COVERAGE_TARGET = 0.99


@dataclass
class Survey:
    files: int = 0
    files_on_target: int = 0
    functions: int = 0
    # By status and reason, the number of functions in each file.
    problems: dict[tuple[str, str], Counter[Path]] = field(default_factory=dict)
    missed_syscalls: Counter[Path] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)


def is_traceable(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return ELF_HEADER.unpack(file.read(ELF_HEADER.size)) in TRACEABLE
    except (OSError, struct.error):
        return False


def binaries(roots: Sequence[Path]) -> Iterator[Path]:
    """Each once, however many links it has."""
    seen = set()
    for root in roots:
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if path.is_symlink() or not path.is_file() or path.is_relative_to(DEBUG_FOLDER):
                continue
            identity = (path.stat().st_dev, path.stat().st_ino)
            if identity not in seen and is_traceable(path):
                seen.add(identity)
                yield path


def add_file(survey: Survey, fluoro: Path, path: Path) -> None:
    # No folder can be made under /dev/null, so every plan is made anew and none is kept.
    environment = {**os.environ, "XDG_CACHE_HOME": os.devnull, "DEBUGINFOD_URLS": ""}
    command = [str(fluoro), "list", "--format", "json", "--problems", str(path)]
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    if done.returncode != 0:
        message = done.stderr.decode(errors="replace").strip()
        survey.failures.append(f"{path}: status {done.returncode}: {message}")
        return
    listing = json.loads(done.stdout)
    totals = listing["totals"]
    survey.files += 1
    survey.functions += totals["functions"]
    survey.files_on_target += totals["full"] >= COVERAGE_TARGET * totals["functions"]
    for function in listing["functions"]:
        survey.problems.setdefault((function["status"], function["reason"]), Counter())[path] += 1
    if listing["missed_syscalls"]:
        survey.missed_syscalls[path] = listing["missed_syscalls"]
    if listing["failed_verifications"]:
        survey.failures.append(f"{path}: {listing['failed_verifications']} failed verifications")


def print_survey(survey: Survey, examples: int) -> None:
    def share(count: int) -> str:
        return f"{count / max(survey.functions, 1):.3%}"

    rows = []
    for (status, reason), files in sorted(survey.problems.items(), key=lambda p: -p[1].total()):
        most = ", ".join(f"{path.name} {count:,}" for path, count in files.most_common(examples))
        rows.append([f"{status}: {reason}", f"{files.total():,}", share(files.total()), most])
    full = survey.functions - sum(files.total() for files in survey.problems.values())
    print_table(
        ["", "functions", "share", "most in"], [["full", f"{full:,}", share(full), ""], *rows]
    )
    print(f"{survey.files_on_target:,} files have {COVERAGE_TARGET:.0%} of their functions in full")
    for path, count in survey.missed_syscalls.items():
        print(f"{path}: no room to watch {count} system calls")


def main() -> int:
    built = Path(__file__).resolve().parents[1] / "build/fluoro"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="*", type=Path, default=[Path("/usr/bin"), Path("/usr/lib")])
    parser.add_argument("--fluoro", type=Path, default=built)
    parser.add_argument("--examples", type=int, default=1, help="files to name for each reason")
    options = parser.parse_args()

    survey = Survey()
    start = time.perf_counter()
    paths = list(binaries(options.roots))
    for number, path in enumerate(paths, 1):
        if sys.stderr.isatty():
            print(f"\r{number:,} of {len(paths):,}", end="", file=sys.stderr)
        add_file(survey, options.fluoro, path)
    seconds = time.perf_counter() - start
    print(f"\r{survey.files:,} files, {survey.functions:,} functions, {seconds:.0f} s")
    print_survey(survey, options.examples)
    for failure in survey.failures:
        print(failure, file=sys.stderr)
    return 1 if survey.failures or not paths else 0


if __name__ == "__main__":
    sys.exit(main())
