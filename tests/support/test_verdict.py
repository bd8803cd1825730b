#!/usr/bin/env python3
"""A test shows in CTest as what it did: passed, failed or skipped, with the reason."""

import json
import sys
import unittest

from harness import FLUORO, REPOSITORY, FluoroTest

SUPPORT = REPOSITORY / "tests/support"
SKIPPED = 77
PASSES = "def test_passes(self): pass"
SKIPS = "def test_skips(self): self.skipTest('no such device')"
FAILS = "def test_fails(self): self.fail()"


class Verdict(FluoroTest):
    def judge(self, *command, status):
        self.execute(SUPPORT / "verdict", "skips/some", *command, status=status)
        return self.execute(SUPPORT / "list-skips", "skips").stdout

    def judge_cases(self, *cases, status, ending="unittest.main()"):
        lines = ["import unittest", "class Some(unittest.TestCase):", *(f" {c}" for c in cases)]
        (self.folder / "cases.py").write_text("\n".join([*lines, ending]))
        return self.judge(sys.executable, SUPPORT / "run_cases.py", "cases.py", status=status)

    def test_cases_that_all_pass_pass(self):
        self.assertEqual(self.judge_cases(PASSES, status=0), "")

    def test_one_case_that_skips_shows_with_its_reason(self):
        listed = self.judge_cases(PASSES, SKIPS, status=SKIPPED)
        self.assertIn("Some.test_skips: no such device", listed)

    def test_a_skip_hides_no_failure(self):
        self.judge_cases(SKIPS, FAILS, status=1)

    def test_a_file_that_runs_nothing_fails(self):
        self.judge_cases("pass", status=1)
        self.judge_cases(PASSES, ending="", status=1)

    def test_a_status_alone_is_no_skip(self):
        self.judge("sh", "-c", f"exit {SKIPPED}", status=1)

    def test_a_case_in_c_skips_with_its_reason(self):
        (self.folder / "cases.c").write_text("""#include "support/test.h"
            TEST(skips) { skip_because("no such device"); }
            int main(void) {
                const struct CMUnitTest tests[] = {cmocka_unit_test(skips)};
                return cmocka_run_group_tests(tests, NULL, NULL);
            }""")
        folders = f"-I{REPOSITORY}/src", f"-I{REPOSITORY}/tests"
        self.execute("gcc", "-D_GNU_SOURCE", *folders, "cases.c", "-lcmocka")
        self.assertIn("skips: no such device", self.judge("./a.out", status=SKIPPED))

    def test_a_hazard_that_the_machine_does_not_permit_skips(self):
        (self.folder / "case.c").write_text(f"""// build: gcc {{src}} -o {{out}}
            #include <stdio.h>
            int main(void) {{ fputs("no such device", stderr); return {SKIPPED}; }}""")
        run = REPOSITORY / "tests/hazards/run", "--tracer", FLUORO, "case.c"
        self.assertIn("case.c: no such device", self.judge(*run, status=SKIPPED))

    def test_every_test_is_judged_this_way(self):
        # CTest starts its log anew in the folder that it is given.
        (self.folder / "CTestTestfile.cmake").write_text(f'subdirs("{FLUORO.parent}/tests")')
        tests = json.loads(self.execute("ctest", "--show-only=json-v1").stdout)["tests"]
        self.assertTrue(tests)
        others = [t["name"] for t in tests if not t.get("command", [""])[0].endswith("/verdict")]
        self.assertEqual(others, [], "declare these with fluoro_test or fluoro_python_tests")


if __name__ == "__main__":
    unittest.main()
