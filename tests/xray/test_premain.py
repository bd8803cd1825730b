#!/usr/bin/env python3
"""libfluoro-xray as a recorder, started by XRAY_OPTIONS."""

import unittest

from xray_harness import OURS, RecordsSleds, XRayTest


class Premain(XRayTest, RecordsSleds):
    runtimes = OURS

    def trace_program(self, *arguments):
        done = self.run_with("patch_premain=true", "./prog", *arguments)
        self.assertEqual(done.stderr, "")
        return done

    def test_options_are_read_as_llvm_reads_them(self):
        self.link("events.c", 19, "shared")
        for options, is_recorded in {
            "": False,
            "patch_premain=false": False,
            "patch_premain=true patch_premain=0": False,
            "xray_logfile_base='a patch_premain=true'": False,
            "verbosity=1:patch_premain=1": True,
            'xray_mode=xray-fdr,patch_premain="yes"': True,
        }.items():
            with self.subTest(options):
                self.trace.unlink(missing_ok=True)
                self.assertEqual(self.run_with(options, "./prog").stderr, "")
                self.assertEqual(self.trace.exists(), is_recorded)
        self.assertIn("true or false", self.run_with("patch_premain=maybe", "./prog").stderr)

    def test_a_mode_records_what_the_program_patches_until_it_sets_a_handler(self):
        self.link("interface.cpp", 19, "shared")
        self.run_with("xray_mode=xray-basic", "./prog")
        # Four steps before the handler is set, and four after it is removed.
        self.assert_calls({"tail(int)": 8, "leaf(int)": 16})
        self.assertIn("calls go to the program's handler", self.fluoro("replay").stdout)

    def test_fluoro_output_names_the_trace(self):
        self.link("events.c", 19, "static")
        self.run_with("patch_premain=true", "FLUORO_OUTPUT=other.fluoro", "./prog")
        self.assert_calls({"step": 1}, "other.fluoro")
        self.assertFalse(self.trace.exists())

    def test_program_runs_on_when_nothing_can_be_recorded(self):
        self.link("events.c", 19, "shared")
        done = self.run_with("patch_premain=true", "FLUORO_OUTPUT=missing/trace", "./prog")
        self.assertEqual(done.stdout, "done\n")
        self.assertRegex(done.stderr, "cannot start recording\n .*missing/trace")

        self.link("no_sleds.cpp", 19, "shared")
        self.assertIn("-fxray-instrument", self.run_with("patch_premain=true", "./prog").stderr)
        self.assertFalse(self.trace.exists())


if __name__ == "__main__":
    unittest.main()
