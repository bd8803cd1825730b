#!/usr/bin/env python3
"""Random traces with switches and system calls, whose times the generator knows."""

import os
import random
import subprocess
import unittest
from collections import Counter

from harness import REPOSITORY, FluoroTest

PLAY_SCRIPT = os.environ.get("PLAY_SCRIPT", REPOSITORY / "build/tests/export/play_script")
STEP_NS = 10
FIELDS = ("calls", "total_ns", "self_ns", "blocked_ns", "preempted_ns", "self_off_cpu_ns")


class Generator:
    """Makes a script, and adds up what falls within the steps from `first` up to `end`."""

    def __init__(self, seed, first, end):
        self.random = random.Random(seed)
        self.window = range(first, end)
        self.words, self.stack, self.now = ["switches"], [], 0
        self.sums, self.paths = Counter(), Counter()

    def wait(self, off_cpu=None):
        steps = self.random.choice([0, 1, 7, 300])
        ns = STEP_NS * sum(step in self.window for step in range(self.now, self.now + steps))
        self.words.append(str(steps))
        self.now += steps
        self.paths[";".join(self.stack)] += ns
        self.sums[self.stack[-1], "self_ns"] += ns
        self.sums[self.stack[-1], "self_off_cpu_ns"] += ns if off_cpu else 0
        for name in set(self.stack):
            self.sums[name, "total_ns"] += ns
            if off_cpu:
                self.sums[name, off_cpu] += ns

    def call(self, name, budget):
        self.words.append("$read(" if name == "read" else f"{name}(")
        self.stack.append(name)
        self.sums[name, "calls"] += self.now in self.window
        for _ in range(self.random.randint(1, 5)):
            self.wait()
            choice = self.random.random()
            if choice < 0.2:
                is_blocked = choice < 0.1
                self.words.append("blocks" if is_blocked else "preempted")
                self.wait("blocked_ns" if is_blocked else "preempted_ns")
                self.words.append("runs")
            elif choice < 0.3:
                self.words.append(self.random.choice(["|", "!e"]))
            elif budget and name != "read":
                self.call(self.random.choice(["f", "g", "h", "read"]), budget - 1)
        self.stack.pop()
        self.words.append(")")


class Agreement(FluoroTest):
    def test_report_and_folded_have_the_generated_times_in_any_part(self):
        for seed in range(40):
            first, end = (0, 10**9) if seed % 2 else (seed * 20, seed * 200 + 500)
            generator = Generator(seed, first, end)
            for _ in range(4):
                generator.call("f", 5)
            script = " ".join(generator.words)
            self.trace.write_bytes(subprocess.check_output([PLAY_SCRIPT, script]))
            part = ["--from", f"{first * STEP_NS}ns", "--to", f"{end * STEP_NS}ns"]

            rows = self.query("report", *part)["functions"]
            sums = Counter({(row["name"], field): row[field] for row in rows for field in FIELDS})
            self.assertEqual(sums, generator.sums, f"seed {seed}")
            lines = self.fluoro(
                "export", "--format", "folded", "-o", "-", *part
            ).stdout.splitlines()
            paths = Counter({path: int(ns) for path, ns in map(str.split, lines)})
            self.assertEqual(paths, generator.paths, f"seed {seed}")


if __name__ == "__main__":
    unittest.main()
