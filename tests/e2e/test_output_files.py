"""No command destroys a file that it was not meant to replace."""

import subprocess
import unittest

from harness import NOT_FOUND, OWN_FAILURE, TREE_CALLS, FluoroTest


class OutputFiles(FluoroTest):
    def setUp(self):
        super().setUp()
        self.build("tree.c")

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def assert_refused(self, cause, *command, status=OWN_FAILURE):
        before = self.files()
        done = self.fluoro(*command, status=status)
        self.assert_explains(done, cause)
        self.assertEqual((done.stdout, self.files()), ("", before))

    def test_a_run_that_fails_late_leaves_both_older_traces_and_keeps_its_own_beside_them(self):
        self.build("plugin.c", "-shared", "-fPIC", output="libgone.so")
        self.build("tree.c", "-Wl,--no-as-needed", "-L.", "-lgone", output="needy")
        for _ in range(3):
            self.record("./prog")
        before = self.files()
        self.assertEqual(
            {name for name in before if "trace" in name}, {"trace.fluoro", "trace.fluoro.old"}
        )
        for status, *arguments in (
            (NOT_FOUND, "./needy"),
            (OWN_FAILURE, "-f", "main", "-f", "typo", "sh", "-c", "./prog"),
        ):
            summary = self.record(*arguments, status=status).stderr
            self.assertIn(f"wrote {self.trace}.new", summary)
            after = self.files()
            del after["trace.fluoro.new"]
            self.assertEqual(after, before)
        self.assert_calls({"main": 1}, "trace.fluoro.new")

    def test_a_file_that_is_no_trace_is_left_alone(self):
        (self.folder / "notes").write_text("precious")
        self.assert_refused("notes is no trace", "record", "-o", "notes", "echo", "ran")
        self.record("./prog")
        (self.folder / "trace.fluoro.old").write_text("precious")
        self.assert_refused("old, which is no", "record", "echo", "ran")

    def test_an_empty_file_is_taken_and_displaces_nothing(self):
        self.record("-o", "trace.fluoro.old", "./prog")
        self.trace.touch()
        self.record("true")
        self.assert_calls(TREE_CALLS, "trace.fluoro.old")

    def test_of_recorders_that_start_at_once_one_gets_the_file(self):
        recorders = [
            subprocess.Popen(
                [self.program, "record", "-o", name, "cat"],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            for name in ("trace.fluoro", "./trace.fluoro", self.trace)
        ]
        self.wait_until(lambda: sum(each.poll() is None for each in recorders) <= 1)
        self.record("-o", "other.fluoro", "./prog")
        self.assert_explains(
            self.fluoro("view", "-o", self.trace, "other.fluoro", status=1), "being"
        )
        said = "".join(each.communicate()[1] for each in recorders)
        self.assertEqual((said.count("wrote"), said.count("another fluoro is recording")), (1, 2))
        self.record("./prog")

    def test_an_export_or_a_page_replaces_no_program_and_no_trace_however_damaged(self):
        self.record("./prog")
        (self.folder / "cut").write_bytes(self.trace.read_bytes()[:10])
        for command in ("export", "--format", "csv"), ("view",):
            self.assert_refused("is a program", *command, "-o", "prog", status=1)
            self.assert_refused("is a trace", *command, "-o", "cut", status=1)

    def test_an_export_by_its_default_name_replaces_only_an_export(self):
        self.record("./prog")
        for form, name in ("chrome", "trace.json"), ("csv", "trace.csv"):
            for _ in range(2):
                self.fluoro("export", "--format", form)
            (self.folder / name).write_text("precious")
            self.assert_refused("is no export", "export", "--format", form, status=1)


if __name__ == "__main__":
    unittest.main()
