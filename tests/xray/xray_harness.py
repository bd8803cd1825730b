"""Builds programs with XRay sleds, and links them with LLVM's runtime, with ours or with none."""

import csv
import json
import os
import shlex
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from harness import FLUORO, FluoroTest

PROGRAMS = Path(__file__).resolve().parent / "programs"
VERSIONS = (14 if shutil.which("clang-14") else 17, 19)
OURS = ("shared", "static")

ONLY_MARKED = ("-fxray-instrument", "-fxray-instruction-threshold=100000", "-fxray-ignore-loops")
# Events need -O0: above that, both compilers can get their arguments wrong.
LEVELS = {"calls.c": "-O2", "racing.cpp": "-O2", "unwinding.cpp": "-O2"}
LEVELS |= {"registers.cpp": "-Os", "skipping.cpp": "-Os"}

CALLS_TREE = """
    work
      recurse
{recursion}
      forward
{tail}leaf
      logged
        leaf
      empty
"""
RECURSION = "\n".join(" " * (8 + 2 * depth) + "recurse" for depth in range(9))
EVENTS = "main( first step( ) 7:second logged(1234567890123 inside ) last )"
SKIPPING = (
    "main( through( thrower( ) ) after( ) through( jumper( ) ) after( ) "
    "maybe( {taken} maybe( after( ) ) only_if( {taken} only_if( ) )"
)

OBJECTS = tempfile.TemporaryDirectory(prefix="fluoro-test-")


class XRayTest(FluoroTest):
    def setUp(self):
        super().setUp()
        for name in [name for name in os.environ if name.startswith(("XRAY_", "FLUORO"))]:
            del self.environment[name]
        self.environment["PKG_CONFIG_PATH"] = str(FLUORO.parent / "pkgconfig")

    def object_of(self, source, version):
        path = Path(OBJECTS.name) / f"{Path(source).name}-{version}.o"
        if not path.exists():
            flags = (LEVELS.get(source, "-O0"), *ONLY_MARKED)
            self.execute(f"clang-{version}", *flags, "-c", PROGRAMS / source, "-o", path)
        return path

    def libraries(self, *options):
        return shlex.split(self.execute("pkg-config", "--libs", *options, "fluoro-xray").stdout)

    def link(self, source, version, runtime, *flags):
        """Makes ./prog. `runtime` is "llvm", "shared", "static" or "none"."""
        if runtime == "llvm":
            flags = (*flags, "-fxray-instrument")
        elif runtime == "shared":
            flags = (*flags, *self.libraries())
        elif runtime == "static":
            flags = (*flags, "-Wl,-Bstatic", *self.libraries("--static"), "-Wl,-Bdynamic")
        self.execute(f"clang++-{version}", self.object_of(source, version), *flags, "-o", "prog")

    def each(self, source, runtimes=OURS):
        """Links ./prog in each way in turn. A failure's message says which."""
        for version in VERSIONS:
            for runtime in runtimes:
                self.link(source, version, runtime)
                self.trace.unlink(missing_ok=True)
                yield self.subTest(clang=version, runtime=runtime), version

    def run_with(self, options, *command):
        return self.execute("env", f"XRAY_OPTIONS={options}", *command)

    def counted_by_llvm(self, source, version):
        """The calls by name, from LLVM's runtime and `llvm-xray account`."""
        self.link(source, version, "llvm")
        options = "patch_premain=true xray_mode=xray-basic"
        self.run_with(options, "XRAY_BASIC_OPTIONS=func_duration_threshold_us=0", "./prog")
        [log] = self.folder.glob("xray-log.*")
        tool = f"llvm-xray-{version}"
        self.execute(tool, "convert", "--sort", "--output-format=raw", "--output=sorted", log)
        account = (tool, "account", "--format=csv", "--instr_map=prog", "sorted")
        rows = csv.DictReader(self.execute(*account).stdout.splitlines())
        counts = Counter({row["function"].strip(): int(row["count"]) for row in rows})
        log.unlink()
        self.assertEqual(counts["leaf"], 4014)
        return counts

    def timeline(self, names=None):
        """From main on, as words: `f(` and `)` around a call, `f(argument`, `text`, `type:text`."""
        exported = self.fluoro("export", "--format", "chrome", "-o", "-").stdout
        words, depth = [], 0
        for event in json.loads(exported)["traceEvents"]:
            details = event.get("args", {})
            name = (names or {}).get(event.get("name"), event.get("name"))
            if event["ph"] == "B" and (depth or name == "main"):
                words.append(f"{name}({details.get('argument', '')}")
                depth += 1
            elif event["ph"] == "E" and depth:
                words.append(")")
                depth -= 1
            elif event.get("cat") == "event" and depth:
                words.append(f"{details['type']}:{name}" if "type" in details else name)
        return " ".join(words)


class RecordsSleds:
    """What must hold whichever way the sleds are recorded. `trace_program` makes the trace."""

    # As it does for XRay's handlers.
    tail_call_ends_caller = True

    def strip(self):
        """Gives the functions' old names by their new ones."""
        names = {f"prog+{address:#x}": name for name, address in self.addresses().items()}
        self.execute("strip", "prog")
        return names

    def test_counts_are_those_of_llvm_xray_account(self):
        expected = {version: self.counted_by_llvm("calls.c", version) for version in VERSIONS}
        for case, version in self.each("calls.c", self.runtimes):
            with case:
                self.assertEqual(self.trace_program().stdout, "139\n")
                self.assert_calls(dict(expected[version]))
                tail = " " * (6 if self.tail_call_ends_caller else 8)
                self.assert_tree(CALLS_TREE.format(recursion=RECURSION, tail=tail))
                info = self.query("info")
                self.assertEqual((info["complete"], info["lost_events"]), (True, 0))

    def test_events_and_arguments_are_in_order_among_the_calls(self):
        for case, _ in self.each("events.c", self.runtimes):
            with case:
                self.trace_program()
                self.assertEqual(self.timeline(), EVENTS)
                names = self.strip()
                self.trace_program()
                self.assertEqual(self.timeline(names), EVENTS)

    def test_events_that_cannot_be_read_are_counted_as_lost(self):
        for case, _ in self.each("events.c", self.runtimes[:1]):
            with case:
                self.assertEqual(self.trace_program("bad").stdout, "done\n")
                self.assertEqual(self.timeline(), EVENTS)
                self.assertEqual(self.query("info")["lost_events"], 3)

    def test_exceptions_long_jumps_and_conditional_tail_calls_nest(self):
        for case, _ in self.each("skipping.cpp", self.runtimes[:1]):
            with case:
                self.assertEqual(self.trace_program().stdout, "done\n")
                taken = ") taken( )" if self.tail_call_ends_caller else "taken( ) )"
                self.assertEqual(self.timeline(), SKIPPING.format(taken=taken))

    def test_constructors_signals_children_and_destructors_are_recorded(self):
        for runtime in self.runtimes:
            with self.subTest(runtime):
                self.link("lifetime.c", 19, runtime)
                leaves, signals = map(int, self.trace_program().stdout.split())
                self.assert_calls(
                    {"construct": 1, "main": 1, "leaf": leaves, "on_signal": signals, "destruct": 2}
                )

    def test_recording_keeps_every_register(self):
        for case, _ in self.each("registers.cpp", self.runtimes):
            with case:
                self.assertEqual(self.trace_program("record").stdout, "not handled\n")
                self.assert_calls({"on_x87(long double)": 1, "conditional_tail(int*, int)": 2})
