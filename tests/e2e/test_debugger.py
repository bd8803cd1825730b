#!/usr/bin/env python3
"""gdb unwinds through the stubs, though it has no file for them."""

import re
import subprocess
import unittest

from harness import FLUORO, FluoroTest

STEPS = 120


def named_frames(backtrace):
    return re.findall(r"(?m)^#\d+ +(?:0x\w+ in )?([a-z]+) \(", backtrace)


class Debugger(FluoroTest):
    def debug(self, mode, *commands):
        """Attaches to the traced program once it has printed its id."""
        self.build("debugged.c", "-g")
        command = [FLUORO, "record", "-q", "-o", "/dev/null", "./prog", mode]
        with subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, text=True
        ) as recorder:
            try:
                pid = recorder.stdout.readline().strip()
                options = [word for line in commands for word in ("-ex", line)]
                return self.execute("gdb", "-nx", "-batch", "-p", pid, *options).stdout
            finally:
                recorder.terminate()

    def test_a_core_of_a_fault_in_a_moved_instruction_shows_the_whole_stack(self):
        self.debug("crash", "set var attached = 1", "continue", "generate-core-file core")
        backtrace = self.execute("gdb", "-nx", "-batch", "-ex", "bt", "prog", "core").stdout
        self.assertEqual(named_frames(backtrace), ["peek", "middle", "main"])

    def test_every_instruction_of_a_probe_has_the_whole_stack(self):
        commands = ["break spin", "set var attached = 1", "continue", "delete"]
        output = self.debug("spin", *commands, *["stepi", "echo @\\n", "bt"] * STEPS)
        stacks = [" ".join(named_frames(part)) for part in output.split("@\n")[1:]]
        self.assertEqual(len(stacks), STEPS)
        self.assertLessEqual(set(stacks), {"spin main", "leaf spin main"})
        self.assertIn("leaf spin main", stacks)


if __name__ == "__main__":
    unittest.main()
