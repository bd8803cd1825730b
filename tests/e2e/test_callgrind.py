#!/usr/bin/env python3
"""On stock programs, every function's count is the one that callgrind sees."""

import re
import sys
import unittest

from harness import FLUORO, REPOSITORY, FluoroTest

QUERY = """
    CREATE TABLE t(a INTEGER PRIMARY KEY, b TEXT);
    WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n WHERE i < 500)
    INSERT INTO t SELECT i, printf('%x', i * 7919) FROM n;
    CREATE INDEX by_b ON t(b);
    SELECT count(*), max(b) FROM t WHERE b LIKE '%a%' GROUP BY a % 7;
"""
# Far fewer than run, but enough to show that the library was compared.
MIN_FUNCTIONS = 500


class Callgrind(FluoroTest):
    def test_sqlite(self):
        checker = (sys.executable, "-B", REPOSITORY / "bench" / "callgrind.py", "--fluoro", FLUORO)
        job = ("sqlite3", "-batch", "-init", "/dev/null", ":memory:", QUERY)
        report = self.execute(*checker, "--command", *job, status=(0, 1)).stdout
        self.assertIn(", 0 disagree;", report)
        self.assertGreater(int(re.search(r"(\d+) functions agree", report)[1]), MIN_FUNCTIONS)


if __name__ == "__main__":
    unittest.main()
