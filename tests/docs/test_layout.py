#!/usr/bin/env python3
"""The check that keeps docs/architecture.md true fails where it should."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().parents[2] / "tools/check_includes.py"


def faults_of(includes):
    with tempfile.TemporaryDirectory() as root:
        for name in {*includes, *includes.values()}:
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f'#include "{includes[name]}"\n' if name in includes else "")
        said = subprocess.run(
            [sys.executable, CHECK, root], capture_output=True, text=True, check=False
        ).stderr
    return [line for line in said.splitlines() if "no longer needed" not in line]


class Layout(unittest.TestCase):
    def test_includes_that_flow_one_way_pass(self):
        includes = {"record/a/x.c": "record/b/y.h", "record/b/y.c": "record/z.h"}
        self.assertEqual(faults_of(includes), [])

    def test_a_stage_may_not_include_a_later_one(self):
        [fault] = faults_of({"trace/x.c": "record/y.h"})
        self.assertIn("trace may not include record/y.h", fault)

    def test_a_cycle_is_found_at_any_depth(self):
        for folders in [
            ["record/a", "record/b"],
            ["record", "record/a"],
            ["record/a/b/c", "record/a/b/d", "record/a/b/e"],
        ]:
            with self.subTest(folders):
                pairs = zip(folders, folders[1:] + folders[:1], strict=True)
                [fault] = faults_of({f"{user}/x.c": f"{used}/y.h" for user, used in pairs})
                self.assertIn("folders include each other", fault)

    def test_a_cycle_through_two_subfolders_is_one_of_their_parents(self):
        includes = {"record/a/one/x.c": "record/b/y.h", "record/b/x.c": "record/a/two/y.h"}
        [fault] = faults_of(includes)
        self.assertIn("folders include each other", fault)


if __name__ == "__main__":
    unittest.main()
