"""What a trace of programs/visitor.c must show, on any kernel."""

from collections import Counter

from harness import FluoroTest

NAP_NS = 100e6
# Between the system call's start and the thread's leaving, the timer is running already.
LEAST_BLOCKED_NS = NAP_NS / 2


class VisitTest(FluoroTest):
    def functions(self):
        return {row["name"]: row for row in self.counted_rows()}

    def system_calls(self):
        """How often each function made each system call. Those outside of any are under ""."""
        made, names = Counter(), {0: ""}
        for row in self.query("report", "--tree", "--all")["tree"]:
            names[row["id"]] = row["name"]
            if row["kind"] == "system_call":
                made[names[row["parent"]], row["name"]] += row["calls"]
        return made

    def callers_of(self, system_call):
        made = self.system_calls().items()
        return {caller: count for (caller, name), count in made if name == system_call}

    def sampled(self):
        """The kernel's part of each path under `reads`."""
        return [
            [frame.removesuffix("_[k]") for frame in stack if frame.endswith("_[k]")]
            for stack in self.stacks()
            if stack[-1].endswith("_[k]") and "reads" in stack
        ]

    def assert_nap_is_blocked(self):
        functions = self.functions()
        self.assertGreater(functions["naps"]["blocked_ns"], LEAST_BLOCKED_NS)
        self.assertLess(functions["asks_nothing"]["blocked_ns"], LEAST_BLOCKED_NS)

    def assert_alternation(self, times):
        self.assertEqual(self.callers_of("getppid"), {"asks_parent": times})
        self.assertEqual(self.callers_of("getuid"), {"asks_user": times})

    def assert_reads_are_sampled(self):
        self.assertTrue(any("vfs_read" in stack for stack in self.sampled()), self.sampled())
        for stack in self.stacks():
            if "vfs_read_[k]" in stack and "main" in stack:
                self.assertIn("reads", stack)
