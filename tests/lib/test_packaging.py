"""The header, the installed libraries and the examples."""

import unittest

from harness import REPOSITORY
from library import BUILD, PROGRAMS, WARNINGS, LibraryTest, pkg_config

EXAMPLES = REPOSITORY / "examples"
GAME_CALLS = {"update": 5, "simulate": 5, "render": 5}

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(user C)
find_package(fluoro 0.1 REQUIRED)
foreach(kind fluoro static)
  add_executable(with_${kind} ${SOURCE})
  target_link_libraries(with_${kind} fluoro::${kind})
endforeach()
"""


class Packaging(LibraryTest):
    def example(self, name):
        compiler = "g++" if name.endswith(".cpp") else "gcc"
        self.execute(compiler, *WARNINGS, EXAMPLES / name, *pkg_config("--cflags", "--libs"))
        return "./a.out"

    def test_zones_example(self):
        self.execute(self.example("zones.c"))
        self.assertEqual(self.calls(), GAME_CALLS)
        self.assert_in_order("counter enemies = 13", 'event "boss appears"', "frame")

    def test_flows_example(self):
        self.record(self.example("flows.cpp"))
        self.assert_calls({"queue job": 3, "run job": 3, "work(unsigned long)": 3})
        self.assertEqual([t["name"] for t in self.query("info")["threads"]].count("worker"), 3)

    def test_hooks_example(self):
        self.assertIn(
            "saw 2\nloading level 2\nloading", self.execute(self.example("hooks.c")).stdout
        )
        self.assertEqual(self.calls(), {"Game::LoadLevel": 2})

    def test_interpreter_example(self):
        self.execute(self.example("interpreter.c"))
        self.assertEqual(self.calls(), {"word a": 1, "word b": 2, "word c": 7})

    def test_only_public_names_are_exported(self):
        for option, file in ("--dynamic", "libfluoro.so"), ("--extern-only", "libfluoro.a"):
            listing = self.execute("nm", "--defined-only", option, BUILD / file).stdout
            names = [line.split()[2] for line in listing.splitlines() if line.count(" ") == 2]
            self.assertIn("fluoro_install_at", names)
            self.assertEqual([name for name in names if not name.startswith("fluoro_")], [])

    def test_the_header_is_clean_in_each_language_on_and_compiled_out(self):
        languages = ("gcc", "c", "c99"), ("clang", "c", "c11"), ("g++", "c++", "c++11")
        for compiler, language, standard in languages:
            words = compiler, "-x", language, f"-std={standard}", "-Wshadow", "-pedantic", *WARNINGS
            words = *words, *pkg_config("--cflags"), PROGRAMS / "every_call.c"
            self.execute(*words, *pkg_config("--libs"))
            self.execute(*words, "-DFLUORO_DISABLE")
            self.execute("./a.out")
            self.assertNotIn("fluoro_is_active", self.execute("nm", "a.out").stdout)
            self.assertFalse(self.trace.exists())

    def test_the_static_library_is_not_traced_under_record(self):
        self.execute("gcc", EXAMPLES / "zones.c", *pkg_config("--cflags"), BUILD / "libfluoro.a")
        self.record("./a.out")
        self.assert_tree("""
            update
              simulate
                simulate
              render
                render
        """)

    def test_installed_libraries_find_the_installed_recorder(self):
        prefix = self.folder / "prefix"
        self.execute("cmake", "--install", BUILD, "--prefix", prefix)
        (self.folder / "CMakeLists.txt").write_text(CMAKE_PROJECT)
        source = EXAMPLES / "zones.c"
        self.execute("cmake", "-B", "b", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DSOURCE={source}")
        self.execute("cmake", "--build", "b")
        folder = next(prefix.rglob("fluoro.pc")).parent
        flags = pkg_config("--cflags", "--libs", "--static", folder=folder)
        self.execute("gcc", "-static", source, *flags, "-o", "b/by_pkg_config")
        programs = "b/with_fluoro", "b/with_static", "b/by_pkg_config"
        for user in programs:
            self.execute(user)
            self.assertEqual(self.calls(), GAME_CALLS)
            self.trace.unlink()
        (prefix / "bin" / "fluoro").unlink()
        self.environment["PATH"] = "/nonexistent"
        for user in programs:
            self.assertIn("cannot find the program", self.execute(user, status=1).stderr)


if __name__ == "__main__":
    unittest.main()
