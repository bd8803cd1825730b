"""What is installed in a running process, and when: under suspended contexts, and after loads."""

import signal
import socket
import subprocess
import unittest
from itertools import pairwise

from attached import HERE, AttachTest, code_of, mappings
from harness import OWN_FAILURE

PLUGIN = HERE.parent / "lib" / "programs" / "plugin.c"
# More code than a process is kept waiting for.
BALLAST = '__asm__(".text\\n.fill 3 << 20, 1, 0xcc");\n'


class SuspendedContexts(AttachTest):
    def attach_often(self, rounds, *arguments):
        self.execute("gcc", "-O2", "-D_GNU_SOURCE", HERE / "green.c", "-o", "prog")
        self.busy = self.spawn("./prog", *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        pid = int(self.busy.stdout.readline())
        before = code_of(pid)
        for options in rounds:
            self.record("-p", str(pid), "--duration", "5ms", *options)
        self.assertEqual(self.tell(""), pid)
        self.assert_code_is(pid, before)
        return pid

    def test_green_threads_outlive_attaches_of_every_kind_whose_stubs_are_used_again(self):
        kinds = (), ("--clock", "none"), ("--blocks", "fibonacci"), ("--clock", "coarse")
        pid = self.attach_often(kinds * 4)
        ours = [m for m in mappings(pid) if m[2] == "r-xp" and not m[3]]
        # An agent that a thread was in is not used again.
        self.assertLess(len(ours), 4 * len(kinds) * 3)

    def test_sigaction_never_gives_back_a_handler_of_ours(self):
        self.attach_often([()] * 12, "replaces")


class StrayWrites(AttachTest):
    def test_detaching_survives_any_word_in_the_agents_list_of_stubs(self):
        self.execute("gcc", "-O2", "-D_GNU_SOURCE", HERE / "busy.c", "-o", "prog")
        program, restored = str(self.folder / "prog"), 0
        # Each word of the program's entry, which begins with the address of its code.
        for offset in range(0, 80, 4):
            self.busy = self.spawn("./prog", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            pid = int(self.busy.stdout.readline())
            before = code_of(pid)
            recorder = self.attach(pid, "--budget", "10%")
            with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
                memory.seek(self.entry_of_program(pid, memory) + offset)
                memory.write(b"\xff" * 4)
            recorder.send_signal(signal.SIGINT)
            self.assertEqual(recorder.wait(self.time_limit), 0, recorder.stderr.read())
            self.assertEqual(self.tell("work"), pid)
            restored += code_of(pid)[program] == before[program]
        # Some words say whose the entry is, or that it needs nothing.
        self.assertGreater(restored, 10)

    def entry_of_program(self, pid, memory):
        code = next(m[0] for m in mappings(pid) if m[2] == "r-xp" and m[3].endswith("prog"))
        for below, (start, _, access, _) in pairwise(mappings(pid)):
            if below[2:] == ("r-xp", "") and below[1] == start and access == "rw-p":
                memory.seek(start)
                if (at := memory.read(4096).find(code.to_bytes(8, "little"))) >= 0:
                    return start + at
        return self.fail("the agent is not there")


class LateModules(AttachTest):
    def build_plugin(self, *flags, ballast=""):
        (self.folder / "ballast.c").write_text(ballast)
        sources = PLUGIN, "ballast.c"
        self.execute("gcc", "-O2", "-shared", "-fPIC", *sources, *flags, "-o", "plugin.so")

    def plugin_code(self, pid):
        return next(code for path, code in code_of(pid).items() if path.endswith("plugin.so"))

    def test_a_large_library_is_patched_later_also_in_a_fork_and_the_gap_is_marked(self):
        self.build_plugin(ballast=BALLAST)
        file = (self.folder / "plugin.so").read_bytes()
        with self.attached(self.start()):
            self.tell("load")
            child = self.tell("fork")
            self.wait_until(lambda: self.plugin_code(child)[1][:4096] not in file)
            self.tell("load")
        self.assertRegex(self.summary, r"lost +the first \S+s of \S+/plugin.so ran untraced")
        self.assertIn(self.calls()["plugin_function"], (1, 2))
        self.assertIn(self.plugin_code(child)[1][:4096], file)

    def silent_server(self):
        server = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(server.close)
        server.settimeout(self.time_limit)
        self.environment.update(
            DEBUGINFOD_URLS=f"http://127.0.0.1:{server.getsockname()[1]}",
            DEBUGINFOD_TIMEOUT=str(10 * self.time_limit),
            no_proxy="127.0.0.1",
        )
        return server

    def test_a_load_does_not_wait_for_a_download_and_nor_does_the_end(self):
        self.build_plugin("-s")
        pid = self.start("-g")
        self.silent_server()
        with self.attached(pid, "-f", "leaf"):
            self.tell("load")
            self.tell("work")
        self.assertRegex(self.summary, r"lost +\S+/plugin.so ran untraced")
        self.assert_calls({"leaf": 1000})

    def test_a_signal_ends_a_launch_that_waits_for_a_download(self):
        self.execute("gcc", "-O2", "-D_GNU_SOURCE", "-s", HERE / "busy.c", "-o", "prog")
        server = self.silent_server()
        words = self.program, "record", "-f", "leaf", "./prog"
        recorder = self.spawn(*words, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        with server.accept()[0]:
            recorder.send_signal(signal.SIGTERM)
            self.assertIn(
                recorder.wait(self.time_limit), (-signal.SIGTERM, 128 + signal.SIGTERM, OWN_FAILURE)
            )


if __name__ == "__main__":
    unittest.main()
