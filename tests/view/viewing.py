"""Records scene.c, and runs `fluoro view` on it."""

import signal
import subprocess
from pathlib import Path

from harness import FLUORO, REPOSITORY, FluoroTest

SCENE = Path(__file__).with_name("scene.c")


class ViewTest(FluoroTest):
    def setUp(self):
        super().setUp()
        for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
            self.environment.pop(name, None)

    def record_scene(self, *arguments, options=()):
        built = FLUORO.parent
        library = [f"-I{REPOSITORY}/include", f"-L{built}", f"-Wl,-rpath,{built}", "-lfluoro"]
        self.execute("gcc", "-O1", "-g", "-pthread", SCENE, "-o", "scene", *library)
        self.record(
            "--clock=exact", "-f", "main", "-f", "tiny", *options, "--", "./scene", *arguments
        )

    def serve(self, *arguments):
        """Returns the URL. The server must end well when the test does."""
        self.server = subprocess.Popen(
            [self.program, "view", *arguments],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(self.stop, self.server)
        return self.server.stdout.readline().strip()

    def stop(self, server):
        if server.returncode is None:
            server.send_signal(signal.SIGINT)
            stderr = server.communicate(timeout=self.time_limit)[1]
            self.assertEqual(server.returncode, 0, stderr)
