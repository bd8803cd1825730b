"""Counts calls from a callgrind profile, as fluoro defines them.

callgrind's own call counts will not do: it takes a jump into a .cold fragment or back to a
function's first byte for a call, and in stripped code misses tail calls. But it counts exactly how
often each instruction runs. A function's calls are the runs of its first instruction, less the
direct jumps to it from inside. An indirect one is a tail call that happens to recurse."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from commands import Command, output_of

OPTIONS = (
    "--dump-instr=yes",
    "--dump-line=no",
    "--collect-jumps=yes",
    "--compress-pos=no",
    "--compress-strings=no",
    "--skip-plt=no",
    "--skip-direct-rec=no",
)

# calls=COUNT TARGET, jump=COUNT TARGET or jcnd=TAKEN/EXECUTED TARGET. The next line is the source.
TRANSFER = re.compile(r"(?:calls|jump|jcnd)=(\d+)\S* (0x[0-9a-f]+)")


class ModuleProfile:
    """Addresses are as in the ELF file."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.runs: Counter[int] = Counter()
        self.sources_by_target: defaultdict[int, Counter[int]] = defaultdict(Counter)

    def text_section(self) -> range:
        """callgrind does not know which module the code of other sections belongs to."""
        found = re.search(r" \.text +(\w+) +(\w+)", output_of(["objdump", "-h", self.path]))
        size, start = (int(found[1], 16), int(found[2], 16)) if found else (0, 0)
        return range(start, start + size)

    def is_direct_jump(self, address: int) -> bool:
        longest_instruction = 15
        span = [f"--start-address={address}", f"--stop-address={address + longest_instruction}"]
        listing = output_of(["objdump", "-d", "--no-show-raw-insn", *span, self.path])
        return re.search(rf"\b{address:x}:\s+(bnd )?j\w+ +\w", listing) is not None

    def calls(self, address: int, size: int) -> int:
        sources = self.sources_by_target.get(address, Counter())
        loops = sum(
            count
            for source, count in sources.items()
            if address <= source < address + size and self.is_direct_jump(source)
        )
        return self.runs[address] - loops


def parse(lines: Iterable[str]) -> dict[str, ModuleProfile]:
    """By the real path of each module."""
    modules: dict[str, ModuleProfile] = {}
    module = ModuleProfile("")
    transfer = None
    stays_in_module = True
    for line in lines:
        if line.startswith("0x"):
            address, *costs = line.split()
            if not transfer:
                module.runs[int(address, 16)] += int(costs[0]) if costs else 0
            elif stays_in_module:
                module.sources_by_target[int(transfer[2], 16)][int(address, 16)] += int(transfer[1])
            transfer, stays_in_module = None, True
        elif line.startswith("ob="):
            path = str(Path(line.removeprefix("ob=").strip()).resolve())
            module = modules.setdefault(path, ModuleProfile(path))
        elif line.startswith("cob="):
            stays_in_module = str(Path(line.removeprefix("cob=").strip()).resolve()) == module.path
        else:
            transfer = TRANSFER.match(line)
    return modules


def profile(command: Command, folder: Path) -> dict[str, ModuleProfile]:
    file = folder / "callgrind.out"
    output_of(["valgrind", "--tool=callgrind", f"--callgrind-out-file={file}", *OPTIONS, *command])
    with file.open(errors="replace") as lines:
        return parse(lines)
