"""record --step and fluoro_step_begin: the program runs as untraced, and the blocks are true."""

import errno
import os
import re
import signal
import subprocess
import tempfile
import unittest
from collections import Counter
from functools import cache
from pathlib import Path

import machine
from harness import FLUORO, OWN_FAILURE, FluoroTest
from library import pkg_config

PROGRAMS = Path(__file__).resolve().parent / "programs"
TOOLS = FLUORO.parent / "tests/source/step"
SHARED_FOLDER = tempfile.TemporaryDirectory(prefix="fluoro-test-")


@cache
def program(source, *flags, compiler="gcc"):
    """Binds its symbols at the start, or the loader's search would be most of the steps."""
    output = Path(tempfile.mkdtemp(dir=SHARED_FOLDER.name)) / "prog"
    words = [compiler, "-O2", "-D_GNU_SOURCE", "-Wl,-z,now", PROGRAMS / source, "-o", output]
    subprocess.check_call([*words, *flags])
    return output


class SteppingTest(FluoroTest):
    def sequence(self):
        """(frame, function, address) of each block. Fails if anything is missing."""
        lines = self.execute(TOOLS / "block_sequence").stdout.splitlines()
        return [(frame, name, int(at)) for frame, name, at in (n.split("\t") for n in lines)]

    def entries(self, binary):
        """How often the first block of each of its functions ran."""
        addresses = self.addresses(binary)
        return Counter(name for _, name, at in self.sequence() if addresses.get(name) == at)

    def step(self, case, prints, counted, *options):
        prog = program("cases.c")
        self.assertEqual(self.execute(prog, case).stdout, f"{prints}\n")
        done = self.record("--step", "stepped_*", *options, prog, case)
        self.assertEqual(done.stdout, f"{prints}\n")
        entries = self.entries(prog)
        self.assertEqual((entries["counted"], entries["afterwards"]), (counted, 0))
        return done.stderr


class Cases(SteppingTest):
    def test_trap_flag_is_not_seen(self):
        self.step("flags", 1, 1)

    def test_signal_mask_and_the_programs_own_traps_are_kept(self):
        self.step("mask", 41, 1)

    def test_signals_at_any_instruction_change_no_block(self):
        self.step("storm", 817, 0)
        blocks = [(frame, at) for frame, name, at in self.sequence() if name == "odd_or_even"]
        self.assertEqual({frame for frame, _ in blocks}, {"odd_or_even"})
        self.assertEqual(blocks, blocks[: len(blocks) // 50] * 50)
        self.assertEqual(self.entries(program("cases.c"))["odd_or_even"], 100)
        self.assertGreater(self.entries(program("cases.c"))["on_tick"], 0)

    def test_fast_timer_leaves_time_for_the_rest(self):
        self.step("timer", 0, 20)

    def test_faults_are_retried_or_left_from_another_stack(self):
        self.step("fault", 7, 1)
        entries = self.entries(program("cases.c"))
        self.assertEqual((entries["load"], entries["on_fault"]), (2, 2))

    def test_system_calls_restart_and_ignore_ignored_signals(self):
        self.step("restart", 10, 1)

    def test_each_thread_is_stepped_in_its_own_calls(self):
        self.step("threads", 0, 31)

    def test_children_run_free_until_they_call_a_stepped_function(self):
        self.step("children", 1024, 11)

    def test_stepping_goes_on_after_a_failed_exec(self):
        self.step("exec", "replaced", 1)

    def test_program_can_be_stopped_and_continued(self):
        self.step("stop", 0, 100)

    def test_coroutine_above_the_call_does_not_end_it(self):
        self.step("coroutine", 0, 3)

    def test_generated_code_is_kept_in_each_version(self):
        self.step("generated", 110, 0)
        text = self.fluoro("annotate", "?generated?+*").stdout
        self.assertRegex(text, r"(?s)\n +5 .* add +eax, 2\n.*taken 4 \(80.0%\).*mov +eax, 0x64")

    def test_repeated_instruction_is_one(self):
        self.step("repeat", 5, 1)
        counts = {block["count"] for block in self.query("annotate", "stepped_repeat")["blocks"]}
        self.assertEqual(counts, {1})

    def test_recursion_is_stepped_once(self):
        self.step("recursion", 10, 10)

    def test_follows_into_libraries_the_vdso_and_refused_functions(self):
        self.step("anywhere", 1, 1)
        listed = self.query("list", program("cases.c"))["functions"]
        self.assertIn(("refused", "refused"), [(row["name"], row["status"]) for row in listed])
        names = {name for _, name, _ in self.sequence()}
        self.assertLessEqual({"qsort@plt", "qsort", "refused"}, names)
        self.assertTrue(any(name.startswith("[vdso]+") for name in names))

    def test_library_that_it_loads_is_traced_and_stepped(self):
        self.execute("gcc", "-shared", "-fPIC", PROGRAMS / "plugin.c", "-o", "plugin.so")
        self.step("load", 1000012, 0)
        self.assertIn(("plugged", "plugged"), [block[:2] for block in self.sequence()])

    def test_program_that_steps_itself_is_let_go(self):
        self.assertRegex(self.step("own_flag", 3, 0), "ended early.*trap flag itself")

    def test_restartable_sequence_is_let_go(self):
        if self.execute(program("cases.c"), "sequence").stdout == "0\n":
            self.skipTest("the C library registers no restartable sequences")
        self.assertRegex(self.step("sequence", 1, 0), "ended early.*restartable sequence")


class Endings(SteppingTest):
    def spawn(self, *words, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            words, cwd=self.folder, env=self.environment, text=True, **pipes, **options
        )
        self.addCleanup(process.kill)
        return process

    def await_steps(self, pid):
        def stops():
            status = Path(f"/proc/{pid}/status").read_text()
            return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1])

        enough = stops() + 500
        self.wait_until(lambda: stops() > enough, lambda: "the program is not being stepped")

    def start(self, **options):
        """Returns the recorder and the program's id, once that is being stepped."""
        words = [self.program, "record", "--step", "stepped_*", program("cases.c"), "until_told"]
        recorder = self.spawn(*words, **options)
        pid = int(recorder.stdout.readline())
        self.await_steps(pid)
        return recorder, pid

    def test_recorder_stops_and_goes_on_with_its_job(self):
        recorder, pid = self.start(process_group=0)
        for _ in range(30):
            os.killpg(recorder.pid, signal.SIGTSTP)
            status = os.waitpid(recorder.pid, os.WUNTRACED)[1]
            self.assertEqual(os.WSTOPSIG(status), signal.SIGTSTP)
            os.killpg(recorder.pid, signal.SIGCONT)
            self.await_steps(pid)
        self.assertEqual(recorder.communicate(timeout=self.time_limit)[0], "0\n")

    def test_attached_recorder_leaves_in_the_middle_of_a_call(self):
        self.require(machine.attaching)
        self.environment["WAITS_FIRST"] = "1"
        target = self.spawn(program("cases.c"), "until_told")
        pid = target.stdout.readline().strip()
        recorder = self.spawn(self.program, "record", "--step", "stepped_*", "-p", pid)
        self.assertIn("attached", recorder.stderr.readline())
        print(end="x", file=target.stdin, flush=True)
        self.await_steps(pid)
        recorder.send_signal(signal.SIGINT)
        self.assertIn("the recording ended first", recorder.communicate(timeout=self.time_limit)[1])
        self.assertEqual(target.communicate(timeout=self.time_limit)[0], "0\n")
        self.assertEqual(self.entries(program("cases.c"))["stepped_until_told"], 1)

    def test_unhandled_trap_of_the_programs_own_kills_it(self):
        prog = program("cases.c")
        self.record("--step", "stepped_*", prog, "unhandled", status=-signal.SIGTRAP)

    def test_program_outlives_the_recorder(self):
        for handles_traps in False, True:
            with self.subTest(handles_traps=handles_traps):
                self.environment.update({"HANDLES_TRAPS": "1"} if handles_traps else {})
                recorder, _ = self.start()
                recorder.kill()
                recorder.wait()
                self.assertEqual(recorder.communicate(timeout=self.time_limit)[0], "0\n")

    def test_program_outlives_the_recorder_at_any_instruction(self):
        self.environment.update(ON_EDGES="1")
        for _ in range(20):
            recorder, _ = self.start()
            recorder.kill()
            recorder.wait()
            self.assertEqual(recorder.communicate(timeout=self.time_limit)[0], "0\n")

    def test_killed_program_leaves_its_blocks(self):
        recorder, pid = self.start()
        os.kill(pid, signal.SIGKILL)
        recorder.communicate(timeout=self.time_limit)
        self.assertEqual(recorder.returncode, -signal.SIGKILL)
        self.assertEqual(self.entries(program("cases.c"))["stepped_until_told"], 1)


class Options(SteppingTest):
    def test_stepped_function_is_traced_whatever_the_filter(self):
        self.step("recursion", 10, 10, "-f", "main")
        self.assertEqual(+self.calls(), {"main": 1, "stepped_recursion": 10})

    def test_stepping_is_a_pause(self):
        self.step("recursion", 10, 10)
        corrected, raw = (
            {row["name"]: row["total_ns"] for row in self.query("report", *how)["functions"]}
            for how in ([], ["--raw"])
        )
        self.assertLess(corrected["counted"], raw["counted"] - 10_000)

    def test_unknown_function_is_an_error(self):
        done = self.record("--step", "countde", program("cases.c"), status=OWN_FAILURE)
        self.assert_explains(done, r"--step 'countde' matches no function\n.*counted")

    def test_refused_function_is_noted(self):
        done = self.record("--step", "refused", program("cases.c"), "anywhere")
        self.assertRegex(done.stderr, "can't start at refused.*a function that calls it")

    def test_ordinary_user(self):
        prog = self.folder / "prog"
        prog.write_bytes(program("cases.c").read_bytes())
        prog.chmod(0o755)
        self.become_ordinary_user()
        self.record("--step", "stepped_*", prog, "anywhere")
        self.assertEqual(self.query("annotate", "qsort")["blocks"][0]["count"], 1)


class Methods(SteppingTest):
    def walk(self, prog, option):
        done = self.record(option, "walk_*", prog)
        self.assertEqual(done.stdout, self.execute(prog).stdout)
        return done.stderr, self.sequence()

    def test_stepping_and_probes_give_the_same_sequence(self):
        for compiler, level in ("g++", "-O2"), ("clang++", "-O1"):
            with self.subTest(compiler):
                prog = program("walks.cpp", level, compiler=compiler)
                _, probed = self.walk(prog, "--blocks")
                edges = self.query("annotate", "walk_table")["edges"]
                _, stepped = self.walk(prog, "--step")
                self.assertGreater(len(probed), 50)
                self.assertEqual([b for b in stepped if b[1].startswith("walk_")], probed)
                self.assertNotIn("afterwards", {name for _, name, _ in stepped})
                taken = [e for e in self.query("annotate", "walk_table")["edges"] if e["count"]]
                self.assertEqual(taken, [edge for edge in edges if edge["count"]])

    def test_probed_function_keeps_its_probes_within_a_stepped_call(self):
        prog = program("walks.cpp", "-O2", compiler="g++")
        _, stepped = self.walk(prog, "--step")
        self.record("--step", "walk_*", "--blocks", "walk_table", prog)
        self.assertEqual(self.query("annotate", "walk_table")["method"], "probes")
        mixed = [block for block in self.sequence() if "walk_" in block[1]]
        self.assertEqual(mixed, [block for block in stepped if "walk_" in block[1]])

    def test_branch_steps_give_what_single_steps_do(self):
        def run(case):
            summary = self.step(*case)
            return re.search(r"by (\w+) steps", summary)[1], self.sequence()

        cases = ("recursion", 10, 10), ("flags", 1, 1), ("fault", 7, 1), ("coroutine", 0, 3)
        plain = [run(case)[1] for case in cases]
        self.environment["LD_PRELOAD"] = str(TOOLS / "libbranch_steps.so")
        self.environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
        self.assertEqual([run(case) for case in cases], [("branch", blocks) for blocks in plain])
        self.assertEqual(self.query("annotate", "counted")["method"], "branch steps")


class Library(SteppingTest):
    def check(self, *command):
        prog = program("own.c", *pkg_config("--cflags", "--libs"))
        self.assertEqual(
            self.execute(*command, prog).stdout,
            f"early {-errno.EINVAL}\nthreads 0 0\ntwice {-errno.EALREADY}, stopped 0\n",
        )
        self.assertEqual(self.entries(prog)["counted"], 12)
        self.assertEqual(self.calls()["zone"], 10)
        blocks = self.sequence()
        self.assertEqual({frame for frame, name, _ in blocks if name == "hooked"}, {"hooked"})
        self.assertFalse([n for _, n, _ in blocks if n.startswith("fluoro_") and "@" not in n])
        return Counter(frame for frame, name, _ in blocks if name == "counted")

    def test_threads_step_themselves(self):
        self.assertEqual(self.check(), {"zone": 10, "hooked": 2})

    def test_threads_step_themselves_under_record(self):
        self.assertEqual(self.check(self.program, "record"), {"counted": 12})


if __name__ == "__main__":
    unittest.main()
