#!/usr/bin/env python3
"""Judges the recordings that `init` makes on Debian's kernel. They are read here, on another
kernel, so all that is shown must be in the trace."""

import re
import shutil
import tempfile
import unittest
from pathlib import Path

import guest
from harness import OWN_FAILURE
from serving import TracyTest
from visits import VisitTest

# As `init` and programs/visitor.c have them.
TIMES = 20
THREADS = 4
SPAWNED_TIMES = 7
DAEMON_TIMES = 5


class Guest(VisitTest, TracyTest):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="fluoro-guest-")
        cls.addClassCleanup(scratch.cleanup)
        cls.results = guest.boot(Path(scratch.name))

    def messages(self, name, status):
        text = (self.results / f"{name}.stderr").read_text()
        self.assertEqual(int((self.results / f"{name}.status").read_text()), status, text)
        return text

    def take(self, name, *notes):
        """Makes a recording the trace to read. It must have exactly these notes."""
        found = re.findall(r"(?m)^  note +(.*)", self.messages(name, 0))
        self.assertEqual(len(found), len(notes), found)
        for note, pattern in zip(found, notes, strict=True):
            self.assertRegex(note, pattern)
        shutil.copy(self.results / f"{name}.fluoro", self.trace)
        self.assertTrue(self.query("info", "--verify")["complete"])

    def instructions(self, function):
        listing = self.query("annotate", function)
        address = re.search(rf"(\w+) . {function}\b", (self.results / "symbols").read_text())[1]
        self.assertEqual(listing["address"], int(address, 16))
        return [each for block in listing["blocks"] for each in block["instructions"]]

    def assert_no_code(self):
        done = self.fluoro("annotate", "vfs_read", status=(0, 1))
        self.assertNotIn("push", done.stdout)
        self.assertIn("code", done.stdout + done.stderr)

    def test_root_gets_everything(self):
        self.take("root")
        self.assert_nap_is_blocked()
        self.assert_reads_are_sampled()
        self.assertEqual(
            self.callers_of("getppid"), {"asks_parent": (2 + THREADS) * TIMES + SPAWNED_TIMES}
        )
        self.assertEqual(self.callers_of("getuid"), {"asks_user": TIMES + 1 + SPAWNED_TIMES})
        above = [stack[2:4] for stack in self.stacks() if "vfs_read_[k]" in stack]
        self.assertIn(["reads", "pread64"], above)

    def test_annotate_shows_the_running_kernels_code(self):
        self.take("root")
        code = self.instructions("vfs_read")
        # The file has a call of __fentry__ after its endbr64, which the kernel replaces at boot.
        self.assertRegex(code[1]["text"], "^nop")
        self.assertTrue(any(each.get("refers_to") == "rw_verify_area" for each in code))
        beneath = [each for each in code if each["samples_beneath"]]
        self.assertTrue(any(each["text"].startswith("call") for each in beneath), beneath)

    def test_tracy_gets_the_switches_the_samples_and_the_code(self):
        self.take("root")
        totals, code = self.query("info")["totals"], self.instructions("vfs_read")
        viewer = self.view(None)
        in_kernel = [stack for _, _, stack in viewer.samples if stack and stack[0] >> 63]
        # Tracy takes one period for all samples, so only their time carries over, and roughly.
        kernel_ns = sum(row["self_ns"] for row in self.query("report")["kernel_functions"])
        self.assertAlmostEqual(len(in_kernel) * viewer.sample_ns, kernel_ns, delta=kernel_ns / 2)
        self.assertGreaterEqual(len(viewer.stints), totals["blocked"] + totals["preempted"])
        stacks = [{viewer.addresses[at][0] for at in stack} for _, _, stack in viewer.samples]
        self.assertTrue(any({"vfs_read", "pread64", "reads"} <= stack for stack in stacks))
        # The five-byte nop.
        self.assertEqual(viewer.code[code[0]["address"]][4:9], bytes.fromhex("0f1f440000"))

    def test_a_module_is_named_also_if_it_is_loaded_during_the_recording(self):
        for name in ("module", "new_module"):
            with self.subTest(name):
                self.take(name)
                rows = self.query("report")["kernel_functions"]
                modules = {row["name"]: row["module"] for row in rows}
                self.assertEqual(modules["brd_submit_bio"], "[brd]")
                self.assertEqual(modules["vfs_read"], "[kernel]")
                self.assertRegex(self.instructions("brd_submit_bio")[1]["text"], "^nop")

    def test_without_perf_events_the_calls_are_recorded(self):
        for name, missing, level in (
            ("paranoid3_plain", "waits are only sampled", 2),
            ("paranoid3", "no switches", 1),
        ):
            with self.subTest(name):
                self.take(name, rf"^{missing}.*perf_event_paranoid to {level} \(it is 3\)")
                self.assert_calls({"asks_parent": TIMES})
                self.assertIsNone(self.functions()["main"]["off_cpu_ns"])

    def test_at_paranoid_2_there_are_switches(self):
        self.take("paranoid2", r"^no system calls or kernel samples.*paranoid to 1 \(it is 2\)")
        self.assert_nap_is_blocked()

    def test_at_paranoid_1_there_are_samples(self):
        self.take("paranoid1", "^no system calls.*tracefs", "no code.*/proc/kcore.*sudo")
        self.assert_reads_are_sampled()
        self.assert_no_code()

    def test_with_readable_tracepoints_an_ordinary_user_gets_system_calls(self):
        self.take("tracefs", "no names.*kptr_restrict to 0", "no code")
        self.assert_alternation(TIMES)

    def test_hidden_addresses_give_samples_without_names(self):
        self.take("hidden", r"no names.*kptr_restrict to 1 \(it is 2\)")
        self.assertEqual({tuple(stack) for stack in self.sampled()}, {("[unknown]",)})

    def test_lockdown_withholds_only_the_code(self):
        self.take("lockdown", "no code.*lockdown=confidentiality")
        self.assert_alternation(TIMES)
        self.assert_reads_are_sampled()
        self.assert_no_code()

    def test_yama_1_lets_an_ordinary_user_record_a_whole_family(self):
        self.take("yama1")
        self.assert_calls(
            {
                "main": 3,
                "in_thread": THREADS,
                "asks_user": 1 + SPAWNED_TIMES,
                "ZSTD_versionString": 2,
                "computes": 1,
                "asks_nothing": 2 * SPAWNED_TIMES + DAEMON_TIMES,
            }
        )

    def test_the_kernel_lets_only_a_ptracer_write_code(self):
        self.assertEqual((self.results / "strictness").read_text(), "rw-p 0\nr-xp 1\n1\n")

    def assert_is_the_example(self, name):
        """By its output, and by the calls that the same makes on this machine."""
        self.take(name)
        self.assertRegex(self.messages(name, 0), "lost +nothing")
        calls = self.calls()
        (self.folder / "orders.sql").write_text(guest.ORDERS)
        here = self.record("--", "sqlite3", ":memory:", ".read orders.sql")
        self.assertEqual((self.results / f"{name}.out").read_text(), here.stdout)
        self.assertGreater(calls["sqlite3BtreeInsert"], 600)
        self.assert_calls(
            {name: calls[name] for name in ("sqlite3BtreeInsert", "sqlite3BtreeNext")}
        )

    def test_the_example_has_its_library_traced(self):
        self.assert_is_the_example("example")

    def test_only_root_attaches_under_yama_and_leaves_again(self):
        self.assertRegex(self.messages("attach_user", OWN_FAILURE), "ptrace_scope is 1")
        self.assert_is_the_example("attach")
        self.assertEqual((self.results / "detached.out").read_text(), "40\n")

    def test_an_ordinary_users_budget_mutes_under_yama(self):
        self.take("budget")
        rows = {row["name"]: row for row in self.query("report")["functions"]}
        self.assertTrue(rows["tiny"]["muted"])
        self.assertLess(rows["tiny"]["calls"], 8 * 3000000)
        self.assertEqual((rows["rare"]["calls"], rows["leaf"]["calls"]), (8, 1000))

    def test_the_librarys_helper_hooks_a_program_and_its_child_under_yama(self):
        self.take("hooks")
        self.assert_calls({"work_leaf": 3, "work_loop": 1})

    def test_yama_2_needs_root_and_3_allows_nobody(self):
        self.assertRegex(self.messages("yama2", OWN_FAILURE), "ptrace_scope is 2; run with sudo")
        self.take("yama2_root")
        self.assert_calls({"asks_parent": TIMES})
        self.assertRegex(self.messages("yama3", OWN_FAILURE), "ptrace_scope is 3.*reboot")


if __name__ == "__main__":
    unittest.main()
