#!/usr/bin/env python3
"""Makes a random program and its compiler options from a seed. `generator.py SEED` prints both.

Function number N is named fN. An ordinary one logs its own arrivals, and a tiny one is counted by
its callers: see oracle.h. No function calls itself in tail position, where it is up to the
compiler whether that is a call or a loop."""

import itertools
import random
import sys
from pathlib import Path

PARAMETERS = "(unsigned x, unsigned depth, double y)"
LEVELS = ("-O0", "-O1", "-O2", "-O3", "-Os", "-Oz", "-Og", "-O2")
OPTIONS = {
    "-falign-functions=1": 0.5,
    "-fcf-protection=full": 0.2,
    "-fno-omit-frame-pointer": 0.2,
    "-fstack-protector-strong": 0.2,
    "-fno-plt": 0.2,
    "-ffunction-sections": 0.2,
}
DEEPEST_NESTING = 3


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        # Every 32 seeds in a row have each compiler, language and level together.
        self.is_clang, self.is_cxx = bool(seed & 1), bool(seed & 2)
        self.level = LEVELS[seed // 4 % len(LEVELS)]
        self.is_stripped = self.chance(0.4)
        self.command = self.choose_command()

        self.count = self.random.randint(12, 40)
        # f0 is cold and calls nothing, f1 never returns, and destructors call f2.
        self.tiny = {2} | {n for n in range(5, self.count) if self.chance(0.3)}
        self.ordinary = [n for n in range(3, self.count) if n not in self.tiny]
        self.pointed_to = [3, 4] + [n for n in range(5, self.count) if self.chance(0.5)]
        self.serial = itertools.count()
        self.current = None
        self.source = self.write()

    def chance(self, probability):
        return self.random.random() < probability

    def choose_command(self):
        compilers = ("clang", "clang++") if self.is_clang else ("gcc", "g++")
        command = [compilers[self.is_cxx], "-x", "c++" if self.is_cxx else "c", self.level, "-w"]
        command += [option for option, share in OPTIONS.items() if self.chance(share)]
        command += self.random.choice((["-fpie", "-pie"], ["-fno-pie", "-no-pie"]))
        if not self.is_clang:
            command.append("-fno-ipa-icf")  # or one of two equal functions would call the other
        if self.is_stripped:
            command.append("-rdynamic")
        return [*command, f"-I{Path(__file__).resolve().parent}"]

    # Expressions

    def value(self):
        number = self.random.randint(1, 29)
        return self.random.choice(
            (
                f"x * {2 * number + 1} + a",
                f"(x >> {number}) ^ b",
                f"a - b + {number}",
                f"(a < x ? a : b) + {number}",
                f"x / (b % 7 + {number})",
                f"sink + {number}",
                "x + (unsigned)y",
            )
        )

    def condition(self):
        return self.random.choice(
            (f"x >> {self.random.randint(0, 12)} & 1", "a < b", "(x ^ a) % 3", "(int)(x - b) > 0")
        )

    def invocation(self, is_tail):
        arguments = f"({self.value()}, depth - 1, y + 0.5)"
        caller = "self" if is_tail else 0
        others = [n for n in range(3, self.count) if n != self.current]
        if self.chance(0.25):
            choices = [n for n in self.pointed_to if n != self.current]
            first, second = self.random.choices(choices, k=2)
            pick = f"(x & 16 ? {first} : {second})"
            return f"(departures[{pick}]++, CALLING({pick}, {caller}), pointers[{pick}]{arguments})"
        callee = self.current if not is_tail and self.chance(0.1) else self.random.choice(others)
        count = f"departures[{callee}]++, " if callee in self.tiny else ""
        return f"({count}CALLING({callee}, {caller}), f{callee}{arguments})"

    # Statements. `may_return` is false where a `return` would leave a stale jmp_buf behind.

    def block(self, nesting, may_return, most=3):
        kinds = [self.assignment] * 3 + [self.call] * 4 + [self.escape]
        if may_return:
            kinds += [self.tail_call] * 2 + [self.early_return]
        if nesting < DEEPEST_NESTING:
            compound = [self.branch, self.loop, self.switch, self.computed_goto, self.cold_path]
            compound += [self.attempt, self.scope]
            kinds += compound * (2 if nesting == 0 else 1)
        chosen = self.random.choices(kinds, k=self.random.randint(1, most))
        return "{\n" + "\n".join(kind(nesting + 1, may_return) for kind in chosen) + "\n}"

    def assignment(self, *_):
        return f"{self.random.choice(('x', 'a', 'b', 'sink'))} += {self.value()};"

    def call(self, *_):
        return f"if (MAY_CALL) {{ a ^= {self.invocation(is_tail=False)}; OPAQUE(a); }}"

    def tail_call(self, *_):
        return f"if (({self.condition()}) && MAY_CALL) return {self.invocation(is_tail=True)};"

    def early_return(self, *_):
        return f"if ({self.condition()}) return {self.value()};"

    def escape(self, *_):
        way = self.random.choice(("ESCAPE()", "CALLING(1, 0), f1(x, 0, y)"))
        return f"if ((x ^ a) % 13 == 0) {way};"

    def branch(self, *context):
        return f"if ({self.condition()}) {self.block(*context)} else {self.block(*context)}"

    def loop(self, *context):
        i = f"i{next(self.serial)}"
        return f"for (unsigned {i} = x % 4; {i}; {i}--) {self.block(*context)}"

    def switch(self, *context):
        cases = self.random.randint(4, 9)
        arms = [
            f"case {n}: {self.block(*context, most=1)} {'break;' if self.chance(0.8) else ''}"
            for n in range(cases)
        ]
        # Without a default, the jump table has no bounds check to tell its size.
        is_unchecked = self.chance(0.5)
        if is_unchecked:
            arms.insert(0, "default: __builtin_unreachable();")
        return f"switch (x % {cases if is_unchecked else cases + 2}) {{\n" + "\n".join(arms) + "\n}"

    def computed_goto(self, nesting, may_return):
        """Its arms are flat, as no indirect jump may seem to enter a `try` or a scope."""
        if nesting > 1:
            return self.assignment()
        name = f"g{next(self.serial)}"
        labels = [f"{name}_{n}" for n in range(self.random.randint(2, 5))]
        if self.chance(0.5):
            table = f"static void *const {name}[] = {{{', '.join('&&' + to for to in labels)}}};"
            jump = f"goto *{name}[x % {len(labels)}];"
        else:
            offsets = ", ".join(f"(int)((char *)&&{to} - (char *)&&{labels[0]})" for to in labels)
            table = f"static const int {name}[] = {{{offsets}}};"
            jump = f"goto *(void *)((char *)&&{labels[0]} + {name}[x % {len(labels)}]);"
        arms = [
            f"{label}: {self.block(DEEPEST_NESTING, may_return, most=1)}"
            f" if (!steps--) goto {name}_end; x += a; {jump}"
            for label in labels
        ]
        return "\n".join([table, "steps = 3;", jump, *arms, f"{name}_end:;"])

    def cold_path(self, *context):
        return f"if (x % 5 == 0) {{ b += (CALLING(0, 0), f0(x, 0, y)); {self.block(*context)} }}"

    def attempt(self, nesting, may_return):
        body = self.block(nesting, may_return and self.is_cxx)
        # After longjmp, what changed since setjmp is indeterminate.
        return f"TRY {body} CATCH x = a = b = ++sink; {self.block(nesting, may_return)} END_TRY"

    def scope(self, *context):
        if self.is_cxx:
            return f"{{ Guard guard; {self.block(*context)} }}"
        space = "volatile char space[x % 200 + 1]; space[0] = a;"
        return f"{{ {space} {self.block(*context)} b += space[0]; }}"

    # Functions

    def tiny_body(self, number):
        bodies = ["OPAQUE(x); return x;", "OPAQUE(x); return 0;", self.entry_loop() + "return x;"]
        # Nothing but `ret`: the result is whatever the register held, so callers get none.
        if number == 2:
            return '__asm__ volatile("");'
        forward = f"return f{self.random.choice(self.ordinary)}(x, depth, y);"
        bodies += [forward, f"if (x & 2) {forward} return x;"]
        return self.random.choice(bodies)

    def entry_loop(self):
        return "do { x++; OPAQUE(x); } while (x & 3);\n"

    def body(self, number):
        self.current = number
        if number in self.tiny:
            return self.tiny_body(number)
        arrive = f"ARRIVE({number});\n"
        if number < 2:
            return arrive + ("return x + 1;", "ESCAPE();")[number]
        start = self.entry_loop() if self.chance(0.25) else ""
        start += f"{arrive}unsigned a = x * 2654435761u, b = x ^ {number}, steps;\n"
        end = self.tail_call() if self.chance(0.5) else ""
        return f"{start}{self.block(0, True, most=5)}\n{end}\nreturn x + a + b;"

    def head(self, number):
        kinds = ("__attribute__((cold)) unsigned", "__attribute__((noreturn)) void", "void")
        return f"KEEP {kinds[number] if number < 3 else 'unsigned'} f{number}{PARAMETERS}"

    def main(self):
        rounds = [
            f"round_end = arrived + CALLS_A_ROUND; departures[{n}]++; CALLING({n}, 0);"
            f" TRY sink += f{n}(sink + round, DEPTH, 1); CATCH sink++; END_TRY"
            for n in range(3, self.count)
        ]
        loop = "for (volatile unsigned round = 0; round < 8; round++) {\n" + "\n".join(rounds)
        return f"int main(void) {{\n{loop}\n}}\nprint_counts({self.count});\nreturn 0;\n}}"

    def write(self):
        numbers = range(self.count)
        pointers = ", ".join(f"f{n}" if n in self.pointed_to else "0" for n in numbers)
        parts = [f"{self.head(n)};" for n in numbers]
        parts.append(f"function *volatile pointers[] = {{{pointers}}};")
        if self.is_cxx:
            destructor = "__attribute__((always_inline)) ~Guard() { departures[2]++; f2(0, 0, 0); }"
            parts.append(f"struct Guard {{ {destructor} }};")
        order = self.random.sample(numbers, self.count)
        parts += [f"{self.head(n)} {{\n{self.body(n)}\n}}\n" for n in order]
        if self.is_cxx:
            parts = ['extern "C" {', *parts, "}"]
        return "\n".join(['#include "oracle.h"', *parts, self.main(), ""])


if __name__ == "__main__":
    program = Program(int(sys.argv[1]))
    print(f"// {' '.join(program.command)}\n{program.source}")
