#!/usr/bin/env python3
"""Plans are kept under XDG_CACHE_HOME, and trouble with them only costs time."""

import random
import stat
import unittest

from harness import TREE_CALLS, FluoroTest


class PlanCache(FluoroTest):
    def setUp(self):
        super().setUp()
        self.build("tree.c")

    def cached_files(self):
        return sorted(path for path in self.cache.rglob("*") if path.is_file())

    def assert_records_exactly(self):
        self.assertEqual(self.record("./prog").stdout, self.execute("./prog").stdout)
        self.assert_calls(TREE_CALLS)

    def test_plans_are_written_once_and_are_private(self):
        def versions():
            return {path: path.stat().st_ino for path in self.cached_files()}

        self.assert_records_exactly()
        first = versions()
        self.assertTrue(first)
        self.assert_records_exactly()
        self.assertEqual(versions(), first)
        for path in first:
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o077, 0, path)

    def test_without_the_variable_the_cache_is_in_the_home_folder(self):
        del self.environment["XDG_CACHE_HOME"]
        self.cache = self.folder / ".cache"
        self.assert_records_exactly()
        self.assertTrue(self.cached_files())

    def test_a_filter_does_not_narrow_the_cached_plan(self):
        self.record("-f", "leaf", "./prog")
        self.assert_records_exactly()

    def test_other_code_under_the_same_build_id_is_planned_anew(self):
        for level in ("-O0", "-O2", "-Os"):
            self.build("tree.c", level, "-Wl,--build-id=0x" + "ab" * 20)
            self.assert_records_exactly()

    def test_a_rebuilt_program_without_a_build_id_is_planned_anew(self):
        for level in ("-O0", "-O2"):
            self.build("tree.c", level, "-Wl,--build-id=none")
            self.assert_records_exactly()

    def test_damaged_plans_are_not_used(self):
        generator = random.Random(1)

        def flip_a_bit(plan):
            damaged = bytearray(plan)
            damaged[generator.randrange(len(plan))] ^= 1 << generator.randrange(8)
            return damaged

        self.assert_records_exactly()
        plans = {path: path.read_bytes() for path in self.cached_files()}
        self.assertTrue(plans)
        damages = [
            lambda plan: b"",
            lambda plan: plan[: len(plan) // 2],
            lambda plan: generator.randbytes(len(plan)),
            *[flip_a_bit] * 5,
        ]
        for damage in damages:
            for path, plan in plans.items():
                path.write_bytes(damage(plan))
            self.assert_records_exactly()

    def test_source_lines_are_kept_and_survive_damage(self):
        def lines():
            self.record("/usr/bin/python3", "-I", "-S", "-c", "pass")
            rows = self.counted_rows()
            return {row["name"]: (row["file"], row["line"]) for row in rows if "Py_" in row["name"]}

        first = lines()
        self.assertRegex(first["Py_BytesMain"][0], r"main\.c$")
        kept = max(self.cache.rglob("*.sources"), key=lambda path: path.stat().st_size)
        self.assertEqual(lines(), first)
        kept.write_bytes(kept.read_bytes().replace(b"main.c", b"mean.c"))
        self.assertEqual(lines(), first)

    def test_a_read_only_cache_is_done_without(self):
        self.cache.mkdir(mode=0o500)
        self.become_ordinary_user()
        self.assert_records_exactly()
        self.assertEqual(self.cached_files(), [])

    def test_a_file_in_place_of_the_cache_is_left_alone(self):
        self.cache.write_text("mine")
        self.assert_records_exactly()
        self.assertEqual(self.cache.read_text(), "mine")


if __name__ == "__main__":
    unittest.main()
