#!/usr/bin/env python3
"""Each case of CPython's own test suite ends traced as it does untraced.

MODULES='test_io test_re' in the environment names the modules; MODULES=more adds to the usual."""

import os
import unittest
from xml.etree import ElementTree

from soak import SoakTest

# Those that stress a tracer. None of these goes beyond loopback.
USUAL = """test_ctypes test_exceptions test_faulthandler test_fork1 test_gc test_generators
    test_json test_mmap test_os test_posix test_pty test_resource test_signal test_subprocess
    test_threading test_wait4"""
MORE = """test_cmd_line test_coroutines test_decimal test_eintr test_epoll test_fcntl test_hashlib
    test_import test_io test_lzma test_pickle test_queue test_re test_select test_sys
    test_sys_settrace test_thread test_threadsignals test_time test_tracemalloc test_weakref
    test_zlib"""
FAILED = 2


def chosen_modules():
    words = os.environ.get("MODULES", USUAL)
    return (f"{USUAL} {MORE}" if words == "more" else words).split()


def verdict_of(case):
    for verdict in ("error", "failure", "skipped"):
        if (detail := case.find(verdict)) is not None:
            return verdict, detail.text or ""
    return "passed", ""


class CPython(SoakTest):
    time_limit = 900

    def results(self, module, *tracer):
        report = self.folder / "results.xml"
        report.unlink(missing_ok=True)
        suite = ("python3", "-B", "-m", "test", "--tempdir", self.work, "--junit-xml", report)
        done = self.execute_in_work(*tracer, *suite, module, status=(0, FAILED))
        self.assertTrue(report.exists(), done.stdout + done.stderr)
        cases = ElementTree.parse(report).iter("testcase")
        return done.returncode, {case.get("name"): verdict_of(case) for case in cases}

    def check(self, module):
        self.work.mkdir()
        untraced_status, untraced = self.results(module)
        self.assertIn("passed", [verdict for verdict, _ in untraced.values()])
        traced_status, traced = self.results(module, *self.tracer)
        self.assertEqual(traced.keys(), untraced.keys())
        changed = [
            f"{name}: {verdict}, but untraced {untraced[name][0]}\n{detail}"
            for name, (verdict, detail) in traced.items()
            if verdict != untraced[name][0]
        ]
        self.assertFalse(len(changed), "\n".join(changed))
        self.assertEqual(traced_status, untraced_status)
        print(f"{len(traced)} cases,", end=" ")
        self.assert_whole_trace("python3*")


for module in chosen_modules():
    setattr(CPython, module, lambda self, module=module: self.check(module))

if __name__ == "__main__":
    unittest.main()
