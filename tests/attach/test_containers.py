"""Programs that have other ids, files and users than the recorder."""

import os
import re
import shutil
import unittest
from pathlib import Path

import machine
from attached import HERE, AttachTest
from harness import NOBODY, OWN_FAILURE, TREE_CALLS

UNSHARE = "unshare", "--map-root-user", "--pid", "--fork"
AS_NOBODY = "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"
# ioctl(NS_GET_PID_FROM_PIDNS), which Linux before 6.11 lacks.
NO_TRANSLATION = "deny:16:0x8004b706"


class Ids(AttachTest):
    def setUp(self):
        super().setUp()
        self.require(machine.namespaces)
        self.execute("gcc", "-O2", "-D_GNU_SOURCE", HERE / "brood.c", "-o", "prog")

    def assert_has_each_task(self, done):
        said = {tuple(map(int, line.split("/task/"))) for line in done.stdout.splitlines()}
        info = self.query("info")
        found = {(thread["pid"], thread["tid"]) for thread in info["threads"]}
        self.assertEqual(len(said), 31)
        self.assertEqual(said - found, set())
        self.assertNotIn(0, {number for ids in found for number in ids})
        self.assertEqual((info["lost_events"], info["untraced"]), (0, []))
        self.assert_calls({"say_id": 31})

    def test_brief_tasks_go_by_their_outer_ids(self):
        self.assert_has_each_task(self.record(*UNSHARE, "./prog"))

    def test_in_namespaces_that_the_program_makes(self):
        self.assert_has_each_task(self.record("unshare", "--map-root-user", "./prog", "nested"))

    def test_in_nested_namespaces_where_the_kernel_translates_no_id(self):
        confine = self.build("confine.c", output="confine")
        command = self.program, "record", *UNSHARE, "./prog", "nested"
        self.assert_has_each_task(self.execute(confine, NO_TRANSLATION, "--", *command))

    def test_a_recorder_beside_the_wrong_proc_says_so(self):
        done = self.execute(*UNSHARE, self.program, "record", "./prog", status=OWN_FAILURE)
        self.assert_explains(done, "another PID namespace")

    def test_time_off_the_processor_of_a_thread_that_starts_after_the_attach(self):
        self.require(machine.attaching, machine.context_switches)
        self.assertEqual(self.start(through=(*UNSHARE, "--kill-child")), 1)
        pid = int(Path(f"/proc/{self.busy.pid}/task/{self.busy.pid}/children").read_text())
        with self.attached(pid):
            for command in "fork", "work", "work":
                self.tell(command)
        child = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        rows = self.counted_rows("--thread", str(child))
        self.assertGreater(sum(row["off_cpu_ns"] for row in rows), 0)


class Roots(AttachTest):
    def make_root(self):
        """With a stripped /app/prog, its debug file beside it, and its libraries, but no /proc."""
        self.build("tree.c", "-g")
        self.become_ordinary_user()
        self.require(machine.namespaces)
        self.execute("objcopy", "--only-keep-debug", "prog", "prog.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=prog.debug", "prog")
        root = self.folder / "root"
        for library in re.findall(r"/\S+", self.execute("ldd", "prog").stdout):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
        (root / "app").mkdir()
        shutil.move(self.folder / "prog", root / "app")
        shutil.move(self.folder / "prog.debug", root / "elsewhere")
        (root / "app" / "prog.debug").symlink_to("/elsewhere")

    def assert_all_was_traced(self):
        self.assert_calls(TREE_CALLS)
        self.assertEqual(self.query("info")["untraced"], [])

    def test_chroot(self):
        self.make_root()
        self.record("unshare", "--map-root-user", "--root=root", "/app/prog")
        self.assert_all_was_traced()

    def test_bubblewrap(self):
        self.make_root()
        self.record("bwrap", "--unshare-all", "--ro-bind", "root", "/", "/app/prog")
        self.assert_all_was_traced()
        (main,) = (row for row in self.counted_rows() if row["name"] == "main")
        self.assertRegex(main["file"], "tree.c$")

    def test_a_change_of_user(self):
        self.require(machine.root)
        self.build("tree.c")
        self.folder.chmod(0o755)
        self.record(*AS_NOBODY, "./prog")
        self.assert_all_was_traced()

    def test_a_setuid_program_is_traced_where_the_sandbox_ignores_that(self):
        self.require(machine.root)
        self.become_ordinary_user()
        program = self.build("tree.c")
        os.chown(program, NOBODY - 1, NOBODY)
        program.chmod(0o4755)
        self.record("setpriv", "--no-new-privs", program)
        self.assert_all_was_traced()

    def test_root_traces_a_setgid_program_with_its_privilege(self):
        self.require(machine.root)
        program = shutil.copy("/usr/bin/id", self.folder)
        os.chown(program, 0, NOBODY)
        os.chmod(program, 0o2755)
        self.assertEqual(self.record(program, "-g").stdout, self.execute(program, "-g").stdout)
        self.assertGreater(self.calls().total(), 0)


if __name__ == "__main__":
    unittest.main()
