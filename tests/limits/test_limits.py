#!/usr/bin/env python3
"""Counts stay exact at the documented limits. Prints each command's time and peak memory."""

import json
import re
import subprocess
import time
import unittest
from collections import Counter
from pathlib import Path

from harness import FluoroTest

PROGRAMS = Path(__file__).resolve().parent / "programs"
THREADS = 10_000
DEPTH = 1_000_000
FUNCTIONS = 1_000_000
NAME_BYTES = 100_000


def peak_kilobytes(pid):
    """Of this process alone: getrusage would take in the program that the recorder waits for."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


def assembly_calling(names):
    """A program in which `main` calls the Nth function 1 + N % 3 times."""
    yield '.section .note.GNU-stack, "", @progbits\n.text\n'
    function = ".type {0}, @function\n{0}:\n{1}ret\n.size {0}, . - {0}\n".format
    for number, name in enumerate(names):
        yield function(name, f"mov ${number}, %eax\n")
    calls = "".join(f"call {name}\n" * (1 + number % 3) for number, name in enumerate(names))
    yield ".globl main\n" + function("main", f"{calls}xor %eax, %eax\n")


class Limits(FluoroTest):
    time_limit = 300

    def measure(self, *arguments):
        """Runs a command of fluoro, and gives its output."""
        output, errors = self.folder / "output", self.folder / "errors"
        began, peak = time.monotonic(), 0
        with output.open("w") as stdout, errors.open("w") as stderr:
            process = subprocess.Popen(
                [self.program, *arguments],
                cwd=self.folder,
                env=self.environment,
                stdout=stdout,
                stderr=stderr,
            )
        self.addCleanup(process.kill)
        while process.poll() is None:
            self.assertLess(time.monotonic() - began, self.time_limit, f"{arguments} hangs")
            peak = max(peak, peak_kilobytes(process.pid))
            time.sleep(0.002)
        seconds = time.monotonic() - began
        print(f"\n  {' '.join(arguments):42}{seconds:7.2f} s{peak / 1024:7.0f} MiB", end=" ")
        self.assertEqual(process.returncode, 0, errors.read_text())
        return output.read_text()

    def rows(self, key, *arguments):
        return json.loads(self.measure(*arguments, "--format", "json"))[key]

    def check(self, expected, *arguments):
        """Records ./prog, whose calls must be those expected, and runs the readers over it."""
        self.measure("record", "./prog", *arguments)
        info = json.loads(self.measure("info", "--verify", "--format", "json"))
        self.assertEqual((info["complete"], info["lost_events"]), (True, 0), info["notes"])
        calls = Counter({row["name"]: row["calls"] for row in self.rows("functions", "report")})
        wrong = [(name[:40], calls[name], n) for name, n in expected.items() if calls[name] != n]
        self.assertEqual(wrong[:8], [], f"{len(wrong)} counts differ")
        self.assertIn("main", self.measure("report", "--tree", "--format", "csv"))
        self.assertIn("main", self.measure("replay"))
        self.assertIn("main", self.measure("export", "--format", "chrome", "-o", "-"))
        return info

    def check_assembly(self, names):
        with (self.folder / "prog.s").open("w") as source:
            source.writelines(assembly_calling(names))
        self.execute("gcc", "prog.s", "-o", "prog")
        self.check({name: 1 + number % 3 for number, name in enumerate(names)})

    def test_live_threads(self):
        self.build(str(PROGRAMS / "threads.c"), "-pthread")
        info = self.check({"worker": THREADS, "leaf": 100 * THREADS}, str(THREADS))
        self.assertEqual(len(info["threads"]), 1 + THREADS)
        self.assert_tree("worker\n  leaf")

    def test_threads_past_the_limit_count_as_lost(self):
        self.build(str(PROGRAMS / "threads.c"), "-pthread")
        summary = self.record("./prog", "16500").stderr
        self.assertIn("some threads that prog started ran untraced: more than 16384", summary)
        self.assertGreater(self.query("info")["lost_events"], 0)

    def test_depth(self):
        self.build(str(PROGRAMS / "deep.c"), "-pthread")
        self.check({"descend": 2 * DEPTH, "bottom": 2, "afterwards": 1}, str(DEPTH))
        depths = {row["name"]: row["depth"] for row in self.rows("tree", "report", "--tree")}
        self.assertEqual((depths["bottom"], depths["afterwards"]), (DEPTH + 2, 2))

    def test_functions(self):
        self.check_assembly([f"f{number}" for number in range(FUNCTIONS)])

    def test_long_names(self):
        # They differ only in their last bytes.
        self.check_assembly(["n" * (NAME_BYTES - 1) + last for last in "abc"])


if __name__ == "__main__":
    unittest.main()
