"""`fluoro top`: in plain tables, and on a real terminal, which is tmux with a server of its own."""

import os
import re
import shlex
import signal
import subprocess
import time
import unittest
from pathlib import Path

from attached import AttachTest, code_of
from harness import NOT_FOUND, OWN_FAILURE

HERE = Path(__file__).resolve().parent
HOSTILE = "evil\x1b[2J\n%s\u202e"
HOSTILE_SHOWN = r"evil\\x1b\[2J"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def rows_of(table):
    """By function, each a dictionary by title. Not those that only samples saw."""
    titles, *lines = (line.split() for line in table.splitlines()[2:])
    return {
        row[len(titles) - 1]: dict(zip(titles, row, strict=False))
        for row in lines
        if row[0] != "!" and row[-1] != "*"
    }


class TopTest(AttachTest):
    def setUp(self):
        super().setUp()
        self.execute("gcc", "-O1", "-pthread", HERE / "watched.c", "-o", "prog")

    def watched(self, *arguments):
        self.process = self.spawn("./prog", *arguments, stdout=subprocess.PIPE)
        return int(self.process.stdout.readline())


class Plain(TopTest):
    def tables(self, *arguments, **options):
        interval = () if "-i" in arguments else ("-i", "200ms")
        self.done = self.fluoro("top", *interval, *arguments, **options)
        return re.findall(r"(?ms)^fluoro top .*?\n(?=\n)", self.done.stdout)

    def follow(self, *arguments):
        return self.spawn(
            self.program,
            "top",
            "-i",
            "100ms",
            *arguments,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def read_until(self, top, pattern):
        deadline = time.monotonic() + self.time_limit
        for line in top.stdout:
            if found := re.search(pattern, line):
                return found
            self.assertLess(time.monotonic(), deadline, pattern)
        return self.fail(top.stderr.read())

    def test_attaching_prints_so_many_tables_and_leaves_nothing(self):
        self.become_ordinary_user()
        pid = self.watched()
        before, files = code_of(pid), {*self.folder.iterdir(), self.cache}
        tables = self.tables("-p", str(pid), "-n", "3", "--sort", "calls", "--rows", "2")
        self.assertEqual(len(tables), 3)
        self.assertIn("for a budget of 10%", tables[-1])
        self.assertEqual(len(rows_of(tables[-1])), 2)
        self.assertEqual(next(iter(rows_of(tables[-1]))), "often")
        self.assertNotIn("\x1b", self.done.stdout)
        self.assertIn(f"left {pid} as it was", self.done.stderr)
        self.assert_code_is(pid, before)
        self.assertLessEqual(set(self.folder.iterdir()), files)

    def test_a_program_that_ends_gives_exact_counts_and_its_status(self):
        rows = rows_of(self.tables("-i", "1h", "-x", "renamed", "./prog", "brief", status=3)[0])
        self.assertEqual((rows["often"]["calls"], rows["napping"]["calls"]), ("140", "7"))
        self.assertRegex(rows["napping"]["p99"], r"\dm?s$")
        self.assertNotIn("renamed", rows)

    def test_filters_choose_the_functions(self):
        table = self.tables("-i", "1h", "-m", "prog", "-f", "nap*", "./prog", "brief", status=3)[0]
        self.assertEqual(list(rows_of(table)), ["napping"])

    def test_a_hot_function_is_muted_and_keeps_its_time(self):
        top = self.follow("./prog", "hot")
        self.read_until(top, r" muted .* often !$")
        self.read_until(top, "^! muted to keep the budget")
        for _ in range(3):
            self.read_until(top, r"^ *(?!0\.00)[\d.]+% .* muted .* often !$")
        top.terminate()
        self.assertEqual(top.wait(self.time_limit), 0)

    def test_names_come_from_the_debug_file_and_stay_text(self):
        self.execute("objcopy", "--redefine-sym", f"renamed={HOSTILE}", "prog")
        self.execute("objcopy", "--only-keep-debug", "prog", "prog.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=prog.debug", "prog")
        top = self.follow("-p", str(self.watched()))
        self.assertNotIn("\u202e", self.read_until(top, f"{HOSTILE_SHOWN}.*")[0])
        self.read_until(top, " napping$")

    def test_the_process_is_left_as_it_was_however_top_ends(self):
        pid = self.watched()
        before = code_of(pid)
        for number in signal.SIGINT, signal.SIGHUP, signal.SIGKILL, None:
            with self.subTest(number):
                top = self.follow("-p", str(pid))
                self.read_until(top, "often")
                self.assertNotEqual(code_of(pid), before)
                if number:
                    top.send_signal(number)
                else:
                    top.stdout.close()
                top.stderr.read()
                self.assertEqual(top.wait(), -number if number == signal.SIGKILL else 0)
                self.assert_code_is(pid, before)

    def test_the_end_of_the_process_ends_top(self):
        top = self.follow("-p", str(self.watched()))
        self.read_until(top, "often")
        self.process.kill()
        self.assertIn("has ended", top.communicate(timeout=self.time_limit)[1])
        self.assertEqual(top.returncode, 0)

    def test_a_launched_program_ends_with_top(self):
        table = self.tables("-n", "1", "./prog")[0]
        self.assertFalse(is_running(int(re.search(r"pid (\d+)", table)[1])))

    def test_a_full_disk_is_an_error(self):
        done = self.execute("sh", "-c", f"{self.program} top ./prog >/dev/full", status=OWN_FAILURE)
        self.assertIn("cannot write the output: No space", done.stderr)

    def test_bad_input_is_explained(self):
        for arguments, status, cause in (
            ([], OWN_FAILURE, "name a program"),
            (["-p", "2147483647"], OWN_FAILURE, "no such process"),
            (["-i", "1ms", "./prog"], OWN_FAILURE, "too short"),
            (["--budget", "5%", "--no-budget", "./prog"], OWN_FAILURE, "not both"),
            (["-f", "oftem", "./prog", "brief"], OWN_FAILURE, "oftem"),
            (["./missing"], NOT_FOUND, "missing"),
        ):
            with self.subTest(arguments):
                self.assert_explains(self.fluoro("top", *arguments, status=status), cause)

    def test_other_commands_do_not_load_ncurses(self):
        self.assertNotRegex(
            self.execute("readelf", "--dynamic", self.program).stdout, "curses|tinfo"
        )


class Screen(TopTest):
    def setUp(self):
        super().setUp()
        for name in "TMUX", "NO_COLOR":
            self.environment.pop(name, None)
        self.environment.update(PS1="$ ", LC_ALL="C.UTF-8", SHELL="/bin/sh")
        # This shell leaves the terminal's modes as it finds them.
        self.tmux("new-session", "-d", "-x", "110", "-y", "20", "dash", "-i")
        self.addCleanup(self.tmux, "kill-server")
        self.enter("stty -g >before; echo re''ady")
        self.expect("ready")

    def tmux(self, *arguments):
        return self.execute("tmux", "-u", "-S", "tmux", "-f", os.devnull, *arguments).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, line):
        self.press("-l", f"{line}\n")

    def top(self, *arguments, before=""):
        self.enter(f"{before} {shlex.join([str(self.program), 'top', '-i', '200ms', *arguments])}")
        return int(self.expect(r"(?s)pid (\d+).*often.*q quit")[1])

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def expect(self, pattern):
        return self.wait_until(lambda: re.search(pattern, self.screen()), self.screen)

    def expect_functions(self, *names):
        lines = "".join(rf".* {name}\n" for name in names)
        self.expect(rf"function.?\n{lines}\n")

    def assert_restored(self, status=0):
        modes = "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}"
        self.wait_until(lambda: self.tmux("display", "-p", modes) == "0 1 0\n", self.screen)
        self.expect(r"\$\n*\Z")
        self.enter("s=$?; stty -g | cmp - before && echo status $s")
        self.expect(rf"status {status}\n\$\n*\Z")

    def test_keys_sort_search_and_quit(self):
        pid = self.watched()
        before = code_of(pid)
        self.top("-p", str(pid))
        self.assertRegex(self.screen("-e"), r"\x1b\[3\dm")
        self.press("n")
        self.expect_functions("main", "napping", "often", "one_round", "renamed")
        self.press("r")
        self.expect_functions("renamed", "one_round", "often", "napping", "main")
        self.press("c")
        self.expect(r"calls/s▼.*\n.* often\n")
        self.press("Right")
        self.expect("mean▼")
        self.press("/", "NAq", "BSpace", "P", "Enter")
        self.expect_functions("napping")
        self.press("n", "/", "o*n", "Enter")
        self.expect_functions("often")
        self.press("m")
        self.expect("no function matches")
        self.press("Escape")
        self.expect("renamed")
        self.press("Space")
        frozen = self.expect("frozen").string
        time.sleep(0.5)  # Several intervals, in which nothing may happen.
        self.assertEqual(self.screen(), frozen)
        self.press("q")
        self.assert_restored()
        self.assert_code_is(pid, before)

    def test_it_follows_the_size_of_the_terminal(self):
        self.top("-p", str(self.watched()), "--sort", "name")
        self.expect("module")
        self.tmux("resize-window", "-x", "40", "-y", "7")
        self.expect(r"p99 +function▲\n.* main\n.* napping\nq quit")
        self.assertNotIn("module", self.screen())
        self.press("End")
        self.expect(r"one_round\n.* renamed\nq quit")
        self.tmux("resize-window", "-x", "2", "-y", "2")
        self.expect(r"\Afl\n")
        self.tmux("resize-window", "-x", "120", "-y", "30")
        self.expect(r"(?s)module.* main\n.* renamed\n{21}q quit")
        self.press("C-c")
        self.assert_restored()

    def test_hostile_names_stay_text_and_no_color_is_honoured(self):
        self.execute("objcopy", "--redefine-sym", f"renamed={HOSTILE}", "prog")
        self.top("-p", str(self.watched()), before="NO_COLOR=1 LC_ALL=C")
        self.expect(rf"(?s)\Afluoro top.*self▼.*{HOSTILE_SHOWN}")
        self.assertNotRegex(self.screen("-e"), r"\x1b\[(\d+;)*[34][0-8]m")

    def test_a_noisy_program_is_kept_off_the_screen_and_runs_on_after_ctrl_z(self):
        pid = self.top("./prog", "noisy")
        self.assertNotIn("noise", self.screen())
        self.press("C-z")
        self.assert_restored(128 + signal.SIGTSTP)

        def written():
            return int(re.search(r"wchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])

        more_than_a_pipe_holds = written() + 100_000
        self.wait_until(lambda: written() > more_than_a_pipe_holds)
        self.enter("fg")
        self.expect("q quit")
        self.press("o")
        self.expect(r"(?s)\Afluoro top.*\\x1b\[Hnoise \d+")
        self.press("q")
        self.assert_restored()
        self.assertIn("noise", self.screen("-S", "-50"))
        self.assertFalse(is_running(pid))

    def test_a_stubborn_program_is_killed(self):
        pid = self.top("./prog", "stubborn")
        self.press("q", "q")
        self.assert_restored()
        self.expect("was killed")
        self.wait_until(lambda: not is_running(pid))

    def test_signals_and_crashes_restore_the_terminal(self):
        pid = self.watched()
        before = code_of(pid)
        shell = self.tmux("display", "-p", "#{pane_pid}").strip()
        for number, status in (signal.SIGTERM, 0), (signal.SIGABRT, 128 + signal.SIGABRT):
            self.top("-p", str(pid), before="ulimit -c 0;")
            os.kill(int(self.execute("pgrep", "-P", shell).stdout), number)
            self.assert_restored(status)
            self.wait_until(lambda: code_of(pid) == before)

    def test_closing_the_terminal_detaches(self):
        pid = self.watched()
        before = code_of(pid)
        self.top("-p", str(pid))
        self.tmux("respawn-pane", "-k", "cat")
        self.wait_until(lambda: code_of(pid) == before)

    def test_an_unknown_terminal_gets_plain_tables(self):
        self.enter(f"TERM=unheard-of {self.program} top -n 1 -i 200ms ./prog")
        self.expect("(?s)tables are plain.*fluoro top.*calls/s")
        self.assert_restored()


if __name__ == "__main__":
    unittest.main()
