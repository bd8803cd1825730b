"""Signals that others send to fluoro, or to its whole process group."""

import itertools
import os
import signal
import subprocess
import unittest

from harness import FluoroTest

# Takes signals one by one, and prints each. They are in order of number when several wait.
LISTENER = """
import signal
wanted = {signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while signal.sigwait(wanted) == signal.SIGUSR1:
    print("got", flush=True)
"""


class Signals(FluoroTest):
    def test_each_signal_arrives_once_however_it_is_sent(self):
        with subprocess.Popen(
            [self.program, "record", "-q", "-m", "libz*", "--", "/usr/bin/python3", "-c", LISTENER],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            start_new_session=True,
            text=True,
        ) as recorder:
            self.assertEqual(recorder.stdout.readline(), "ready\n")
            os.kill(recorder.pid, signal.SIGUSR1)
            self.assertEqual(recorder.stdout.readline(), "got\n")
            # Held back, so that a second copy could not merge with the first.
            os.kill(recorder.pid, signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            os.killpg(recorder.pid, signal.SIGUSR1)
            self.assertEqual(recorder.stdout.readline(), "got\n")
            os.kill(recorder.pid, signal.SIGCONT)
            os.kill(recorder.pid, signal.SIGTERM)
            self.assertEqual(recorder.stdout.read(), "")
        self.assertEqual(recorder.returncode, 0)
        self.assertRaises(ProcessLookupError, os.killpg, recorder.pid, 0)

    def test_the_two_stop_and_go_on_together_whichever_is_told_to(self):
        with subprocess.Popen(
            [self.program, "record", "-q", "--", "sh", "-c", "echo $$; exec cat"],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,
            bufsize=0,
        ) as recorder:
            program = int(recorder.stdout.readline())
            for stopped, continued in itertools.product((recorder.pid, program), repeat=2):
                recorder.stdin.write(b"runs\n")
                self.assertEqual(recorder.stdout.readline(), b"runs\n")
                os.kill(stopped, signal.SIGTSTP)
                os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
                os.kill(continued, signal.SIGCONT)
                os.waitid(os.P_PID, recorder.pid, os.WCONTINUED)
        self.assertEqual(recorder.returncode, 0)

    def test_the_programs_crash_leaves_no_core_of_fluoro(self):
        script = (
            'ulimit -c "$(ulimit -H -c)"; exec "$0" record sh -c "ulimit -c 0; kill -ABRT \\$\\$"'
        )
        shell = subprocess.Popen(
            ["sh", "-c", script, self.program],
            cwd=self.folder,
            env=self.environment,
            stderr=subprocess.DEVNULL,
        )
        ending = os.waitid(os.P_PID, shell.pid, os.WEXITED | os.WNOWAIT)
        self.assertEqual((shell.wait(), ending.si_code), (-signal.SIGABRT, os.CLD_KILLED))


if __name__ == "__main__":
    unittest.main()
