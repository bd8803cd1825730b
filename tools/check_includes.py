#!/usr/bin/env python3
"""Check that each folder under src/ includes only the stages before it, that no folders include
each other at any depth, and that only the ports know of a processor, a system or ELF.
See docs/porting.md."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

# Besides its own headers. A subfolder, such as isa/x86_64, belongs to its stage.
MAY_INCLUDE = {
    "base": "",
    "agent": "",
    "binary": "base",
    "names": "base sys",
    "trace": "base",
    "sys": "base",
    "isa": "base binary names agent",
    "plan": "base binary agent isa",
    "target": "base sys agent isa",
    "patch": "base sys binary agent isa plan target",
    "wasm": "base sys names agent trace target",
    "source": "base sys binary names agent isa plan target patch trace analysis wasm",
    "record": "base sys binary names agent isa plan target patch trace wasm source",
    "analysis": "base sys names isa trace",
    "export": "base trace analysis",
    "tracy": "base sys binary names trace analysis",
    "top": "base sys target trace record analysis",
    "view": "base sys trace analysis",
    "lib": "agent",
    "xray": "",
    "cli": "base sys binary names agent isa plan target patch trace source record analysis export "
    "top tracy view wasm",
}

# The files that belong to each platform. One may belong to several, as in target/linux/x86_64.
PORTS = {
    "x86-64": "*x86_64/*",
    "Linux": "*/linux/* */linux-*",
    "ELF": "*/linux/* */linux-* */elf/* */dwarf/*",
}

# Every header from outside is in one of these two lists.
PORTABLE_HEADERS = (
    # C
    "ctype.h errno.h float.h inttypes.h limits.h locale.h math.h setjmp.h signal.h std*.h string.h "
    "time.h "
    # POSIX
    "arpa/inet.h dirent.h dlfcn.h fcntl.h fnmatch.h ftw.h libgen.h netinet/* poll.h pthread.h "
    "sched.h spawn.h sys/ioctl.h sys/mman.h sys/resource.h sys/shm.h sys/socket.h sys/stat.h "
    "sys/statvfs.h sys/types.h sys/uio.h sys/un.h sys/utsname.h sys/wait.h termios.h unistd.h "
    # libraries
    "curses.h demangle.h dwarf.h libiberty/* lz4.h lzma.h microhttpd.h xxhash.h zlib.h zstd.h"
)
PLATFORM_HEADERS = {
    "x86-64": "Zydis/* asm/hwcap2.h asm/perf_regs.h asm/prctl.h cet.h cpuid.h *intrin.h",
    "Linux": "asm/* linux/* sys/auxv.h sys/file.h sys/prctl.h sys/ptrace.h "
    "sys/random.h sys/signalfd.h sys/syscall.h sys/sysmacros.h "
    "sys/ucontext.h sys/user.h sys/xattr.h ucontext.h",
    "ELF": "elf.h elfutils/* gelf.h link.h",
}

# What gives a platform away without a header.
PLATFORM_WORDS = {
    "x86-64": re.compile(r'__builtin_ia32_|target\("'),
    "Linux": re.compile(r'"/(proc|sys)/'),
}

# Files that know of a platform all the same, and why. A port has to change these.
EXCEPTIONS = {
    ("agent/core/agent.h", "x86-64"): "the agent's C inlines the processor's instructions",
    ("agent/linux/syscalls.c target/linux/tracee.c", "x86-64"): "they use x86-64's registers",
    ("trace/reader.c", "Linux"): "it opens a growing file again through /proc",
    (
        "cli/commands/top_display.c cli/options/tracy_option.c",
        "Linux",
    ): "they poll for signals with signalfd",
}

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')
SUFFIXES = {".c", ".h", ".S", ".inc", ".def"}


def matches(name: str, patterns: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns.split())


def platforms_of(name: str, table: dict[str, str]) -> set[str]:
    return {platform for platform, patterns in table.items() if matches(name, patterns)}


def parting(name: str, header: str) -> tuple[str, str] | None:
    """The two folders at which the paths part. A folder's own files count as one more in it."""
    ours, theirs = ([*path.split("/")[:-1], "*"] for path in (name, header))
    for depth, (left, right) in enumerate(zip(ours, theirs, strict=False), 1):
        if left != right:
            return "/".join(ours[:depth]), "/".join(theirs[:depth])
    return None


class Checker:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.unused_exceptions = set(EXCEPTIONS)
        # folder -> a folder that it includes -> an example
        self.uses: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def check_include(self, name: str, header: str, is_outside: bool) -> Iterator[str]:
        stage, owner = name.split("/")[0], header.split("/")[0]
        if ".." in header.split("/"):
            yield f"name {header} from src/, without .."
        elif (self.root / header).is_file():
            if owner not in {stage, *MAY_INCLUDE[stage].split()}:
                yield f"{stage} may not include {header}"
            if folders := parting(name, header):
                self.uses[folders[0]].setdefault(folders[1], f"{name} includes {header}")
            needed = platforms_of(header, PORTS)
            # Linux's folders may read ELF, but need not.
            yield from self.check_port(name, header, needed - {"ELF"} or needed)
        elif is_outside and not matches(header, PORTABLE_HEADERS):
            needed = platforms_of(header, PLATFORM_HEADERS)
            if not needed:
                yield f"list {header} in {Path(__file__).name}, as portable or as a platform's"
            yield from self.check_port(name, header, needed)

    def check_port(self, name: str, what: str, needed: set[str]) -> Iterator[str]:
        for platform in sorted(needed - platforms_of(name, PORTS)):
            excuses = {key for key in EXCEPTIONS if key[1] == platform and matches(name, key[0])}
            self.unused_exceptions -= excuses
            if not excuses:
                yield f"only the port to {platform} may use {what}"

    def check_line(self, name: str, line: str) -> Iterator[str]:
        if match := INCLUDE.match(line):
            yield from self.check_include(name, match[2], match[1] == "<")
        for platform, words in PLATFORM_WORDS.items():
            if match := words.search(line):
                yield from self.check_port(name, match[0], {platform})

    def cycles(self) -> Iterator[str]:
        while True:
            try:
                TopologicalSorter(self.uses).prepare()
                return
            except CycleError as error:
                steps = [self.uses[user].pop(used) for used, user in pairwise(error.args[1])]
                yield "folders include each other: " + "; ".join(steps)

    def faults(self) -> Iterator[str]:
        for source in sorted(path for path in self.root.rglob("*") if path.suffix in SUFFIXES):
            name = source.relative_to(self.root).as_posix()
            if name.split("/")[0] not in MAY_INCLUDE:
                yield f"{source}: its folder has no row in {Path(__file__).name}"
                continue
            for number, line in enumerate(source.read_text().splitlines(), 1):
                yield from (f"{source}:{number}: {fault}" for fault in self.check_line(name, line))
        yield from self.cycles()
        for names, platform in sorted(self.unused_exceptions):
            yield f"{__file__}: the exception for {platform} in {names} is no longer needed"


def main() -> int:
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1] / "src"
    found = list(Checker(root).faults())
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
