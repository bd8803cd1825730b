#!/usr/bin/env python3
"""Calls that do not simply return, or that run elsewhere, still count and nest."""

import unittest

from harness import FluoroTest


class ControlFlow(FluoroTest):
    def variants(self, source, *flags):
        """Records each build, and gives the subtest in which to check it."""
        compilers = ("g++", "clang++") if source.endswith(".cpp") else ("gcc", "clang")
        for compiler in compilers:
            for level in ("-O0", "-O2"):
                self.build(source, level, *flags, compiler=compiler)
                self.record("./prog")
                yield self.subTest(f"{compiler} {level}")

    def test_each_thread_has_its_own_calls(self):
        for variant in self.variants("threads.c", "-pthread"):
            with variant:
                self.assert_calls({"worker": 4, "step": 1_000_000})
                self.assert_tree("main")
                self.assert_tree("worker\n  step")
                info = self.query("info")
                self.assertEqual(info["lost_events"], 0)
                steps = [self.calls("--thread", str(t["tid"]))["step"] for t in info["threads"]]
                self.assertEqual(sorted(steps), [0, 100_000, 200_000, 300_000, 400_000])

    def test_a_signal_handler_nests_under_what_it_interrupted(self):
        for variant in self.variants("signals.c"):
            with variant:
                self.assert_calls({"handler": 50, "in_handler": 50, "afterwards": 50})
                self.assert_tree("""
                    main
                      interrupted
                        handler
                          in_handler
                        afterwards
                """)

    def test_longjmp_ends_the_frames_that_it_skips(self):
        for variant in self.variants("jumps.c"):
            with variant:
                self.assert_calls({"attempt": 20, "outer": 20, "inner": 20, "afterwards": 20})
                self.assert_tree("""
                    main
                      attempt
                        outer
                          inner
                        afterwards
                """)

    def test_an_exception_ends_the_frames_that_it_skips(self):
        for variant in self.variants("throws.cpp"):
            with variant:
                self.assert_calls({"shop::pay(int)": 20, "shop::Till::~Till()": 20})
                self.assert_tree("""
                    main
                      shop::pay(int)
                        int shop::refuse<int>(int)
                        shop::Till::~Till()
                      shop::apologise()
                """)

    def test_a_library_is_traced_from_its_constructor_on(self):
        self.build("plugin.c", "-shared", "-fPIC", output="libplugin.so")
        for variant in self.variants("host.c", "-ldl"):
            with variant:
                self.assert_calls({"plugin_load": 1, "plugin_run": 7, "plugin_helper": 8})
                self.assert_tree("use\n  plugin_run\n    plugin_helper")
                modules = {row["name"]: row["module"] for row in self.counted_rows()}
                self.assertEqual(modules["plugin_run"], "libplugin.so")


if __name__ == "__main__":
    unittest.main()
