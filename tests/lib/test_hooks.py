"""Hooks that a program installs in itself."""

import unittest

from library import PROGRAMS, LibraryTest, program

HANDLERS_SAW = """\
event early
entry leaf 3.0
argument 4
exit leaf 3.0
entry other 3.0
exit other 3.0
entry other 3.0
exit other 3.0
"""


class EitherRecorder:
    def test_hooks_come_and_go_while_threads_and_handlers_run_the_function(self):
        self.scenario("while_running")

    def test_a_thread_that_waits_in_the_replaced_bytes_goes_on(self):
        self.scenario("in_system_call")
        self.assert_calls({"blocking_read": 1})

    def test_a_handler_returns_into_the_replaced_bytes(self):
        self.scenario("in_signal_frame")

    def test_handlers_see_each_call_keep_its_registers_and_do_not_recurse(self):
        self.assertEqual(self.scenario("handlers").stdout, HANDLERS_SAW)
        self.assert_calls({"work_leaf": 2, "work_floats": 4, "work_long_double": 4})

    def test_a_forked_child_has_hooks_of_its_own(self):
        self.scenario("in_child")
        self.assert_calls({"work_leaf": 3, "work_loop": 1})

    def test_a_library_that_is_loaded_again_is_hooked_again(self):
        self.execute("gcc", "-O2", "-shared", "-fPIC", PROGRAMS / "plugin.c", "-o", "plugin.so")
        self.scenario("reloaded")
        self.assert_calls({"plugin_function": 3})

    def test_only_calls_between_install_and_uninstall_count(self):
        self.scenario("by_address")
        self.assert_calls({"Game::Loop": 2, "work_leaf": 20, "work_loop": 0})
        self.assertIn(["Game::Loop", "work_leaf"], [stack[-2:] for stack in self.stacks()])
        self.assert_nothing_lost()

    def test_an_open_call_ends_when_it_is_unhooked(self):
        self.scenario("unhooked_while_open")
        rows = {row["name"]: row for row in self.counted_rows()}
        self.assertEqual(rows["unhooks_itself"]["inferred_ends"], 1)
        self.assertEqual(
            [s[-1] for s in self.stacks() if "unhooks_itself" in s], ["unhooks_itself"]
        )

    def test_what_cannot_be_hooked_says_why_and_changes_nothing(self):
        self.scenario("refusals")


class OwnRecording(EitherRecorder, LibraryTest):
    def scenario(self, name):
        return self.execute(program("hooks.c"), name)

    def test_patterns_choose_functions_and_modules(self):
        self.scenario("by_pattern")
        self.assertEqual(self.calls(), {"work_loop": 1, "work_leaf": 5, "getppid": 1})

    def test_a_pattern_hooks_all_or_none(self):
        self.scenario("all_or_none")

    def test_all_of_the_c_library_can_be_hooked(self):
        self.assertEqual(self.scenario("whole_libc").stdout, "1.50\n")
        self.assert_calls({"getppid": 1, "printf": 1})

    def test_a_stripped_program_at_a_fixed_address_is_hooked_by_address(self):
        self.execute(program("hooks.c", "-no-pie", "-s"), "by_address")
        self.assert_calls({"Game::Loop": 2})

    def test_a_zone_ends_a_skipped_call_and_an_import_is_followed(self):
        self.execute(program("hooks.c", "-fno-pie", "-no-pie"), "skipped")
        self.assertEqual(self.stacks(), [["jumps_out"], ["after"], ["after", "getppid"]])

    def test_a_function_whose_bytes_the_program_reads_is_hooked(self):
        self.scenario("looked_at")
        self.assert_calls({"inspected": 1})

    def test_a_static_program_hooks_itself(self):
        self.execute(program("hooks.c", "-static"), "by_address")
        self.assert_calls({"Game::Loop": 2, "work_leaf": 20})


class UnderRecordOfMainAlone(EitherRecorder, LibraryTest):
    def scenario(self, name):
        return self.record("-f", "main", "--", program("hooks.c"), name)


class UnderRecord(LibraryTest):
    def test_a_hook_names_a_function_that_is_traced_anyway(self):
        done = self.record("--", program("hooks.c"), "handlers")
        self.assertEqual(done.stdout, HANDLERS_SAW)
        self.assert_calls({"work_leaf": 2, "on_entry": 3, "main": 1})


if __name__ == "__main__":
    unittest.main()
