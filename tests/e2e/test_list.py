#!/usr/bin/env python3
"""`list` tells what would be traced, and why not."""

import unittest

from harness import HERE, TREE_CALLS, FluoroTest


class List(FluoroTest):
    def functions(self, file):
        return self.query("list", file)["functions"]

    def test_gives_each_function_with_its_address_and_size(self):
        self.build("tree.c", "-O0")
        listed = {row["name"]: row for row in self.functions("prog")}
        symbols = map(str.split, self.execute("nm", "--print-size", "prog").stdout.splitlines())
        extents = {row[-1]: row[:2] for row in symbols}
        for name in (*TREE_CALLS, "never_called"):
            address, size = (int(number, 16) for number in extents[name])
            row = listed[name]
            self.assertEqual((row["address"], row["size"], row["status"]), (address, size, "full"))

    def test_finds_the_functions_of_a_stripped_program_but_not_their_cold_parts(self):
        self.build("tree.c")
        addresses = self.addresses()
        self.execute("strip", "prog")
        listed = {row["address"]: row["name"] for row in self.functions("prog")}
        for name in (*TREE_CALLS, "never_called"):
            self.assertEqual(listed.get(addresses[name]), f"prog+{addresses[name]:#x}", name)
        self.assertNotIn(addresses["choose.cold"], listed)

    def test_a_refusal_has_a_reason(self):
        self.build("tree.c", HERE / "programs" / "undecodable.s")
        (row,) = (row for row in self.functions("prog") if row["name"] == "undecodable")
        self.assertEqual(row["status"], "refused")
        self.assertTrue(row["reason"])
        self.assertIn(row["reason"], self.fluoro("list", "prog").stdout)

    def test_agrees_with_what_record_traces(self):
        program = self.build("tree.c")
        statuses = [row["status"] for row in self.functions("prog")]
        self.record("./prog")
        (module,) = (each for each in self.query("info")["modules"] if each["path"] == str(program))
        self.assertEqual(module["functions"], len(statuses))
        self.assertEqual(module["traced"], statuses.count("full"))

    def test_a_file_that_is_no_program_is_an_error(self):
        (self.folder / "notes").write_text("no program\n" * 20)
        self.assertRegex(self.fluoro("list", "notes", status=1).stderr, "notes.*ELF")
        self.assertIn("absent", self.fluoro("list", "absent", status=1).stderr)
        self.assertIn("list", self.fluoro("list", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
