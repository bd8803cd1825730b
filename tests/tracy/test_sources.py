#!/usr/bin/env python3
"""The library and WebAssembly guests, served by the same code as a native recording."""

import socket
import unittest

from serving import HERE, Server, TracyTest

# isort: split
from library import program

# (module (memory (export "memory") 1) (func $leaf) (func (export "_start") call $leaf call $leaf))
GUEST = bytes.fromhex(
    "0061736d01000000 010401600000 0303020000 0503010001"
    "0713 02 066d656d6f72790200 065f73746172740001"
    "0a0b 02 02000b 06001000 10000b"
    "000e 046e616d65 0107 0100046c656166"
)


class Library(TracyTest):
    def setUp(self):
        super().setUp()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = probe.getsockname()
        self.command = [program(str(HERE / "programs" / "marked.c")), str(self.address[1])]

    def start_program(self):
        server = Server(self.spawn(*self.command), self.address)
        server.ask("frame")
        return server

    def test_markers_show_while_the_program_runs(self):
        server = self.start_program()
        viewer = self.connect(server)
        for frames in (1, 2):
            viewer.read_until(lambda frames=frames: len(viewer.frames) == frames)
            server.ask("frame")
        server.process.stdin.close()
        self.assert_ends(server)
        viewer.finish()
        self.assertEqual(viewer.calls(), {"update": 3})
        self.assertTrue(viewer.place(viewer.zones[0])[1].endswith("marked.c"))
        self.assertEqual([text for _, _, text in viewer.messages], 3 * ["boss"])
        plots = {viewer.plot_names[k]: [v for _, v in each] for k, each in viewer.plots.items()}
        self.assertEqual(plots, {"enemies": [1, 2, 3]})
        self.assertEqual(list(viewer.threads.values()), ["game"])
        self.assert_calls({"update": 3})

    def test_live_example(self):
        self.execute(program(str(HERE.parents[1] / "examples" / "live.c")), self.command[1], "3")
        viewer = self.connect(self).finish()
        self.assertEqual((viewer.calls(), len(viewer.frames)), ({"simulate": 3, "render": 3}, 3))

    def test_the_last_run_waits_for_a_viewer_and_earlier_ones_make_way(self):
        self.execute(*self.command, stdin="frame\n")
        self.execute(*self.command, stdin="frame\nframe\n")
        self.assertEqual(self.connect(self).finish().calls(), {"update": 2})

    def test_a_viewer_of_one_recording_stays_when_the_next_starts(self):
        server = self.start_program()
        first = self.connect(server)
        for line in ("again", "frame", "frame"):
            server.ask(line)
        second = self.connect(server)
        self.assertEqual(first.finish().calls(), {"update": 1})
        server.process.stdin.close()
        self.assertEqual(second.finish().calls(), {"update": 2})

    def test_an_address_that_cannot_be_had_is_an_error_and_makes_no_file(self):
        self.enterContext(socket.create_server(self.address))
        self.assertRegex(self.execute(*self.command, status=1).stderr, "for Tracy.*in use")
        self.assertIn("not a port", self.execute(self.command[0], "99999", status=1).stderr)
        self.assertFalse(self.trace.exists())


class WebAssembly(TracyTest):
    def setUp(self):
        super().setUp()
        (self.folder / "guest.wasm").write_bytes(GUEST)

    def test_a_guests_calls_are_zones(self):
        server = self.start("record", "guest.wasm")
        viewer = self.connect(server).finish()
        self.assert_ends(server)
        self.assertEqual(viewer.calls()["leaf"], 2)
        self.assertEqual(viewer.calls(), self.calls())

    def test_counts_alone_are_refused(self):
        done = self.record("--tracy=0", "--clock", "none", "guest.wasm", status=125)
        self.assert_explains(done, "--clock none")
        self.record("--clock", "none", "guest.wasm")
        self.assert_explains(self.fluoro("view", "--tracy=0", status=1), "only counts")


if __name__ == "__main__":
    unittest.main()
