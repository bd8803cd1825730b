"""Attaching to several processes, and to those that are still starting."""

import signal
import subprocess
import unittest

import machine
from attached import HERE, AttachTest, code_of
from harness import OWN_FAILURE

ROLES = "master", "first_worker", "second_worker", "grandchild"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


class Workers(AttachTest):
    def setUp(self):
        super().setUp()
        self.require(machine.attaching)
        self.execute("gcc", "-O2", "-D_GNU_SOURCE", HERE / "workers.c", "-o", "server")
        self.server = self.spawn("./server", **PIPES)
        self.pids = dict(zip(ROLES, self.serve(), strict=True))

    def serve(self):
        self.server.stdin.write("\n")
        self.server.stdin.flush()
        return self.server.stdout.readline().split()

    def assert_traces(self, roles, first, *options):
        before = {pid: code_of(pid) for pid in self.pids.values()}
        with self.attached(first, *options):
            self.serve()
            self.serve()
        self.assert_calls({role: 2 * (role in roles) for role in ROLES})
        info = self.query("info")
        self.assertEqual({str(t["pid"]) for t in info["threads"]}, {self.pids[r] for r in roles})
        self.assertEqual(info["untraced"], [])
        for pid, code in before.items():
            self.assert_code_is(pid, code)

    def test_a_process_brings_its_descendants(self):
        for _ in range(2):
            self.assert_traces(ROLES, self.pids["master"])

    def test_unless_they_are_to_be_left_out(self):
        self.assert_traces({"master"}, self.pids["master"], "--no-children")

    def test_several_are_named_with_commas_or_again(self):
        master, first, second, grandchild = self.pids.values()
        self.assert_traces(ROLES[1:], f"{first},{second}")
        self.assert_traces(ROLES[::3], grandchild, "-p", f"{master}\n", "--no-children")
        self.assert_traces(ROLES, grandchild, "-p", f"{second} {master},{second}")

    def test_one_that_is_named_and_missing_stops_all(self):
        gone = self.spawn("true")
        gone.wait()
        done = self.record("-p", f"{self.pids['master']},{gone.pid}", status=OWN_FAILURE)
        self.assert_explains(done, f"attach to {gone.pid}: there is no such process")
        self.assert_explains(self.record("-p", "12,x", status=OWN_FAILURE), "'x' is no process id")

    def test_a_descendant_that_is_being_debugged_is_named_and_its_child_traced(self):
        second = self.pids["second_worker"]
        debugger = self.spawn("strace", "-o", "/dev/null", "-p", second, stderr=subprocess.PIPE)
        self.assertIn("attached", debugger.stderr.readline())
        with self.attached(self.pids["master"]):
            self.serve()
        self.assert_calls({role: int(role != "second_worker") for role in ROLES})
        self.assertRegex(self.summary, rf"process {second} \(server\) ran untraced: ptrace")

    def test_workers_in_a_container_of_an_ordinary_user(self):
        self.become_ordinary_user()
        self.require(machine.attaching, machine.namespaces)
        container = "unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc", "--net"
        self.server = self.spawn(*container, "./server", **PIPES)
        self.assertEqual(self.serve()[0], "1")
        with self.attached(self.server.pid):
            self.serve()
        self.assert_calls(dict.fromkeys(ROLES, 1))

    def test_top(self):
        options = "-i", "100ms", "-p", f"{self.pids['first_worker']},{self.pids['second_worker']}"
        top = self.spawn(self.program, "top", *options, stdout=subprocess.PIPE)
        unseen = set(ROLES[1:])
        while unseen:
            self.serve()
            line = top.stdout.readline()
            self.assertTrue(line, unseen)
            unseen -= set(line.split())
        top.send_signal(signal.SIGINT)


class Starting(AttachTest):
    def setUp(self):
        super().setUp()
        self.require(machine.attaching)
        self.execute("gcc", "-O2", "-D_GNU_SOURCE", HERE / "busy.c", "-o", "prog")

    def test_a_process_that_runs_other_programs_while_we_attach(self):
        for links in range(0, 24, 2):
            self.busy = self.spawn(*["env"] * links, "./prog", **PIPES)
            with self.attached(self.busy.pid):
                self.busy.stdout.readline()
                self.tell("thread")
            self.assert_calls({"leaf": 100})

    def test_a_filter_may_name_a_function_of_a_descendant_alone(self):
        self.busy = self.spawn("sh", "-c", "./prog; exit", **PIPES)
        self.busy.stdout.readline()
        with self.attached(self.busy.pid, "-f", "leaf"):
            self.tell("work")
        self.assert_calls({"leaf": 1000})

    def test_the_shell_that_runs_the_recorder(self):
        done = self.execute("sh", "-c", f"{self.program} record -p $$ --duration 1ms; exit $?")
        self.assertRegex(done.stderr, r"attached to \d+ with")
        self.assertEqual(self.query("info")["untraced"], [])


if __name__ == "__main__":
    unittest.main()
