"""No stop shortens, fails or prolongs a system call. blocked.c checks each kind's result."""

import random
import select
import subprocess
import time
import unittest

import machine
from attached import HERE, AttachTest


class BlockedCalls(AttachTest):
    def setUp(self):
        super().setUp()
        self.require(machine.scheduler_times)
        self.execute("gcc", "-O2", "-D_GNU_SOURCE", HERE / "blocked.c", "-o", "prog")

    def disturb(self, how):
        """Were the waits to start again at each stop, they would never end."""
        blocked = self.spawn("./prog", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(blocked.stdout.readline(), "started\n")
        deadline = time.monotonic() + self.time_limit
        how(blocked.pid)
        while not select.select([blocked.stdout], [], [], 0.02)[0]:
            self.assertLess(time.monotonic(), deadline, "the waits go on")
            how(blocked.pid)
        self.assertEqual(blocked.stdout.readline(), "waited\n")
        return blocked

    def assert_moves_everything(self, blocked):
        blocked.stdin.write("\n")
        blocked.stdin.flush()
        self.assertEqual(blocked.stdout.readline(), "moved\n")

    def visit(self, pid):
        self.record("-p", str(pid), "--duration", "1ms")

    def test_calls_end_rightly_after_a_detach(self):
        self.become_ordinary_user()
        self.assert_moves_everything(self.disturb(self.visit))

    def test_calls_end_rightly_while_attached(self):
        blocked = self.disturb(self.visit)
        recorder = self.attach(blocked.pid)
        self.assert_moves_everything(blocked)
        self.assertEqual(recorder.wait(self.time_limit), 0)
        self.assertIn(["transfer", "gets_a_signal"], [stack[:2] for stack in self.stacks()])

    def test_calls_end_rightly_if_the_recorder_is_killed_at_any_moment(self):
        dice = random.Random(7)

        def visit_and_die(pid):
            recorder = self.spawn(
                self.program, "record", "-qp", str(pid), stderr=subprocess.DEVNULL
            )
            time.sleep(dice.uniform(0, 0.04))
            recorder.kill()
            recorder.wait()

        self.assert_moves_everything(self.disturb(visit_and_die))


if __name__ == "__main__":
    unittest.main()
