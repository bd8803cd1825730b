"""The flight recorder, --max-size and the coarse clock."""

import os
import signal
import socket
import subprocess
import time
import unittest

from attached import HERE, AttachTest, code_of
from harness import OWN_FAILURE


class Flight(AttachTest):
    def launch(self, *options):
        return self.start(through=(self.program, "record", "-q", *options))

    def wait_for_note(self, text, times=1):
        self.wait_until(lambda: self.fluoro("info").stdout.count(text) >= times)

    def test_only_the_recent_past_is_kept_under_the_frames_that_were_open(self):
        self.launch("--last", "300ms")
        self.tell("heavy")
        time.sleep(1.5)  # Those calls grow old.
        self.tell("work")
        self.busy.communicate()
        self.assert_calls({"leaf": 1000, "tiny": 0, "main": 0})
        self.assertIn(["main", "serve", "obey", "work", "leaf"], [s[-5:] for s in self.stacks()])
        self.assertEqual(self.fluoro("info", "--verify").stderr, "")

    def test_each_trigger_saves_its_whole_call_however_short_the_window(self):
        self.launch("--last", "1ms", "--trigger", "rare > 2ms", "--trigger", "leaf>1h")
        for saves in 1, 2, 3:
            self.tell("heavy")
            self.wait_for_note("saved for 'rare > 2ms'", saves)
        self.busy.communicate()
        self.assert_calls({"rare": 3, "tiny": 9000000})
        self.assertEqual(self.fluoro("info").stdout.count("saved for 'rare > 2ms'"), 3)
        self.assertEqual(self.fluoro("report", "--tree").stderr, "")

    def test_sigusr1_saves_and_does_not_reach_the_program(self):
        self.launch("--last", "1min")
        self.tell("work")
        self.busy.send_signal(signal.SIGUSR1)
        self.wait_for_note("saved for SIGUSR1")
        self.assert_calls({"leaf": 1000})
        self.tell("work")
        self.busy.communicate()
        self.assert_calls({"leaf": 2000, "main": 1, "on_parking": 0})

    def test_a_crash_saves_and_a_size_bounds_the_past(self):
        pid = self.launch("--clock", "exact", "--last", "256K")
        for _ in range(10):
            self.tell("heavy")
        self.tell("work")
        self.execute("sh", "-c", f"kill -SEGV {pid}")
        self.busy.communicate()
        self.assert_calls({"leaf": 1000})
        self.assertLess(self.trace.stat().st_size, 500000)
        self.assertLess(self.calls()["tiny"], 30000000)

    def test_coroutines_stay_whole_across_gaps(self):
        self.execute("gcc", "-O2", HERE / "fibers.c", "-o", "prog")
        self.record("--last", "5ms", "--trigger", "slow>20ms", "./prog")
        self.assertEqual(self.fluoro("report", "--tree").stderr, "")
        self.assert_calls({"slow": 3})
        self.assertEqual(
            {tuple(s[-2:]) for s in self.stacks() if s[-1] == "slow"}, {("fiber", "slow")}
        )

    def test_max_size_keeps_the_end_of_the_window_whatever_was_saved_before(self):
        pid = self.launch("--clock", "exact", "--last", "1h", "--max-size", "256K")
        for _ in range(2):
            self.tell("heavy")
            self.busy.send_signal(signal.SIGUSR1)
        self.tell("heavy")
        self.tell("work")
        os.kill(pid, signal.SIGKILL)
        self.busy.communicate()
        self.assertLessEqual(self.trace.stat().st_size, 256 * 1024)
        self.assert_calls({"leaf": 1000})
        self.assertIn("left room only for the end", self.fluoro("info", "--verify").stdout)
        self.assertTrue(self.query("info")["complete"])

    def test_max_size_holds_and_the_program_runs_on(self):
        self.launch("--clock", "exact", "--max-size", "300K")
        for _ in range(10):
            self.tell("heavy")
        self.busy.communicate()
        self.assertEqual(self.busy.returncode, 0)
        self.assertLessEqual(self.trace.stat().st_size, 300 * 1024)
        self.assertGreater(self.calls()["tiny"], 0)
        self.assertFalse(self.query("info")["complete"])

    def test_the_coarse_clock_keeps_every_call_in_order(self):
        pid = self.start()
        self.tell("threads")
        for clock in "coarse", "exact", "coarse":
            with self.attached(pid, "--clock", clock):
                self.tell("heavy")
            self.assert_calls({"tiny": 3000000})
            self.assertIn(["serve", "obey", "rare", "tiny"], [s[-4:] for s in self.stacks()])
            rare = next(
                r for r in self.query("report", "--raw")["functions"] if r["name"] == "rare"
            )
            self.assertGreater(rare["total_ns"], 0)

    def test_bad_options(self):
        for words, cause in (
            (("--last", "soon"), "neither a time nor a size"),
            (("--last", "1K"), "too small"),
            (("--max-size", "5s"), "not a size"),
            (("--trigger", "main"), "GLOB>TIME"),
            (("--trigger", "mian>1ms"), "did you mean main"),
            (("--last", "1s", "--tracy"), "holds them back"),
        ):
            self.build("tree.c")
            self.assert_explains(self.record(*words, "./prog", status=OWN_FAILURE), cause)


class Redis(AttachTest):
    def ask(self, *words):
        return self.execute("redis-cli", "-p", self.port, *words).stdout.strip()

    def test_one_slow_request_among_many_is_caught_and_redis_never_notices(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = str(probe.getsockname()[1])
        words = "redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""
        server = self.spawn(*words, stdout=subprocess.PIPE)
        while "Ready to accept" not in (line := server.stdout.readline()):
            self.assertTrue(line)
        self.ask("eval", "for i=1,300000 do redis.call('sadd','huge','m'..i) end", "0")
        before = code_of(server.pid)
        with self.attached(server.pid, "--last", "5ms", "--trigger", "delGenericCommand>5ms"):
            load = "redis-benchmark", "-p", self.port, "-t", "set", "-n", "20000", "-q"
            benchmark = self.spawn(*load, stdout=subprocess.DEVNULL)
            self.assertEqual(self.ask("del", "huge"), "1")
            self.assertEqual(benchmark.wait(self.time_limit), 0)
        self.assertIn("saved for 'delGenericCommand>5ms'", self.summary)
        calls = self.calls()
        self.assertEqual(calls["delGenericCommand"], 1)
        self.assertGreaterEqual(calls["sdsfree"], 300000)
        self.assertIn("cmdstat_set:calls=20000,", self.ask("info", "commandstats"))
        self.assert_code_is(server.pid, before)


if __name__ == "__main__":
    unittest.main()
