#!/usr/bin/env python3
"""Live recordings, viewers that misbehave, and the command line."""

import contextlib
import os
import random
import signal
import socket
import struct
import subprocess
import sys
import unittest

import viewer as v
from serving import HERE, Script, TracyTest

GAME_STATUS = 3
IN_OWN_NETWORK = "FLUORO_TEST_OWN_NETWORK"
OWN_NETWORK = ["unshare", "--user", "--map-root-user", "--net"]


class ServerTest(TracyTest):
    def start_game(self, *options):
        if not (self.folder / "prog").exists():
            self.build(str(HERE / "programs" / "game.c"), "-g", "-O1")
        return self.start("record", "--clock", "exact", *options, "./prog")

    def peer(self, server, data=b""):
        peer = self.enterContext(socket.create_connection(server.address, self.time_limit))
        with contextlib.suppress(ConnectionError):
            peer.sendall(data)
        return peer

    def rest_of(self, peer):
        """What it gets until the server closes."""
        data = b""
        with contextlib.suppress(ConnectionResetError):
            while more := peer.recv(1 << 16):
                data += more
        return data


class Recording(ServerTest):
    def test_calls_show_with_their_names_and_lines_while_the_program_runs(self):
        self.build(str(HERE / "programs" / "game.c"), "-g", "-O1")
        self.execute("objcopy", "--only-keep-debug", "prog", "prog.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=prog.debug", "prog")
        server = self.start_game()
        viewer = self.connect(server)
        for frames in (1, 2):
            server.ask(5)
            while viewer.settle().calls()["sprite"] < 5 * frames:
                known = len(viewer.zones)
                viewer.read_until(lambda known=known: len(viewer.zones) > known)
            self.assertEqual(viewer.calls()["frame"], frames)
        lines = (HERE / "programs" / "game.c").read_text().splitlines()
        name, file, line = viewer.place(viewer.zones[-1])
        self.assertEqual((name, os.path.basename(file)), ("sprite", "game.c"))
        self.assertIn("void sprite", lines[line - 1])

        server.process.stdin.close()
        viewer.finish()
        self.assert_ends(server, GAME_STATUS)
        self.assertEqual(viewer.calls(), self.calls())

    def test_a_late_viewer_gets_the_run_from_its_start(self):
        server = self.start_game()
        server.ask(1000)
        server.process.stdin.close()
        server.await_line("has ended; waiting for Tracy.*Ctrl-C")
        viewer = self.connect(server, 69).finish()
        self.assert_ends(server, GAME_STATUS)
        self.assertEqual(viewer.calls()["sprite"], 1000)
        self.assertEqual(viewer.calls(), self.calls())

    def test_ctrl_c_ends_the_wait_with_the_programs_status(self):
        server = self.start_game()
        server.process.stdin.close()
        server.await_line("waiting for Tracy")
        server.process.send_signal(signal.SIGINT)
        self.assert_ends(server, GAME_STATUS)
        self.assertTrue(self.query("info")["complete"])

    def test_a_recording_that_is_told_to_end_waits_for_no_viewer(self):
        server = self.start_game()
        server.ask(1)
        server.process.terminate()
        self.assert_ends(server, -signal.SIGTERM)

    def test_a_viewer_that_never_reads_holds_up_neither_the_program_nor_another(self):
        server = self.start_game()
        stuck = self.peer(server, v.greeting(76))
        self.assertEqual(stuck.recv(1)[0], v.WELCOME)
        server.ask(5_000_000)
        other = self.connect(server)
        other.read_until(lambda: len(other.zones) > 1000).close()
        server.process.stdin.close()
        server.await_line("sending Tracy the rest")
        self.assert_calls({"sprite": 5_000_000})
        stuck.close()
        self.assert_ends(server, GAME_STATUS)
        self.assertIn("left before it had all", server.said)

    def test_a_viewer_that_has_left_is_not_waited_for(self):
        server = self.start_game()
        viewer = self.connect(server)
        viewer.socket.sendall(v.query(v.END))
        viewer.input.read()
        server.process.stdin.close()
        self.assert_ends(server, GAME_STATUS)
        self.assertNotIn("waiting", server.said)

    def test_rubbish_harms_nothing_and_counts_as_no_viewer(self):
        server = self.start_game()
        noise = random.Random(1).randbytes(100_000)
        self.assertEqual(self.rest_of(self.peer(server, b"GET / HTTP/1.1\r\n\r\n")), b"")
        for data in (
            noise,
            v.greeting(82) + b"\xff" + noise,
            v.greeting(74) + v.query(v.STRING, 999),
        ):
            self.rest_of(self.peer(server, data))
        for _ in range(40):
            self.peer(server, b"Tracy")
        server.ask(7)
        server.process.stdin.close()
        server.await_line("waiting for Tracy")
        self.assertEqual(self.connect(server).finish().calls()["sprite"], 7)
        self.assert_ends(server, GAME_STATUS)
        self.assertEqual(server.said.count("did not speak Tracy's protocol"), 1)

    def test_min_time_leaves_the_file_whole(self):
        server = self.start_game("--min-time", "1000s")
        server.ask(3)
        server.process.stdin.close()
        self.assertEqual(self.connect(server).finish().zones, [])
        self.assert_ends(server, GAME_STATUS)
        self.assert_calls({"sprite": 3})

    def test_the_program_gets_the_descriptors_and_signals_that_it_would(self):
        command = ["sh", "-c", "ls /proc/$$/fd; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"]
        server = self.start("record", *command)
        self.connect(server).finish()
        self.assert_ends(server)
        self.assertEqual(server.process.stdout.read(), self.execute(*command).stdout)

    def test_a_run_that_is_too_large_is_said_to_be(self):
        server = self.start_game("-f", "sprite")
        server.ask(50_000_000)
        server.process.stdin.close()
        server.await_line("50,000,000 zones .* too large for Tracy.*--min-time")

    def test_a_program_that_cannot_start_waits_for_no_viewer(self):
        self.assertNotIn("waiting", self.record("--tracy=0", "./absent", status=127).stderr)


class Viewing(ServerTest):
    def setUp(self):
        super().setUp()
        Script().call(1, 2, "main").write(self.trace)

    def test_other_versions_are_refused_by_naming_the_releases_that_work(self):
        server = self.start("view")
        for version in (64, 83):
            self.assertEqual(
                self.rest_of(self.peer(server, v.greeting(version))), bytes([v.MISMATCH])
            )
            server.await_line(f"refused a Tracy viewer of protocol {version}")
            server.await_line(r"^ +use Tracy 0\.14, 0\.13, 0\.12 or 0\.11\.1")
        self.assertEqual(self.connect(server).finish().calls(), {"main": 1})
        self.assert_ends(server)

    def test_a_fifth_viewer_at_once_is_told_that_it_is_busy(self):
        server = self.start("view")
        viewers = [self.connect(server, version) for version in v.VERSIONS]
        self.assertEqual(self.rest_of(self.peer(server, v.greeting(82))), bytes([v.BUSY]))
        self.assertEqual([viewer.finish().calls() for viewer in viewers], 4 * [{"main": 1}])
        self.assert_ends(server)

    def test_it_goes_on_after_a_viewer_that_broke_off(self):
        server = self.start("view")
        broken = self.peer(server, v.greeting(82))
        broken.recv(1)
        broken.close()
        server.await_line("left before it had all")
        self.assertEqual(self.connect(server).finish().calls(), {"main": 1})
        self.assert_ends(server)

    def test_no_file_is_served(self):
        (self.folder / "prog.c").write_text("private")
        viewer = self.connect(self.start("view"))
        viewer.ask(v.PATH_START, len("prog.c") + 1)
        viewer.ask(v.PATH_PART, int.from_bytes(b"prog.c", "little"))
        viewer.ask(v.SOURCE_FILE, 5)
        self.assertEqual(viewer.finish().acknowledged, [v.PATH_START, v.PATH_PART, v.SOURCE_FILE])

    def test_addresses_are_loopback_unless_one_is_named(self):
        for text in ("0", ":0", "localhost:0", "127.0.0.1:0"):
            self.assertEqual(self.start("view", tracy=f"--tracy={text}").address[0], "127.0.0.1")

    def test_misuse_is_explained(self):
        for text in ("65536", "127.0.0.1:", "127.0.0.1:-1", "127.0.0.1:8o"):
            self.assert_explains(self.fluoro("view", f"--tracy={text}", status=2), "not a port")
        for text in ("two words:0", "1.2.3:0", "::1:0", "[]:0", "[:0"):
            self.assert_explains(self.fluoro("view", f"--tracy={text}", status=2), "not a numeric")
        done = self.fluoro("view", "--tracy=0", "--tracy-broadcast=0.10", status=2)
        self.assert_explains(done, "not one of 0.14")
        self.assert_explains(self.fluoro("view", "--tracy=0", "absent", status=1), "cannot open")
        self.assert_explains(self.record("--min-time", "1ms", "true", status=125), "add --tracy")
        done = self.record("--tracy=0", "-o", "/dev/null", "true", status=125)
        self.assert_explains(done, "not a file")

    def test_a_port_in_use_stops_the_program_from_starting(self):
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        done = self.record(f"--tracy={taken.getsockname()[1]}", "echo", "ran", status=125)
        self.assert_explains(done, "cannot listen for Tracy.*in use")
        self.assertEqual(done.stdout, "")


class OwnNetwork(ServerTest):
    """The default port and the broadcast, where they can reach nobody else."""

    def test_the_default_port_and_the_broadcast(self):
        if IN_OWN_NETWORK in os.environ:
            self.check_in_own_network()
            return
        if subprocess.run([*OWN_NETWORK, "true"], capture_output=True, check=False).returncode:
            self.skipTest("this user may not make a network namespace")
        self.environment[IN_OWN_NETWORK] = "1"
        self.execute(*OWN_NETWORK, sys.executable, "-B", __file__, "OwnNetwork")

    def check_in_own_network(self):
        self.assertEqual(self.execute("ip", "link", "show", "up").stdout, "")
        self.execute("ip", "link", "set", "lo", "up")
        Script().call(1, 2, "main").write(self.trace)
        heard = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        heard.bind(("", 8086))

        server = self.start("view", tracy="--tracy")
        self.assertEqual(server.address, ("127.0.0.1", 8086))
        self.connect(server).finish()
        self.assert_ends(server)
        self.assertRaises(BlockingIOError, heard.recv, 100, socket.MSG_DONTWAIT)

        heard.settimeout(self.time_limit)
        server = self.start("view", "--tracy-broadcast=0.13.1", tracy="--tracy=9000")
        data, (host, _) = heard.recvfrom(100)
        self.assertEqual(data[:16], struct.pack("<HHIQ", 3, 9000, 76, server.process.pid))
        self.assertEqual((data[20:], host), (b"prog\0", "127.0.0.1"))
        self.connect(server, 76).finish()
        while heard.recv(100)[16:20] != struct.pack("<i", -1):
            continue

        self.assertIn("no password", self.start("view", tracy="--tracy=0.0.0.0").said)


if __name__ == "__main__":
    unittest.main()
