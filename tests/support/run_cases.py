"""usage: run_cases.py FILE [OPTION...]

Runs a file of unittest's cases as Python would, and tells `verdict` of each one that skips."""

import os
import runpy
import sys
import unittest
from pathlib import Path


class Result(unittest.TextTestResult):
    def addSkip(self, test, reason):
        super().addSkip(test, reason)
        with open(os.environ["SKIPPED_CASES"], "a") as cases:
            print(f"{test.id().replace('__main__.', '')}: {reason}", file=cases)

    def wasSuccessful(self):
        return super().wasSuccessful() and bool(self.testsRun or self.skipped)


unittest.TextTestRunner.resultclass = Result
del sys.argv[0]
sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
runpy.run_path(sys.argv[0], run_name="__main__")
sys.exit(f"{sys.argv[0]} ran no test: it must end with unittest.main()")
