"""Runs the commands that each page shows, as one script."""

import os
import re
import unittest

from harness import FLUORO, REPOSITORY, FluoroTest
from pages import PAGES, commands

# So that a page's ports are free, and nothing that it starts outlives it.
NAMESPACES = "unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"

NOT_RUN = (
    r"^(make|sudo apt) ",  # `make clean-room` runs these
    r"^sudo fluoro ",  # needs the real root and /proc/kcore, as tests/kernel has in QEMU
    r"https://",  # asks a server on the internet
    r" \[-",  # a synopsis
)
UNTIL_CTRL_C = r"^fluoro (top |view(?!.* -o )|record (?!.*--duration).*-p )"

PRELUDE = r"""
set -e -o pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
ip link set lo up
with_ctrl_c() { timeout --preserve-status --signal=INT 1 "$@" || test $? = 130; }
"""

AN_APP = 'cc -g -O1 "$PROGRAMS/app.c" -l:libsqlite3.so.0 -o app'

# A person is slower than a server's start.
A_SERVER = """
redis-cli() {
    for _ in {1..600}; do command redis-cli "$1" "$2" ping && break || sleep 0.1; done
    command redis-cli "$@"
}
redis-server --port 7000 --save '' &
PID=$!
redis-cli -p 7000 ping
"""

# What a page takes for granted that its reader has.
GIVEN = {
    "arguments.md": AN_APP,
    "exports.md": f"{AN_APP}; fluoro record ./app; flamegraph.pl() {{ grep ';processCommand'; }}",
    "live.md": A_SERVER,
    "stepping.md": "cc -O1 -g examples/primes.c -o primes $(pkg-config --cflags --libs fluoro)",
    "top.md": A_SERVER,
    "wasm.md": """
        mkdir -p data node_modules/sql.js/dist
        clang --target=wasm32-wasi -xc - -o prog.wasm <<<'int main(void) {}'
        cp prog.wasm node_modules/sql.js/dist/sql-wasm.wasm
    """,
}

# What a page argues from, and so must be both on it and in the output.
FINDINGS = {
    "README.md": (r"cpu% +cpu", "sqlite3VdbeExec"),
    "tour.md": (
        r"2,00\d,\d{3} .* sqlite3BtreeNext",
        r"Calls +26,\d{3},\d{3} → \d\d,\d{3}, ",
        r"The slowest of [\d,]+ (timed )?calls of processCommand",
        r'open\(".*/asyncio/__pycache__/__init__',
    ),
}


def as_typed(line):
    line = re.sub(r"-p (PID|4121)\b", "-p $PID", line)
    return f"with_ctrl_c {line}" if re.search(UNTIL_CTRL_C, line) else line


class Commands(FluoroTest):
    def run_page(self, page, lines):
        for name in "bench", "examples":
            (self.folder / name).symlink_to(REPOSITORY / name)
        self.environment.update(
            # Debian's own programs, before any others of the same name.
            PATH=os.pathsep.join([str(FLUORO.parent), "/usr/bin", os.environ["PATH"], "/usr/sbin"]),
            PKG_CONFIG_PATH=str(FLUORO.parent / "pkgconfig"),
            PROGRAMS=str(REPOSITORY / "tests" / "docs" / "programs"),
            LANG="C.UTF-8",
        )
        script = "\n".join([PRELUDE, GIVEN.get(page.name, ""), *map(as_typed, lines)])
        # As process 1, the shell would ignore signals.
        done = self.execute(*NAMESPACES, "sh", "-c", 'bash -c "$0"; exit', script)
        for finding in FINDINGS.get(page.name, ()):
            self.assertRegex(page.read_text(), finding)
            self.assertRegex(done.stdout, finding)


def add_test(page):
    lines = [line for line in commands(page) if not re.search("|".join(NOT_RUN), line)]
    if lines or page.name in GIVEN | FINDINGS:
        setattr(Commands, f"test_{page.stem}", lambda self: self.run_page(page, lines))


for each in PAGES:
    add_test(each)

if __name__ == "__main__":
    unittest.main()
