#!/usr/bin/env python3
"""What a viewer gets for each thing that a trace can hold."""

import math
import random
import unittest
from collections import Counter

import serving as s
import viewer as v
from serving import Script, TracyTest

VFS_READ = 0xFFFFFFFF81000000
SECOND = 1_000_000_000


def spans(viewer):
    return [(viewer.name(z), z.start, z.end, *z.text) for z in viewer.zones]


def lanes(viewer):
    """The names of the zones on each."""
    found = {}
    for zone in viewer.zones:
        found.setdefault(viewer.threads[zone.tid], []).append(viewer.name(zone))
    return found


def kernel_script():
    script = Script()
    script.function("vfs_read", s.KERNEL, VFS_READ, 4, line=0)
    script.function("copy", s.KERNEL, VFS_READ + 0x100, 8, line=0)
    script.function("[hidden]", s.KERNEL, 0, 0, line=0)
    script.add("c", 0, VFS_READ, data=b"\x90\x90").add("c", 0, VFS_READ + 2, data=b"\x90\xc3")
    script.enter(10, "main").enter(20, "load").sample(900_000, ("vfs_read", 3), ("copy", 2))
    script.sample(900_000, ("[hidden]", 0)).payload(900_100, s.BLOCKED, 1)
    script.payload(900_900, s.SCHEDULED, 0).leave(901_000).leave(902_000)
    script.run(1, 1, 50).sample(60, ("vfs_read", 1)).sample(9 * SECOND, ("vfs_read", 1))
    return script


class Zones(TracyTest):
    def test_each_protocol_gets_the_same_times_at_the_edges_of_its_widths(self):
        gaps = [1, 65535, 65536, 65537, (1 << 32) + 65535, (1 << 32) + 65536, 1 << 40]
        script, expected, time = Script(), [], 0
        for gap in gaps:
            script.call(time + gap, time + 2 * gap, "f")
            expected.append(("f", time + gap, time + 2 * gap))
            time += 2 * gap
        for version in v.VERSIONS:
            with self.subTest(version):
                viewer = self.view(script, version=version)
                self.assertEqual(spans(viewer), expected)
                self.assertEqual(viewer.place(viewer.zones[0]), ("f", "prog.c", 1))
                self.assertEqual((viewer.program, viewer.pid), ("prog", s.PID))
                self.assertEqual(viewer.threads, {100: "prog"})

    def test_what_was_not_seen_is_marked(self):
        script = Script().enter(1, "forked", s.INHERIT).enter(2, "a").payload(2, s.ARGUMENT, 42)
        script.leave(3, s.UNWOUND).enter(4, "b").leave(5, s.INFERRED).add("e", 6, s.LOST, 7)
        script.add("e", 7, s.PAUSE).leave(8, s.CUT).enter(9, "open").payload(12, s.KERNEL_LOST, 2)
        viewer = self.view(script)
        expected = [
            ("forked", 1, 8, "end: cut"),
            ("a", 2, 3, 42, "end: unwound"),
            ("b", 4, 5, "end: inferred"),
            ("open", 9, 12, "end: missing"),
        ]
        self.assertEqual(spans(viewer), expected)
        self.assertEqual(viewer.place(viewer.zones[0])[0], "[inherited]")
        self.assertEqual(
            viewer.messages, [(6, 100, "[7 events lost]"), (12, 100, "[2 kernel records lost]")]
        )

    def test_calls_within_one_step_still_count(self):
        script = (
            Script().enter(5, "outer").call(5, 5, "a").call(5, 5, "a").leave(5).call(20, 30, "b")
        )
        expected = [("outer", 5, 7), ("a", 5, 6), ("a", 6, 7), ("b", 20, 30)]
        self.assertEqual(spans(self.view(script)), expected)

    def test_names_stay_text_and_long_ones_are_cut_between_characters(self):
        script = Script().call(1, 2, "a\x1b[2Jb").call(3, 4, "é" * 50_000)
        script.function("", address=0x1234, line=0)
        viewer = self.view(script.call(5, 6, ""))
        self.assertEqual(viewer.name(viewer.zones[0]), "a\\x1b[2Jb")
        self.assertEqual(viewer.name(viewer.zones[1]), "é" * 32767)
        self.assertEqual(viewer.place(viewer.zones[2]), ("prog+0x1234", "<prog>", 0))

    def test_a_coroutine_keeps_its_lane_when_it_moves_between_threads(self):
        script = (
            Script().enter(1, "main").run(0, 2, 2).enter(3, "task").run(0, 0, 4).call(5, 6, "a")
        )
        script.run(1, 1, 0).enter(1, "work").run(1, 2, 7).call(8, 9, "b").leave(10)
        viewer = self.view(script.run(1, 1, 11).leave(12).run(0, 0, 6).leave(13))
        expected = {"prog": ["main", "a"], "coroutine stack 2": ["task", "b"], "worker 1": ["work"]}
        self.assertEqual(lanes(viewer), expected)
        self.assertIn(("task", 3, 10), spans(viewer))

    def test_a_stack_number_that_is_used_again_earlier_keeps_its_times(self):
        script = Script().run(0, 2, 50).call(60, 70, "late").run(0, 0, 80)
        viewer = self.view(script.run(1, 1, 0).run(1, 2, 5).call(10, 65, "early"))
        self.assertEqual(spans(viewer), [("late", 60, 70), ("early", 10, 65)])

    def test_a_thread_before_and_after_its_exec_does_not_mix(self):
        script = Script().enter(1, "shell").thread(1, s.PID, "game").run(1, 1, 5).enter(6, "main")
        viewer = self.view(script.run(0, 0, 1).leave(5, s.UNWOUND).run(1, 1, 6).leave(9))
        self.assertEqual(lanes(viewer), {"prog": ["shell"], "game (tid 100)": ["main"]})

    def test_a_damaged_block_ends_the_open_zones_and_the_rest_still_comes(self):
        script = Script().enter(1, "main").call(2, 3, "a").end_block()
        script.enter(4, "a").payload(5, s.EVENT, data=b"spoil me").end_block()
        script.leave(6).call(7, 8, "a").leave(9).write(self.trace)
        self.trace.write_bytes(self.trace.read_bytes().replace(b"spoil me", b"spoiled!"))
        viewer = self.view(None)
        self.assertEqual(spans(viewer), [("main", 1, 3, "end: missing"), ("a", 2, 3), ("a", 7, 8)])
        self.assertIn("is damaged", self.said)
        self.assertEqual(viewer.infos, ["The trace is incomplete."])

    def test_any_selection_gives_exactly_its_calls(self):
        for seed in range(12):
            chance = random.Random(seed)
            script, calls, stacks, times = Script(), [], [[], [], []], [0, 0, 0]
            for _ in range(40):
                thread = chance.randrange(3)
                script.run(thread, thread, times[thread])
                for _ in range(chance.randrange(12)):
                    times[thread] += chance.randrange(1, 40)
                    if stacks[thread] and chance.random() < 0.5:
                        calls.append((thread, stacks[thread].pop(), times[thread]))
                        script.leave(times[thread])
                    else:
                        stacks[thread].append(times[thread])
                        script.enter(times[thread], "f")
                if chance.random() < 0.3:
                    script.end_block()
            for thread, stack in enumerate(stacks):
                script.run(thread, thread, times[thread])
                while stack:
                    calls.append((thread, stack.pop(), 9000))
                    script.leave(9000)
            least, start, length = chance.choice([1, 30, 200]), chance.randrange(600), 900
            options = ["--min-time", f"{least}ns", "--from", f"{start}ns"]
            options += ["--to", f"{start + length}ns", *(["--thread", "101"] if seed % 2 else [])]
            clipped = [(100 + t, max(a, start), min(b, start + length)) for t, a, b in calls]
            expected = [
                c for c in clipped if c[2] - c[1] >= least and (c[0] == 101 or not seed % 2)
            ]
            with self.subTest(seed):
                zones = self.view(script, *options).zones
                self.assertCountEqual([(z.tid, z.start, z.end) for z in zones], expected)


class Limits(TracyTest):
    def test_functions_past_both_pools_of_locations_keep_their_names(self):
        script, count = Script(), 66_000
        for i in [*range(count), 0, 40_000, count - 1]:
            script.call(len(script.lines), len(script.lines) + 1, f"f{i}")
        viewer = self.view(script)
        expected = Counter(f"f{i}" for i in [*range(count), 0, 40_000, count - 1])
        self.assertEqual(viewer.calls(), expected)
        self.assertEqual(viewer.place(viewer.zones[40_000]), ("f40000", "prog.c", 40_001))

    def test_more_threads_than_a_viewer_can_number_share_lanes(self):
        script, count = Script(), 66_000
        for i in range(count):
            script.run(i, i % 7, 10 * i).call(10 * i + 1, 10 * i + 25, "work")
        viewer = self.view(script)
        self.assertEqual(spans(viewer), [("work", 10 * i + 1, 10 * i + 25) for i in range(count)])
        self.assertLess(len(viewer.threads), 17_000)

    def test_calls_that_are_too_deep_are_left_out_and_counted(self):
        script, depth = Script(), 5003
        for i in range(depth):
            script.enter(i, "deep")
        for i in range(depth):
            script.leave(depth + i)
        viewer = self.view(script.call(3 * depth, 4 * depth, "after"))
        self.assertEqual(viewer.calls(), {"deep": 5000, "after": 1})
        self.assertEqual(viewer.zones[0].end, 2 * depth - 1)
        self.assertIn("left out 3 calls below level 5,000", self.said)

    def test_the_timeline_ends_where_a_viewers_does(self):
        viewer = self.view(Script().enter(1, "main").call(1 << 48, 1 << 49, "late").leave(1 << 50))
        self.assertEqual(
            [(viewer.name(z), *z.text) for z in viewer.zones], [("main", "end: continues")]
        )
        self.assertIn("after 39 hours", self.said)


class Markers(TracyTest):
    def test_events_and_flows_are_messages(self):
        texts = ["", "x" * 255, "y" * 256, "z" * 65_000]
        script = (
            Script()
            .payload(1, s.EVENT, data=b"ends with NUL\0")
            .payload(2, s.EVENT, data=b"\0\xff")
        )
        script.payload(3, s.TYPED_EVENT, 7, "typed").payload(4, s.FLOW_BEGIN, 9).payload(
            4, 99, 1, "?"
        )
        for text in [*texts, "w" * 70_000]:
            script.payload(5, s.EVENT, data=text)
        script.run(1, 1, 0).payload(1, s.FLOW_END, 9)
        expected = [
            (1, 100, "ends with NUL"),
            (2, 100, "00ff (2 bytes)"),
            (3, 100, "type 7: typed"),
        ]
        expected += [(4, 100, "flow 9 begins"), *((5, 100, t) for t in [*texts, "w" * 65_534])]
        for version in v.VERSIONS:
            with self.subTest(version):
                messages = self.view(script, version=version).messages
                self.assertEqual(messages, [*expected, (1, 101, "flow 9 ends")])

    def test_counters_are_plots_that_leave_the_zones_times_alone(self):
        script = Script().enter(1, "main").counter(5, "load", 0.5).counter(6, "load", math.nan)
        script.counter(7, "heap", -3).counter(8, "load", 2).call(9, 10, "a").leave(11)
        for version in v.VERSIONS:
            with self.subTest(version):
                viewer = self.view(script, "--min-time", "1ns", version=version)
                plots = {viewer.plot_names[key]: points for key, points in viewer.plots.items()}
                self.assertEqual(plots, {"load": [(5, 0.5), (8, 2)], "heap": [(7, -3)]})
                self.assertEqual(spans(viewer), [("main", 1, 11), ("a", 9, 10)])
                self.assertIn("left out 1 marker", self.said)

    def test_frames_of_two_threads_come_in_order(self):
        script = Script().payload(10, s.FRAME).payload(30, s.FRAME).end_block()
        script.run(1, 1, 0).payload(20, s.FRAME).payload(40, s.FRAME)
        for version in v.VERSIONS:
            self.assertEqual(self.view(script, version=version).frames, [10, 20, 30, 40])


class Kernel(TracyTest):
    def test_samples_stand_on_their_calls_and_bring_the_code(self):
        for version in v.VERSIONS:
            with self.subTest(version):
                viewer = self.view(kernel_script(), version=version)
                stacks = [
                    (t, i, [viewer.addresses[a][0] for a in at]) for t, i, at in viewer.samples
                ]
                expected = [
                    (900_000, 100, ["copy", "vfs_read", "load", "main"]),
                    (900_001, 100, ["[hidden]", "load", "main"]),
                    (60, 101, ["vfs_read"]),
                    (9 * SECOND, 101, ["vfs_read"]),
                ]
                self.assertEqual(stacks, expected)
                self.assertEqual(viewer.samples[0][2][:2], [VFS_READ + 0x102, VFS_READ + 3])
                self.assertEqual([a >> 63 for a in viewer.samples[1][2]], [1, 0, 0])
                self.assertEqual(viewer.code, {VFS_READ: b"\x90\x90\x90\xc3"})
                self.assertEqual(viewer.addresses[VFS_READ + 2][:2], ("vfs_read", "<kernel>"))
                self.assertEqual(viewer.addresses[VFS_READ + 4][0], "[unknown]")
                self.assertEqual(viewer.sample_ns, 250_000)
                stints = [(100, 1, 0, 900_100, v.SLEEPING), (100, 0, 900_900, 902_000, v.DEAD)]
                self.assertEqual(viewer.stints, stints)

    def test_switches_of_all_threads_are_merged_for_each_processor(self):
        script = Script().payload(10, s.PREEMPTED, 0).payload(30, s.SCHEDULED, 0)
        script.payload(40, s.BLOCKED, 0).end_block().run(1, 1, 5).payload(10, s.SCHEDULED, 0)
        script.call(12, 20, "ends on the processor").run(2, 2, 0).payload(50, s.SCHEDULED, 0)
        viewer = self.view(script.payload(60, s.SCHEDULED, 1).payload(70, s.BLOCKED, 1))
        expected = [
            (100, 0, 0, 10, v.RUNNABLE),
            (101, 0, 10, 20, v.SLEEPING),
            (100, 0, 30, 40, v.SLEEPING),
            (102, 0, 50, 60, v.RUNNABLE),
            (102, 1, 60, 70, v.SLEEPING),
        ]
        self.assertEqual(viewer.stints, expected)
        self.assertEqual(
            (viewer.switched_threads[101], viewer.processes[101]), ("worker 1", "prog")
        )

    def test_switches_and_frames_that_make_no_sense_still_keep_the_viewers_rules(self):
        chance = random.Random(1)
        script, times = Script(), [0] * 5
        for _ in range(400):
            thread = chance.randrange(5)
            script.run(thread, thread, times[thread])
            for _ in range(5):
                times[thread] += chance.choice([0, 5, SECOND // 3])
                kind = chance.choice([s.BLOCKED, s.PREEMPTED, s.SCHEDULED, s.FRAME])
                script.payload(times[thread], kind, chance.choice([0, 1, 2, 300]))
            script.end_block()
        viewer = self.view(script)
        kinds = Counter(int(line.split()[2]) for line in script.lines if line[0] == "p")
        self.assertGreaterEqual(len(viewer.stints), kinds[s.SCHEDULED])
        self.assertEqual(len(viewer.frames), kinds[s.FRAME])


if __name__ == "__main__":
    unittest.main()
