"""What the soak tests share: a bounded run, and what must hold of every trace."""

import atexit
import fnmatch
import shutil
import tempfile

from harness import FluoroTest

PATH = "/usr/bin:/bin:/usr/sbin"

# One for all tests, so that libc is planned once and the cache is soaked as well.
CACHE = tempfile.mkdtemp(prefix="fluoro-soak-")
atexit.register(shutil.rmtree, CACHE)


class SoakTest(FluoroTest):
    def setUp(self):
        super().setUp()
        self.work = self.folder / "work"
        self.tracer = (self.program, "record", "--quiet", "-o", self.trace, "--")
        self.environment = {
            "PATH": PATH,
            "HOME": str(self.work),
            "LC_ALL": "C.UTF-8",
            "XDG_CACHE_HOME": CACHE,
        }

    def execute_in_work(self, *command, status=0):
        """`timeout` ends a hang with all of its process group, before the harness gives up."""
        limit = ("timeout", "--signal=KILL", str(self.time_limit - 5))
        return self.execute(*limit, "env", "--chdir", self.work, *command, status=status)

    def has_calls_in(self, module):
        ran = {row["module"] for row in self.query("report")["functions"] if row["calls"]}
        return fnmatch.filter(ran, module)

    def assert_whole_trace(self, module):
        info = self.query("info", "--verify")
        self.assertEqual((info["complete"], info["lost_events"]), (True, 0), info["notes"])
        self.assertTrue(self.has_calls_in(module), f"no calls in {module}: {info['notes']}")
        print(f"{info['calls']:,} calls", end=" ", flush=True)
