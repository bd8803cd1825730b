"""The options of `fluoro record` that a guest shares with machine code."""

import signal
import subprocess
import unittest

from guests import ENGINES, WASMER, GuestTest
from harness import OWN_FAILURE

# What programs/phases.c does.
EARLY_CALLS = 400_000
LATE_CALLS = 10
# And programs/hot.wat.
HOT_CALLS = {"_start": 1, "step": 2_000_000, "catches": 20_000, "throws": 20_000}


class FlightTest(GuestTest):
    def setUp(self):
        super().setUp()
        self.compile("phases.c")

    def notes(self):
        return "\n".join(self.assert_whole()["notes"])

    def test_the_end_is_kept_under_its_callers_in_each_engine(self):
        for name, engine in ENGINES.items():
            with self.subTest(name):
                self.record("--engine", engine, "--last", "250ms", "prog.wasm")
                self.assertNotIn("early", self.calls())
                self.assert_calls({"late": LATE_CALLS})
                self.assertIn(["work", "late"], [stack[-2:] for stack in self.stacks()])
                self.assertIn("this is a flight recording", self.notes())

    def test_a_trigger_saves_the_whole_of_a_slow_call(self):
        self.record("--last", "1ms", "--trigger", "work>200ms", "prog.wasm")
        self.assert_calls({"work": 1, "early": EARLY_CALLS, "late": LATE_CALLS})
        self.assertIn("saved for 'work>200ms'", self.notes())
        self.record("--trigger", "late>100s", "-x", "early", "prog.wasm")
        self.assertIn("no trigger fired", self.notes())

    def test_a_limit_on_the_file_keeps_the_end(self):
        self.record("--last", "100s", "--max-size", "256K", "prog.wasm")
        self.assertLessEqual(self.trace.stat().st_size, 256 * 1024)
        self.assert_calls({"late": LATE_CALLS})
        self.assert_whole()

    def test_sigusr1_saves_what_would_be_forgotten(self):
        options = ["-q", "--last", "250ms", "-f", "early", "-f", "late"]
        with subprocess.Popen(
            [self.program, "record", *options, "prog.wasm", "wait"],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as recorder:
            self.assertEqual(recorder.stdout.readline(), b"waiting\n")
            recorder.send_signal(signal.SIGUSR1)
            recorder.stdin.close()
            self.assertEqual(recorder.wait(self.time_limit), 0)
        self.assertIn("early", self.calls())
        self.assert_calls({"late": LATE_CALLS})
        self.assertIn("saved for SIGUSR1", self.notes())

    def test_what_cannot_be_kept_is_explained(self):
        for options, cause in [
            (["--last", "1s", "--clock", "none"], "that it only counts"),
            (["--last", "1s", "--budget", "5%"], "leave out --budget"),
            (["--trigger", "wrok>1s"], "did you mean work"),
        ]:
            self.assert_explains(self.record(*options, "prog.wasm", status=OWN_FAILURE), cause)


class BudgetTest(GuestTest):
    def setUp(self):
        super().setUp()
        self.assemble("hot.wat")

    def timed_calls(self, *options):
        self.record(*options, "prog.wasm")
        self.assert_calls(HOT_CALLS)
        self.assert_whole()
        return {row["name"]: row["timed_calls"] for row in self.query("report")["functions"]}

    def test_a_budget_times_few_calls_and_counts_all(self):
        # A hundredth of a percent pays for these only in minutes.
        self.assertLess(self.timed_calls("--clock", "exact", "--budget", "0.01%")["step"], 100_000)
        self.assertEqual(self.query("info")["clock"], "auto")

    def test_named_functions_are_timed_whatever_the_budget_and_the_clock(self):
        for option in "--budget=0.01%", "--clock=none":
            with self.subTest(option):
                timed = self.timed_calls(option, "--timed", "catches")
                self.assertEqual(timed["catches"], HOT_CALLS["catches"])
                self.assertLess(timed["step"], HOT_CALLS["step"] if "budget" in option else 1)

    def test_an_engine_that_cannot_time_only_some_functions_names_node(self):
        for options in ["--budget", "5%"], ["--clock", "none", "--timed", "last"]:
            done = self.record("--engine", WASMER, *options, "prog.wasm", status=OWN_FAILURE)
            self.assert_explains(done, "use --engine node")


if __name__ == "__main__":
    unittest.main()
