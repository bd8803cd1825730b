#!/usr/bin/env python3
"""A full disk harms neither the program nor the trace, and fluoro leaves nothing lying about."""

import resource
import shutil
import stat
import subprocess
import unittest

from harness import FLUORO, OWN_FAILURE
from victim import VictimTest

ROOM_BYTES = 256 << 10
OWN_MOUNTS = ("unshare", "--user", "--map-root-user", "--mount")

needs_own_mounts = unittest.skipIf(
    subprocess.run([*OWN_MOUNTS, "true"], capture_output=True, check=False).returncode,
    "this system permits no mount namespace",
)


class FullDisk(VictimTest):
    def assert_ran_on(self, done, cause):
        self.assertEqual(done.stdout, "right\n", done.stderr)
        self.assert_explains(done, cause)

    def on_small_disk(self, script, status):
        self.tell_to_stop()
        (self.folder / "small").mkdir()
        script = f"mount -t tmpfs -o size={ROOM_BYTES} none small || exit; {script}"
        return self.execute(*OWN_MOUNTS, "sh", "-c", script, self.program, status=status)

    @needs_own_mounts
    def test_the_disk_fills_up(self):
        script = (
            '"$0" record --clock exact -o small/t ./victim state; ended=$?; cp small/t trace.fluoro'
        )
        done = self.on_small_disk(f"{script}; exit $ended", OWN_FAILURE)
        self.assert_ran_on(done, "no space")
        self.assertRegex(done.stderr, f"calls +{self.query('info')['calls']:,} in")
        self.assert_cut_short(at_least=1)

    @needs_own_mounts
    def test_the_plan_cache_is_on_a_full_disk(self):
        self.environment["XDG_CACHE_HOME"] = str(self.folder / "small")
        done = self.on_small_disk('cat /dev/zero >small/filler; "$0" record ./victim state', 0)
        self.assertEqual(done.stdout, "right\n")
        calls = self.calls()
        self.assertEqual(calls["even"] + calls["odd"], sum(t.entered for t in self.tallies()))

    def test_no_byte_can_be_written(self):
        self.tell_to_stop()
        done = self.record("-o", "/dev/full", "./victim", "state", status=OWN_FAILURE)
        self.assert_ran_on(done, "no space")

    def test_the_recorder_meets_a_limit_on_file_size(self):
        with self.recording() as recorder:
            self.wait_until(self.tallies)
            limit = self.trace.stat().st_size + ROOM_BYTES
            resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (limit, limit))
            self.tell_to_stop()
            streams = recorder.communicate(timeout=self.time_limit)
        self.assert_ran_on(subprocess.CompletedProcess([], 0, *streams), "too large")
        self.assert_cut_short(at_least=1)

    def test_a_limit_too_low_for_the_shared_memory_is_refused_before_the_program_runs(self):
        self.tell_to_stop()
        limited = ("prlimit", f"--fsize={ROOM_BYTES}", self.program)
        done = self.execute(*limited, "record", "./victim", "state", status=OWN_FAILURE)
        self.assert_explains(done, "ulimit -f")
        self.assertEqual(self.tallies(), [])


class Footprint(VictimTest):
    @needs_own_mounts
    def test_nothing_is_left_in_shared_folders(self):
        # They are empty ones of our own, with the test's folder mounted back in its place.
        script = """
            mount -t tmpfs none /tmp && mount -t tmpfs none /dev/shm && mkdir -p "$PWD" &&
                mount --no-canonicalize --bind . "$PWD" && cd "$PWD" || exit
            list() { find /tmp /dev/shm -path "$PWD" -prune -o -print; }
            list >before
            ./fluoro record sh -c "$0" | cat
            list | diff before -
        """
        shutil.copy(FLUORO, self.folder)
        self.environment.pop("TMPDIR", None)
        for ending in ("true", "kill -KILL $$", "kill -KILL $PPID; /bin/true"):
            with self.subTest(ending):
                self.execute(*OWN_MOUNTS, "sh", "-c", script, f"/bin/true; {ending}")
                self.assertEqual(list(self.folder.glob(".*")), [])

    def test_traces_and_plans_are_private_whatever_the_umask(self):
        self.execute("sh", "-c", 'umask 0; "$0" record true && "$0" record true', self.program)
        plans = [path for path in self.cache.rglob("*") if not path.is_symlink()]
        self.assertTrue(any(path.is_file() for path in plans))
        for path in [self.trace, self.folder / "trace.fluoro.old", *plans]:
            self.assertEqual(path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), 0, path)


if __name__ == "__main__":
    unittest.main()
