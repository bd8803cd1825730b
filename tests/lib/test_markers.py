"""Zones and the other markers, in a recording of the program's own and under `fluoro record`."""

import json
import os
import signal
import subprocess
import unittest
from pathlib import Path

from library import LibraryTest, program


class EitherRecorder:
    def test_every_marker_lands_in_order(self):
        self.scenario("everything")
        self.assert_calls({"outer": 1, "inner": 3, "markers": 1})
        self.assert_in_order(
            "markers [arg 42]",
            'event "first"',
            "event 00ff",
            'event type 7 "typed"',
            "counter load = 2.5",
            "frame",
            "flow 12 begins",
            "flow 12 passes",
            "flow 12 ends",
        )
        threads = self.assert_nothing_lost()["threads"]
        self.assertEqual([t["name"] for t in threads], ["a name of more than fifteen bytes"])

    def test_events_of_any_size_arrive_whole_and_a_longer_one_is_lost(self):
        self.scenario("sizes")
        trace = json.loads(self.fluoro("export", "--format", "chrome", "-o", "-").stdout)
        texts = [e["args"]["text"] for e in trace["traceEvents"] if e.get("cat") == "event"]
        text = "".join(chr(ord("a") + i % 23) for i in range(1 << 20))
        self.assertTrue(texts == [*(text[:size] for size in range(1, 41)), text])
        self.assertEqual(self.query("info")["lost_events"], 1)

    def test_zones_begun_and_ended_in_wrappers_count_once(self):
        self.scenario("wrappers")
        self.assert_calls({"f": 100, "g": 100, "never begun": 0})

    def test_signal_handlers_interrupt_markers_anywhere(self):
        busy, handled, events = map(int, self.scenario("signals").stdout.split())
        self.assert_calls({"busy": busy, "handler": handled})
        totals = self.assert_nothing_lost()["totals"]
        self.assertEqual(totals["event_bytes"], 51 * handled + 46 * events)

    def test_threads_that_race_to_register_names_share_them(self):
        self.scenario("many_names")
        rows = [r for r in self.counted_rows() if r["name"].startswith("name ")]
        self.assertEqual((len(rows), {row["calls"] for row in rows}), (70000, {3}))
        self.assert_nothing_lost()

    def test_forked_children_record_into_the_same_trace(self):
        self.scenario("forks")
        self.assert_calls({"parent": 4, "brief": 80000})
        self.assertEqual(len({t["pid"] for t in self.assert_nothing_lost()["threads"]}), 5)


class OwnRecording(EitherRecorder, LibraryTest):
    def scenario(self, name, **options):
        return self.execute(program("markers.c"), name, **options)

    def test_only_zones_are_recorded_and_they_nest(self):
        self.scenario("everything")
        self.assertEqual(self.stacks(), [["outer"], ["outer", "inner"], ["markers"]])

    def test_markers_do_nothing_without_a_recording(self):
        self.scenario("off")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_markers_are_safe_where_the_c_library_has_no_restartable_sequences(self):
        self.environment["GLIBC_TUNABLES"] = "glibc.pthread.rseq=0"
        self.test_signal_handlers_interrupt_markers_anywhere()

    def test_more_threads_than_slots_come_and_go(self):
        self.scenario("many_threads")
        self.assert_calls({"brief": 17000})

    def test_each_recording_holds_its_own_zones(self):
        self.scenario("restarts")
        for file, count in ("even.fluoro", 1078), ("odd.fluoro", 1079), ("odd.fluoro.old", 1077):
            self.assert_calls({"brief": count}, file)
            self.assert_nothing_lost(file)

    def test_a_flight_recorder_keeps_what_a_snapshot_saved(self):
        words = program("markers.c"), "snapshots"
        with subprocess.Popen(
            words, cwd=self.folder, env=self.environment, stdin=subprocess.PIPE
        ) as process:
            self.wait_until(lambda: "saved for" in self.fluoro("info", status=(0, 1)).stdout)
            process.communicate(b"\n", timeout=self.time_limit)
        self.assertEqual(process.returncode, 0)
        self.assertEqual(self.calls(), {"outer": 1, "inner": 3})

    def test_a_daemon_takes_the_recording_over(self):
        self.scenario("daemonise")
        self.assert_calls({"outer": 1, "inner": 3})
        self.assert_nothing_lost()

    def test_a_child_that_records_too_gets_a_file_of_its_own(self):
        self.assert_calls({"outer": 1}, self.scenario("nested").stdout)
        self.assertEqual(self.calls(), {"brief": 1})

    def test_a_killed_program_loses_nothing(self):
        self.scenario("crash", status=-signal.SIGKILL)
        self.wait_until(lambda: self.query("info")["complete"])
        self.assert_calls({"outer": 1, "inner": 3, "dying": 1})

    def test_errors_say_why_and_the_program_gets_no_child(self):
        self.scenario("errors")
        self.assert_calls({"brief": 1}, "given.fluoro")

    def test_the_program_runs_on_when_its_recorder_is_killed(self):
        with subprocess.Popen(
            [program("markers.c"), "outlive_recorder"],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            process.stdout.readline()
            os.kill(recorder_of(process.pid), signal.SIGKILL)
            process.communicate(b"\n", timeout=self.time_limit)
        self.assertEqual(process.returncode, 0)
        self.assertFalse(self.query("info")["complete"])


def recorder_of(pid):
    """The process that holds the buffer which `pid` has mapped."""
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    inode = next(int(line.split()[4]) for line in maps if "memfd:fluoro" in line)
    for link in Path("/proc").glob("[0-9]*/fd/4"):
        try:
            if "memfd:fluoro" in os.readlink(link) and link.stat().st_ino == inode:
                return int(link.parts[2])
        except OSError:
            continue
    raise LookupError(pid)


class UnderRecord(EitherRecorder, LibraryTest):
    def scenario(self, name):
        return self.record("--", program("markers.c"), name)

    def test_zones_nest_among_calls_without_a_start(self):
        self.scenario("off")
        self.assert_tree("""
            with_zones
              outer
                native
                inner
                  native
        """)
        self.assertIn(["only_a_zone", "whole body"], [stack[-2:] for stack in self.stacks()])
        self.assertFalse([name for name in self.calls() if name.startswith("fluoro_")])

    def test_a_zone_outlives_the_wrapper_that_began_it(self):
        self.scenario("wrappers")
        paths = [stack[stack.index("wrappers") :] for stack in self.stacks() if "payload" in stack]
        self.assertEqual(paths, [["wrappers", "f", "g", "payload"]])


if __name__ == "__main__":
    unittest.main()
