#!/usr/bin/env python3
"""A user types at an interactive bash. Each dialogue must hold untraced, and then traced."""

import contextlib
import os
import pty
import re
import select
import shlex
import signal
import sys
import termios
import time
import unittest
from pathlib import Path

from harness import FluoroTest

CTRL_C, CTRL_D, CTRL_Z, CTRL_BACKSLASH = "\x03", "\x04", "\x1a", "\x1c"
PROMPT = "outer> "
# Answers each line in a form that the terminal's echo can't be taken for.
ANSWERER = "sed -u 's/.*/<&>/'"
FULL_SCREEN = Path(__file__).resolve().parent / "programs" / "full_screen.py"


class Untraced(FluoroTest):
    time_limit = 30
    tracer = ""

    def setUp(self):
        super().setUp()
        self.environment.update(PS1=PROMPT, TERM="dumb", HISTFILE="")
        shell, self.terminal = pty.fork()
        if not shell:
            os.chdir(self.folder)
            # CTest and background jobs may hand these down ignored.
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN):
                signal.signal(number, signal.SIG_DFL)
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-ib"], self.environment)
        self.addCleanup(self.hang_up, shell)
        self.unread = ""
        self.expect(PROMPT)

    def hang_up(self, shell):
        os.close(self.terminal)
        with contextlib.suppress(ProcessLookupError):
            os.kill(shell, signal.SIGHUP)
        os.waitpid(shell, 0)

    def expect(self, pattern):
        """Gives what came before it."""
        deadline = time.monotonic() + self.time_limit
        while not (found := re.search(pattern, self.unread)):
            ready, _, _ = select.select(
                [self.terminal], [], [], max(deadline - time.monotonic(), 0)
            )
            self.assertTrue(ready, f"no {pattern!r} in {self.unread!r}")
            self.unread += os.read(self.terminal, 4096).decode(errors="replace")
        before, self.unread = self.unread[: found.start()], self.unread[found.end() :]
        return before

    def type(self, keys, answer=""):
        os.write(self.terminal, keys.encode())
        return self.expect(answer)

    def start(self, command):
        self.type(f"{self.tracer} {command}\n")

    def assert_answers(self):
        self.type("hello\n", "<hello>")

    def assert_ended(self, status):
        self.expect(PROMPT)
        self.type("echo status=$?\n", rf"status={status}\s")

    def test_ctrl_c_ends_the_program(self):
        self.start(ANSWERER)
        self.assert_answers()
        self.type(CTRL_C)
        self.assert_ended(128 + signal.SIGINT)

    def test_ctrl_backslash_quits(self):
        self.start(ANSWERER)
        self.assert_answers()
        self.type(CTRL_BACKSLASH)
        self.assert_ended(128 + signal.SIGQUIT)

    def test_a_handler_gets_each_ctrl_c_once(self):
        # bash drops a SIGINT that comes while its trap runs, so the answer is given outside it.
        script = """
            trap '((++caught))' INT
            echo ready-$$
            until read -t 0; do
                while ((told < caught)); do echo caught-$((++told)); done
            done
            read
            exit $caught
        """
        (self.folder / "count.sh").write_text(script)
        self.start("bash count.sh")
        self.expect(r"ready-\d")
        for count in (1, 2, 3):
            self.type(CTRL_C, f"caught-{count}")
        self.type("\n")
        self.assert_ended(3)

    def test_ctrl_z_and_fg(self):
        self.start(ANSWERER)
        for _ in range(3):
            self.assert_answers()
            self.type(CTRL_Z, f"(?s)Stopped.*{PROMPT}")
            self.type("fg\n", "sed")
        self.assert_answers()
        self.type(CTRL_D)
        self.assert_ended(0)

    def test_a_background_job_stops_when_it_reads(self):
        self.start(f"{ANSWERER} &")
        self.expect("Stopped")
        self.type("jobs -l\n", r"Stopped \(tty input\).*\n")
        self.type("fg\n", "sed")
        self.assert_answers()
        self.type(CTRL_D)
        self.assert_ended(0)

    def test_a_full_screen_program(self):
        self.start(f"{sys.executable} -I {FULL_SCREEN}")
        self.expect("<ready>")
        self.type(CTRL_C, "<key 3>")
        termios.tcsetwinsize(self.terminal, (30, 111))
        self.expect("<111 columns>")
        self.type("z", f"(?s)Stopped.*{PROMPT}")
        self.type("fg\n", "<key 122>")
        self.type("q")
        self.assert_ended(0)

    def test_a_shell_controls_its_own_jobs(self):
        self.start("env PS1=inner\\>\\  bash --norc --noediting -i")
        self.expect("inner> ")
        self.type(f"{ANSWERER}\n")
        self.assert_answers()
        self.type(CTRL_Z, "(?s)Stopped.*inner> ")
        self.type("fg\n", "sed")
        self.assert_answers()
        self.type(CTRL_C, "inner> ")
        self.type("exit 7\n")
        self.assert_ended(7)


class Traced(Untraced):
    def setUp(self):
        super().setUp()
        self.tracer = f"{shlex.quote(str(self.program))} record --"

    def assert_ended(self, status):
        super().assert_ended(status)
        info = self.query("info", "--verify")
        self.assertEqual((info["complete"], info["lost_events"]), (True, 0))
        self.assertGreater(info["calls"], 0)


if __name__ == "__main__":
    unittest.main()
