"""What samples see, by the timer and by polling. Each scene of sampled.c works for 60 ms of CPU
time, so these hold on a busy machine too."""

import os
import re
import signal
import subprocess
import unittest

import machine
from harness import FluoroTest

WORK_NS = 60_000_000


class SampleTest(FluoroTest):
    wrapper = ()

    def sample(self, scenes, *options, flags=()):
        self.build("sampled.c", "-g", "-pthread", *flags)
        command = self.program, "record", *options, "./prog", scenes
        self.summary = self.execute(*self.wrapper, *command).stderr

    def rows(self):
        """The one with the most time, of each name."""
        rows = sorted(self.query("report")["functions"], key=lambda row: row["cpu_ns"])
        return {row["name"]: row for row in rows}

    def assert_path(self, *names):
        """Some stack has these, in this order."""
        pattern = ";(.*;)?".join(map(re.escape, names))
        folded = self.fluoro("export", "--format", "folded", "-o", "-").stdout
        paths = [line.rpartition(" ")[0] for line in folded.splitlines()]
        self.assertTrue(any(re.search(f"(^|;){pattern}(;|$)", path) for path in paths), paths)

    def assert_worked(self, row, scenes=1):
        self.assertGreater(row["samples"], 0)
        self.assertGreater(row["cpu_ns"], scenes * WORK_NS / 2)

    def sample_attached(self, scenes="serve", *choices):
        self.build("sampled.c", "-pthread")
        options = {"cwd": self.folder, "env": self.environment, "text": True}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*self.wrapper, "./prog", scenes], **options, **pipes) as server:
            server.stdout.readline()
            command = *self.wrapper, self.program, "record", *choices, "-p", str(server.pid)
            with subprocess.Popen(command, **options, stderr=subprocess.PIPE) as recorder:
                self.assertIn("attached", recorder.stderr.readline())
                print(file=server.stdin, flush=True)
                server.stdout.readline()
                recorder.send_signal(signal.SIGINT)
                self.summary = recorder.stderr.read()


class Timer(SampleTest):
    def setUp(self):
        super().setUp()
        self.require(machine.user_samples)

    def test_stacks_are_whole_without_probes_or_frame_pointers(self):
        for flags in (), ("-static",):
            with self.subTest(flags):
                self.sample("array,sort,signal", "-f", "main", flags=flags)
                self.assert_path("main", "has_array", "spins")
                self.assert_path("main", "sorts", "compare")
                self.assert_path("main", "raises", "handles", "spins")
                spins = self.rows()["spins"]
                self.assertEqual((spins["calls"], spins["counted"]), (0, False))
                self.assert_worked(spins, 2)

    def test_the_c_library_and_the_vdso_have_names(self):
        self.sample("clear,clock")
        rows = [row for row in self.query("report")["functions"] if row["samples"]]
        self.assertIn(("libc.so.6", "memset"), {(row["module"], row["name"]) for row in rows})
        in_vdso = [row["name"] for row in rows if row["module"] == "[vdso]"]
        self.assertIn("clock_gettime", in_vdso)
        self.assert_path("main", "clears", "memset")

    def test_threads_children_and_new_programs_are_sampled_for_an_ordinary_user(self):
        self.become_ordinary_user()
        self.require(machine.user_samples)
        self.wrapper = "prlimit", "--memlock=65536"
        self.sample("family")
        self.assert_path("in_thread", "spins")
        self.assert_path("has_family", "in_child", "spins")
        self.assert_path("main", "has_array", "spins")
        self.assert_worked(self.rows()["spins"], 3)

    def test_the_kernels_work_is_not_given_to_counted_functions_beside_it(self):
        self.sample("zeros")
        rows = self.rows()
        self.assertGreater(rows["read"]["cpu_ns"], rows["divides"]["cpu_ns"])

    def test_a_counted_tail_call_is_in_its_callers_total(self):
        self.sample("jumps", flags=("-O2",))
        rows = self.rows()
        self.assertGreater(rows["passes_on"]["untimed_calls"], 0)
        callee_ns = rows["passes_on"]["total_ns"] - rows["passes_on"]["self_ns"]
        self.assertGreater(callee_ns, rows["divides"]["total_ns"] / 2)

    def test_every_way_of_timing_has_samples(self):
        for options in ("--clock", "exact"), ("--budget", "10%"), ("--last", "10s"):
            with self.subTest(options):
                self.sample("clear", *options)
                self.assert_worked(self.rows()["memset"])

    def test_an_attached_process_is_sampled(self):
        self.require(machine.attaching)
        self.sample_attached()
        self.assert_path("main", "serves", "has_array", "spins")
        self.assert_worked(self.rows()["spins"])

    def test_the_pause_of_an_attach_is_no_work_of_the_threads_that_it_held(self):
        self.require(machine.attaching)
        self.sample_attached("rest,serve")
        self.assertLess(self.rows()["rests"]["cpu_ns"], WORK_NS / 2)

    def test_lines_and_inlined_functions_have_their_time(self):
        self.sample("array")
        rows = self.rows()
        self.assertGreater(rows["churn"]["total_ns"], WORK_NS / 2)
        self.assert_path("spins", "churn_[i]")
        (self.folder / "prog").unlink()
        listing = self.query("annotate", "spins")
        hottest = listing["lines"][0]
        self.assertIn("the hot line", hottest["source"])
        self.assertEqual(hottest["inlined"], "churn")
        code = [each for block in listing["blocks"] for each in block["instructions"]]
        self.assertEqual(
            sum(each["self_ns"] for each in code), sum(line["self_ns"] for line in listing["lines"])
        )
        self.assertRegex(self.fluoro("annotate", "spins").stdout, r"\dms .* sampled.c:\d+ +churn")

    def test_code_that_the_trace_lacks_comes_from_the_same_build_only(self):
        self.sample("array")
        (line,) = self.query("annotate", "has_array")["lines"]
        self.assertEqual((line["source"], line["self_ns"]), ("spins();", 0))
        self.assertGreater(line["beneath_ns"], WORK_NS / 2)
        self.build("sampled.c", "-O1", "-pthread")
        self.assert_explains(self.fluoro("annotate", "has_array", status=1), "changed or gone")

    def test_a_moved_instruction_is_its_functions_and_a_probe_is_nobodys(self):
        self.sample("calls", "--clock", "exact")
        rows = self.query("report")["functions"]
        self.assertEqual([row for row in rows if row["module"] == "[generated]"], [])
        self.assertGreater(float(re.search(r"slowdown +([\d.]+)x of", self.summary)[1]), 1.5)
        self.sample("calls")
        blocks = self.query("annotate", "divides")["blocks"]
        after_division = blocks[-1]["instructions"][-1]
        self.assertEqual(after_division["text"], "ret")
        self.assertGreater(after_division["samples"], 0)


class Polling(SampleTest):
    def setUp(self):
        super().setUp()
        confine = self.build("confine.c", output="confine")
        self.wrapper = confine, f"deny:{machine.SYS_PERF_EVENT_OPEN}", "--"

    def test_work_is_told_from_waiting_on_one_processor_too(self):
        for pin in (), ("taskset", "-c", str(min(os.sched_getaffinity(0)))):
            with self.subTest(pin):
                self.wrapper = *pin, *self.wrapper
                self.sample("nap,array,clear")
                self.assertIn("by polling", self.summary)
                rows = self.rows()
                self.assert_worked(rows["spins"])
                self.assert_worked(rows["memset"])
                self.assertEqual((rows["memset"]["calls"], rows["memset"]["counted"]), (0, False))
                self.assertGreater(rows["naps"]["total_ns"], 2 * WORK_NS)
                self.assertLess(sum(row["cpu_ns"] for row in rows.values()), 4 * WORK_NS)

    def test_a_counted_function_has_its_time(self):
        self.sample("calls")
        rows = self.rows()
        self.assertGreater(rows["divides"]["samples"], 0)
        self.assertLess(rows["divides"]["timed_calls"], rows["divides"]["calls"])
        self.assertIn("denied", self.fluoro("annotate", "divides").stdout)
        self.assertIn("timed calls along", self.fluoro("report", "--tree").stdout)

    def test_threads_children_and_new_programs_are_polled(self):
        self.sample("family")
        self.assert_worked(self.rows()["spins"], 3)
        self.assertEqual(self.wait_in_loader_ns(), 0)
        self.assertIn("A wait for another traced process", self.fluoro("report").stdout)

    def test_a_process_alone_waits_for_no_other(self):
        self.fluoro("record", "--", "sleep", "0.05")
        report = self.fluoro("report").stdout
        self.assertIn("blocked", report)
        self.assertNotIn("another traced process", report)

    def test_an_attached_process_is_polled(self):
        self.require(machine.attaching)
        self.sample_attached()
        self.assert_worked(self.rows()["spins"])

    def test_a_thread_that_sleeps_through_an_attach_waits_in_its_own_call(self):
        self.require(machine.attaching)
        self.sample_attached("rest,serve", "-f", "rests")
        self.assertGreater(self.rows()["rests"]["self_ns"], WORK_NS)
        self.assertEqual(self.wait_in_loader_ns(), 0)

    def wait_in_loader_ns(self):
        rows = self.query("report")["functions"]
        loading = (r for r in rows if r["module"].startswith("ld-") and r["name"] == "[unknown]")
        return sum(row["self_ns"] - row["cpu_ns"] for row in loading)


class Slowdown(SampleTest):
    def test_it_is_of_cpu_time_and_has_the_stalls_of_every_exec(self):
        done = self.record("sh", "-c", "sleep 0.5; for i in 1 2 3 4 5 6 7 8; do /bin/true; done")
        found = re.search(
            r"slowdown +([\d.]+)x of (\S+) of CPU time, with (\S+) to plan", done.stderr
        )
        factor, cpu_ns, patching_ns = float(found[1]), ns_of(found[2]), ns_of(found[3])
        self.assertLess(cpu_ns, 0.4e9)
        self.assertGreater((factor - 1) * cpu_ns, 0.8 * patching_ns)


def ns_of(text):
    number, unit = re.fullmatch(r"([\d.]+)(\D+)", text).groups()
    return float(number) * {"ns": 1, "µs": 1e3, "us": 1e3, "ms": 1e6, "s": 1e9}[unit]


if __name__ == "__main__":
    unittest.main()
