"""The options of `fluoro record` that a guest shares with machine code."""

import re
import signal
import subprocess
import unittest

from guests import ENGINES, PROGRAMS, WASMER, GuestTest
from harness import OWN_FAILURE

# What programs/phases.c does.
EARLY_CALLS = 400_000
LATE_CALLS = 10
# And programs/hot.wat.
HOT_CALLS = {"_start": 1, "step": 2_000_000, "catches": 20_000, "throws": 20_000}


class FlightTest(GuestTest):
    def setUp(self):
        super().setUp()
        self.compile("phases.c")

    def notes(self):
        return "\n".join(self.assert_whole()["notes"])

    def test_the_end_is_kept_under_its_callers_in_each_engine(self):
        for name, engine in ENGINES.items():
            with self.subTest(name):
                self.record("--engine", engine, "--last", "250ms", "prog.wasm")
                self.assertNotIn("early", self.calls())
                self.assert_calls({"late": LATE_CALLS})
                self.assertIn(["work", "late"], [stack[-2:] for stack in self.stacks()])
                self.assertIn("this is a flight recording", self.notes())

    def test_a_trigger_saves_the_whole_of_a_slow_call(self):
        self.record("--last", "1ms", "--trigger", "work>200ms", "prog.wasm")
        self.assert_calls({"work": 1, "early": EARLY_CALLS, "late": LATE_CALLS})
        self.assertIn("saved for 'work>200ms'", self.notes())
        self.record("--trigger", "late>100s", "-x", "early", "prog.wasm")
        self.assertIn("no trigger fired", self.notes())

    def test_a_limit_on_the_file_keeps_the_end(self):
        self.assemble("hot.wat")
        self.record("--last", "100s", "--max-size", "256K", "prog.wasm")
        self.assertLessEqual(self.trace.stat().st_size, 256 * 1024)
        self.assert_calls({"rare": 1, "last": 1})
        self.assertIn("left room only for the end", self.notes())

    def test_sigusr1_saves_what_would_be_forgotten(self):
        options = ["-q", "--last", "250ms", "-f", "early", "-f", "late"]
        with subprocess.Popen(
            [self.program, "record", *options, "prog.wasm", "wait"],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as recorder:
            self.assertEqual(recorder.stdout.readline(), b"waiting\n")
            recorder.send_signal(signal.SIGUSR1)
            recorder.stdin.close()
            self.assertEqual(recorder.wait(self.time_limit), 0)
        self.assertIn("early", self.calls())
        self.assert_calls({"late": LATE_CALLS})
        self.assertIn("saved for SIGUSR1", self.notes())

    def test_what_cannot_be_kept_is_explained(self):
        for options, cause in [
            (["--last", "1s", "--clock", "none"], "that it only counts"),
            (["--last", "1s", "--budget", "5%"], "leave out --budget"),
            (["--last", "1s", "--blocks", "work"], "leave out --blocks"),
            (["--trigger", "wrok>1s"], "did you mean work"),
        ]:
            self.assert_explains(self.record(*options, "prog.wasm", status=OWN_FAILURE), cause)


class BudgetTest(GuestTest):
    def setUp(self):
        super().setUp()
        self.assemble("hot.wat")

    def timed_calls(self, *options):
        self.record(*options, "prog.wasm")
        self.assert_calls(HOT_CALLS)
        self.assert_whole()
        return {row["name"]: row["timed_calls"] for row in self.query("report")["functions"]}

    def test_a_budget_times_few_calls_and_counts_all(self):
        # A hundredth of a percent pays for these only in minutes.
        self.assertLess(self.timed_calls("--clock", "exact", "--budget", "0.01%")["step"], 100_000)
        self.assertEqual(self.query("info")["clock"], "auto")

    def test_named_functions_are_timed_whatever_the_budget_and_the_clock(self):
        for option in "--budget=0.01%", "--clock=none":
            with self.subTest(option):
                timed = self.timed_calls(option, "--timed", "catches")
                self.assertEqual(timed["catches"], HOT_CALLS["catches"])
                self.assertLess(timed["step"], HOT_CALLS["step"] if "budget" in option else 1)

    def test_an_engine_that_cannot_time_only_some_functions_names_node(self):
        for options in ["--budget", "5%"], ["--clock", "none", "--timed", "last"]:
            done = self.record("--engine", WASMER, *options, "prog.wasm", status=OWN_FAILURE)
            self.assert_explains(done, "use --engine node")


class ArgumentsTest(GuestTest):
    def setUp(self):
        super().setUp()
        self.assemble("values.wat")

    def shown(self, specifications, *options):
        self.record(*options, *(f"--args={text}" for text in specifications), "prog.wasm")
        self.assert_whole()
        lines = self.fluoro("replay").stdout.replace(" [import]", "")
        return re.findall(r"\w+\(.*\)(?: -> .*)?|\w+ -> .*", lines)

    def test_values_have_the_types_of_the_module_or_those_written_in_each_engine(self):
        specifications = [
            "[nwjo]*",
            "close",
            "text(int)",
            "text(s=str)->hex",
            "bytes(buf[arg2],size)",
        ]
        expected = [
            "numbers(-1, -9007199254740993, 1.5, -0.1) -> -9007199254740993",
            "narrow(nan) -> nan",
            "wide(2.5) -> 2.5",
            "jumps(16) -> ? [tail call]",
            'text(s="hello") -> 0x10',
            "text(s=NULL) -> 0x0",
            'text(s="end"...) -> 0xfffd',
            "text(s=0xfffffff8 [unreadable]) -> 0xfffffff8",
            'bytes("hell", 4)',
            'bytes("", 0)',
            "others({...}, {...}, 3) -> {...}",
            "close(99) -> 8",
        ]
        for option in "--clock=auto", "--clock=none", "--budget=1%", "--last=100s":
            with self.subTest(option):
                self.assertEqual(self.shown(specifications, option), expected)
                self.assert_calls({"check": 5, "text": 4})
        self.assertEqual(self.shown(specifications, "--engine", ENGINES["wasmtime"]), expected)
        # wasmer has no tail calls.
        text = (PROGRAMS / "values.wat").read_text().replace("return_call", "call")
        self.assemble_text(text, "--debug-names")
        expected[expected.index("jumps(16) -> ? [tail call]")] = "jumps(16) -> 16"
        shown = self.shown(specifications, "--engine", WASMER)
        self.assertEqual(sorted(shown), sorted(expected))

    def test_a_written_type_that_does_not_fit_is_unknown(self):
        self.assertEqual(
            self.shown(["numbers(u8,float,double,int,int)->str[2]", "wide->int"]),
            ["numbers(255, ?, 1.5, ?, ?) -> 0xffdfffffffffffff [unreadable]", "wide -> ?"],
        )

    def test_every_call_of_a_hot_function_has_its_values(self):
        self.assemble("hot.wat")
        self.record("--args", "catches", "prog.wasm")
        self.assert_calls(HOT_CALLS)
        exported = self.fluoro("export", "--format", "csv", "-o", "-").stdout
        self.assertEqual(len(re.findall(r"catches.*\{", exported)), HOT_CALLS["catches"])

    def test_a_function_that_is_not_traced_is_explained(self):
        done = self.record("--args", "wide", "-x", "wide", "prog.wasm", status=OWN_FAILURE)
        self.assert_explains(done, "matches no function that is traced")


class BlocksTest(GuestTest):
    def runs(self, function):
        return [block["count"] for block in self.query("annotate", function)["blocks"]]

    def test_counts_are_exact_in_each_engine_and_with_each_clock(self):
        self.assemble("branches.wat")
        choices = [(engine, "exact") for engine in ENGINES.values()]
        for engine, clock in [*choices, ("node", "auto"), ("node", "none"), (WASMER, "none")]:
            with self.subTest(engine=engine, clock=clock):
                options = ["--engine", engine, "--clock", clock, "--blocks", "sort", "-f", "_start"]
                self.record(*options, "prog.wasm", status=5)
                self.assertEqual(self.runs("sort"), [100, 10, 80, 30, 70, 1, 0, 69])
                self.assert_calls({"sort": 100, "_start": 1})
                self.assert_whole()

    def test_handlers_are_counted_also_in_functions_too_hot_to_time(self):
        self.assemble("hot.wat")
        self.record("--blocks", "*", "prog.wasm")
        self.assertEqual(self.runs("step"), [16_000_000, 2_000_000])
        self.assertEqual(self.runs("catches"), [20_000, 1, 19_999])
        self.assert_calls(HOT_CALLS)

    def test_dwarf_gives_the_counts_their_lines(self):
        self.compile("phases.c", "-g")
        self.record("--clock", "none", "--blocks", "work", "prog.wasm")
        counts = {
            row["source"]: block["count"]
            for block in self.query("annotate", "work")["blocks"]
            for row in block["instructions"]
            if "source" in row
        }
        expected = {"early();": EARLY_CALLS, "getchar();": 0, "late();": LATE_CALLS}
        self.assertEqual({line: counts[line] for line in expected}, expected)
        self.assertRegex(self.fluoro("annotate", "work").stdout, r"bytes, by counters")


if __name__ == "__main__":
    unittest.main()
