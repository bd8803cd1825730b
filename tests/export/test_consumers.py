#!/usr/bin/env python3
"""Loads each export into the program that it is for, and compares what that reads with `report`."""

import csv
import io
import json
import os
import re
import subprocess
import unittest
from collections import Counter
from pathlib import Path

from harness import REPOSITORY, FluoroTest

HERE = Path(__file__).resolve().parent
CONSUMERS = Path(os.environ.get("CONSUMERS", REPOSITORY / "build/consumers"))
PLAY_SCRIPT = os.environ.get("PLAY_SCRIPT", REPOSITORY / "build/tests/export/play_script")
PPROF = next(Path("/usr/lib").glob("go-*/pkg/tool/linux_*/pprof"), "pprof")

HOSTILE = 'a"<b>\\é,😀'
# Threads whose calls overlap, a coroutine, and one of everything else. A step is 10 ns.
EVERYTHING = (
    f"switches 1 main( 1 !ready 1 f( arg5 1 depth=2.5 1 >7 1 @1.1 work( 1 {HOSTILE}( 1 "
    "@0.0 ) 1 frame 1 $read( 1 k:vfs:copy 20 blocks 100 runs 1 ) 1 "
    "@1.1 ) 1 -7 1 <7 1 depth=nan 1 lost 1 )u @0.2 co( 3 ) @0.0 1 preempted 20 runs 1 )"
)
PROBLEMS = """select name, value from stats where value > 0 and
    (severity in ('error', 'data_loss') or name = 'track_event_tokenizer_errors')"""
CALLS = """select name, ts, dur, depth from slice
    where category is null or category in ('system_call', 'import')"""


class Consumers(FluoroTest):
    def play(self, script=EVERYTHING):
        self.trace.write_bytes(subprocess.check_output([PLAY_SCRIPT, script]))

    def record_sqlite(self):
        self.record("-f", "sqlite3*", "--", "sqlite3", ":memory:", "select hex(1), 2 * 3")

    def export(self, name, *options):
        output = self.folder / ("out.speedscope.json" if name == "speedscope" else "out")
        self.fluoro("export", "--format", name, "-o", output, *options)
        return output

    def load(self, consumer, *arguments):
        done = self.execute("node", HERE / f"{consumer}.mjs", CONSUMERS, *arguments)
        self.assertNotIn("mismatch", done.stderr)
        return json.loads(done.stdout)

    def ask_perfetto(self, file, *queries):
        problems, *answers = self.load("perfetto", file, PROBLEMS, *queries)
        self.assertEqual(problems, [])
        return answers

    def reported(self, field):
        sums = Counter()
        for row in self.query("report", "--raw")["functions"]:
            sums[row["name"]] += row[field]
        return sums

    def rows(self, *options):
        return list(csv.DictReader(io.StringIO(self.export("csv", "--raw", *options).read_text())))

    def assert_slices_are_the_rows(self, slices, *options):
        expected = [
            (row["name"], int(row["start_ns"]), int(row["duration_ns"]), int(row["depth"]) - 1)
            for row in self.rows(*options)
        ]
        self.assertTrue(expected)
        self.assertEqual(sorted(map(tuple, slices)), sorted(expected))

    def assert_times(self, times, field, rounded_parts):
        """Each part was rounded to a nanosecond by itself."""
        for name, expected in self.reported(field).items():
            self.assertAlmostEqual(times[name], expected, delta=rounded_parts[name], msg=name)

    def test_csv_has_the_calls_and_times_of_the_report(self):
        self.record_sqlite()
        rows = self.rows()
        calls, times = Counter(row["name"] for row in rows), Counter()
        by_id = {row["id"]: row for row in rows}
        for row in rows:
            times[row["name"]] += int(row["self_ns"])
            if row["parent"]:
                self.assertEqual(int(by_id[row["parent"]]["depth"]) + 1, int(row["depth"]))
        self.assertEqual(calls, self.reported("calls"))
        self.assert_times(times, "self_ns", calls)

    def test_perfetto_and_devtools_read_every_call_of_a_real_program(self):
        self.record_sqlite()
        for name in ("perfetto", "chrome"):
            self.assert_slices_are_the_rows(*self.ask_perfetto(self.export(name), CALLS))
        self.assert_slices_are_the_rows(self.load("devtools", self.export("chrome")))

    def test_min_time_leaves_a_sound_timeline(self):
        self.record_sqlite()
        option = ("--min-time", "2us")
        [slices] = self.ask_perfetto(self.export("perfetto", *option), CALLS)
        long_calls = [row for row in self.rows() if int(row["duration_ns"]) >= 2000]
        self.assertEqual(len(slices), len(long_calls))
        self.assert_slices_are_the_rows(slices, *option)

    def test_devtools_keeps_threads_apart_whose_calls_overlap(self):
        self.play()
        self.assert_slices_are_the_rows(self.load("devtools", self.export("chrome")))

    def test_perfetto_reads_markers_and_arguments_from_both_formats(self):
        self.play()
        for name, prefix in (("perfetto", "debug"), ("chrome", "args")):
            slices, events, counters, flows, arguments = self.ask_perfetto(
                self.export(name),
                CALLS,
                f"""select ts, depth, extract_arg(arg_set_id, '{prefix}.text') from slice
                    where category = 'event'""",
                """select ts, value from counter join track on track_id = track.id
                    where name like 'depth%'""",
                """select a.ts, b.ts from flow join slice a on a.id = slice_out
                    join slice b on b.id = slice_in order by 1""",
                f"""select name, key, display_value from slice join args using(arg_set_id)
                    where key in ('{prefix}.argument', '{prefix}.end') or
                        (key = '{prefix}.blocked_ns' and name = 'read') order by ts""",
            )
            self.assert_slices_are_the_rows(slices)
            self.assertEqual(events, [[20, 1, "ready"]])
            self.assertEqual(counters, [[40, 2.5]])
            self.assertEqual(flows, [[50, 1340], [1340, 1350]])
            self.assertEqual(
                [(slice_name, value) for slice_name, _, value in arguments],
                [("f", "5"), ("work", "unwound"), ("read", "1000")],
            )

    def test_perfetto_reads_switches_and_samples(self):
        self.play()
        states, samples = self.ask_perfetto(
            self.export("perfetto"),
            """select state, ts, dur from thread_state join thread using(utid)
                where tid = 100 and dur > 0 order by ts""",
            """select ts, tid, f.name, depth from perf_sample join thread using(utid)
                join stack_profile_callsite c on c.id = callsite_id
                join stack_profile_frame f on f.id = frame_id""",
        )
        expected = [("Running", 10, 300), ("S", 310, 1000), ("Running", 1310, 110)]
        expected += [("R", 1420, 200), ("Running", 1620, 10)]
        self.assertEqual(list(map(tuple, states)), expected)
        self.assertEqual(samples, [[110, 100, "copy", 3]])

    def test_perfetto_reads_the_programs_samples_and_typed_values(self):
        self.trace.write_bytes((REPOSITORY / "tests/trace/samples/version-2.fluoro").read_bytes())
        samples, values = self.ask_perfetto(
            self.export("perfetto"),
            """select f.name, count(*) from perf_sample
                join stack_profile_callsite c on c.id = callsite_id
                join stack_profile_frame f on f.id = frame_id group by 1""",
            "select key, int_value, string_value from args where key glob 'debug.values.*'",
        )
        self.assertEqual(dict(samples), {"main": 10, "hot": 60, "_memcpy": 20, ".min": 10})
        self.assertCountEqual(
            values, [["debug.values.ms", -1, None], ["debug.values.why", None, "idle"]]
        )

    def test_perfetto_is_not_given_more_levels_than_it_holds(self):
        self.play("f( 1 " * 300 + "!deep 1 " + ") 1 " * 300 + "after( 1 )")
        for name in ("perfetto", "chrome"):
            slices, events = self.ask_perfetto(
                self.export(name), CALLS, "select name from slice where category = 'event'"
            )
            deepest = max(depth for *_, depth in slices) + 1
            self.assertGreater(deepest, 250)
            self.assert_slices_are_the_rows(slices, "--depth", str(deepest))
            self.assertEqual(events, [["deep"]])

    def test_speedscope_reads_each_stack_and_the_samples(self):
        self.play()
        read = self.load("speedscope", self.export("speedscope", "--off-cpu"))
        names = [frame["name"] for frame in read["shared"]["frames"]]
        times = {profile["name"]: Counter() for profile in read["profiles"]}
        for profile in read["profiles"]:
            for event in profile["events"]:
                sign = 1 if event["type"] == "C" else -1
                times[profile["name"]][names[event["frame"]]] += sign * event["at"]
        sampled = times.pop("kernel samples of prog (thread 100)")
        self.assertEqual(sampled, dict.fromkeys(["main", "read", "vfs_[k]", "copy_[k]"], 100))
        expected = Counter({"[blocked]": 1000, "[preempted]": 200})
        for row in self.rows():
            expected[row["name"]] += int(row["duration_ns"])
        self.assertEqual(len(times), 3)
        self.assertEqual(sum(times.values(), Counter()), expected)

    def ask_pprof(self, sample_type):
        options = ["-top", "-unit=ns", "-nodefraction=0", f"-sample_index={sample_type}"]
        top = self.execute(PPROF, "-symbolize=none", *options, self.export("pprof", "--raw")).stdout
        rows = re.findall(r"(?m)^ *(\d+)(?:ns)? +\S+% +\S+% +\S+ +\S+%  (.*)$", top)
        return Counter({name: int(flat) for flat, name in rows})

    def test_pprof_has_the_calls_and_times_of_the_report(self):
        self.record_sqlite()
        calls = self.reported("calls")
        self.assertEqual(self.ask_pprof("calls"), calls)
        self.assert_times(self.ask_pprof("wall"), "self_ns", calls)

    def test_pprof_has_time_off_the_cpu_samples_and_counts_alone(self):
        self.play()
        self.assertEqual(+self.ask_pprof("blocked"), {"read": 1000})
        self.assertEqual(self.ask_pprof("wall")["copy_[k]"], 100)
        self.assertEqual(self.ask_pprof("calls")[HOSTILE], 1)
        self.play("f#3 g#4")
        self.assertEqual(self.ask_pprof("calls"), {"f": 3, "g": 4})


if __name__ == "__main__":
    unittest.main()
