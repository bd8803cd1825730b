#!/usr/bin/env python3
"""Check that each folder under src/ includes only the stages before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Besides its own headers. A subfolder, such as arch/x86_64, belongs to its stage.
MAY_INCLUDE = {
    "base": "",
    "agent": "",
    "binary": "base",
    "names": "base",
    "trace": "base",
    "arch": "base binary agent",
    "plan": "base binary agent arch",
    "os": "base agent arch",
    "patch": "base binary agent arch plan os",
    "kernel": "base agent arch os trace",
    "record": "base binary names agent arch plan os patch trace kernel",
    "analysis": "base trace",
    "export": "base trace analysis",
    "tracy": "base binary names os trace analysis",
    "top": "base os trace record analysis",
    "view": "base os trace analysis patch",
    "wasm": "base names trace os",
    "lib": "agent",
    "xray": "",
    "cli": "base binary names agent arch plan os patch trace kernel record analysis export "
    "top tracy view wasm",
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
SUFFIXES = {".c", ".h", ".S", ".inc", ".def"}


def faults(source: Path, root: Path) -> Iterator[str]:
    stage = source.relative_to(root).parts[0]
    if stage not in MAY_INCLUDE:
        yield f"{source}: {stage} has no row in {Path(__file__).name}"
        return
    allowed = {stage, *MAY_INCLUDE[stage].split()}
    for number, line in enumerate(source.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        if not match:
            continue
        header = Path(match[1])
        if ".." in header.parts:
            yield f"{source}:{number}: name {header} from src/, without .."
        elif (root / header).is_file() and header.parts[0] not in allowed:
            yield f"{source}:{number}: {stage} may not include {header}"


def main() -> int:
    root = Path(__file__).resolve().parents[1] / "src"
    sources = sorted(path for path in root.rglob("*") if path.suffix in SUFFIXES)
    found = [fault for source in sources for fault in faults(source, root)]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
