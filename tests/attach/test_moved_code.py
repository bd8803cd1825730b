"""Code that the program has mapped anew, as for huge pages, has its probes."""

import subprocess
import unittest

import machine
from attached import AttachTest

# See move_text.c.
WAYS = "fr", "ff", "fu", "fm", "mr", "mf", "mu", "mm"
STEPS = "low", "middle", "high"


class MovedCode(AttachTest):
    def link(self, *flags):
        self.build("move_text.c", "-shared", "-fPIC", output="libmove.so")
        self.build("remapped.c", self.folder / "libmove.so", "-Wl,-z,now", *flags)

    def start_moved(self, *words):
        self.busy = self.spawn("./prog", *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.busy.stdout.readline()
        self.tell("")
        return self.busy.pid

    def assert_each_step_ran(self, calls):
        self.assert_calls(dict.fromkeys(STEPS, calls))
        self.assertEqual(self.query("info")["untraced"], [])

    def test_when_launched(self):
        self.link()
        for how in WAYS:
            for part in "all", "middle":
                with self.subTest(how=how, part=part):
                    done = self.record("./prog", how, part, stdin="\n")
                    self.assertEqual(done.stdout, "44850\n" * 2)
                    self.assert_each_step_ran(200)

    def test_other_code_in_its_place_counts_as_lost(self):
        self.link()
        done = self.record("./prog", "or", "middle", stdin="\n")
        self.assertEqual(done.stdout, "44850\n" * 2)
        self.assertRegex(
            done.stderr, "a part of .*prog ran untraced: the program mapped other code"
        )

    def test_so_does_memory_that_stays_writable(self):
        self.link()
        done = self.record("./prog", "fw", "middle", stdin="\n")
        self.assertRegex(done.stderr, "some code of prog ran untraced: .* stays writable")

    def test_when_attached_whatever_the_layout(self):
        self.require(machine.attaching)
        for flags in (), ("-fuse-ld=lld",), ("-no-pie", "-Wl,-z,noseparate-code"):
            self.link(*flags)
            for words in ("fr", "all"), ("mm", "all"), ("fr", "middle"):
                with self.subTest(flags=flags, words=words):
                    with self.attached(self.start_moved(*words)):
                        self.tell("")
                    self.assertEqual(self.tell(""), 44850)
                    self.assert_each_step_ran(100)

    def test_the_next_attach_takes_a_killed_recorders_probes_out_of_a_copy(self):
        self.require(machine.attaching)
        self.link()
        pid = self.start_moved("fr", "all")
        killed = self.attach(pid)
        killed.kill()
        killed.wait()
        with self.attached(pid):
            self.assertEqual(self.tell(""), 44850)
        self.assert_each_step_ran(100)


if __name__ == "__main__":
    unittest.main()
