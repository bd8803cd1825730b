#!/usr/bin/env python3
"""`fluoro record` on programs with XRay sleds, with either runtime in them."""

import csv
import unittest

from xray_harness import EVENTS, ONLY_MARKED, OURS, PROGRAMS, RecordsSleds, XRayTest


class Record(XRayTest, RecordsSleds):
    runtimes = ("llvm", "shared")
    tail_call_ends_caller = False

    def trace_program(self, *arguments):
        return self.record("--", "./prog", *arguments)

    def test_program_needs_no_runtime(self):
        for case, _ in self.each("calls.c", ["none"]):
            with case:
                self.trace_program()
                self.assert_calls({"leaf": 4014, "empty": 3})

    def test_sleds_of_a_shared_library_are_used(self):
        source, flags = PROGRAMS / "events.c", (*ONLY_MARKED, "-fPIC")
        self.execute("clang-19", *flags, "-c", source, "-o", "events.o")
        self.execute("clang-19", "-shared", "events.o", "-o", "libevents.so")
        self.execute("clang-19", self.folder / "libevents.so", *self.libraries(), "-o", "prog")
        self.trace_program()
        self.assertEqual(self.timeline(), EVENTS)

    def test_patch_premain_counts_each_call_once(self):
        self.environment["XRAY_OPTIONS"] = "patch_premain=true"
        for case, _ in self.each("events.c", OURS):
            with case:
                self.record("-o", "other.fluoro", "--", "./prog")
                self.assertFalse(self.trace.exists())
                (self.folder / "other.fluoro").rename(self.trace)
                self.assertEqual(self.timeline(), EVENTS)

    def test_program_that_patches_behaves_as_untraced_and_each_call_counts_once(self):
        for case, _ in self.each("interface.cpp", ["llvm", *OURS]):
            with case:
                expected = self.execute("./prog").stdout
                self.assertEqual(self.trace_program().stdout, expected)
                steps = expected.count(" before ")
                self.assert_calls({"tail(int)": steps, "leaf(int)": 2 * steps, "events()": steps})
                names = [row["name"] for row in self.counted_rows()]
                self.assertEqual(names.count("leaf(int)"), 1)
                self.assertEqual(self.query("info")["totals"]["events"], 2 * steps)
                self.assert_calls({"main": 1, "show(char const*, int)": steps})
                self.assertEqual(self.query("report")["untraced"], [])
                calls = self.fluoro("export", "--format", "csv", "-o", "-").stdout
                ends = {row["name"]: row["end"] for row in csv.DictReader(calls.splitlines())}
                self.assertEqual(ends["main"], "returned")

    def test_sleds_are_lent_under_a_budget_too(self):
        self.link("interface.cpp", 19, "llvm")
        expected = self.execute("./prog").stdout
        self.assertEqual(self.record("--budget", "50%", "./prog").stdout, expected)
        self.assert_calls({"leaf(int)": 2 * expected.count(" before ")})
        self.assertEqual(self.query("report")["untraced"], [])

    def test_sleds_stay_on_when_the_rest_of_the_code_is_given_back(self):
        for case, _ in self.each("then_writable.cpp", self.runtimes):
            with case:
                self.assertEqual(self.trace_program().stdout, "204\n")
                self.assert_calls({"leaf(int)": 1})
                self.assertIn("writable", " ".join(self.query("report")["notes"]))

    def test_patching_among_threads_behaves_as_untraced(self):
        self.link("racing.cpp", 19, "shared")
        self.assertEqual(self.trace_program().stdout, "done\n")

    def test_llvms_patching_among_threads_is_marked_as_a_loss(self):
        self.link("racing.cpp", 19, "llvm")
        self.assertEqual(self.trace_program("5").stdout, "done\n")
        self.assertGreater(self.query("info")["lost_events"], 0)


if __name__ == "__main__":
    unittest.main()
