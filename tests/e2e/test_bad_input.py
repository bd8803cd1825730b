#!/usr/bin/env python3
"""Bad input gets a message with the cause and the way out, and costs no older trace."""

import os
import struct
import unittest

from harness import (
    NOBODY,
    NOT_EXECUTABLE,
    NOT_FOUND,
    OLDER_TRACE,
    OWN_FAILURE,
    TREE_CALLS,
    FluoroTest,
)

CANNOT_RUN_OR_TRACE = (OWN_FAILURE, NOT_EXECUTABLE)

# Offsets in the ELF header.
E_MACHINE = 18
E_SHOFF = 40
EM_AARCH64 = 183

SYS_PTRACE = 101

TRACE_VERSION_OFFSET = 8
READERS = (("report",), ("replay",), ("info",), ("export", "--format", "folded", "-o", "-"))


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


class BadPrograms(FluoroTest):
    def setUp(self):
        super().setUp()
        self.prog = self.build("tree.c")
        self.older = {
            "trace.fluoro": OLDER_TRACE,
            "trace.fluoro.old": OLDER_TRACE + b" still",
        }
        for name, contents in self.older.items():
            (self.folder / name).write_bytes(contents)

    def assert_refused(self, done, cause):
        self.assert_explains(done, cause)
        self.assertEqual(done.stdout, "")
        traces = {path.name: path.read_bytes() for path in self.folder.glob("*trace.fluoro*")}
        self.assertEqual(traces, self.older)

    def test_no_program(self):
        self.assert_refused(self.record(status=OWN_FAILURE), "program")

    def test_an_unknown_option(self):
        self.assert_refused(self.record("--fast", "./prog", status=OWN_FAILURE), "--fast")

    def test_a_missing_program(self):
        for name in ("./absent", "absent-from-the-path"):
            self.assert_refused(self.record(name, status=NOT_FOUND), name)

    def test_a_program_that_is_not_executable(self):
        self.prog.chmod(0o644)
        self.assert_refused(self.record("./prog", status=NOT_EXECUTABLE), "permission|executable")

    def test_a_folder(self):
        (self.folder / "place").mkdir()
        self.assert_refused(self.record("./place", status=NOT_EXECUTABLE), "place")

    def test_a_script_has_its_interpreter_traced(self):
        self.prog.write_text("#!/usr/bin/lua5.4\nprint(6 * 7)\n")
        done = self.record("./prog")
        self.assertEqual(done.stdout, "42\n")
        self.assertRegex(done.stderr, "script|interpreter")
        self.assert_calls({"luaL_newstate": 1})

    def test_a_script_whose_interpreter_is_missing(self):
        self.prog.write_text("#!/absent/interpreter\n")
        done = self.record("./prog", status=(NOT_EXECUTABLE, NOT_FOUND))
        self.assert_refused(done, "/absent/interpreter")

    def test_a_32_bit_program(self):
        self.build("exit32.s", "-m32", "-nostdlib", "-static")
        self.assert_refused(self.record("./prog", status=CANNOT_RUN_OR_TRACE), "32-bit")

    def test_a_program_for_another_processor(self):
        overwrite(self.prog, E_MACHINE, struct.pack("<H", EM_AARCH64))
        self.assert_refused(self.record("./prog", status=CANNOT_RUN_OR_TRACE), "aarch64|x86-64")

    def test_a_program_that_is_cut_short(self):
        whole = self.prog.read_bytes()
        for size in (20, 100, 5000):
            with self.subTest(size):
                self.prog.write_bytes(whole[:size])
                done = self.record("./prog", status=CANNOT_RUN_OR_TRACE)
                self.assert_refused(done, "damaged|cut|truncated")

    def test_damage_that_the_kernel_ignores_only_costs_the_names(self):
        leaf = self.addresses()["leaf"]
        overwrite(self.prog, E_SHOFF, struct.pack("<Q", 1 << 40))
        self.assertEqual(self.record("./prog").stdout, self.execute("./prog").stdout)
        self.assert_calls({f"prog+{leaf:#x}": TREE_CALLS["leaf"]})

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file to another user")
    def test_a_setuid_program(self):
        self.become_ordinary_user()
        os.chown(self.prog, NOBODY - 1, NOBODY)
        self.prog.chmod(0o4755)
        self.assert_refused(self.record("./prog", status=CANNOT_RUN_OR_TRACE), "set-?u(ser-)?id")

    def test_ptrace_denied(self):
        wrapper = self.build("confine.c", output="confine"), f"deny:{SYS_PTRACE}", "--"
        # LeakSanitizer needs ptrace too.
        self.environment["ASAN_OPTIONS"] = "detect_leaks=0"
        done = self.execute(*wrapper, self.program, "record", "./prog", status=OWN_FAILURE)
        self.assert_refused(done, "ptrace")

    def test_an_output_in_a_missing_folder(self):
        done = self.record("-o", "absent/out.fluoro", "./prog", status=OWN_FAILURE)
        self.assert_refused(done, "absent/out.fluoro")

    def test_an_output_that_is_a_folder(self):
        (self.folder / "place").mkdir()
        self.assert_refused(self.record("-o", "place", "./prog", status=OWN_FAILURE), "place")
        self.assertTrue((self.folder / "place").is_dir())

    def test_an_output_in_a_read_only_folder(self):
        self.become_ordinary_user()
        self.folder.chmod(0o555)
        self.assert_refused(self.record("./prog", status=OWN_FAILURE), "trace.fluoro.*permission")


class BadTraces(FluoroTest):
    def assert_every_reader_refuses(self, cause):
        for reader in READERS:
            with self.subTest(reader[0]):
                done = self.fluoro(*reader, status=1)
                self.assert_explains(done, cause)
                self.assertEqual(done.stdout, "")

    def test_no_trace(self):
        self.assert_every_reader_refuses(r"trace\.fluoro")

    def test_a_file_that_is_no_trace(self):
        self.trace.write_text("no trace\n" * 100)
        self.assert_every_reader_refuses("not a fluoro trace")

    def test_a_trace_from_a_newer_version(self):
        self.record(self.build("tree.c"))
        newer = self.query("info")["format_version"] + 1
        overwrite(self.trace, TRACE_VERSION_OFFSET, struct.pack("<Ii", newer, ~newer))
        self.assert_every_reader_refuses("newer")

    def test_a_cut_trace_gives_what_is_whole_and_a_warning(self):
        self.record(self.build("threads.c", "-pthread"))
        whole = self.query("info")["calls"]
        os.truncate(self.trace, self.trace.stat().st_size * 3 // 4)
        self.assertIs(self.query("info")["complete"], False)
        self.assertIn(self.calls().total(), range(1, whole + 1))
        self.assertRegex(self.fluoro("report").stderr, "cut|damaged|incomplete")


if __name__ == "__main__":
    unittest.main()
