"""An installed or packaged fluoro works for an ordinary user, without the checkout."""

import shutil
import unittest
from pathlib import Path

from harness import FLUORO, REPOSITORY, FluoroTest

BUILD = FLUORO.parent

# In a namespace of its own, covers the folders that it is given, and then gives up being root.
HIDING = """
for folder in "$1" "$2"; do test ! -d "$folder" || mount -t tmpfs none "$folder" || exit; done
shift 2
exec unshare --map-user=1000 --map-group=1000 "$@"
"""


class Install(FluoroTest):
    def assert_works(self, prefix):
        script = shutil.copy(Path(__file__).with_name("use-installed"), self.folder)
        self.become_ordinary_user()
        hiding = "unshare", "--map-root-user", "--mount", "sh", "-c", HIDING, "sh"
        done = self.execute(*hiding, BUILD, REPOSITORY, script, prefix)
        self.assertIn(f"fluoro works from {prefix}", done.stdout)

    def assert_names_the_recorder(self, root, recorder):
        libraries = [path for path in root.rglob("libfluoro.*") if not path.is_symlink()]
        self.assertEqual(len(libraries), 2)
        for library in libraries:
            self.assertTrue(f"{recorder}\n".encode() in library.read_bytes(), library)

    def test_a_prefix_with_spaces_and_accents(self):
        prefix = self.folder / "outils préférés"
        self.execute("cmake", "--install", BUILD, "--prefix", prefix.name)
        self.assert_works(prefix)

    def test_destdir_is_no_part_of_the_recorders_path(self):
        self.environment["DESTDIR"] = str(self.folder / "staged files")
        self.execute("cmake", "--install", BUILD, "--prefix", "/opt/fluoro")
        self.assert_names_the_recorder(self.folder / "staged files", "/opt/fluoro/bin/fluoro")
        self.assertTrue((self.folder / "staged files/opt/fluoro/bin/fluoro").exists())

    def test_the_debian_package(self):
        # For Makefiles, cpack would first build, under the feet of the other tests.
        settings = "--config", BUILD / "CPackConfig.cmake", "-D", "CPACK_CMAKE_GENERATOR=Ninja"
        self.execute("cpack", *settings, "-B", self.folder / "out")
        (package,) = self.folder.glob("out/fluoro_*_amd64.deb")
        depends = self.execute("dpkg-deb", "--field", package, "Depends").stdout
        for name in "libc6", "libdw1", "libzstd1", "libzydis", "libmicrohttpd12", "libncursesw6":
            self.assertIn(name, depends)
        root = self.folder / "root"
        self.execute("dpkg-deb", "--extract", package, root)
        self.assert_names_the_recorder(root, "/usr/bin/fluoro")
        for file in (
            "bash-completion/completions/fluoro",
            "zsh/vendor-completions/_fluoro",
            "fish/vendor_completions.d/fluoro.fish",
            "man/man1/fluoro-record.1.gz",
            "doc/fluoro/copyright",
        ):
            self.assertTrue((root / "usr/share" / file).is_file(), file)
        self.program = root / "usr/bin/fluoro"
        self.record("sqlite3", ":memory:", "select 1")
        self.assertGreater(self.calls()["sqlite3_step"], 0)


if __name__ == "__main__":
    unittest.main()
