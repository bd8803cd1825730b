"""`fluoro wasm`, and its JavaScript under node."""

import re
import unittest

from guests import WABT_FEATURES, GuestTest

# For programs/exits.wat: a case, and the calls that it makes.
RETURNS = {
    "early": "early",
    "outermost:1": "outermost",
    "outermost:0": "outermost(leaf)",
    "switch:0": "switch(leaf)",
    "switch:1": "switch",
    "pair": "pair",
    "vector": "vector",
    "tail": "tail tail_indirect pointed(leaf)",
    "to_host": "to_host log",
    "references": "references(referred pointed(leaf))",
}
EXCEPTIONS = {
    "catches": "catches(middle(thrower) leaf)",
    "rethrown": "rethrown(delegates(cleans(middle(thrower) leaf)) leaf)",
    "host_throws": "host_throws(failing(fail) leaf)",
    "host_catches:0": "host_catches(guard(thrower leaf) pointed(leaf))",
    "host_catches:1": "host_catches(guard(failing(fail) leaf) pointed(leaf))",
    "host_catches:2": "host_catches(guard(traps(divide) leaf) pointed(leaf))",
    "thrower": "thrower",
    "failing": "failing(fail)",
    "traps": "traps(divide)",
    "bad_pointer": "bad_pointer",
    "leaf": "leaf",
}


class ExitTest(GuestTest):
    def setUp(self):
        super().setUp()
        self.assemble("exits.wat")

    def run_cases(self, cases, *options):
        self.instrument("prog.wasm", *options)
        untraced = self.host("cases.mjs", "prog.wasm", *cases)
        self.assertEqual(self.host("cases.mjs", "traced.wasm", *cases), untraced)
        self.assert_whole()

    def test_every_way_out_is_seen(self):
        cases = RETURNS | EXCEPTIONS
        self.run_cases(cases)
        self.assertEqual(self.timeline(), " ".join(["start", *cases.values()]))

        timed = self.calls()
        self.run_cases(cases, "--clock", "none")
        self.assertEqual(self.calls(), timed)

    def test_a_handler_that_is_not_traced_ends_the_frames_above_it(self):
        self.run_cases(["catches", "rethrown"], "-x", "catches", "-x", "cleans", "-x", "start")
        expected = "middle(thrower) leaf rethrown(delegates(middle(thrower) leaf) leaf)"
        self.assertEqual(self.timeline(), expected)

    def test_a_trap_that_cannot_be_told_from_a_call_ends_with_its_task(self):
        self.run_cases(["bad_pointer", "wait", "leaf"], "-x", "start")
        self.assertEqual(self.timeline(), "bad_pointer leaf")

    def test_a_stack_overflow_leaves_the_trace_balanced(self):
        self.run_cases(["endless", "leaf"])
        self.assertTrue(self.timeline().endswith("))) leaf"))
        self.assertGreater(self.calls()["endless"], 1000)

    def test_events_beyond_the_allowance_are_counted_as_lost(self):
        self.instrument("prog.wasm")
        self.host("cases.mjs", "traced.wasm", "1", "catches")
        info = self.query("info")
        self.assertEqual((info["complete"], info["lost_events"]), (False, 10))

    def test_each_instance_and_worker_is_a_thread(self):
        self.instrument("prog.wasm")
        self.assertTrue(self.host("workers.mjs"))
        info = self.assert_whole()
        names = ["prog.wasm", "prog.wasm", "worker 3: prog.wasm", "worker 4: prog.wasm"]
        self.assertEqual([thread["name"] for thread in info["threads"]], names)
        self.assertEqual(len(info["modules"]), 1)
        for calls, thread in enumerate(info["threads"], 1):
            self.assert_calls({"leaf": calls, "start": 1}, "--thread", str(thread["tid"]))

    def test_the_name_section_follows_the_functions(self):
        self.instrument("prog.wasm")
        text = self.execute("wasm2wat", *WABT_FEATURES, "traced.wasm").stdout
        self.assertRegex(text, r"\(func \$switch \(type \d+\) \(param \$case i32\)")
        self.assertIn('(export "switch" (func $switch))', text)


class ModuleTest(GuestTest):
    def test_a_function_without_a_name_has_its_export_import_or_offset(self):
        self.assemble_text(
            """(module (import "env" "log" (func (param i32) (result i32))) (func)
               (func (export "_ZN3app3runEi") (call 1) (drop (call 0 (i32.const 0)))))"""
        )
        listing = self.execute("wasm-objdump", "-d", "prog.wasm").stdout
        offset = int(re.search(r"(?m)^(\w+) func\[1\]", listing)[1], 16)
        self.instrument("prog.wasm")
        self.host("cases.mjs", "traced.wasm", "_ZN3app3runEi")
        self.assertEqual(self.timeline(), f"app::run(int)(prog.wasm+{offset:#x} log)")

    def test_more_functions_than_symbols_and_more_events_than_a_block(self):
        count = 70_000
        functions = "".join(f"(func $f{i})" for i in range(count))
        calls = "".join(f"(call $f{i})" for i in range(count))
        self.assemble_text(
            f"""(module (memory (export "memory") 1) {functions} (func $all {calls})
                (func $_start (export "_start") (call $all) (call $all)))""",
            "--debug-names",
        )
        expected = {f"f{i}": 2 for i in range(count)} | {"all": 2, "_start": 1}
        self.instrument("prog.wasm", validate=False)
        self.host("cases.mjs", "traced.wasm", "_start")
        self.assertTrue(self.calls() == expected)
        self.record("prog.wasm")
        self.assertTrue(self.calls() == expected)

    def test_a_function_at_the_limit_of_locals_is_left_alone(self):
        self.assemble_text(
            f'(module (func (export "full") (local {"i32 " * 50_000}) (call 1)) (func))'
        )
        self.assertIn("1 function(s) are not traced", self.instrument("prog.wasm").stderr)
        self.assertEqual(self.host("cases.mjs", "traced.wasm", "full"), [None])
        self.assertEqual(self.query("info")["calls"], 1)
        listed = self.query("list", "prog.wasm")["functions"]
        self.assertEqual([row["status"] for row in listed], ["refused", "full"])
        self.assertRegex(self.fluoro("list", "prog.wasm").stdout, "refused +full +at an engine's")

    def test_debug_sections_are_dropped_with_a_note(self):
        self.compile("counts.c", "-g")
        self.assertRegex(self.instrument("prog.wasm").stderr, r"dropped .*\.debug_line")
        sections = self.execute("wasm-objdump", "-h", "traced.wasm").stdout
        self.assertNotIn(".debug", sections)
        self.assertIn('"producers"', sections)

    def test_what_is_refused_leaves_no_file(self):
        self.assemble("exits.wat")
        self.instrument("prog.wasm", output="twice.wasm")
        (self.folder / "cut.wasm").write_bytes((self.folder / "prog.wasm").read_bytes()[:300])
        for module, cause in [
            ("twice.wasm", "offset 0x[0-9a-f]+: it is instrumented already"),
            ("cut.wasm", "offset 0x[0-9a-f]+: it ends early"),
            ("/dev/zero", "offset 0x0: it doesn't start like"),
            (".", "is a directory"),
        ]:
            with self.subTest(module):
                self.assert_explains(self.fluoro("wasm", module, "-o", "out", status=1), cause)
        self.assertFalse((self.folder / "out").exists())

    def test_the_checksum_agrees_with_the_reader_at_every_size(self):
        self.fluoro("wasm", "--javascript", "fluoro")
        self.assertEqual(self.host("sizes.mjs"), 2200)
        self.assertEqual(self.assert_whole()["calls"], 0)


if __name__ == "__main__":
    unittest.main()
