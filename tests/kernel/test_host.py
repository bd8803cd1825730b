#!/usr/bin/env python3
"""Records on the machine's own kernel. test_guest.py covers what that may not permit."""

import os
import re
import shutil
import subprocess
import unittest
from collections import Counter

import machine
from guest import HERE, build_visitor
from harness import FLUORO, REPOSITORY
from visits import LEAST_BLOCKED_NS, NAP_NS, VisitTest

# What programs/visitor.c starts.
THREADS = 4
# About what planning the library of `loads` takes.
PLANNING_NS = 20e6


class HostTest(VisitTest):
    def setUp(self):
        super().setUp()
        self.require(machine.context_switches)
        build_visitor(self.folder / "visitor")

    def visit(self, *arguments):
        options = [word for word in arguments if str(word).startswith("-")]
        ways = [str(word) for word in arguments if word not in options]
        return self.record(*options, "./visitor", *ways)


class Switches(HostTest):
    def test_waiting_is_blocked_and_competing_is_preempted(self):
        self.visit("computes", "naps", "competes")
        self.assert_nap_is_blocked()
        functions = self.functions()
        self.assertGreater(functions["spins"]["preempted_ns"], NAP_NS / 2)
        self.assertLess(functions["spins"]["blocked_ns"], functions["spins"]["preempted_ns"] / 2)
        self.assertFalse(self.system_calls())

    def test_an_ordinary_user_gets_them_too(self):
        self.become_ordinary_user()
        self.require(machine.context_switches)
        self.visit("computes", "naps")
        self.assert_nap_is_blocked()

    def test_waiting_for_a_library_to_be_planned_is_not_blocking(self):
        self.visit("loads")  # the library's file is now in memory
        shutil.rmtree(self.cache)
        self.visit("loads")
        self.assertLess(self.functions()["loads"]["blocked_ns"], PLANNING_NS / 4)

    def test_a_program_that_records_itself_gets_them_for_its_older_threads_too(self):
        build = FLUORO.parent
        library = (f"-I{REPOSITORY}/include", f"-L{build}", f"-Wl,-rpath,{build}", "-lfluoro")
        self.execute("gcc", HERE / "programs/recording_itself.c", "-o", "itself", *library)
        self.execute("./itself")
        for zone in ("main naps", "older naps"):
            self.assertGreater(self.functions()[zone]["blocked_ns"], LEAST_BLOCKED_NS)

    def test_the_rings_shrink_to_what_a_user_may_lock(self):
        self.become_ordinary_user()
        self.require(machine.context_switches)
        self.execute(
            "prlimit", "--memlock=65536", self.program, "record", "./visitor", "computes", "naps"
        )
        self.assert_nap_is_blocked()

    def test_few_descriptors_go_to_the_calls_first(self):
        done = self.execute("prlimit", "--nofile=16", self.program, "record", "./visitor", "loads")
        self.assertRegex(done.stderr, "no off-CPU time.*ulimit -n")
        self.assert_calls({"ZSTD_versionString": 1})

    def test_they_can_be_left_out(self):
        self.record("--no-switches", "./visitor", "naps")
        self.assertIsNone(self.functions()["naps"]["off_cpu_ns"])

    def test_the_program_has_no_descriptor_or_mapping_for_them(self):
        looks = "ls -l /proc/$$/fd; cat /proc/$$/maps; ulimit -n"
        seen = self.record("--kernel", "sh", "-c", looks).stdout
        self.assertIn("[stack]", seen)
        self.assertNotIn("perf_event", seen)
        self.assertEqual(seen.split()[-1], self.execute("sh", "-c", "ulimit -n").stdout.strip())


class SystemCalls(HostTest):
    def setUp(self):
        super().setUp()
        self.require(machine.kernel_samples, machine.system_calls)

    def visit(self, *arguments):
        return super().visit("--kernel", *arguments)

    def test_each_is_under_the_function_that_made_it(self):
        self.visit(2000, "alternates")
        self.assert_alternation(2000)
        self.assertEqual(self.functions()["getppid"]["module"], "[syscall]")

    def test_threads_children_and_new_programs_are_covered(self):
        self.visit(100, "threads", "forks", "spawns", "wanders")
        self.assertEqual(self.callers_of("getppid"), {"asks_parent": (THREADS + 1) * 100 + 7})
        self.assertEqual(self.callers_of("getuid"), {"asks_user": 1 + 7})
        self.assertEqual(self.callers_of("execve"), {"spawns": 1})

    def test_they_are_those_that_strace_sees_untraced(self):
        ways = ("20", "alternates", "forks", "spawns", "loads", "signals")
        self.visit(*ways)
        self.execute("strace", "--follow-forks", "--output=calls", "./visitor", *ways)
        names = re.findall(r"(?m)^\d+ +(\w+)\(", (self.folder / "calls").read_text())
        # The trace begins after the first exec, and a thread's ends before its exit.
        expected = Counter(name for name in names[1:] if name != "exit_group")
        found = Counter()
        for (_, name), count in self.system_calls().items():
            found[name] += count
        self.assertEqual(found, expected)

    def test_a_sleep_is_blocked_inside_its_system_call(self):
        self.visit("naps")
        functions = self.functions()
        self.assertEqual(
            functions["clock_nanosleep"]["blocked_ns"], functions["naps"]["blocked_ns"]
        )

    def test_the_stops_of_a_stepped_call_are_not_the_programs(self):
        self.visit("--step=alternates", "--step=naps", 10, "alternates", "naps")
        self.assert_alternation(10)
        self.assert_nap_is_blocked()
        self.assertGreater(self.query("annotate", "asks_parent")["blocks"][0]["count"], 0)
        self.assertLess(self.query("info")["totals"]["blocked"], 10)

    def test_a_running_process_is_followed_from_the_attach_on(self):
        self.require(machine.attaching)
        running = subprocess.Popen(
            ["./visitor", "10", *["alternates", "naps"] * 5000], cwd=self.folder
        )
        self.addCleanup(running.wait)
        self.addCleanup(running.kill)
        self.record("--kernel", "-p", str(running.pid), "--duration", "1s")
        self.assertEqual(set(self.callers_of("getppid")) - {""}, {"asks_parent"})
        self.assert_nap_is_blocked()

    def test_what_finds_no_room_is_counted(self):
        times = 100_000
        done = self.visit(times, "overflows", 10, "naps", "alternates")
        missing = times - self.callers_of("getgid")["overflows"]
        self.assertGreater(missing, 0)
        self.assertGreaterEqual(self.query("report")["kernel_lost"], 2 * missing)
        self.assertRegex(done.stderr, r"the kernel dropped \d+ record")
        self.assertEqual(self.calls()["asks_parent"], 10)
        self.fluoro("info", "--verify")


class Samples(HostTest):
    def test_they_are_named_also_from_a_cache_that_is_old_or_cut(self):
        self.require(machine.kernel_samples, machine.kernel_addresses)
        kept = self.cache / "fluoro" / "kernel.symbols"
        self.visit("--kernel", "reads")
        self.assert_reads_are_sampled()
        self.assertEqual(os.stat(kept).st_mode & 0o077, 0)
        text = kept.read_text()
        other = text.replace(" vfs_read\n", " other\n")
        for stale in (text, other[:-3], re.sub(r"version \w+", f"version {1:016}", other)):
            kept.write_text(stale)
            self.visit("--kernel", "reads")
            self.assert_reads_are_sampled()


if __name__ == "__main__":
    unittest.main()
