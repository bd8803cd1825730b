"""Builds programs against libfluoro, as a user would."""

import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from harness import FLUORO, FluoroTest

BUILD = FLUORO.parent
PROGRAMS = Path(__file__).resolve().parent / "programs"
WARNINGS = ("-Wall", "-Wextra", "-Werror")
SHARED_FOLDER = tempfile.TemporaryDirectory(prefix="fluoro-test-")


def pkg_config(*options, folder=BUILD / "pkgconfig"):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(folder)}
    words = ["pkg-config", *options, "fluoro"]
    return subprocess.check_output(words, env=environment, text=True).split()


@cache
def program(source, *flags):
    """Built once for all the tests of a file."""
    output = Path(tempfile.mkdtemp(dir=SHARED_FOLDER.name)) / "prog"
    words = ["gcc", "-O2", "-D_GNU_SOURCE", *WARNINGS, *flags, PROGRAMS / source, "-o", output]
    subprocess.check_call([*words, *pkg_config("--cflags", "--libs")])
    return output


class LibraryTest(FluoroTest):
    def lines(self):
        """Of the replay, without their times."""
        text = self.fluoro("replay").stdout
        return [" ".join(line.split()) for line in text.splitlines()]

    def assert_in_order(self, *wanted):
        lines = iter(self.lines())
        for text in wanted:
            self.assertTrue(any(text in line for line in lines), f"{text} in {self.lines()}")

    def assert_nothing_lost(self, *arguments):
        info = self.query("info", *arguments)
        self.assertEqual((info["complete"], info["lost_events"]), (True, 0))
        return info
