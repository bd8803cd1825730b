#!/usr/bin/env python3
"""What `record` does around the program: statuses, streams, files and the summary."""

import signal
import stat
import unittest

import machine
from harness import TREE_CALLS, FluoroTest


class Record(FluoroTest):
    def setUp(self):
        super().setUp()
        self.build("tree.c")

    def test_exits_as_the_program_did(self):
        for status in (0, 1, 42, 255):
            self.record("./prog", str(status), status=status)
            self.assert_calls(TREE_CALLS)

    def test_dies_of_the_signal_that_killed_the_program(self):
        for number in (signal.SIGTERM, signal.SIGKILL):
            self.record("sh", "-c", f"kill -{number:d} $$", status=-number)
            self.assertGreater(self.query("info")["calls"], 0)

    def test_streams_arguments_and_environment_pass_through(self):
        script = 'cat; printf "[%s]" "$@"; env; echo complaint >&2'
        command = ("sh", "-c", script, "sh", "-o", "", "two words")
        untraced = self.execute(*command, stdin="input\n")
        traced = self.record("--", *command, stdin="input\n")
        self.assertEqual(traced.stdout, untraced.stdout)
        self.assertIn("complaint\n", traced.stderr)

    def test_the_summary_tells_what_was_recorded_and_what_to_run_next(self):
        summary = self.record("./prog").stderr
        self.assertRegex(summary, rf"calls +{self.query('info')['calls']}\b")
        self.assertRegex(summary, r"functions +\d+ traced.* \d+ skipped")
        self.assertRegex(summary, r"\d ?(B|bytes|[kKM]i?B)\b")
        self.assertRegex(summary, r"(?i)slow")
        self.assertIn("trace.fluoro", summary)
        self.assertIn("fluoro report", summary)
        self.assertNotIn("\x1b", summary)

    def test_a_counter_that_the_kernel_has_given_up_is_noted(self):
        self.require(machine.namespaces)
        script = """
            echo "$1" >sources
            mount --bind sources /sys/devices/system/clocksource/clocksource0/available_clocksource
            "$0" record ./prog
        """
        for sources, is_noted in (
            ("hpet acpi_pm", True),
            ("kvm-clock tsc", False),
            ("hyperv_clocksource_tsc_page", False),
        ):
            self.execute(
                "unshare", "--map-root-user", "--mount", "sh", "-ec", script, self.program, sources
            )
            self.assertEqual("counter unstable" in self.fluoro("info").stdout, is_noted)

    def test_o_names_the_file_and_the_summary_follows(self):
        summary = self.record("-o", "other.fluoro", "./prog").stderr
        self.assertIn("fluoro report other.fluoro", summary)
        self.assert_calls(TREE_CALLS, "other.fluoro")
        self.assertFalse(self.trace.exists())

    def test_a_replaced_trace_is_kept_as_old(self):
        self.record("./prog")
        first = self.trace.read_bytes()
        self.record("-f", "leaf", "./prog")
        self.assertEqual((self.folder / "trace.fluoro.old").read_bytes(), first)
        self.assertEqual(self.calls(), {"leaf": 37})

    def test_a_trace_stands_alone(self):
        self.record("./prog")
        (self.folder / "prog").unlink()
        self.assert_calls(TREE_CALLS)

    def test_a_trace_is_private(self):
        self.record("./prog")
        self.assertEqual(stat.S_IMODE(self.trace.stat().st_mode), 0o600)

    def test_info_describes_the_run(self):
        self.record("./prog", "0")
        info = self.query("info")
        self.assertIn("./prog", info["command"])
        self.assertIs(info["complete"], True)
        self.assertEqual(info["lost_events"], 0)
        self.assertEqual(info["calls"], self.calls().total())
        self.assertEqual([thread["name"] for thread in info["threads"]], ["prog"])

        (module,) = (each for each in info["modules"] if each["path"] == f"{self.folder}/prog")
        self.assertEqual(module["build_id"], self.build_id())
        self.assertGreaterEqual(module["traced"], len(TREE_CALLS))
        self.assertGreaterEqual(module["functions"], module["traced"])

    def test_an_ordinary_user_can_record(self):
        self.become_ordinary_user()
        self.record("./prog")
        self.assert_calls(TREE_CALLS)
        self.assertNotEqual(self.trace.stat().st_uid, 0)

    def test_a_stock_program_is_found_on_the_path(self):
        done = self.record("--", "sqlite3", ":memory:", "select 6 * 7")
        self.assertEqual(done.stdout, "42\n")
        self.assertGreater(self.calls()["sqlite3_step"], 0)


if __name__ == "__main__":
    unittest.main()
