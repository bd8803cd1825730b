"""CMake names a library that is too old."""

import unittest

from harness import REPOSITORY, FluoroTest


class Configure(FluoroTest):
    def configure(self, *options):
        command = "cmake", "-S", REPOSITORY, "-B", "build", "-DBUILD_TESTING=OFF", *options
        done = self.execute(*command, status=1)
        return " ".join((done.stdout + done.stderr).split())

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True)
        (self.folder / name).write_text(text)

    def test_an_old_zydis(self):
        self.write("old/Zydis/Zydis.h", "#define ZYDIS_VERSION (ZyanU64)0x0003000200010000\n")
        said = self.configure(f"-DZYDIS_INCLUDE_DIR={self.folder}/old")
        self.assertRegex(said, "Zydis 3 in .* is too old: fluoro needs Zydis 4")

    def test_an_old_libdw(self):
        self.write("old/libdw.pc", "Name: libdw\nDescription: old\nVersion: 0.186\n")
        self.environment["PKG_CONFIG_PATH"] = str(self.folder / "old")
        self.assertRegex(self.configure(), r"libdw *>= *0.188.*0.186")


if __name__ == "__main__":
    unittest.main()
