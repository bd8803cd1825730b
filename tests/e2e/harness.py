"""Runs fluoro as a user would, each test in a folder and with a cache of its own."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]
FLUORO = Path(os.environ.get("FLUORO", REPOSITORY / "build" / "fluoro")).resolve()

# Only there to end a hang.
TIME_LIMIT_SECONDS = 120
NOBODY = 65534

OWN_FAILURE = 125
NOT_EXECUTABLE = 126
NOT_FOUND = 127

# As much of a trace as makes `record` take it for one.
OLDER_TRACE = b"\x89FLUORO\nolder"

# What programs/tree.c does.
TREE_CALLS = {
    "main": 1,
    "branch": 10,
    "leaf": 37,
    "recurse": 4,
    "choose": 8,
    "rare": 1,
    "forward": 1,
    "by_pointer": 1,
}


class FluoroTest(unittest.TestCase):
    maxDiff = None
    time_limit = TIME_LIMIT_SECONDS

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="fluoro-test-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()
        self.trace = self.folder / "trace.fluoro"
        self.cache = self.folder / "cache"
        self.program = FLUORO
        self.identity = {}
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("DEBUGINFOD_")}
        self.environment.update(XDG_CACHE_HOME=str(self.cache), HOME=str(self.folder), LC_ALL="C")

    def become_ordinary_user(self):
        """For the commands that follow. Root may write anywhere and trace anything."""
        if os.geteuid() != 0:
            return
        self.program = shutil.copy(FLUORO, self.folder)
        for path in [self.folder, *self.folder.rglob("*")]:
            os.chown(path, NOBODY, NOBODY)
        self.identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}

    def require(self, *probes):
        """Skips unless the machine permits these things of machine.py, to whoever runs fluoro."""
        for probe in probes:
            if obstacle := probe(self.identity):
                self.skipTest(obstacle)

    def wait_until(self, condition, describe=lambda: "it hangs", every=0.02):
        """Gives the condition's first true result."""
        deadline = time.monotonic() + self.time_limit
        while not (result := condition()):
            if time.monotonic() > deadline:
                self.fail(describe())
            time.sleep(every)
        return result

    def execute(self, *command, status=0, stdin=""):
        """`status` is what it must end with: one value or several."""
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            input=stdin,
            capture_output=True,
            errors="replace",
            timeout=self.time_limit,
            check=False,
            **self.identity,
        )
        allowed = status if isinstance(status, tuple) else (status,)
        self.assertIn(done.returncode, allowed, f"{command}:\n{done.stderr}")
        self.assertNotRegex(done.stderr, "Sanitizer|runtime error")
        return done

    def build(self, source, *flags, output="prog", compiler=None):
        compiler = compiler or ("g++" if source.endswith(".cpp") else "gcc")
        self.execute(compiler, "-O2", HERE / "programs" / source, *flags, "-o", output)
        return self.folder / output

    def addresses(self, file="prog"):
        """Of the functions, by name, according to nm."""
        rows = map(str.split, self.execute("nm", "--defined-only", file).stdout.splitlines())
        return {name: int(address, 16) for address, kind, name in rows if kind in "tT"}

    def build_id(self):
        return re.search(r"Build ID: (\w+)", self.execute("readelf", "--notes", "prog").stdout)[1]

    def fluoro(self, *arguments, **options):
        return self.execute(self.program, *arguments, **options)

    def record(self, *arguments, **options):
        return self.fluoro("record", *arguments, **options)

    def query(self, *arguments):
        return json.loads(self.fluoro(*arguments, "--format", "json").stdout)

    def counted_rows(self, *arguments):
        """Without the functions that only samples saw, which differ from run to run."""
        return [row for row in self.query("report", *arguments)["functions"] if row["counted"]]

    def calls(self, *arguments):
        counts = Counter()
        for row in self.counted_rows(*arguments):
            counts[row["name"]] += row["calls"]
        return counts

    def stacks(self):
        """Of the timed calls, without what samples add."""
        folded = self.fluoro("export", "--format", "folded", "--raw", "-o", "-").stdout
        return [line.rpartition(" ")[0].split(";") for line in folded.splitlines()]

    def assert_calls(self, expected, *arguments):
        calls = self.calls(*arguments)
        self.assertEqual({name: calls[name] for name in expected}, expected)

    def assert_tree(self, drawing, stacks=None):
        """The paths from the drawing's first function on are exactly those that it shows."""
        lines = drawing.strip("\n").rstrip().splitlines()
        margin = len(lines[0]) - len(lines[0].lstrip())
        expected, path = set(), []
        for line in lines:
            depth = (len(line) - len(line.lstrip()) - margin) // 2
            path[depth:] = [line.strip()]
            expected.add(" > ".join(path))
        root = path[0]
        stacks = self.stacks() if stacks is None else stacks
        found = {" > ".join(stack[stack.index(root) :]) for stack in stacks if root in stack}
        self.assertEqual(found, expected)

    def assert_explains(self, done, cause):
        """The message names the cause, and gives the way out on an indented line below it."""
        self.assertRegex(done.stderr, re.compile(cause, re.IGNORECASE))
        self.assertRegex(done.stderr, r"(?m)^fluoro: .*\n +\S")
