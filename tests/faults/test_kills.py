#!/usr/bin/env python3
"""SIGKILL hits the program or the recorder at seeded random moments, from the launch onwards.

KILLS in the environment says how often each test does so."""

import os
import random
import re
import shutil
import signal
import time
import unittest
from pathlib import Path

from victim import VictimTest

KILLS = int(os.environ.get("KILLS", "6"))
EARLY_SHARE = 0.25
OWN_FILES = {"cache", "state", "trace.fluoro", "victim"}


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Kills(VictimTest):
    time_limit = 60

    def repeat(self, check):
        for seed in range(KILLS):
            with self.subTest(seed=seed):
                self.reset()
                check(random.Random(seed))
                strays = [path for path in self.folder.iterdir() if path.name not in OWN_FILES]
                for path in strays:
                    path.unlink()
                self.assertEqual(strays, [])

    def wait_for_the_moment(self, recorder, dice):
        """Gives the program's id. An early moment falls while it is being planned and patched."""
        (program,) = self.wait_until(lambda: children_of(recorder.pid), every=0.0002)
        if dice.random() < EARLY_SHARE:
            time.sleep(10 ** dice.uniform(-4, -1.5))
        else:
            self.wait_until(self.tallies, every=0.0002)
            time.sleep(10 ** dice.uniform(-4, -0.7))
        return program

    def assert_died_in_its_stack(self, tally):
        calls = self.calls("--thread", str(tally.tid))
        entries = calls["even"] + calls["odd"]
        self.assertIn(entries, (tally.entered, tally.calling), tally)

        replay = self.fluoro("replay", "--thread", str(tally.tid), "--depth", "1").stdout
        self.assertIn("died of SIGKILL", replay)
        stack = re.findall(r"(?m)^ +#\d+ +(\S+)", replay)[::-1]
        self.assertIn("work", stack)
        levels = stack[stack.index("work") + 1 :]
        self.assertEqual(levels, [("even", "odd")[n % 2] for n in range(len(levels))])
        self.assertIn(entries - len(levels), (tally.left, tally.leaving), tally)

    def kill_the_program(self, dice):
        with self.recording() as recorder:
            os.kill(self.wait_for_the_moment(recorder, dice), signal.SIGKILL)
            _, summary = recorder.communicate(timeout=self.time_limit)
        self.assertEqual(recorder.returncode, -signal.SIGKILL, summary)
        if self.tallies() or self.trace.exists():
            info = self.query("info", "--verify")
            self.assertEqual((info["complete"], info["lost_events"]), (True, 0))
        for tally in self.tallies():
            self.assert_died_in_its_stack(tally)

    def kill_the_recorder(self, dice, *arguments):
        if dice.random() < EARLY_SHARE:
            shutil.rmtree(self.cache, ignore_errors=True)
        with self.recording(*arguments) as recorder:
            self.wait_for_the_moment(recorder, dice)
            had_begun = bool(self.tallies())
            recorder.kill()
            recorder.wait()
            self.tell_to_stop()
            output, _ = recorder.communicate(timeout=self.time_limit)
        # A program that has yet to run an instruction may go with the recorder.
        self.assertEqual(output, "right\n" if self.tallies() else "")
        if had_begun:
            self.assert_cut_short()

    def test_the_trace_holds_every_call_of_a_killed_program(self):
        self.repeat(self.kill_the_program)

    def test_the_program_outlives_the_recorder(self):
        self.repeat(self.kill_the_recorder)

    def test_a_program_that_keeps_needing_the_recorder_outlives_it(self):
        self.repeat(lambda dice: self.kill_the_recorder(dice, "busy"))

    def test_what_a_killed_recorder_wrote_can_be_read(self):
        with self.recording() as recorder:
            self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size > 1 << 20)
            recorder.kill()
            self.tell_to_stop()
            recorder.communicate(timeout=self.time_limit)
        # No call takes anywhere near ten bytes.
        self.assert_cut_short(at_least=self.trace.stat().st_size // 10)


if __name__ == "__main__":
    unittest.main()
