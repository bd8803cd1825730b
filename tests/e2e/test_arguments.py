"""record --args."""

import csv
import io
import json
import signal
import subprocess
import unittest

from harness import OWN_FAILURE, FluoroTest

WRITTEN = (
    "integers(i8, u16, int, uint, long, bool, char, hex) -> long",
    "reals(float,n=int,double,double,double,double,double,double,double,double)->float",
    "text(str)->str[3]",
    "bytes(buf[arg2],int)",
    "forward(_)->int",
    "twice->x32",
)


def options(*specs):
    return [word for spec in specs for word in ("--args", spec)]


class ArgumentsTest(FluoroTest):
    def exported(self, form):
        return self.fluoro("export", "--format", form, "-o", "-").stdout

    def values(self):
        """Of each call that has any, as the calls end."""
        rows = csv.DictReader(io.StringIO(self.exported("csv")))
        return [row["name"] + row["argument"] for row in rows if row["argument"]]

    def run_scene(self, scene, *arguments):
        expected = self.execute("./prog", scene).stdout
        self.assertEqual(self.record(*arguments, "./prog", scene).stdout, expected)
        return self.values()

    def test_written_types_show_registers_and_the_stack(self):
        self.build("values.c")
        for more in ([], ["--blocks", "*"], ["--clock", "coarse"], ["--libcalls"]):
            self.assertEqual(
                self.run_scene("each", *options(*WRITTEN), *more),
                [
                    r"integers(-1, 65535, -3, 4000000000, -5, true, '\n', 0xffffffffffffffff)"
                    " -> 4000065538",
                    "reals(0.1, n=7, 0.25, 3, 4, 5, 6, 7, 8, -1.5) -> 38.85",
                    "twice(...) -> 0x2a",
                    "forward(_) -> ? [tail call]",
                    r'text("a \"b\"\n\x1b[0m é \xff") -> "a \""...',
                    r'bytes("ab\x00\xff", 4)',
                ],
                more,
            )

    def test_dwarf_gives_names_and_types(self):
        for compiler, level in (("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")):
            with self.subTest(compiler=compiler, level=level):
                self.build("values.c", "-g", level, compiler=compiler)
                self.assertLessEqual(
                    {
                        r"integers(a=-1, b=65535, c=-3, d=4000000000, e=-5, f=true, g='\n', "
                        "h=18446744073709551615) -> 4000065538",
                        "reals(a=0.1, n=7, b=0.25, c=3, d=4, e=5, f=6, g=7, h=8, i=-1.5) -> 38.85",
                        "aggregates(pair={...}, large={...}, wide={...}, n=5, x=6.5) -> {...}",
                        "overlaid(n=11) -> {...}",
                        "straddled(bits={...}, n=12) -> 4620",
                        'variadic(format="%d", ...) -> 37',
                        "twice(n=21) -> 42",
                    },
                    set(self.run_scene("each", "--args", "*")),
                )

    def test_classes_take_the_places_that_the_abi_gives_them(self):
        for compiler, level in (("g++", "-O0"), ("g++", "-O2"), ("clang++", "-fstandalone-debug")):
            with self.subTest(compiler=compiler, level=level):
                self.build("values.cpp", "-g", level, compiler=compiler)
                found = self.run_scene("", *options("make", "Shape::Shape", "Shape::operator()"))
                self.assertRegex(
                    "\n".join(found),
                    r"make.*\(plain={...}, owner={...}, text={...}, last=7\) -> {...}\n"
                    r"Shape::Shape.*\(this=0x\w+, count=4\)\n"
                    r"Shape::operator.*\(this=0x\w+, scale=8\) -> 32",
                )

    def test_what_an_optimiser_has_moved_is_found_and_what_it_has_dropped_is_unknown(self):
        right = (
            r"drops_first.*\(unused=(7|\?), k=41\) -> (4|\?)",
            r"gets_constant.*\(always=(7|\?), k=41\) -> (6|\?)",
            r"reads_through.*\(first=(0x\w{5,}|\?), second=(0x\w{5,}|\?), k=41\) -> (8|\?)",
            r"result_is_dropped.*\(k=41\) -> (12345|\?)",
            r"ignores_first.*\(unused=(7|\?), k=41\) -> 4",
            r"overwrites_first.*\(first=(7|\?), k=41\) -> 4",
            r"after_empty.*\({...}, k=41\) -> 4",
            r"after_string.*\(text={...}, k=41\) -> 9",
        )
        names = [pattern.partition(".")[0] for pattern in right]
        for compiler, *flags in (
            ("g++", "-O2", "-gsplit-dwarf"),
            ("clang++-14", "-O2"),
            ("clang++-19", "-O0"),
            ("clang++-19", "-O3", "-gsplit-dwarf"),
        ):
            with self.subTest(compiler=compiler, flags=flags):
                self.build("optimised.cpp", "-g", *flags, compiler=compiler)
                for call, pattern in zip(self.run_scene("", *options(*names)), right, strict=True):
                    self.assertRegex(call, f"^{pattern}$")

    def test_bad_pointers_are_shown_and_do_no_harm(self):
        self.build("values.c")
        self.assertEqual(
            self.run_scene("bad", *options("text(str[4])", "bytes(buf[arg2],int)")),
            [
                "text(NULL)",
                "text(0x8 [unreadable])",
                "text(0xffffffffffffffff [unreadable])",
                'text("xxxx"...)',
                'text("xxx"...)',
                'bytes("xx"..., 6)',
                f'bytes("{"x" * 128}"..., -1)',
                'bytes("", 0)',
                'text("xx")',
            ],
        )

    def test_memory_that_another_thread_takes_away_does_no_harm(self):
        self.build("values.c")
        self.assertEqual(len(self.run_scene("race", "--args", "bytes(buf[arg2],int)")), 50000)

    def test_no_pointer_is_followed_under_seccomp(self):
        self.build("values.c")
        self.assertEqual(self.run_scene("confine", "--args", "text(str)"), ["text(0x8 [not read])"])

    def test_each_call_keeps_its_values_among_signals_and_under_a_budget(self):
        self.build("values.c")
        found = self.run_scene("signals", "--args", "twice(int)->int", "--budget", "1%")
        self.assertIn("twice(-14) -> -28", found)
        self.assertEqual(len(found), self.calls()["twice"])
        own = [call for call in found if call != "twice(-14) -> -28"]
        self.assertTrue(own == [f"twice({n}) -> {2 * n}" for n in range(50000)])

    def test_replay_and_the_exports_show_them(self):
        self.build("values.c", "-g")
        self.record(*options("twice(hex)", "twice"), "./prog")
        self.assertRegex(self.fluoro("replay").stdout, r"(?m) twice\(n=21\) -> 42( \[.*)?$")
        events = json.loads(self.exported("chrome"))["traceEvents"]
        (shown,) = [e["args"] for e in events if e["name"] == "twice" and "args" in e]
        self.assertEqual((shown["arguments"], shown["result"]), ("n=21", "42"))
        self.assertEqual((shown["values"], shown["returned"]), ({"n": 21}, 42))
        self.assertRegex(self.exported("perfetto"), r"(?s)arguments..n=21.*result..42")

    def test_every_value_keeps_its_type(self):
        self.build("values.c", "-g")
        self.record("--args", "*", "./prog")
        rows = list(csv.DictReader(io.StringIO(self.exported("csv"))))
        types = {
            type(value) for row in rows for value in json.loads(row["values"] or "{}").values()
        }
        self.assertLessEqual({int, float, bool, str, type(None)}, types)
        self.assertIn("42", [row["returned"] for row in rows if row["name"] == "twice"])

    def test_an_attached_process_shows_them(self):
        self.build("values.c", "-g")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        common = {"cwd": self.folder, "env": self.environment, "text": True, **pipes}
        with subprocess.Popen(["./prog", "attach"], **common) as server:
            self.addCleanup(server.kill)
            self.assertEqual(server.stdout.readline(), "0\n")
            command = [self.program, "record", "-p", str(server.pid), "--args", "text"]
            with subprocess.Popen([*command, "--libcalls"], **common) as recorder:
                self.assertIn("attached", recorder.stderr.readline())
                print("hello", file=server.stdin, flush=True)
                answer = server.stdout.readline()
                recorder.send_signal(signal.SIGINT)
                recorder.communicate()
            self.assertEqual((answer, server.communicate("hi\n")[0]), ("12\n", "6\n"))
        self.assertEqual(self.values(), [r'text(string="hello\n") -> "hello\n"'])
        self.assert_calls({"strlen": 1, "write": 0})

    def test_a_bad_specification_gets_a_caret_before_anything_starts(self):
        # The bar stands before the fault.
        for marked, cause in {
            "f(int,|strr)": "did you mean str",
            "f(int|": r"expected , or \)",
            "f(int,|)": "expected a type",
            "é(int)->|": "expected a type",
            "f(int) |x": "expected -> or the end",
            "f|)": "expected ->",
            "|(int)": "name of a function",
            "f(buf|)": "needs a",
            "f(str[|99999999999999999999])": "from 1 to 1024",
            "f(buf[|arg3],int)": "no integer argument",
            "f(buf[|arg1])": "no integer argument",
            "f(int)->buf[|arg1]": "gone",
            "f(int,|void)": "can't be void",
            "f(str[1024],str[1024],|str)": "2048 bytes",
            "f(" + "int," * 16 + "|int)": "at most 16",
        }.items():
            spec = marked.replace("|", "")
            done = self.record("--args", spec, "touch", "ran", status=OWN_FAILURE)
            self.assert_explains(done, cause)
            self.assertIn(f"\n  {spec}\n  {' ' * marked.index('|')}^\n", done.stderr)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_specification_that_is_of_no_use_is_refused(self):
        self.build("values.c")
        for arguments, cause in (
            (["--args", "twise(int)"], "matches no function\n.*twice"),
            (["--args", "twice"], "no debug information"),
            (["--args", "twice(int)", "-x", "twice"], "no function that is traced"),
        ):
            done = self.record(*arguments, "./prog", status=OWN_FAILURE)
            self.assert_explains(done, cause)
            self.assertEqual(done.stdout, "")


if __name__ == "__main__":
    unittest.main()
