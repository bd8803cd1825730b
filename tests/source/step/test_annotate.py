"""fluoro annotate, on traces whose program and source are gone."""

import os
import re
import shutil
import unittest
from collections import Counter

from harness import FluoroTest
from test_stepping import PROGRAMS

# collatz(6) goes 6 3 10 5 16 8 4 2 1.
ODD, EVEN = 2, 6


class Annotate(FluoroTest):
    def make(self, *options, is_source_newer=False):
        source = shutil.copy(PROGRAMS / "shapes.c", self.folder)
        self.execute("gcc", "-O0", "-g", "shapes.c", "-o", "prog")
        if is_source_newer:
            later = os.stat(self.folder / "prog").st_mtime + 5
            os.utime(source, (later, later))
        self.record(*(options or ("--step", "[cm][ho]*")), "./prog")
        self.at = self.addresses()
        self.disassembly = self.execute("objdump", "-d", "--no-show-raw-insn", "prog").stdout
        os.unlink(source)
        os.unlink(self.folder / "prog")

    def count_of_line(self, annotation, text):
        return {
            block["count"]
            for block in annotation["blocks"]
            if any(text in insn["source"] for insn in block["instructions"])
        }

    def test_counts_edges_and_paths_agree_with_the_program(self):
        for options in ("--step", "collatz"), ("--blocks", "collatz"):
            with self.subTest(options[0]):
                self.make(*options)
                found = self.query("annotate", "collatz")
                blocks = {block["address"]: block["count"] for block in found["blocks"]}
                self.assertEqual(blocks[self.at["collatz"]], 1)
                self.assertEqual(self.count_of_line(found, "odd"), {ODD})
                self.assertEqual(self.count_of_line(found, "n /= 2"), {EVEN})
                self.assertEqual(self.count_of_line(found, "negative"), {0})
                arrivals, on_paths = Counter({self.at["collatz"]: 1}), Counter()
                for edge in found["edges"]:
                    arrivals[edge["to"]] += edge["count"]
                for path in found["paths"]:
                    on_paths.update(dict.fromkeys(path["blocks"], path["count"]))
                self.assertEqual(arrivals, Counter(blocks))
                self.assertEqual(on_paths, Counter(blocks))
                self.assertEqual([path["count"] for path in found["paths"][:2]], [EVEN, ODD])

    def test_counts_alone_give_the_same_and_say_that_paths_are_inferred(self):
        self.make("--blocks", "collatz")
        ordered = self.query("annotate", "collatz")
        self.make("--blocks", "collatz", "--clock", "none")
        counted = self.query("annotate", "collatz")
        self.assertEqual(counted["blocks"], ordered["blocks"])
        self.assertEqual(counted["edges"], ordered["edges"])
        self.assertIn("inferred from the counts", self.fluoro("annotate", "collatz").stdout)

    def test_instructions_are_where_objdump_has_them(self):
        self.make()
        text = re.search(r"(?s)<collatz>:\n(.*?)\n\n", self.disassembly)[1]
        blocks = self.query("annotate", "collatz")["blocks"]
        self.assertEqual(
            [insn["address"] for block in blocks for insn in block["instructions"]],
            [int(line.split(":")[0], 16) for line in text.splitlines()],
        )

    def test_table_shows_lines_arrows_names_and_what_never_ran(self):
        self.make()
        text = self.fluoro("annotate", "collatz").stdout
        for expected in (
            r"collatz at 0x\w+ in prog, .*shapes.c:7",
            r"by (single|branch) steps; 2 of its \d+ blocks never ran",
            r"shapes.c:14  n = 3 \* n \+ 1; /\* odd \*/\n +2 +\d+\.\d% .* B\d+ ",
            r"[╭├]─* +\w+ +je +B\d+ ↓ +taken 6 \(75.0%\)",
            r"╰─*▸ B\d+",
            r"\nnever .*" + re.escape('"<negative>'),
            r"call +puts@plt",
        ):
            self.assertRegex(text, expected)

    def test_indirect_jump_lists_where_it_went(self):
        self.make()
        text = self.fluoro("annotate", "choose").stdout
        self.assertRegex(text, r"jmp +rax.*\n.*to B\d+ +taken 3 \(75.0%\)\n.*to B\d+ +taken 1 ")

    def test_long_code_that_never_ran_is_folded_unless_all_is_asked_for(self):
        self.make()
        folded = self.fluoro("annotate", "mostly_unused").stdout
        self.assertRegex(folded, r"never .*⋯ B1: 400 instructions")
        self.assertEqual(self.fluoro("annotate", "-a", "mostly_unused").stdout.count("imul"), 100)

    def test_source_that_was_changed_after_the_build_is_left_out(self):
        self.make(is_source_newer=True)
        text = self.fluoro("annotate", "collatz").stdout
        self.assertIn("shapes.c:14", text)
        self.assertNotIn("odd", text)
        self.assertIn("shapes.c is newer than prog", text)

    def test_function_goes_by_its_place_and_selection_applies(self):
        self.make()
        place = f"prog+{self.at['collatz']:#x}"
        self.assertEqual(self.query("annotate", place, self.trace)["name"], "collatz")
        blocks = self.query("annotate", place, "--to", "1ns")["blocks"]
        self.assertEqual({block["count"] for block in blocks}, {0})

    def test_errors_give_the_way_out(self):
        self.make()
        self.assert_explains(self.fluoro("annotate", "colatz", status=1), "did you mean collatz")
        self.assert_explains(self.fluoro("annotate", "main", status=1), "--blocks 'main'")
        self.assert_explains(self.fluoro("annotate", status=2), "name a function")


if __name__ == "__main__":
    unittest.main()
