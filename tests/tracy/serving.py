"""Starts fluoro as a server, and writes traces for it."""

import os
import re
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "e2e"), str(HERE.parent / "lib")]

from harness import REPOSITORY, FluoroTest  # noqa: E402
from viewer import Viewer  # noqa: E402

SCRIPTED_TRACE = os.environ.get(
    "SCRIPTED_TRACE", REPOSITORY / "build" / "tests" / "tracy" / "tracy_scripted_trace"
)

# As in docs/format.md.
RETURN, UNWOUND, INFERRED, CUT, WIDE, INHERIT, PAUSE, LOST = range(8)
EVENT, TYPED_EVENT, COUNTER, FRAME, FLOW_BEGIN, FLOW_STEP, FLOW_END, ARGUMENT = range(1, 9)
BLOCKED, PREEMPTED, SCHEDULED, SAMPLE, KERNEL_LOST = range(9, 14)
KERNEL = 8
PID = 100


class Script:
    """A trace in the making, in nanoseconds. Thread N has tid 100 + N, unless it is described."""

    def __init__(self):
        self.lines, self.functions, self.depths = [], {}, Counter()
        self.threads = self.stack = 0
        self.run(0, 0, 0)

    def add(self, *words, data=None):
        tail = [] if data is None else [(data.encode() if isinstance(data, str) else data).hex()]
        self.lines.append(" ".join(map(str, [*words, *tail])))
        return self

    def function(self, name, flags=0, address=0x1000, size=16, line=None):
        if name not in self.functions:
            number = self.functions[name] = len(self.functions)
            self.add(
                "f", number, flags, address, size, number + 1 if line is None else line, data=name
            )
        return self.functions[name]

    def thread(self, thread, tid, name, pid=PID):
        self.threads = max(self.threads, thread + 1)
        return self.add("t", thread, pid, tid, data=name)

    def run(self, thread, stack, time):
        for new in range(self.threads, thread + 1):
            self.thread(new, PID + new, f"worker {new}" if new else "prog")
        self.stack = stack
        return self.add("r", thread, stack, self.depths[stack], time)

    def enter(self, time, name, symbol=WIDE):
        self.depths[self.stack] += 1
        return self.add("e", time, symbol, self.function(name))

    def leave(self, time, symbol=RETURN):
        self.depths[self.stack] -= 1
        return self.add("e", time, symbol)

    def call(self, start, end, name):
        return self.enter(start, name).leave(end)

    def payload(self, time, kind, number=0, data=b""):
        return self.add("p", time, kind, number, data=data)

    def counter(self, time, name, value):
        return self.payload(time, COUNTER, *struct.unpack("<Q", struct.pack("<d", value)), name)

    def sample(self, time, *frames, period=250_000):
        """Each frame is a function's name and an offset below 128, the outermost first."""
        data = bytes(byte for name, offset in frames for byte in (self.functions[name], offset))
        return self.payload(time, SAMPLE, period, data)

    def end_block(self):
        return self.add("b")

    def write(self, path):
        with open(path, "wb") as file:
            text = "\n".join(self.lines) + "\n"
            subprocess.run([SCRIPTED_TRACE], input=text.encode(), stdout=file, check=True)


class Server:
    def __init__(self, process, address=None):
        self.process, self.said, self.address = process, "", address
        if not address:
            host, port = self.await_line(r"for Tracy on \[?([^\s\]]+)\]?:(\d+)").groups()
            self.address = host, int(port)

    def await_line(self, pattern):
        while line := self.process.stderr.readline():
            self.said += line
            if match := re.search(pattern, line):
                return match
        raise AssertionError(f"no line has {pattern}:\n{self.said}")

    def ask(self, line):
        """Returns when the program has answered."""
        self.process.stdin.write(f"{line}\n")
        self.process.stdin.flush()
        if not self.process.stdout.readline():
            raise AssertionError(self.process.stderr.read())


class TracyTest(FluoroTest):
    def spawn(self, *command):
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def start(self, command, *arguments, tracy="--tracy=0"):
        return Server(self.spawn(self.program, command, tracy, *arguments))

    def connect(self, server, version=82):
        viewer = Viewer(server.address, version)
        self.addCleanup(viewer.close)
        return viewer

    def assert_ends(self, server, status=0):
        self.assertEqual(server.process.wait(self.time_limit), status, server.said)
        server.said += server.process.stderr.read()
        self.assertNotRegex(server.said, "Sanitizer|runtime error")

    def view(self, script, *arguments, version=82):
        """The viewer once it has all. `self.said` is what fluoro printed."""
        if script:
            script.write(self.trace)
        server = self.start("view", *arguments)
        viewer = self.connect(server, version).finish()
        self.assert_ends(server)
        self.said = server.said
        return viewer
