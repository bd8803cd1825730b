#!/usr/bin/env python3
"""`diff --fail-above` on real runs that end badly. tests/cli has its figures, on made-up traces."""

import unittest

from harness import FluoroTest


class Endings(FluoroTest):
    def check(self, ending, *options, status):
        for name, script in ("before", "true"), ("after", ending):
            self.record("-o", name, "sh", "-c", script, status=tuple(range(-64, 256)))
        return self.fluoro("diff", "--fail-above=5%", *options, "before", "after", status=status)

    def test_a_run_that_fails_or_is_killed_fails_the_check(self):
        self.assert_explains(self.check("exit 7", status=1), "after: .*status 7")
        self.assert_explains(self.check("kill -KILL $$", status=1), "after: .*status 137")

    def test_a_status_can_be_expected(self):
        self.record("--clock", "none", "sh", "-c", "exit 7", status=7)
        self.fluoro("diff", "--fail-above=0%", "--status", "7", self.trace, self.trace)


if __name__ == "__main__":
    unittest.main()
