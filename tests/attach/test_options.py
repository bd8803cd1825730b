"""Options of `record` work together: the output is the program's own, and counts are exact."""

import os
import random
import subprocess
import tempfile
import unittest
from functools import cache
from pathlib import Path

import machine
from attached import HERE, AttachTest, code_of
from harness import FLUORO, OWN_FAILURE, REPOSITORY

SEED = int(os.environ.get("SEED", "1"))
RANDOM_SETS = int(os.environ.get("RANDOM_SETS", "16"))
SHARED_FOLDER = tempfile.TemporaryDirectory(prefix="fluoro-test-")

# "attach" and "hook" are no options, and are done by the test and the program.
OPTIONS = {
    "attach": (),
    "hook": (),
    "args": ("--args", "shown(int)->long"),
    "blocks": ("--blocks", "branchy"),
    "budget": ("--budget", "1%"),
    "auto": ("--clock", "auto"),
    "coarse": ("--clock", "coarse"),
    "exact": ("--clock", "exact"),
    "none": ("--clock", "none"),
    "except": ("-x", "hooked"),
    "kernel": ("--kernel",),
    "last": ("--last", "10min"),
    "leaves": ("--leaves", "counted"),
    "libcalls": ("--libcalls",),
    "max_size": ("--max-size", "1G"),
    "step": ("--step", "stepped"),
}
CLOCKS = "auto", "coarse", "exact", "none"
SENSELESS = (
    {"step", "budget"},
    {"coarse", "kernel"},
    {"coarse", "step"},
    {"coarse", "leaves"},
    {"none", "leaves"},
)

# As mixed.c has them.
ROUNDS = 10
BRANCHY_CALLS = ROUNDS + 1
BRANCHY_TURNS = 30
STEPPED_TURNS = 20
CHILDREN = 5


@cache
def program():
    output = Path(SHARED_FOLDER.name) / "prog"
    library = f"-L{FLUORO.parent}", f"-Wl,-rpath,{FLUORO.parent}", "-lfluoro"
    flags = "-O1", "-D_GNU_SOURCE", f"-I{REPOSITORY}/include"
    subprocess.check_call(["gcc", *flags, HERE / "mixed.c", *library, "-o", output])
    return output


def ticks_run(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])


class Together(AttachTest):
    def run_with(self, names, calls):
        options = [word for name in sorted(names) for word in OPTIONS[name]]
        line = f"{calls} {'hook' if 'hook' in names else ''}\n"
        if "attach" not in names:
            done = self.record(*options, "--", program(), stdin=line)
            return done.stdout, done.stderr
        process = self.spawn(program(), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        output = process.stdout.readline()
        recorder = self.attach(process.pid, *options)
        process.stdin.write(line)
        process.stdin.flush()
        output += process.stdout.read()
        summary = recorder.stderr.read()
        self.assertEqual((recorder.wait(), process.wait()), (0, 0), summary)
        return output, summary

    def most_runs_of_a_block(self, function):
        return max(block["count"] for block in self.query("annotate", function)["blocks"])

    def check(self, *names, budgeted_calls=200_000_000):
        """Gives the names of the functions that were muted."""
        names = set(names)
        calls = budgeted_calls if "budget" in names else 100_000
        output, summary = self.run_with(names, calls)
        self.assertEqual(output, "ready\n66\n", summary)
        self.assertRegex(summary, "lost +(nothing|only the later calls of muted)")
        rows = {row["name"]: row for row in self.query("report")["functions"]}
        muted = {name for name, row in rows.items() if row["muted"]}
        wanted = {
            "main": CHILDREN + ("attach" not in names),
            "work": 1,
            "hot": calls + BRANCHY_CALLS * BRANCHY_TURNS * 2 // 3,
            "compare": calls // 100,
            "hooked": 0 if "except" in names and "hook" not in names else ROUNDS * 1000 + 1,
            "branchy": BRANCHY_CALLS,
            "shown": ROUNDS + 1,
            "stepped": 1,
        }
        if "libcalls" in names:
            wanted.update(rand=BRANCHY_CALLS * BRANCHY_TURNS // 3, strspn=calls // 100)
        named = {"hook": "hooked", "blocks": "branchy", "args": "shown", "libcalls": "strspn"}
        self.assertFalse(muted & {named[name] for name in names & named.keys()})
        self.assertFalse(muted and "budget" not in names)
        self.assert_calls({name: count for name, count in wanted.items() if name not in muted})
        if "blocks" in names:
            self.assertEqual(self.most_runs_of_a_block("branchy"), BRANCHY_CALLS * BRANCHY_TURNS)
        if "step" in names:
            self.assertEqual(self.most_runs_of_a_block("stepped"), STEPPED_TURNS)
        if "args" in names:
            self.assertRegex(
                self.fluoro("replay", "--slowest", "shown").stdout, r"Argument +\(\d\)"
            )
        return muted

    def test_blocks_with_an_attach(self):
        self.require(machine.attaching)
        self.check("blocks", "attach")

    def test_blocks_of_a_loop_that_began_before_the_attach_or_the_window(self):
        self.require(machine.attaching)
        pid = self.start()
        before = code_of(pid)
        self.tell("loop")
        for window in (), ("--last", "200ms"):
            with self.attached(pid, "--blocks", "loop_for_ever", *window):
                enough = ticks_run(pid) + 40
                self.wait_until(lambda enough=enough: ticks_run(pid) > enough)
            self.assertGreater(self.most_runs_of_a_block("loop_for_ever"), 100)
        self.assert_code_is(pid, before)

    def test_blocks_with_a_budget(self):
        self.assertIn("hot", self.check("blocks", "budget"))

    def test_blocks_with_a_flight_recorder(self):
        self.check("blocks", "last")

    def test_blocks_with_library_calls(self):
        self.check("blocks", "libcalls")

    def test_library_calls_with_a_budget(self):
        self.assertIn("hot", self.check("libcalls", "budget"))

    def test_a_hook_with_steps(self):
        self.check("hook", "step", "except")

    def test_a_hook_with_a_budget(self):
        self.assertIn("hot", self.check("hook", "budget"))

    def test_a_hook_with_blocks(self):
        self.check("hook", "blocks")

    def test_a_hook_with_counts_alone(self):
        self.check("hook", "none")

    def test_what_makes_no_sense_is_refused(self):
        for pair in SENSELESS:
            words = [word for name in pair for word in OPTIONS[name]]
            self.assert_explains(self.record(*words, "true", status=OWN_FAILURE), "leave out one")

    def test_random_sets(self):
        dice = random.Random(SEED)
        others = [name for name in OPTIONS if name not in CLOCKS]
        if machine.attaching(self.identity):
            others.remove("attach")
        for _ in range(RANDOM_SETS):
            names = None
            while names is None or any(pair <= names for pair in SENSELESS):
                names = {name for name in others if dice.random() < 0.4}
                names.update(dice.sample(CLOCKS, dice.randint(0, 1)))
            with self.subTest(" ".join(sorted(names))):
                self.check(*names, budgeted_calls=30_000_000)


if __name__ == "__main__":
    unittest.main()
