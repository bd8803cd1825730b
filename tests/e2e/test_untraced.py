#!/usr/bin/env python3
"""What ran untraced counts as lost, with its name, the cause and the way out."""

import unittest

from harness import HERE, FluoroTest


class Untraced(FluoroTest):
    def assert_lost(self, done, causes):
        self.assertNotRegex(done.stderr, "lost +nothing")
        info = self.fluoro("info").stdout
        self.assertNotIn("0 events lost", info)
        untraced = self.query("info")["untraced"]
        self.assertEqual(untraced, self.query("report")["untraced"])
        self.assertEqual([each["name"] for each in untraced], list(causes))
        for each in untraced:
            self.assertIn(causes[each["name"]], each["cause"])
            line = f"{each['name']} ran untraced: {each['cause']}"
            self.assertIn(f"lost      {line}\n            {each['remedy']}\n", done.stderr)
            self.assertIn(f"Lost: {line}; {each['remedy']}", info)

    def test_a_whole_run_has_lost_nothing(self):
        self.assertRegex(self.record("sh", "-c", "/bin/true; /no/such; :").stderr, "lost +nothing")
        self.assertEqual(self.query("info")["untraced"], [])

    def test_a_child_for_another_processor(self):
        self.execute("as", "--32", HERE / "programs" / "exit32.s", "-o", "old.o")
        self.execute("ld", "-m", "elf_i386", "old.o", "-o", "old")
        done = self.record("sh", "-c", "./old; :")
        self.assert_lost(done, {str(self.folder / "old"): "32-bit"})

    def test_a_library_that_a_static_program_loads(self):
        self.build("untraced.c", "-static")
        library = self.build("plugin.c", "-shared", "-fPIC", "-nostdlib", output="plugin.so")
        done = self.record("./prog", "load", library)
        self.assert_lost(done, {str(library): "static program"})

    def test_a_library_none_of_whose_functions_can_be_patched(self):
        library = self.build("undecodable.s", "-shared", "-nostdlib", output="odd.so")
        self.build("untraced.c")
        done = self.record("./prog", "load", library)
        self.assert_lost(done, {str(library): "can't be patched"})

    def test_a_process_that_takes_the_thread_register_and_what_it_starts(self):
        self.build("untraced.c")
        done = self.record("./prog", "gs", "/bin/true")
        self.assert_lost(done, {"the rest of prog": "GS", "/bin/true": "no longer traced"})

    def test_verify_fails_on_a_damaged_trace(self):
        self.record("sh", "-c", ":")
        content = bytearray(self.trace.read_bytes())
        content[len(content) // 2] ^= 1
        self.trace.write_bytes(content)
        self.assert_explains(self.fluoro("info", "--verify", status=1), "damaged")
        self.assertTrue(self.query("info")["damaged"])


if __name__ == "__main__":
    unittest.main()
