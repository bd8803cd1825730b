#!/usr/bin/env python3
"""Random programs behave as untraced, and fluoro's counts and callers are the programs' own.

SEEDS in the environment chooses them: `17`, or `0-299`."""

import bisect
import os
import unittest
from collections import Counter
from typing import NamedTuple

from generator import Program
from harness import FluoroTest

# A function shorter than a jump, with no padding near it, may be refused. An `endbr64` stays.
JUMP_BYTES = 5
ENDBR_BYTES = 4
MODES = ((), ("--blocks", "*", "--clock", "exact"), ("--blocks", "*", "--clock", "none"))


class Chain(NamedTuple):
    """The function that a return address lies in, and the open calls that will return there."""

    address: int
    frames: tuple
    has_looped: bool = False

    def enter(self, callee):
        kept = len(self.frames) - self.has_looped
        if callee in self.frames[1:kept]:
            kept = self.frames.index(callee, 1)
        return Chain(self.address, (*self.frames[:kept], callee), kept < len(self.frames))


def chosen_seeds():
    first, _, last = os.environ.get("SEEDS", "0-15").partition("-")
    return range(int(first), int(last or first) + 1)


class RandomPrograms(FluoroTest):
    def compile(self, program):
        (self.folder / "source").write_text(program.source)
        self.execute(*program.command, "source", "-o", "named")
        self.execute("objcopy", *["--strip-all"] * program.is_stripped, "named", "prog")

    def own_counts(self, program, output, refused):
        """Calls by function, and by caller and callee for those that log their arrivals."""
        symbols = [line.split() for line in self.execute("nm", "-n", "named").stdout.splitlines()]
        (base,) = (int(row[0], 16) for row in symbols if row[-1] == "__executable_start")
        code = [(int(row[0], 16), row[2]) for row in symbols if row[-2] in "tT"]
        calls, pairs = Counter(main=1), Counter()
        chains, calls_in_tail_position = [None], set()
        for line in output.splitlines()[1:]:
            kind, *figures = line.split()
            if kind == "departures":
                if int(figures[0]) in program.tiny:
                    calls[f"f{figures[0]}"] = int(figures[1])
                continue
            number, address, handover, source_line = map(int, figures)
            # After a call that never returns, the return address is the next function's.
            _, symbol = code[bisect.bisect(code, (base + address,)) - 1]
            chain = Chain(address, (symbol.partition(".cold")[0],))
            before, first = chains[handover >> 8], f"f{handover & 0xFF}"
            # A call in tail position needn't be a jump. In a recursion both look the same.
            site = (source_line, address)
            if before and before.address == address and site not in calls_in_tail_position:
                chain = before
            elif before:
                calls_in_tail_position.add(site)
            if first in refused:
                chain = Chain(address, chain.frames[:1])
            elif first not in (f"f{number}", chain.frames[0]):
                chain = chain.enter(first)
            chains.append(chain.enter(f"f{number}"))
            pairs[chains[-1].frames[-2:]] += 1
            calls[f"f{number}"] += 1
        return calls, pairs

    def assert_same(self, traced, own):
        wrong = [f"{key}: {traced[key]}, not {own[key]}" for key in (traced - own) + (own - traced)]
        self.assertFalse(wrong[:8], f"{len(wrong)} counts differ")

    def check(self, seed):
        program = Program(seed)
        self.compile(program)
        untraced = self.execute("./prog").stdout
        for options in MODES:
            with self.subTest(options):
                self.check_recording(program, untraced, options)

    def check_recording(self, program, untraced, options):
        self.assertTrue(self.record(*options, "./prog").stdout == untraced, "the output changed")
        info = self.query("info", "--verify")
        self.assertEqual((info["complete"], info["lost_events"]), (True, 0))

        names = {"main", *(f"f{number}" for number in range(program.count))}
        refused = set()
        enough = JUMP_BYTES + ENDBR_BYTES * ("-fcf-protection=full" in program.command)
        for row in self.query("list", *options[:1], "prog")["functions"]:
            if row["name"] in names and row["status"] == "refused":
                self.assertLess(row["size"], enough, row)
                refused.add(row["name"])
                print(f"({row['name']} refused)", end=" ", flush=True)
        names -= refused
        calls, pairs = self.own_counts(program, untraced, refused)
        traced = self.calls()
        self.assert_same(*(Counter({n: counts[n] for n in names}) for counts in (traced, calls)))
        if "none" in options:
            return

        callees = {callee for _, callee in pairs}
        traced_pairs = {
            (row["caller"], row["name"]): row["calls"]
            for row in self.query("report", "--callers", "f*")["callers"]
            if row["name"] in callees
        }
        self.assert_same(Counter(traced_pairs), pairs)


for seed in chosen_seeds():
    setattr(RandomPrograms, f"test_seed_{seed:04}", lambda self, seed=seed: self.check(seed))

if __name__ == "__main__":
    unittest.main()
