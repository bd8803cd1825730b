#!/usr/bin/env python3
"""Measure a call through libfluoro-xray, beside LLVM's XRay runtime. A missed target is only
reported; the status is 1 where the trace lacks calls."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from statistics import median

from commands import Command, CommandFailed, output_of, scratch_folder
from jobs import HERE, compile_program
from table import print_table

BUILD = HERE.parent / "build"
COMPILERS = ("clang++-14" if shutil.which("clang++-14") else "clang++-17", "clang++-19")
MIN_SPEEDUP = 5
ROUNDS = 5
CALLS_A_TURN = 5
# Ten million calls fill the recorder's memory many times over, so its pace counts.
TURNS = 2_000_000
PEER_TURNS = 200_000


def build(compiler: str, folder: Path) -> None:
    os.environ["PKG_CONFIG_PATH"] = str(BUILD / "pkgconfig")
    ours = shlex.split(output_of(["pkg-config", "--libs", "fluoro-xray"]))
    source, code = HERE / "programs" / "xray_calls.cpp", folder / "xray_calls.o"
    output_of([compiler, "-O2", "-fxray-instrument", "-c", source, "-o", code])
    output_of([compiler, code, *ours, "-o", folder / "ours"])
    output_of([compiler, code, "-fxray-instrument", "-o", folder / "llvm"])


def measure(folder: Path) -> dict[str, float]:
    """Nanoseconds a call, above those of the same loop with its sleds off."""
    ours, llvm, trace = folder / "ours", folder / "llvm", folder / "trace.fluoro"
    recording = ["env", "XRAY_OPTIONS=patch_premain=true", f"FLUORO_OUTPUT={trace}"]
    commands: dict[str, Command] = {
        "off": [ours, str(TURNS), "plain"],
        "recording": [*recording, ours, str(TURNS), "plain"],
        "flight recorder": [llvm, str(PEER_TURNS), "fdr"],
        "our handler": [ours, str(PEER_TURNS), "handler"],
        "their handler": [llvm, str(PEER_TURNS), "handler"],
    }
    samples: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            samples[name].append(float(output_of(command).split()[0]))
    return {name: median(each) - median(samples["off"]) for name, each in samples.items()}


def is_whole(trace: Path) -> bool:
    info = json.loads(output_of([BUILD / "fluoro", "info", trace, "--format", "json"]))
    return bool(info["complete"] and info["calls"] >= TURNS * CALLS_A_TURN)


def main() -> int:
    rows = []
    with scratch_folder(BUILD) as folder:
        floor = float(output_of([compile_program("floor", folder)]).split()[0])
        for compiler in COMPILERS:
            build(compiler, folder)
            cost = measure(folder)
            if not is_whole(folder / "trace.fluoro"):
                print("bench: libfluoro-xray's trace lacks calls", file=sys.stderr)
                return 1
            speedup = cost["flight recorder"] / cost["recording"]
            verdict = "pass" if speedup >= MIN_SPEEDUP else "MISS"
            ours, theirs, our_handler, their_handler = (
                f"{cost[name]:.0f} ns, {cost[name] / floor:.1f} floors"
                for name in ("recording", "flight recorder", "our handler", "their handler")
            )
            judged = [f"{speedup:.1f}x", f">= {MIN_SPEEDUP}x", verdict]
            rows.append([f"recorded call, {compiler}", ours, theirs, *judged])
            rows.append([f"empty handler, {compiler}", our_handler, their_handler, "", "", ""])
    print()
    print_table(["", "libfluoro-xray", "LLVM's runtime", "cheaper", "target", ""], rows)
    print(f"A floor is {floor:.1f} ns. No call that reads the clock twice can cost less.")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (CommandFailed, FileNotFoundError) as failure:
        sys.exit(f"bench: {failure}")
