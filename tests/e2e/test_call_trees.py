#!/usr/bin/env python3
"""One program gives the same counts and tree, however it was compiled."""

import itertools
import re
import unittest

from harness import TREE_CALLS, FluoroTest

COMPILERS = ("gcc", "clang")
LEVELS = ("-O0", "-O1", "-O2", "-O3", "-Os")
LINKINGS = (("-fpie", "-pie"), ("-fno-pie", "-no-pie"))

TREE = """
main
  branch
    leaf
  recurse
    recurse
      recurse
        recurse
  choose
    leaf
    rare
  by_pointer
    leaf
  forward
    leaf
"""


class CallTrees(FluoroTest):
    def check(self, program):
        names = {address: name for name, address in self.addresses().items()}

        def name_of(frame):
            unnamed = re.fullmatch(rf"{program}\+(0x[0-9a-f]+)", frame)
            return names[int(unnamed[1], 16)] if unnamed else frame

        untraced = self.execute(f"./{program}").stdout
        self.assertEqual(self.record("--", f"./{program}").stdout, untraced)
        calls = {name_of(name): count for name, count in self.calls().items()}
        self.assertEqual({name: calls.get(name) for name in TREE_CALLS}, TREE_CALLS)
        self.assertNotIn("never_called", calls)

        self.assert_tree(TREE, [list(map(name_of, stack)) for stack in self.stacks()])

    def test_every_compiler_level_and_linking(self):
        for compiler, level, linking in itertools.product(COMPILERS, LEVELS, LINKINGS):
            self.build("tree.c", level, *linking, compiler=compiler)
            self.execute("strip", "prog", "-o", "stripped")
            for program in ("prog", "stripped"):
                with self.subTest(f"{compiler} {level} {linking[1]} {program}"):
                    self.check(program)

    def test_times_are_consistent(self):
        self.build("tree.c")
        self.record("./prog")
        rows = {row["name"]: row for row in self.query("report", "--raw")["functions"]}
        below_main = sum(rows[name]["self_ns"] for name in TREE_CALLS)
        self.assertGreater(rows["main"]["total_ns"], 0)
        # Each figure is rounded to a nanosecond.
        self.assertAlmostEqual(rows["main"]["total_ns"], below_main, delta=len(TREE_CALLS))
        self.assertAlmostEqual(rows["recurse"]["total_ns"], rows["recurse"]["self_ns"], delta=1)
        for row in rows.values():
            spread = [row[key] for key in ("min_ns", "p50_ns", "p99_ns", "max_ns")]
            self.assertEqual(spread, sorted(spread), row["name"])


if __name__ == "__main__":
    unittest.main()
