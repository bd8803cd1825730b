"""The process outlasts its recorder's troubles, and the recorder the process's."""

import os
import signal
import unittest

from attached import AttachTest, mappings

PAGE = 4096
HEAVY_CALLS = 3000000


class Recorder(AttachTest):
    def stop(self, recorder):
        self.wait_until(self.trace.exists)
        recorder.send_signal(signal.SIGSTOP)
        os.waitpid(recorder.pid, os.WUNTRACED)

    def test_the_process_goes_on_while_its_recorder_is_stopped_and_the_gap_is_marked(self):
        pid = self.start()
        recorder = self.attach(pid, "--clock", "exact")
        self.stop(recorder)
        self.tell("heavy")
        self.tell("thread")
        recorder.send_signal(signal.SIGCONT)
        self.wait_until(lambda: self.query("info")["calls"])
        self.tell("work")
        recorder.send_signal(signal.SIGINT)
        self.assertRegex(recorder.stderr.read(), r"(?s)lost +[\d,]+ events.*stood still")
        info, calls = self.query("info", "--verify"), self.calls()
        self.assertEqual(calls["leaf"], 1100)
        self.assertAlmostEqual(calls["tiny"] + info["lost_events"] / 2, HEAVY_CALLS, delta=10)

    def test_a_program_that_starts_while_the_recorder_is_stopped_counts_as_lost(self):
        recorder = self.attach(self.start())
        self.stop(recorder)
        self.tell("exec")
        recorder.send_signal(signal.SIGCONT)
        recorder.send_signal(signal.SIGINT)
        self.assertIn("exe ran untraced: the recorder stood still", recorder.stderr.read())

    def test_the_recorder_ends_when_its_memory_is_written_over(self):
        for byte in (b"\0", b"\xff"):
            pid = self.start()
            with self.subTest(byte), self.attached(pid, "--clock", "exact"):
                self.tell("work")
                start = max(each for each in mappings(pid) if "memfd:" in each[3])[0]
                with open(f"/proc/{pid}/mem", "wb", buffering=0) as memory:
                    memory.seek(start)
                    memory.write(byte * PAGE)
            self.assertIn("wrote over the recorder's memory", self.summary)
            self.assertLessEqual(self.calls()["leaf"], 1000)


if __name__ == "__main__":
    unittest.main()
