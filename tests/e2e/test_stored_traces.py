"""Traces that earlier releases have stored still open, whole."""

import shutil
import unittest

from harness import REPOSITORY, FluoroTest

SAMPLES = REPOSITORY / "tests" / "trace" / "samples"


class StoredTraces(FluoroTest):
    def test_version_1_with_markers_arguments_blocks_and_switches(self):
        """Of examples/zones.c, with --blocks simulate --args 'simulate(int)'."""
        shutil.copy(SAMPLES / "version-1-sources.fluoro", self.trace)
        self.assertEqual(self.fluoro("info", "--verify").stderr, "")
        self.assert_calls({"main": 1, "update": 5, "render": 10})
        replay = self.fluoro("replay").stdout
        for text in 'event "boss appears"', "counter enemies = 14", "simulate(4)", "[blocked":
            self.assertIn(text, replay)
        self.assertEqual(self.query("annotate", "simulate")["blocks"][0]["count"], 5)

    def test_version_1_with_returns_that_have_no_delta(self):
        """Of programs/brief.c, with --leaves counted."""
        shutil.copy(SAMPLES / "version-1-brief.fluoro", self.trace)
        self.assertEqual(self.fluoro("info", "--verify").stderr, "")
        self.assert_calls({"twice": 1, "load": 2, "mend": 1})
        rows = self.query("report")["functions"]
        self.assertIn("load", [row["name"] for row in rows if row["too_short"]])

    def test_version_1_with_kernel_samples_and_arguments_as_text(self):
        """Scripted: `main` calls `fetch`, whose `read` has three samples of 1 µs."""
        shutil.copy(SAMPLES / "version-1-kernel.fluoro", self.trace)
        self.assertEqual(self.query("info", "--verify")["totals"]["kernel_samples"], 3)
        replay = self.fluoro("replay").stdout
        for text in 'fetch(path="a") -> 3', "kernel sample: vfs_read > copy \u00d73":
            self.assertIn(text, replay)
        folded = self.fluoro("export", "--format", "folded", "-o", "-").stdout
        self.assertIn("main;fetch;read;vfs_read_[k];copy_[k] 3000\n", folded)
        chrome = self.fluoro("export", "--format", "chrome", "-o", "-").stdout
        self.assertIn(r'"args":{"arguments":"path=\"a\"","result":"3"}', chrome)

    def test_version_2_with_samples_counts_and_typed_arguments(self):
        """Scripted: `hot` is counted and has 90 of 100 samples of 1 µs; then `nap` waits."""
        shutil.copy(SAMPLES / "version-2.fluoro", self.trace)
        self.assertEqual(self.query("info", "--verify")["format_version"], 2)
        rows = {row["name"]: row for row in self.query("report")["functions"]}
        self.assertEqual((rows["hot"]["calls"], rows["hot"]["timed_calls"]), (5000, 1))
        self.assertEqual(rows["hot"]["samples"], 70)
        self.assertFalse(rows["_memcpy"]["counted"])
        # Its one timed call moves 20 ns at most, and the sum is the thread's CPU time.
        self.assertAlmostEqual(rows["hot"]["cpu_ns"], 70000, delta=20)
        self.assertAlmostEqual(rows["_memcpy"]["cpu_ns"], 20000, delta=20)
        self.assertEqual(sum(row["cpu_ns"] for row in rows.values()), 100000)
        self.assertEqual((rows["nap"]["self_ns"], rows["nap"]["cpu_ns"]), (900000, 0))
        self.assertIn('nap(ms=-1, why="idle")', self.fluoro("replay").stdout)


if __name__ == "__main__":
    unittest.main()
