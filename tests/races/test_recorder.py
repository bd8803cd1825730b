#!/usr/bin/env python3
"""Recordings that use each thread of the recorder, by a fluoro built with ThreadSanitizer."""

import ctypes
import unittest

import machine
from attached import AttachTest
from harness import TREE_CALLS, FluoroTest
from serving import TracyTest

ADDR_NO_RANDOMIZE = 0x40000
# What programs/threads.c does.
THREADS_CALLS = {"worker": 4, "step": 1_000_000}


def setUpModule():
    """Before gcc 14 and clang 18, the sanitizer fails if vm.mmap_rnd_bits is above 28."""
    if ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE) < 0:
        raise unittest.SkipTest("the randomness of addresses can't be turned off")


class RaceTest(FluoroTest):
    def setUp(self):
        super().setUp()
        self.environment["TSAN_OPTIONS"] = f"log_path={self.folder}/race atexit_sleep_ms=0"
        self.addCleanup(self.assert_no_report)

    def assert_no_report(self):
        if reports := "".join(path.read_text() for path in self.folder.glob("race.*")):
            self.fail(reports)


class Launched(RaceTest):
    def test_the_sanitizer_is_there(self):
        self.environment["TSAN_OPTIONS"] = "help=1"
        self.assertIn(
            "flags for ThreadSanitizer",
            machine.run({"env": self.environment}, self.program, "--version").stderr,
        )

    def test_the_drain_with_its_pool_and_the_summariser(self):
        self.build("threads.c")
        self.record("--clock", "exact", "sh", "-c", "./prog & ./prog; wait")
        self.assert_calls({name: 2 * count for name, count in THREADS_CALLS.items()})

    def test_the_default(self):
        self.build("threads.c")
        self.record("./prog")
        self.assert_calls(THREADS_CALLS)

    def test_the_namer_while_programs_come_and_go(self):
        self.build("tree.c", "-g")
        self.record("sh", "-c", "./prog & ./prog; wait")
        self.assert_calls({"leaf": 2 * TREE_CALLS["leaf"]})

    def test_the_kernels_feed(self):
        self.require(machine.kernel_samples)
        self.build("threads.c")
        self.record("--kernel", "./prog")
        self.assert_calls(THREADS_CALLS)

    def test_steps_and_blocks(self):
        self.build("tree.c")
        self.record("--step", "branch", "--blocks", "choose", "./prog")
        self.assert_calls({"choose": TREE_CALLS["choose"]})

    def test_top_follows_the_growing_trace(self):
        self.build("threads.c")
        self.assertRegex(self.fluoro("top", "-i", "100ms", "./prog").stdout, "prog +(worker|step)")


class Attached(RaceTest, AttachTest):
    def test_the_budget(self):
        self.require(machine.attaching)
        pid = self.start()
        with self.attached(pid, "--budget", "10%"):
            for command in "thread", "heavy", "work":
                self.tell(command)
        self.assert_calls({"obey": 3})

    def test_the_flight_recorder(self):
        self.start(through=(self.program, "record", "-q", "--trigger", "work>1ns"))
        for command in "thread", "work", "fork", "work":
            self.tell(command)
        self.busy.communicate()
        self.assertIn("saved for", self.fluoro("info").stdout)


class Served(RaceTest, TracyTest):
    def test_tracy_follows_the_growing_trace(self):
        self.build("tree.c")
        server = self.start("record", "./prog")
        self.connect(server).finish()
        self.assert_ends(server)


if __name__ == "__main__":
    unittest.main()
