#!/usr/bin/env python3
"""A tail call is a call: the caller stays open until its callee returns."""

import unittest

from harness import FluoroTest

NAP_NS = 20_000_000
CALLERS = ("directly", "by_pointer", "into_the_runtime", "into_the_runtime_by_pointer")
EXACT = ("--clock", "exact")
TREE = """
main
  directly
    query
  by_pointer
    handler
  into_the_runtime
  into_the_runtime_by_pointer
  sort
    compare
  after
"""


class TailCalls(FluoroTest):
    def assert_callers_stay_open(self, *options):
        self.record(*options, "./prog")
        rows = {row["name"]: row for row in self.query("report", "--raw")["functions"]}
        for name in CALLERS:
            self.assertGreaterEqual(rows[name]["max_ns"], NAP_NS, name)
        self.assertEqual([name for name, row in rows.items() if row["inferred_ends"]], [])
        return rows

    def test_callee_may_be_traced_or_in_the_runtime_however_that_is_linked(self):
        for flags in (), ("-fno-plt",), ("-fcf-protection", "-Wl,-z,ibtplt"), ("-Wl,-z,now",):
            self.build("tails.c", *flags)
            for clock in "exact", "auto":
                with self.subTest(flags=flags, clock=clock):
                    rows = self.assert_callers_stay_open("--clock", clock)
                    stacks = [s for s in self.stacks() if rows.get(s[-1], {}).get("calls")]
                    own = [[name for name in s if name in TREE.split()] for s in stacks]
                    self.assert_tree(TREE, own)

    def test_callee_may_be_filtered_out_or_counted(self):
        self.build("tails.c")
        for option, more in ("-f", EXACT), ("--timed", ("--clock", "none")):
            with self.subTest(option=option):
                self.assert_callers_stay_open(*more, *(w for n in CALLERS for w in (option, n)))

    def test_end_that_no_probe_sees_is_marked_and_adopts_no_later_call(self):
        self.build("tails.c")
        self.record("-x", "handler", "./prog")
        rows = {row["name"]: row for row in self.query("report")["functions"]}
        self.assertEqual([name for name in CALLERS if rows[name]["inferred_ends"]], ["by_pointer"])
        callers = self.query("report", "--callers", "into_the_runtime")["callers"]
        self.assertEqual([row["caller"] for row in callers if row["calls"]], ["main"])

    def test_trigger_fires_on_the_time_of_the_callee(self):
        self.build("tails.c")
        done = self.record("--last", "1s", "--trigger", "into_the_runtime>10ms", "./prog")
        self.assertIn("saved for 'into_the_runtime>10ms'", done.stderr)


if __name__ == "__main__":
    unittest.main()
