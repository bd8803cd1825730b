"""record --libcalls."""

import unittest

from harness import FluoroTest

FLAGS = ("-fno-builtin", "-U_FORTIFY_SOURCE", "-pthread", "-lm")
CALLS = {
    **dict.fromkeys(["malloc", "memcpy", "strlen", "realloc", "free"], 1000),
    **dict.fromkeys(["qsort", "pthread_create", "pthread_join", "strdup", "sin", "printf"], 1),
    **dict.fromkeys(["pthread_mutex_lock", "pthread_mutex_unlock", "_setjmp", "longjmp"], 1),
    **dict.fromkeys(["fork", "vfork", "__libc_start_main", "__cxa_finalize"], 1),
    **dict.fromkeys(["_exit", "wait"], 2),
}


class LibcallsTest(FluoroTest):
    def run_program(self, *options):
        """Gives the counts of the runtime's functions, and those that the program expects."""
        output = self.execute("./prog").stdout
        self.assertEqual(self.record("--libcalls", *options, "./prog").stdout, output)
        rows = self.counted_rows()
        found = {row["name"]: row["calls"] for row in rows if "prog" not in row["module"]}
        return found, {**CALLS, "strcmp": int(output.split()[0])}

    def test_counts_are_exact_however_the_calls_are_bound(self):
        for flags in ([], ["-Wl,-z,now"], ["-fno-plt"], ["-O0"]):
            with self.subTest(flags=flags):
                self.build("libcalls.c", *FLAGS, *flags)
                self.assertEqual(*self.run_program())

    def test_they_are_leaves_but_for_callbacks(self):
        self.build("libcalls.c", *FLAGS, "-O0")
        self.run_program()
        stacks = self.stacks()
        self.assert_tree("qsort\n  compare\n    strcmp", stacks)
        self.assert_tree("work\n  pthread_mutex_lock\n  pthread_mutex_unlock\n  strdup", stacks)
        self.assert_tree("allocate\n  malloc\n  memcpy\n  strlen\n  realloc\n  free", stacks)
        self.assertIn(["_start", "__libc_start_main", "main"], [stack[-3:] for stack in stacks])

    def test_an_excluded_call_hides_those_inside_it(self):
        self.build("libcalls.c", *FLAGS)
        excluded = ["printf", "qsort", "realloc", "strdup", "longjmp", "pthread_create", "fork"]
        found, expected = self.run_program(*(word for name in excluded for word in ("-x", name)))
        self.assertEqual(found, {k: v for k, v in expected.items() if k not in excluded})

    def test_only_traced_functions_have_them(self):
        self.build("libcalls.c", *FLAGS)
        found, _ = self.run_program("-f", "work")
        self.assertEqual(found, {"pthread_mutex_lock": 1, "pthread_mutex_unlock": 1, "strdup": 1})

    def test_they_can_have_arguments(self):
        self.build("libcalls.c", *FLAGS)
        self.run_program("--args", "strlen(str)->size")
        replay = self.fluoro("replay").stdout
        self.assertIn('strlen("some text") -> 9', replay)
        self.assertNotIn('"./prog"', replay)

    def test_an_exception_shows_no_unwinder(self):
        self.build("throws.cpp")
        output = self.execute("./prog").stdout
        self.assertEqual(self.record("--libcalls", "./prog").stdout, output)
        calls = self.calls()
        self.assertGreater(calls["__cxa_throw"], 0)
        self.assertEqual(calls["__cxa_throw"], calls["__cxa_allocate_exception"])
        self.assertEqual(calls["__cxa_begin_catch"], calls["__cxa_end_catch"])
        self.assertEqual(calls["_Unwind_RaiseException"] + calls["__gxx_personality_v0"], 0)


if __name__ == "__main__":
    unittest.main()
