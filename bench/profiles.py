"""Profiles as shares of time by function: perf's, node's and fluoro's."""

import bisect
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from commands import Command, output_of

# A function is its module's name and its address there, or else a name.
Profile = dict[str, float]

PERF_PERIOD_NS = 100_000
NODE_PERIOD_US = 100
# Each of these counts as one function.
RUNTIME = re.compile(r"(libc|libm|libstdc\+\+|libgcc_s|ld-linux[\w-]*)\.so|\[vdso\]")
MAPPING = re.compile(
    r"\s*(\d+) PERF_RECORD_MMAP2? \S+ \[(\w+)\((\w+)\) @ (\w+).*?\]: \S+ (/.*)",
)
SAMPLE = re.compile(r"\s*(\d+)\s+([0-9a-f]+) \((.*)\)")


def shares(weights: Iterable[tuple[str, float]]) -> Profile:
    sums: Profile = defaultdict(float)
    for function, weight in weights:
        sums[function] += weight
    total = sum(sums.values())
    return {function: weight / total for function, weight in sums.items() if weight}


def pooled(profiles: Iterable[Profile]) -> Profile:
    return shares(pair for profile in profiles for pair in profile.items())


def overlap(first: Profile, second: Profile) -> float:
    """In percent."""
    return 100 * sum(min(share, second.get(function, 0)) for function, share in first.items())


@cache
def segments_of(path: str) -> list[tuple[int, int, int]]:
    """The file offset, address and size of each."""
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", output_of(["readelf", "-lW", path]))
    return [(int(offset, 16), int(address, 16), int(size, 16)) for offset, address, size in rows]


class Namer:
    """Puts the addresses of both profilers into the same functions."""

    def __init__(self, fluoro: Path) -> None:
        self.fluoro = fluoro
        self.extents: dict[str, list[tuple[int, int]]] = {}

    def name(self, path: str, address: int) -> str:
        module = Path(path).name
        if RUNTIME.match(module) or not path.startswith("/"):
            return module
        if path not in self.extents:
            listed = json.loads(output_of([self.fluoro, "list", "--format", "json", path]))
            self.extents[path] = sorted(
                (each["address"], each["size"]) for each in listed["functions"]
            )
        extents = self.extents[path]
        after = bisect.bisect(extents, (address + 1, 0))
        start, size = extents[after - 1] if after else (0, 0)
        return f"{module}+{start:#x}" if address < start + size else module

    def of_perf(self, command: Command, folder: Path) -> Profile:
        data = folder / "perf.data"
        period = ["-e", "cpu-clock:u", "-c", str(PERF_PERIOD_NS)]
        output_of(["perf", "record", "-qNB", "--no-bpf-event", *period, "-o", data, "--", *command])
        text = output_of(["perf", "script", "-i", data, "-F", "pid,ip,dso", "--show-mmap-events"])
        data.unlink()
        # By process and file; and by file alone, for the child of a fork.
        biases: dict[tuple[str, str], int] = {}
        weights = []
        for line in text.splitlines():
            if mapping := MAPPING.fullmatch(line):
                pid, start, _, offset, path = mapping.groups()
                biases[pid, path] = biases["", path] = int(start, 0) - int(offset, 0)
            elif sample := SAMPLE.fullmatch(line):
                pid, ip, path = sample.groups()
                at = int(ip, 16) - biases.get((pid, path), biases.get(("", path), 0))
                for offset, address, size in segments_of(path) if path.startswith("/") else []:
                    if offset <= at < offset + size:
                        at += address - offset
                        break
                weights.append((self.name(path, at), 1.0))
        return shares(weights)

    def of_fluoro(self, info: Any, report: Any) -> Profile:
        paths = {Path(module["path"]).name: module["path"] for module in info["modules"]}
        return shares(
            (self.name(paths.get(row["module"], row["module"]), row["address"]), row["cpu_ns"])
            for row in report["functions"]
        )


def of_node(command: Command, folder: Path) -> Profile:
    """The guest's functions by name, as `node --cpu-prof` sees them. `command` follows `node`."""
    place = [f"--cpu-prof-dir={folder}", "--cpu-prof-name=node.json"]
    output_of(["node", "--cpu-prof", f"--cpu-prof-interval={NODE_PERIOD_US}", *place, *command])
    profile = json.loads((folder / "node.json").read_text())
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    return shares(
        (frames[node]["functionName"].removeprefix("$"), 1.0)
        for node in profile["samples"]
        if frames[node]["url"].startswith("wasm:")
        and "js-to-wasm" not in frames[node]["functionName"]
    )
