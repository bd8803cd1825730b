"""`fluoro record prog.wasm`, in each engine."""

import os
import signal
import subprocess
import unittest

from guests import ENGINES, HOSTS, PROGRAMS, WASMER, GuestTest
from harness import NOT_FOUND, OLDER_TRACE, OWN_FAILURE

# What programs/counts.c does.
CALLS = {"fib": 1973, "branch": 10, "leaf": 20, "_start": 1}
SUM = "630\n"
TRAPPED = 134


class CommandTest(GuestTest):
    def setUp(self):
        super().setUp()
        self.compile("counts.c")
        self.temporary = self.folder / "temporary"
        self.temporary.mkdir()
        self.environment.update(TMPDIR=str(self.temporary))

    def test_all_passes_through_and_counts_are_exact_in_each_engine(self):
        (self.folder / "shared").mkdir()
        (self.folder / "shared" / "note").write_text("from a file")
        self.environment.update(OURS="inherited")
        options = ["-q", "--dir", "shared::/data", "--env", "GIVEN=a=b", "--env", "OURS"]
        for name, engine in ENGINES.items():
            with self.subTest(name):
                command = ["--engine", engine, *options, "prog.wasm", "--env", "two words", ""]
                done = self.record(*command, stdin="typed\n", status=3)
                shown = "[prog.wasm][--env][two words][]a=b inherited 0\ntyped\nfrom a file"
                self.assertEqual((done.stdout, done.stderr), (SUM + shown, "to stderr\n"))
                self.assert_calls(CALLS)
                self.assertEqual(self.assert_whole()["exit_status"], 3)
                self.assertEqual(list(self.temporary.glob("fluoro-*")), [])

    def test_counting_gives_the_same_counts_as_timing(self):
        self.record("prog.wasm", "exit", status=7)
        timed = self.calls()
        for engine in "node", WASMER:
            with self.subTest(engine):
                self.record("--engine", engine, "--clock", "none", "prog.wasm", "exit", status=7)
                self.assert_calls({**CALLS, "finish": 1, "exit": 1})
                self.assert_whole()
                if engine == "node":
                    self.assertEqual(self.calls(), timed)

    def test_hot_functions_are_counted_and_sampled_in_node(self):
        self.assemble("hot.wat")
        self.record("prog.wasm")
        self.assert_calls({"_start": 1, "step": 2_000_000, "catches": 20_000, "throws": 20_000})
        rows = {row["name"]: row for row in self.query("report")["functions"]}
        self.assertLess(rows["step"]["timed_calls"], rows["step"]["calls"])
        self.assertGreater(rows["step"]["samples"], 0)
        self.assert_whole()
        # Frames that a counted function's handler has unwound are over, and no others.
        self.assertIn(["_start", "rare", "last"], self.stacks())

    def test_imports_are_leaves_and_proc_exit_ends_the_open_calls(self):
        self.record("prog.wasm", "exit", status=7)
        self.assertRegex(self.timeline(), r" finish\(strcmp exit\(.* _Exit\(.*proc_exit\)+$")
        imports = [row for row in self.query("report")["functions"] if "wasi_snap" in row["name"]]
        self.assertGreater(len(imports), 2)
        self.assertEqual([row["self_ns"] for row in imports], [row["total_ns"] for row in imports])

    def test_a_trap_loses_nothing_in_node(self):
        done = self.record("prog.wasm", "fault", status=TRAPPED)
        self.assertIn("the guest trapped: memory access out of bounds", done.stderr)
        self.assert_calls({**CALLS, "finish": 1, "strcmp": 3})
        self.assert_whole()

    def test_through_wasi_an_abort_loses_nothing_and_another_trap_is_marked(self):
        failures = (*range(1, OWN_FAILURE), TRAPPED)
        self.record("--engine", WASMER, "prog.wasm", "abort", status=failures)
        self.assert_calls({**CALLS, "abort": 1})
        self.assert_whole()
        done = self.record("--engine", WASMER, "prog.wasm", "fault", status=failures)
        self.assertIn("before it could send its last events", done.stderr)
        info = self.query("info")
        self.assertFalse(info["complete"])
        self.assertGreater(info["lost_events"], 0)

    def test_node_survives_a_guest_that_grows_between_calls_to_wasi(self):
        self.record("prog.wasm", "grow")
        self.assert_calls({"write": 100})

    def test_a_guest_cannot_close_the_file_of_its_events(self):
        self.record("--engine", ENGINES["wasmtime"], "prog.wasm", "close")
        self.assert_calls({**CALLS, "close": 17})
        self.assert_whole()

    def test_a_signal_ends_the_guest_and_keeps_its_calls(self):
        for how, number in ("spin", signal.SIGTERM), ("read", signal.SIGINT):
            with (
                self.subTest(how),
                subprocess.Popen(
                    [self.program, "record", "-q", "prog.wasm", how],
                    cwd=self.folder,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
                ) as recorder,
            ):
                self.assertEqual(recorder.stdout.readline().decode(), SUM)
                recorder.send_signal(number)
                self.assertEqual(recorder.wait(self.time_limit), -number)
                # A machine so busy that node gets no time to answer must show in the trace.
                if self.query("info")["complete"]:
                    self.assert_calls({"fib": CALLS["fib"]})
                else:
                    self.assertGreater(self.query("info")["lost_events"], 0)

    def test_ctrl_c_during_a_write_neither_repeats_nor_loses_calls(self):
        option = f"--engine-option=--import={HOSTS / 'interrupt.mjs'}"
        for share in "0", "0.5", "1":
            with self.subTest(share):
                self.environment.update(WRITTEN=share)
                # Counts go out together, before the guest reads.
                self.record(option, "--clock", "none", "prog.wasm", "read", status=130)
                self.assertTrue(self.query("info")["complete"])
                self.assert_calls({"fib": CALLS["fib"], "_start": 1})

    def test_max_size_bounds_the_file(self):
        (self.folder / "deep.c").write_text(
            "__attribute__((noinline)) int fib(int n) { return n < 2 ? n : fib(n-1) + fib(n-2); }\n"
            "int main(int count, char **words) { return fib(31 + count) == 0; }\n"
        )
        self.compile(str(self.folder / "deep.c"))
        done = self.record("--clock", "exact", "--max-size", "256K", "prog.wasm")
        self.assertIn("stopped at --max-size", done.stderr)
        self.assertLessEqual(self.trace.stat().st_size, 256 * 1024)
        self.assertFalse(self.query("info")["complete"])

    def test_filters_choose_functions(self):
        self.record("-f", "[bl]*", "-f", "*.fd_write", "-x", "branch", "prog.wasm")
        expected = {"leaf": 20, "__imported_wasi_snapshot_preview1_fd_write": 1}
        self.assertEqual(self.calls(), expected)
        done = self.record("-f", "fob", "prog.wasm", status=OWN_FAILURE)
        self.assert_explains(done, "did you mean fib")
        self.assertEqual(done.stdout, "")

    def test_what_cannot_run_is_explained_and_keeps_the_older_trace(self):
        self.trace.write_bytes(OLDER_TRACE)
        self.assemble("exits.wat", output="library.wasm")
        for arguments, cause, status in [
            (["missing.wasm"], "no such file", NOT_FOUND),
            (["library.wasm"], "not a WASI command", OWN_FAILURE),
            (["--engine", "wasm3", "prog.wasm"], "not an engine", OWN_FAILURE),
            (["--engine", "./wasmer", "prog.wasm"], "install wasmer", OWN_FAILURE),
            (["--dir", "nowhere", "prog.wasm"], "folder nowhere", OWN_FAILURE),
            (["--dir", ".", "true"], "not a .wasm file", OWN_FAILURE),
            (["--kernel", "prog.wasm"], "is for machine code", OWN_FAILURE),
            (["--engine-option=--nonsense", "prog.wasm"], "node ended with status", OWN_FAILURE),
        ]:
            with self.subTest(arguments):
                self.assert_explains(self.record(*arguments, status=status), cause)
        self.environment.update(PATH=os.devnull)
        self.assert_explains(self.record("prog.wasm", status=OWN_FAILURE), "install node")
        self.assertEqual(self.trace.read_bytes(), OLDER_TRACE)
        self.assertEqual(list(self.temporary.iterdir()), [])


class LanguageTest(GuestTest):
    def test_cxx_has_exact_counts_and_demangled_names(self):
        self.compile("shapes.cpp")
        comparisons = int(self.record("prog.wasm").stdout)
        self.assert_calls(
            {
                "before(int, int)": comparisons,
                "shapes::Square::area() const": 100,
                "int shapes::twice<int>(int)": 100,
            }
        )

    def test_rust_has_exact_counts_and_demangled_names(self):
        # Debian's, for which there is a WASI library.
        rustc = ["/usr/bin/rustc", "--target=wasm32-wasi", "-Copt-level=0"]
        self.execute(*rustc, PROGRAMS / "words.rs", "-o", "prog.wasm")
        self.assertEqual(self.record("prog.wasm").stdout, "111\n" * 3)
        self.assert_calls({"words::collatz": 336, "<words::Word as core::fmt::Display>::fmt": 3})

    def test_dwarf_gives_names_where_the_name_section_is_gone(self):
        self.compile("shapes.cpp", "-g")
        module = self.folder / "prog.wasm"
        head, _, tail = module.read_bytes().rpartition(b"\x04name\x01")
        module.write_bytes(head + b"\x04gone\x01" + tail)
        self.record("prog.wasm")
        rows = {row["name"]: row for row in self.query("report")["functions"]}
        area = rows["shapes::Square::area() const"]
        self.assertEqual((area["calls"], area["line"]), (100, 14))
        self.assertTrue(area["file"].endswith("programs/shapes.cpp"))


if __name__ == "__main__":
    unittest.main()
