#!/usr/bin/env python3
"""With --leaves counted, one read of the clock serves both ends of a brief call."""

import csv
import io
import signal
import unittest

from harness import OWN_FAILURE, FluoroTest


class BriefCalls(FluoroTest):
    def setUp(self):
        super().setUp()
        self.build("brief.c")

    def record(self, *arguments, **options):
        leaves = () if "--leaves" in arguments else ("--leaves", "counted")
        return super().record(*leaves, *arguments, **options)

    def rows(self):
        return {row["name"]: row for row in self.counted_rows()}

    def loads(self):
        exported = self.fluoro("export", "--format", "csv", "-o", "-").stdout
        return [row for row in csv.DictReader(io.StringIO(exported)) if "load" in row.values()]

    def test_they_are_counted_and_marked(self):
        self.record("-x", "mend", "./prog")
        load, twice = self.rows()["load"], self.rows()["twice"]
        self.assertEqual((load["calls"], load["too_short"], load["min_ns"]), (2, True, 0))
        self.assertFalse(twice["too_short"])
        self.assertRegex(self.fluoro("report", "--all").stdout, r"(?s)load <\n.*< is too short")

    def test_clocks_that_read_no_counter_are_refused(self):
        for option in ("--clock=coarse", "--clock=none"):
            self.assert_explains(self.record(option, "./prog", status=OWN_FAILURE), "--leaves")

    def test_both_ends_are_timed_by_default_and_for_a_trigger(self):
        for options in ([], ["--leaves", "counted", "--last", "1s", "--trigger", "load>1s"]):
            self.fluoro("record", *options, "./prog")
            load = self.rows()["load"]
            self.assertEqual((load["calls"], load["too_short"]), (2, False))
            self.assertGreater(load["max_ns"], 0)

    def test_a_handler_nests_under_one(self):
        self.record("./prog")
        self.assert_tree("""
            main
              twice
                load
                  mend
        """)

    def test_a_crash_cuts_the_one_that_it_was_in(self):
        self.record("./prog", "crash", status=-signal.SIGSEGV)
        (load,) = self.loads()
        self.assertIn("cut", load.values())

    def test_many_busy_threads_lose_none(self):
        for options in ([], ["--last", "1G"], ["--leaves", "timed"]):
            self.record(*options, "./prog", "threads")
            self.assert_calls({"spin": 32, "twice": 3_200_001, "load": 6_400_002})
            self.assertEqual(self.fluoro("info", "--verify").stderr, "")
            self.assertEqual([row for row in self.rows().values() if row["inferred_ends"]], [])


if __name__ == "__main__":
    unittest.main()
