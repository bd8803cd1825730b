"""Runs programs/victim.c under the recorder, and reads the counts that it keeps itself."""

import contextlib
import os
import signal
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

from harness import FluoroTest

SOURCE = Path(__file__).resolve().parent / "programs" / "victim.c"
LINE_BYTES = 64
THREADS = 2

Tally = namedtuple("Tally", "tid calling entered leaving left")


class VictimTest(FluoroTest):
    def setUp(self):
        super().setUp()
        self.build(str(SOURCE), "-pthread", output="victim")
        self.state = self.folder / "state"
        self.reset()

    def reset(self):
        self.state.write_bytes(bytes(LINE_BYTES * (1 + THREADS)))
        self.trace.unlink(missing_ok=True)

    def tell_to_stop(self):
        with self.state.open("r+b") as state:
            state.write(b"\1")

    def tallies(self):
        """Of the threads that have begun."""
        data = self.state.read_bytes()
        rows = (struct.unpack_from("5Q", data, LINE_BYTES * (1 + n)) for n in range(THREADS))
        return [Tally(*row) for row in rows if row[0]]

    @contextlib.contextmanager
    def recording(self, *arguments):
        with subprocess.Popen(
            [self.program, "record", "--clock", "exact", "./victim", "state", *arguments],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as recorder:
            try:
                yield recorder
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(recorder.pid, signal.SIGKILL)
                raise

    def assert_cut_short(self, at_least=0):
        """The trace opens, says that it is cut, and holds no call that did not happen."""
        info = self.query("info", "--verify")
        self.assertIs(info["complete"], False)
        calls = self.calls()
        self.assertGreaterEqual(calls["even"] + calls["odd"], at_least)
        self.assertLessEqual(calls["even"] + calls["odd"], sum(t.calling for t in self.tallies()))
