#!/usr/bin/env python3
"""Each function is timed, counted or off. Whichever it is, and when that changes, counts hold."""

import signal
import unittest

import machine
from harness import OWN_FAILURE, FluoroTest

MANY = 3_000_000
AUTO = ("--clock", "auto")
NONE = ("--clock", "none")


class KindsTest(FluoroTest):
    def setUp(self):
        super().setUp()
        self.build("hot.c", "-pthread")

    def run_hot(self, options, *arguments, **more):
        return self.record(*options, "--", "./prog", *map(str, arguments), **more)

    def timed(self):
        rows = self.counted_rows()
        return {row["name"]: row["calls"] - row["untimed_calls"] for row in rows}

    def assert_timed(self, expected):
        timed = self.timed()
        self.assertEqual({name: timed[name] for name in expected}, expected)


class Auto(KindsTest):
    def test_program_with_few_calls_is_wholly_timed(self):
        done = self.run_hot(AUTO, "loop", 20_000)
        self.assert_timed({"main": 1, "loop": 1, "middle": 20_000, "tiny": 20_000})
        self.assertNotIn("counted", done.stderr)

    def test_hot_functions_become_counted_and_the_others_stay_timed(self):
        done = self.run_hot(AUTO, "mixed", MANY)
        self.assert_calls({"middle": 10 * MANY, "tiny": 10 * MANY})
        self.assert_timed({"main": 1, "loop": 10, "slow": 10})
        self.assertLess(self.timed()["tiny"], MANY)
        self.assertRegex(done.stderr, r"timed +[\d,]+ of them; the rest were counted")

    def test_exact_clock_times_every_call(self):
        self.run_hot(("--clock", "exact"), "loop", MANY)
        self.assert_timed({"middle": MANY, "tiny": MANY})

    def test_call_that_is_open_across_the_change_is_timed_to_its_end(self):
        done = self.run_hot(AUTO, "open", MANY)
        self.assert_calls({"visit": MANY + 1, "rare": 1})
        self.assertLess(self.timed()["visit"], MANY)
        self.assertNotIn("inferred", done.stderr)
        paths = {">".join(stack[-3:]) for stack in self.stacks()}
        self.assertIn("main>visit>rare", paths)
        self.assertNotIn("main>visit>slow", paths)

    def test_counts_are_exact_in_each_thread_with_or_without_counters_of_its_own(self):
        for threads, calls in (3, MANY), (300, 2_000):
            with self.subTest(threads=threads):
                self.run_hot(AUTO, "threads", calls, threads)
                self.assert_calls({"loop": 2 * threads, "tiny": 2 * threads * calls})
                last = self.query("info")["threads"][-1]
                self.assert_calls({"tiny": calls}, "--thread", str(last["tid"]))

    def test_counts_are_exact_across_fork_and_exec(self):
        self.run_hot(AUTO, "family", MANY)
        self.assert_calls({"main": 2, "loop": 4, "middle": 4 * MANY, "tiny": 4 * MANY})

    def test_counts_are_exact_under_signals_that_call_the_same_functions(self):
        calls = 10 * MANY
        handled = int(self.run_hot(AUTO, "signals", calls).stdout)
        self.assert_calls({"on_alarm": handled, "middle": calls + handled, "tiny": calls + handled})

    def test_counts_survive_sigkill(self):
        self.run_hot(AUTO, "killed", MANY, status=(-signal.SIGKILL, 128 + signal.SIGKILL))
        self.assert_calls({"middle": MANY, "tiny": MANY})

    def test_named_functions_are_always_timed(self):
        for option in ("--timed", "tiny"), ("--args", "tiny(long)"), ("--blocks", "tiny"):
            with self.subTest(option=option):
                self.run_hot((*AUTO, *option), "loop", MANY // 3)
                self.assert_timed({"tiny": MANY // 3})
                self.assert_calls({"middle": MANY // 3})

    def test_timed_pattern_must_match(self):
        done = self.run_hot(("--timed", "tinny"), "loop", 1, status=OWN_FAILURE)
        self.assert_explains(done, "--timed 'tinny' matches no function")


class NoClock(KindsTest):
    def test_every_function_is_counted(self):
        self.run_hot(NONE, "family", 1000)
        self.assert_calls({"main": 2, "loop": 4, "tiny": 4000})
        self.assert_timed({"main": 0, "loop": 0, "tiny": 0})

    def test_functions_with_arguments_get_events(self):
        self.run_hot((*NONE, "--args", "middle(long)->long"), "loop", 3)
        self.assert_calls({"main": 1, "middle": 3, "tiny": 3})
        self.assert_timed({"main": 0, "middle": 3, "tiny": 0})
        self.assertRegex(self.fluoro("replay").stdout, r"middle\(2\).*7")

    def test_system_calls_are_events_beside_the_counts(self):
        self.require(machine.system_calls)
        self.run_hot((*NONE, "--kernel"), "sort", 100)
        calls = self.calls()
        self.assertEqual(calls["main"], 1)
        self.assertEqual([n for name, n in calls.items() if "getppid" in name], [100])
        self.assert_timed({"main": 0, "compare": 0})

    def test_calls_of_the_runtime_are_the_same_whether_their_callers_are_counted_or_timed(self):
        self.run_hot(("--clock", "exact", "--libcalls"), "sort", 30_000)
        expected = self.calls()
        self.assertEqual(expected["getppid"], 30_000)
        self.assertEqual(expected["strcoll"], expected["compare_and_count"])
        self.assertGreater(expected["strcmp"], expected["compare"])
        for clock in NONE, AUTO:
            with self.subTest(clock=clock):
                self.run_hot((*clock, "--libcalls"), "sort", 30_000)
                self.assertEqual(+self.calls(), +expected)
                self.assert_timed({"qsort": 30_000})


if __name__ == "__main__":
    unittest.main()
