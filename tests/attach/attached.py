"""Starts processes to attach to, and looks into them."""

import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import FluoroTest

HERE = Path(__file__).resolve().parent


def mappings(pid):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, access, _, _, _, *path = line.split()
        start, end = (int(address, 16) for address in span.split("-"))
        yield start, end, access, "".join(path[:1])


def code_of(pid):
    """The bytes of all its code that came from a file or the kernel, by path."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return {
            path: (memory.seek(start), memory.read(end - start))
            for start, end, access, path in mappings(pid)
            if "x" in access and path.startswith(("/", "[vdso"))
        }


class AttachTest(FluoroTest):
    def spawn(self, *command, **options):
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, text=True, **self.identity, **options
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def start(self, *flags, through=()):
        """Starts busy.c, and gives its process id as it knows it."""
        self.execute("gcc", "-O2", "-D_GNU_SOURCE", HERE / "busy.c", *flags, "-o", "prog")
        self.busy = self.spawn(*through, "./prog", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return int(self.busy.stdout.readline())

    def tell(self, command):
        self.busy.stdin.write(f"{command}\n")
        self.busy.stdin.flush()
        return int(self.busy.stdout.readline())

    def attach(self, pid, *options):
        recorder = self.spawn(
            self.program, "record", "-p", str(pid), *options, stderr=subprocess.PIPE
        )
        self.assertRegex(recorder.stderr.readline(), "attached to .* pause of")
        return recorder

    @contextmanager
    def attached(self, pid, *options):
        recorder = self.attach(pid, *options)
        yield
        recorder.send_signal(signal.SIGINT)
        self.summary = recorder.stderr.read()
        self.assertEqual(recorder.wait(self.time_limit), 0, self.summary)

    def assert_code_is(self, pid, before):
        after = code_of(pid)
        self.assertEqual([path for path in before if before[path] != after[path]], [])
