#!/usr/bin/env python3
"""-f, -x, -m and --at."""

import unittest

from harness import OLDER_TRACE, OWN_FAILURE, FluoroTest


class FunctionFilters(FluoroTest):
    def setUp(self):
        super().setUp()
        self.build("tree.c")

    def test_f_keeps_only_what_matches(self):
        self.record("-f", "b*", "-f", "leaf", "--", "./prog")
        self.assertEqual(self.calls(), {"branch": 10, "by_pointer": 1, "leaf": 37})

    def test_x_gives_the_callees_to_the_caller(self):
        self.record("-x", "b*", "-x", "choose", "-x", "recurse", "--", "./prog")
        self.assert_calls({"branch": 0, "choose": 0, "leaf": 37})
        self.assert_tree("main\n  leaf\n  rare\n  forward\n    leaf")

    def test_x_wins_over_f(self):
        self.record("-f", "b*", "-x", "branch", "--", "./prog")
        self.assertEqual(self.calls(), {"by_pointer": 1})

    def test_filters_match_demangled_names_without_their_signature(self):
        self.build("throws.cpp")
        self.record("-f", "shop::pay", "-f", "shop::refuse<*>", "--", "./prog")
        self.assertEqual(self.calls(), {"shop::pay(int)": 20, "int shop::refuse<int>(int)": 20})

    def test_a_filter_that_matches_nothing_suggests_near_names(self):
        self.trace.write_bytes(OLDER_TRACE)
        done = self.record("-f", "recruse", "--", "./prog", status=OWN_FAILURE)
        self.assert_explains(done, "recruse")
        self.assertIn("recurse", done.stderr)
        self.assertEqual(self.trace.read_bytes(), OLDER_TRACE)

    def test_at_names_a_function_of_a_stripped_program(self):
        addresses = self.addresses()
        self.execute("strip", "prog")
        leaf, branch = f"{addresses['leaf']:#x}=mine", f"prog+{addresses['branch']:#x}=yours"
        self.record("--at", leaf, "--at", branch, "--", "./prog")
        self.assert_calls({"mine": 37, "yours": 10})
        self.assert_tree("yours\n  mine")

    def test_at_without_a_name_keeps_the_address(self):
        name = f"prog+{self.addresses()['leaf']:#x}"
        self.execute("strip", "prog")
        self.record("--at", name, "--", "./prog")
        self.assert_calls({name: 37})

    def test_at_outside_the_code_is_an_error(self):
        done = self.record("--at", "0x7654321=mine", "--", "./prog", status=OWN_FAILURE)
        self.assert_explains(done, "0x7654321")


class ModuleFilters(FluoroTest):
    def setUp(self):
        super().setUp()
        self.build("plugin.c", "-shared", "-fPIC", output="libplugin.so")
        self.build("host.c", "-ldl")

    def modules(self):
        return {row["module"] for row in self.counted_rows()}

    def test_the_default_is_all_but_the_runtime(self):
        self.record("./prog")
        self.assertEqual(self.modules(), {"prog", "libplugin.so"})

    def test_m_keeps_only_what_matches(self):
        self.record("-m", "prog", "--", "./prog")
        self.assertEqual(self.modules(), {"prog"})

    def test_m_may_name_a_library_that_is_loaded_later(self):
        self.record("-m", "libplug*", "--", "./prog")
        self.assertEqual(self.modules(), {"libplugin.so"})
        self.assert_calls({"plugin_run": 7})

    def test_f_may_name_a_function_that_is_loaded_later(self):
        self.record("-f", "plugin_run", "--", "./prog")
        self.assertEqual(self.calls(), {"plugin_run": 7})

    def test_m_may_name_the_runtime(self):
        self.record("-m", "libc.so*", "--", "./prog")
        self.assertEqual(self.modules(), {"libc.so.6"})
        self.assert_calls({"dlopen": 1})

    def test_a_module_filter_that_matches_nothing_suggests_near_names(self):
        done = self.record("-m", "porg", "--", "./prog", status=OWN_FAILURE)
        self.assert_explains(done, "porg")
        self.assertIn("prog", done.stderr)


if __name__ == "__main__":
    unittest.main()
