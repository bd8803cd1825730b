"""Our memory yields to the program's. The hazards have the cases in which tracing goes on."""

import unittest

from harness import FluoroTest

GIBIBYTE = 1 << 30


class AddressSpace(FluoroTest):
    def setUp(self):
        super().setUp()
        self.build("needs_room.c", "-D_GNU_SOURCE")
        self.become_ordinary_user()

    def assert_gets(self, what, calls, through=()):
        done = self.execute(*through, self.program, "record", "./prog", what)
        self.assertEqual(done.stdout, "14950 1 14950\n")
        self.assert_calls({"leaf": calls})
        return done.stderr

    def test_an_inherited_soft_limit_is_the_programs_alone(self):
        self.assert_gets("limit", 200, ("prlimit", f"--as={16 * GIBIBYTE}:"))

    def test_under_an_inherited_hard_limit_the_recording_gives_way(self):
        summary = self.assert_gets("limit", 100, ("prlimit", f"--as={16 * GIBIBYTE}"))
        self.assertIn("hard limit on address space", summary)

    def test_a_module_with_no_room_left_for_stubs_gets_its_code_back(self):
        self.assertIn("took the place of its stubs", self.assert_gets("image", 100))

    def test_a_process_that_maps_over_the_buffer_is_left(self):
        self.assertIn("mapped its own memory over ours", self.assert_gets("buffer", 100))


class UnderADebugger(FluoroTest):
    def test_the_agent_takes_the_patches_out_by_itself(self):
        self.build("on_its_own.c")
        for what in "register", "range", "code":
            with self.subTest(what):
                done = self.record("--clock", "none", "./prog", what)
                self.assertEqual(done.stdout, self.execute("./prog", what).stdout)
                self.assert_calls({"leaf": 1000})
                self.assertIn("the rest of prog", done.stderr)


if __name__ == "__main__":
    unittest.main()
