"""Programs under seccomp filters, which kill them for any call of ours that they forbid."""

import subprocess
import unittest
from pathlib import Path

import machine
from attached import HERE, AttachTest, code_of
from harness import OWN_FAILURE

MMAP, RT_SIGPROCMASK, MADVISE = 9, 14, 28
GETPPID, PRCTL, GETTID, FUTEX, MEMFD_CREATE = 110, 157, 186, 202, 319
REBOOT, RESTART_SYSCALL, CLOCK_NANOSLEEP = 169, 219, 230
COMMANDS = "thread", "load", "fork", "work", "exec", "work"
CALLS = {"leaf": 2100, "plugin_function": 1}


def killing(*calls):
    return "./confine", *(f"kill:{call}" for call in calls), "--"


class SeccompTest(AttachTest):
    def setUp(self):
        super().setUp()
        plugin = HERE.parent / "lib" / "programs" / "plugin.c"
        self.execute("gcc", "-O2", "-shared", "-fPIC", plugin, "-o", "plugin.so")
        self.build("confine.c", output="confine")

    def assert_all_was_traced(self, calls):
        self.assert_calls(calls)
        self.assertEqual(self.query("info")["untraced"], [])


class Launched(SeccompTest):
    def setUp(self):
        super().setUp()
        self.become_ordinary_user()

    def run_under(self, *filters, commands=COMMANDS):
        self.start(through=(self.program, "record", "-q", *filters))
        for command in commands:
            self.tell(command)
        self.busy.communicate()
        self.assertEqual(self.busy.returncode, 0)

    def test_filters_that_allow_what_is_needed(self):
        self.run_under(*killing(REBOOT), *killing(MEMFD_CREATE))
        self.assert_all_was_traced(CALLS)

    def test_a_filter_that_forbids_the_agent_to_ask_for_ids(self):
        self.run_under(*killing(GETTID, GETPPID, PRCTL))
        self.assert_all_was_traced(CALLS)

    def test_a_filter_that_forbids_the_agent_to_sleep_or_block_signals(self):
        # The C library needs those itself to start a thread, and from glibc 2.41 on to fork.
        commands = "load", "work", "exec", "work"
        self.run_under(*killing(FUTEX, RT_SIGPROCMASK, MADVISE), commands=commands)
        self.assert_all_was_traced(CALLS | {"leaf": 2000})

    def test_a_program_that_cannot_be_given_the_buffer_runs_and_is_named(self):
        self.execute("gcc", "-O2", "-static", HERE.parent / "e2e/programs/tree.c", "-o", "static")
        done = self.record(*killing(MMAP), "./static")
        self.assertEqual(done.stdout, self.execute("./static").stdout)
        self.assertRegex(done.stderr, "static ran untraced: its seccomp filter forbids mmap")

    def test_arguments_are_read_where_the_filter_allows_it(self):
        self.build("values.c")
        self.record("--args", "text(str)", *killing(REBOOT), "./prog")
        self.assertRegex(self.fluoro("replay").stdout, r'text\("')


class Attached(SeccompTest):
    def setUp(self):
        super().setUp()
        self.require(machine.attaching)

    def trace_all(self, pid, *options):
        before = code_of(pid)
        with self.attached(pid, *options):
            for command in COMMANDS:
                self.tell(command)
        self.assert_all_was_traced(CALLS)
        self.assert_code_is(pid, before)

    def test_root_reads_the_filter_and_needs_no_trust(self):
        self.require(machine.reading_filters)
        self.trace_all(self.start(through=killing(GETTID, GETPPID, PRCTL, MEMFD_CREATE)))

    def test_a_sleep_goes_on_without_the_call_that_the_filter_forbids(self):
        self.require(machine.reading_filters)
        sleeper = self.spawn(*killing(RESTART_SYSCALL), "sleep", "1000")
        call = Path(f"/proc/{sleeper.pid}/syscall")
        self.wait_until(lambda: call.read_text().startswith(f"{CLOCK_NANOSLEEP} "))
        self.record("-p", str(sleeper.pid), "--duration", "1ms")
        self.wait_until(
            lambda: sleeper.poll() or call.read_text().startswith(f"{CLOCK_NANOSLEEP} ")
        )
        self.assertIsNone(sleeper.poll())

    def test_others_must_vouch_for_it(self):
        self.become_ordinary_user()
        self.require(machine.attaching)
        pid = self.start(through=("./confine", f"deny:{GETPPID}", "--"))
        self.assert_explains(self.record("-p", str(pid), status=OWN_FAILURE), "--trust-seccomp")
        self.trace_all(pid, "--trust-seccomp")


class WithoutCounter(AttachTest):
    def setUp(self):
        super().setUp()
        self.execute("gcc", "-O2", HERE / "counterless.c", "-o", "prog")

    def test_counts_are_exact_with_each_clock_and_times_are_marked(self):
        self.become_ordinary_user()
        for clock in "exact", "none", "coarse":
            done = self.record("--clock", clock, "./prog", "strict", stdin="\n")
            self.assertEqual("gave up the cycle counter" in done.stderr, clock != "coarse")
            self.assertEqual(self.query("info")["untraced"], [])
            self.assert_calls({"leaf": 1})

    def test_a_process_that_may_not_be_changed_runs_on_and_is_named(self):
        self.become_ordinary_user()
        done = self.record("./prog", "strict", "private", stdin="\n")
        self.assertEqual(done.stdout, "1\n")
        self.assertRegex(done.stderr, "prog ran untraced: it gave up the cycle counter")
        self.record("--clock", "coarse", "./prog", "strict", "private", stdin="\n")
        self.assert_calls({"leaf": 1})

    def test_attaching(self):
        self.require(machine.attaching, machine.reading_filters)
        for words in (), ("strict",):
            self.busy = self.spawn("./prog", *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self.tell("")
            for _ in range(2):
                with self.attached(self.busy.pid):
                    self.tell("")
                self.assert_calls({"leaf": 1})
            self.assertEqual(self.tell(""), 4)


if __name__ == "__main__":
    unittest.main()
