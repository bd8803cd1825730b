"""`record -p`: getting into a running process, and leaving it as it was."""

import contextlib
import os
import random
import re
import shutil
import time
import unittest
from pathlib import Path

import machine
from attached import HERE, AttachTest, code_of, mappings
from harness import OWN_FAILURE

ROUNDS = int(os.environ.get("ATTACHES", "25"))
NAMESPACES = "unshare", "--user", "--map-root-user", "--pid", "--mount", "--kill-child"


def size_of_ours(pid):
    """Threads come and go with their stacks and heaps, so only code and shared memory count."""
    return sum(end - start for start, end, access, _ in mappings(pid) if {"x", "s"} & set(access))


def waiting_for_ever(pid):
    """How many threads are in epoll_wait, or in the plain FUTEX_WAIT that only busy.c uses."""
    count = 0
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(OSError):
            call = Path(f"/proc/{pid}/task/{thread}/syscall").read_text()
            count += bool(re.match(r"232 |202 \w+ 0x0 ", call))
    return count


class Attach(AttachTest):
    def test_only_calls_while_attached_count_and_running_ones_appear(self):
        pid = self.start()
        before = code_of(pid)
        self.tell("work")
        with self.attached(pid):
            self.tell("work")
        self.tell("work")
        self.assert_calls({"leaf": 1000, "work": 1, "obey": 1, "serve": 0, "main": 0})
        self.assert_tree("""
            main
              serve
                obey
                  work
                    leaf
        """)
        self.assertTrue(self.query("info")["complete"])
        self.assert_code_is(pid, before)

    def test_threads_asleep_and_in_handlers_show_where_they_are(self):
        pid = self.start()
        self.tell("threads")
        self.wait_until(lambda: waiting_for_ever(pid) == 3)
        self.record("-p", str(pid), "--duration", "200ms")
        stacks = self.stacks()
        self.assertIn(["poll_for_ever"], stacks)
        self.assertIn(["park_in_handler", "on_parking", "wait_for_ever"], stacks)
        self.assertGreater(self.calls()["newborn"], 0)
        self.assertEqual(self.query("info")["lost_events"], 0)

    def test_attaching_again_and_again_changes_no_result_and_leaks_nothing(self):
        pid = self.start()
        self.tell("threads")
        before, descriptors = code_of(pid), os.listdir(f"/proc/{pid}/fd")
        sizes = set()
        for _ in range(ROUNDS):
            self.record("-p", str(pid), "--duration", "5ms")
            self.tell("work")
            sizes.add(size_of_ours(pid))
        self.assertEqual(len(sizes), 1)
        self.assertLessEqual(len(os.listdir(f"/proc/{pid}/fd")), max(len(descriptors), 4))
        self.assert_code_is(pid, before)

    def test_the_next_attach_cleans_up_after_a_recorder_that_was_killed_at_any_moment(self):
        pid = self.start()
        self.tell("threads")
        before, dice = code_of(pid), random.Random(7)
        self.record("-p", str(pid), "--duration", "1ms")
        # What a recorder started may outlive it by a moment, and holds this pipe until then.
        reading, writing = os.pipe()
        for _ in range(ROUNDS):
            words = "record", "-qp", str(pid), "--duration", "5ms"
            recorder = self.spawn(self.program, *words, stderr=writing)
            time.sleep(dice.uniform(0, 0.04))
            recorder.kill()
            recorder.wait()
            self.tell("work")
        os.close(writing)
        with open(reading) as messages:
            messages.read()
        self.attach(pid).kill()
        self.tell("heavy")
        with self.attached(pid):
            self.tell("work")
        self.assert_calls({"leaf": 1000})
        self.assert_code_is(pid, before)

    def test_a_program_whose_launching_recorder_was_killed_can_be_attached_to(self):
        pid = self.start(through=(self.program, "record", "-q", "-o", "first.fluoro"))
        self.assert_explains(self.record("-p", str(pid), status=OWN_FAILURE), "another fluoro")
        self.busy.kill()
        self.busy.wait()
        with self.attached(pid):
            self.tell("work")
        self.assert_calls({"leaf": 1000})

    def test_new_threads_libraries_children_and_programs_are_followed_and_left(self):
        plugin = HERE.parent / "lib" / "programs" / "plugin.c"
        self.execute("gcc", "-O2", "-shared", "-fPIC", plugin, "-o", "plugin.so")
        pid = self.start()
        before = code_of(pid)
        with self.attached(pid):
            for command in "thread", "load", "fork", "work", "exec", "work":
                child = self.tell(command)
        self.assert_calls({"leaf": 2100, "plugin_function": 1, "main": 1})
        self.assert_code_is(pid, before)
        for path, (_, code) in code_of(child).items():
            self.assertTrue(path == "[vdso]" or code[:-4096] in Path(path).read_bytes(), path)
        self.tell("thread")

    def test_the_recording_ends_with_the_process(self):
        recorder = self.attach(self.start())
        self.tell("work")
        self.busy.kill()
        self.assertEqual(recorder.wait(self.time_limit), 0)
        self.assert_calls({"leaf": 1000})

    def test_counts_alone(self):
        pid = self.start()
        self.tell("threads")
        for _ in range(2):
            with self.attached(pid, "--clock", "none"):
                self.tell("work")
            self.assert_calls({"leaf": 1000})

    def test_a_static_program_whose_file_was_replaced(self):
        self.become_ordinary_user()
        pid = self.start("-static", "-w")
        (self.folder / "prog").unlink()
        shutil.copy("/bin/true", self.folder / "prog")
        with self.attached(pid):
            self.tell("thread")
        self.assert_calls({"leaf": 100})
        self.assertEqual(self.counted_rows()[0]["module"], "prog")

    def test_a_process_in_namespaces_of_its_own(self):
        self.assertEqual(self.start(through=NAMESPACES), 1)
        pid = int(Path(f"/proc/{self.busy.pid}/task/{self.busy.pid}/children").read_text())
        before = code_of(pid)
        with self.attached(pid):
            for command in "thread", "fork", "work":
                self.tell(command)
        self.assert_calls({"leaf": 1100})
        child = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        self.assertEqual({t["pid"] for t in self.query("info")["threads"]}, {pid, child})
        self.assert_code_is(pid, before)


class Refusals(AttachTest):
    def assert_refused(self, pid, cause, *options):
        before = list(mappings(pid))
        self.assert_explains(self.record("-p", str(pid), *options, status=OWN_FAILURE), cause)
        self.assertEqual(list(mappings(pid)), before)
        self.assertFalse(self.trace.exists())
        self.tell("work")

    def test_no_such_process(self):
        beyond = Path("/proc/sys/kernel/pid_max").read_text().strip()
        self.assert_explains(self.record("-p", beyond, status=OWN_FAILURE), "no such process")

    def test_a_filter_that_matches_nothing(self):
        self.assert_refused(self.start(), "did you mean leaf", "-f", "laef")

    def test_a_debugger(self):
        pid = self.start(through=("strace", "-o", "/dev/null"))
        self.assert_refused(pid, f"process {self.busy.pid} is tracing it")

    def test_another_user(self):
        self.require(machine.root)
        pid = self.start()
        self.become_ordinary_user()
        self.assert_refused(pid, "another user.*sudo")

    def test_options_that_do_not_fit(self):
        for words, cause in (
            (("-p", "1", "true"), "not both"),
            (("--duration", "1s", "true"), "running already"),
            (("--budget", "10", "true"), "percentage"),
        ):
            self.assert_explains(self.record(*words, status=OWN_FAILURE), cause)


class Budget(AttachTest):
    def assert_only_the_hot_function_is_muted(self):
        rows = {row["name"]: row for row in self.counted_rows()}
        self.assertEqual([name for name, row in rows.items() if row["muted"]], ["tiny"])
        self.assertLess(rows["tiny"]["calls"], self.rounds * 3000000)
        self.assertEqual((rows["rare"]["calls"], rows["leaf"]["calls"]), (self.rounds, 1000))
        self.assertIn(["obey", "work", "leaf"], [stack[-3:] for stack in self.stacks()])

    def drive(self):
        self.rounds = 0

        def is_muted():
            self.tell("heavy")
            self.rounds += 1
            return any(row["muted"] for row in self.counted_rows())

        self.wait_until(is_muted)
        is_muted()
        self.tell("work")

    def test_when_launched(self):
        self.start(through=(self.program, "record", "-q", "--budget", "10%"))
        self.drive()
        self.busy.communicate()
        self.assert_only_the_hot_function_is_muted()

    def test_no_way_round_the_doors_keeps_a_muted_function_in_the_trace(self):
        self.execute("gcc", "-O2", HERE / "shared_stubs.c", "-o", "shared")
        self.record("--budget", "10%", "./shared")
        rows = {row["name"]: row for row in self.counted_rows()}
        self.assertTrue(rows["rest"]["muted"] and rows["pong"]["muted"])
        self.assertLess(rows["rest"]["inferred_ends"], 10)
        self.assertLess(rows["pong"]["calls"], 200_000_000)

    def test_a_function_that_first_runs_after_70000_others(self):
        self.execute("gcc", "-O2", HERE / "crowd.c", "-o", "crowd")
        self.record("--budget", "10%", "./crowd")
        rows = self.query("report")["functions"]
        self.assertEqual([row["name"] for row in rows if row["muted"]], ["latecomer"])
        self.assertEqual(sum(row["calls"] == 1 for row in rows if "member" in row["name"]), 70000)
        self.assertLess(self.calls()["latecomer"], 200_000_000)

    def test_when_attached(self):
        pid = self.start()
        before = code_of(pid)
        with self.attached(pid, "--budget", "10%"):
            self.drive()
        self.assertRegex(self.summary, "muted +1 hot function")
        self.assert_only_the_hot_function_is_muted()
        self.assert_code_is(pid, before)


if __name__ == "__main__":
    unittest.main()
