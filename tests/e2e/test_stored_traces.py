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


if __name__ == "__main__":
    unittest.main()
