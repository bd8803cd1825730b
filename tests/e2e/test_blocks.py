#!/usr/bin/env python3
"""`record --blocks`, in order and with `--clock none`."""

import re
import sys
import unittest
from collections import Counter

from harness import OWN_FAILURE, REPOSITORY, FluoroTest
from test_callgrind import QUERY

sys.path.append(str(REPOSITORY / "bench"))
import callgrind_profile

MODES = {"in order": (), "counted": ("--clock", "none")}
SEGMENTATION_FAULT = -11


class BlocksTest(FluoroTest):
    def counts(self, function):
        """By address of the block, and by pair of addresses for the edges."""
        listing = self.query("annotate", function)
        self.assertFalse(listing["has_gaps"])
        self.assertEqual(listing["lost_events"], 0)
        counts = Counter({block["address"]: block["count"] for block in listing["blocks"]})
        counts.update({(edge["from"], edge["to"]): edge["count"] for edge in listing["edges"]})
        return +counts


class Callgrind(BlocksTest):
    def assert_agrees(self, functions, *command):
        """Returns how many blocks ran."""
        modules = callgrind_profile.profile(command, self.folder)
        ran = 0
        for mode, options in MODES.items():
            self.record(*options, *(f"--blocks={name}" for name in functions), "--", *command)
            for name in functions:
                with self.subTest(mode, function=name):
                    listing = self.query("annotate", name)
                    (theirs,) = (m for m in modules.values() if m.path.endswith(listing["module"]))
                    self.assert_same_counts(listing, theirs)
                    ran += sum(block["count"] > 0 for block in listing["blocks"])
        return ran // len(MODES)

    def assert_same_counts(self, listing, theirs):
        # callgrind counts each round of a repeated instruction.
        ours = {
            instruction["address"]: block["count"]
            for block in listing["blocks"]
            for instruction in block["instructions"]
            if not instruction["text"].startswith("rep")
        }
        self.assertEqual(ours, {address: theirs.runs[address] for address in ours})
        last_of = {b["address"]: b["instructions"][-1] for b in listing["blocks"]}
        for edge in listing["edges"]:
            jump = last_of[edge["from"]]
            if jump["text"].endswith(f" {edge['to']:#x}"):
                self.assertEqual(
                    edge["count"], theirs.sources_by_target[edge["to"]][jump["address"]]
                )

    def test_is_prime(self):
        self.execute("gcc", "-O1", REPOSITORY / "bench" / "programs" / "is_prime.c", "-o", "prog")
        self.assertGreater(
            self.assert_agrees(["is_prime", "main"], self.folder / "prog", "1000"), 8
        )

    def test_sqlite(self):
        functions = "sqlite3VdbeExec", "sqlite3_str_vappendf", "sqlite3Parser", "sqlite3BtreeInsert"
        job = "sqlite3", "-batch", "-init", "/dev/null", ":memory:", QUERY
        self.assertGreater(self.assert_agrees(functions, *job), 500)


class Disturbances(BlocksTest):
    def setUp(self):
        super().setUp()
        self.build("blocks.c", "-pthread")

    def run_case(self, case, *options, status=0):
        return self.record("--blocks", "probed_*", *options, "./prog", case, status=status)

    def assert_calls_are_alike(self, case, *filters):
        """The case prints how often it called a function that does the same each time."""
        self.run_case("once")
        once = self.counts("probed_mix")
        for mode, options in MODES.items():
            with self.subTest(mode):
                calls = int(self.run_case(case, *options, *filters).stdout)
                self.assertEqual(self.calls()["probed_mix"], calls)
                self.assertEqual(self.counts("probed_mix"), {k: n * calls for k, n in once.items()})

    def test_threads_lose_no_count(self):
        self.assert_calls_are_alike("threads")

    def test_forked_child_is_counted_too(self):
        self.assert_calls_are_alike("forks")

    def test_signals_anywhere_lose_no_block_and_add_none(self):
        self.assert_calls_are_alike("storm", "-x", "helper")

    def assert_path(self, case, labels, status=0):
        untraced = self.execute("./prog", case, status=(0, -11)).stdout
        addresses = [self.addresses()[label] for label in ["probed_load", *labels.split()]]
        self.assertEqual(self.run_case(case, status=status).stdout, untraced)
        replay = self.fluoro("replay", "--blocks", "probed_load").stdout
        self.assertEqual([int(a, 16) for a in re.findall(r"block (0x\w+)", replay)], addresses)
        self.run_case(case, "--clock", "none", status=status)
        blocks = self.query("annotate", "probed_load")["blocks"]
        self.assertEqual(
            {b["address"]: b["count"] for b in blocks if b["count"]}, Counter(addresses)
        )

    def test_crash_ends_at_the_block_that_faulted(self):
        self.assert_path("crash", "loading", status=SEGMENTATION_FAULT)

    def test_handler_that_jumps_away_ends_there_too(self):
        self.assert_path("escape", "loading")

    def test_handler_may_skip_the_instruction(self):
        self.assert_path("skip", "loading loaded finished")

    def test_handler_may_go_to_a_label(self):
        self.assert_path("recover", "loading recovered finished")

    def test_handler_that_goes_where_nothing_points_leaves_a_mark(self):
        self.assertEqual(self.run_case("stray").stdout, self.execute("./prog", "stray").stdout)
        self.assertEqual(self.query("info")["lost_events"], 1)

    def test_program_may_take_the_thread_register(self):
        for mode, options in MODES.items():
            with self.subTest(mode):
                done = self.run_case("gs", *options)
                self.assertEqual(done.stdout, self.execute("./prog", "gs").stdout)
                self.assertIn("the rest of prog ran untraced: it set the GS", done.stderr)
                self.assertEqual(self.calls()["probed_mix"], 1)

    def test_refused_function_keeps_its_calls_and_is_named(self):
        for mode, options in MODES.items():
            with self.subTest(mode):
                summary = self.run_case("raw", *options).stderr
                self.assertRegex(summary, "probed_forker has calls but no blocks: .*system call")
                self.assert_calls({"probed_forker": 1})
        rows = {row["name"]: row for row in self.query("list", "--blocks", "prog")["functions"]}
        self.assertIn("system call", rows["probed_forker"]["blocks_reason"])
        self.assertEqual((rows["probed_forker"]["blocks"], rows["probed_load"]["blocks"]), (0, 6))


class Options(BlocksTest):
    def setUp(self):
        super().setUp()
        self.build("blocks.c", "-pthread")

    def test_blocks_add_their_function_to_those_chosen(self):
        self.record("-f", "main", "--blocks", "probed_mix", "./prog", "once")
        self.assertEqual(self.calls(), {"main": 1, "probed_mix": 1})

    def test_counts_need_no_blocks(self):
        self.record("./prog", "threads")
        timed = self.calls()
        self.record("--clock", "none", "./prog", "threads")
        self.assertEqual(self.calls(), timed)

    def test_pattern_that_matches_nothing_is_an_error(self):
        done = self.record("--blocks", "probed_mux", "./prog", "once", status=OWN_FAILURE)
        self.assert_explains(done, "--blocks 'probed_mux' matches no function\n.*probed_mix")


if __name__ == "__main__":
    unittest.main()
