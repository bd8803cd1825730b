#!/usr/bin/env python3
"""A stripped program gets its names from wherever they are kept."""

import contextlib
import re
import socket
import subprocess
import unittest
import urllib.request

from harness import HERE, TREE_CALLS, FluoroTest

LOOPBACK = "127.0.0.1"


class Names(FluoroTest):
    def setUp(self):
        super().setUp()
        self.environment["no_proxy"] = LOOPBACK
        self.build("tree.c", "-g", output="full")
        (self.folder / "symbols").mkdir()
        self.execute("objcopy", "--only-keep-debug", "full", "symbols/prog.debug")
        self.execute("strip", "full", "-o", "prog")

    def row(self, name):
        (row,) = (row for row in self.counted_rows() if row["name"] == name)
        return row

    def assert_has_names_and_lines(self):
        self.assert_calls(TREE_CALLS)
        source = HERE / "programs" / "tree.c"
        line = source.read_text().splitlines().index("KEEP void branch(void)") + 1
        row = self.row("branch")
        self.assertEqual((row["file"], row["line"]), (str(source), line))

    def assert_has_no_names(self):
        self.assert_calls({"leaf": 0, f"prog+{self.addresses('full')['leaf']:#x}": 37})

    def test_from_the_program_itself(self):
        summary = self.record("./full").stderr
        self.assert_has_names_and_lines()
        self.assertNotIn("the names of", summary)

    def test_from_a_debuglink(self):
        self.execute("objcopy", "--add-gnu-debuglink=symbols/prog.debug", "prog")
        (self.folder / "symbols").rename(self.folder / ".debug")
        self.record("./prog")
        self.assert_has_names_and_lines()

    def test_from_gnu_debugdata(self):
        self.execute("objcopy", "--strip-debug", "symbols/prog.debug", "mini")
        self.execute("xz", "mini")
        self.execute("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "prog")
        self.record("./prog")
        self.assert_calls(TREE_CALLS)

    def test_from_dynsym(self):
        self.build("tree.c", "-rdynamic", "-s")
        self.record("./prog")
        self.assert_calls(TREE_CALLS)

    def test_from_debians_debug_package_by_build_id(self):
        self.record("--", "/usr/bin/python3", "-I", "-S", "-c", "pass")
        self.assertRegex(self.row("builtin___build_class__")["file"], r"/bltinmodule\.c$")

    def test_without_names_the_summary_says_how_to_get_them(self):
        summary = self.record("./prog").stderr
        self.assert_has_no_names()
        self.assertIn("for the names of prog", summary)

    def test_names_that_arrive_after_the_plan_was_cached_are_used(self):
        self.execute("objcopy", "--add-gnu-debuglink=symbols/prog.debug", "prog")
        self.record("./prog")
        self.assert_has_no_names()
        (self.folder / "symbols").rename(self.folder / ".debug")
        self.record("./prog")
        self.assert_has_names_and_lines()

    def start_debuginfod(self):
        with socket.create_server((LOOPBACK, 0)) as probe:
            port = probe.getsockname()[1]
        shim = self.build("loopback_only.c", "-shared", "-fPIC", output="loopback_only.so")
        environment = {**self.environment, "LD_PRELOAD": str(shim)}
        command = ["debuginfod", "--port", str(port), "--database", ":memory:", "-F", "symbols"]
        server = subprocess.Popen(
            command, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL
        )
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)

        url = f"http://{LOOPBACK}:{port}"
        build_id = self.build_id()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def serves():
            self.assertIsNone(server.poll(), "debuginfod has ended")
            with contextlib.suppress(OSError), direct.open(f"{url}/buildid/{build_id}/debuginfo"):
                return url
            return None

        return self.wait_until(serves)

    def test_from_debuginfod_only_when_it_is_asked_for(self):
        url = self.start_debuginfod()
        self.record("./prog")
        self.assert_has_no_names()
        self.environment["DEBUGINFOD_URLS"] = url
        self.record("./prog")
        self.assert_has_names_and_lines()

    def test_a_server_that_never_answers_only_costs_the_names_of_that_run(self):
        with socket.create_server((LOOPBACK, 0)) as silent:
            self.environment["DEBUGINFOD_URLS"] = f"http://{LOOPBACK}:{silent.getsockname()[1]}"
            self.record("./prog")
        self.assert_has_no_names()
        self.environment["DEBUGINFOD_URLS"] = self.start_debuginfod()
        self.record("./prog")
        self.assert_has_names_and_lines()


class Hints(FluoroTest):
    def test_a_function_without_a_name_is_known_by_its_strings_and_imports(self):
        hint = 'uses "SETTINGS_FILE", "found the settings"; calls getenv, puts'
        for flags in (), ("-fno-pie", "-no-pie"):
            self.build("hinted.c", *flags)
            name = f"prog+{self.addresses()['read_settings']:#x}"
            self.execute("strip", "prog")
            self.record("./prog")
            hints = {row["name"]: row["hint"] for row in self.counted_rows()}
            self.assertEqual(hints[name], hint)
            self.assertIn("SETTINGS_FILE", self.fluoro("report").stdout)


class TrueNames(FluoroTest):
    def test_constrained_templates_are_demangled_and_can_be_filtered(self):
        self.build("concepts.cpp", "-std=c++20", "-O0", compiler="clang++-19")
        self.record("-f", "twice<int>", "-f", "thrice<int>", "./prog")
        # A newer libiberty knows the clause too, and puts more brackets in it.
        calls = {
            re.sub(r" requires .*sizeof \(int\).*1\)*$", " requires", name): count
            for name, count in self.calls().items()
        }
        self.assertEqual(calls, {"int twice<int>(int)": 1, "int thrice<int>(int) requires": 1})

    def test_a_folded_function_tells_whose_calls_it_has(self):
        self.build("many_names.c", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all")
        self.record("./prog")
        hints = {row["name"]: row["hint"] for row in self.counted_rows()}
        self.assertEqual(hints["hash_ip"], "shares its code and calls with hash_user")
        self.assertEqual(hints["main"], "")
        self.assertRegex(self.fluoro("report", "--all").stdout, "hash_ip +shares .* hash_user")

    def test_a_filter_on_an_indirect_function_gets_the_one_that_runs(self):
        for compiler, *flags in (("gcc",), ("gcc", "-fno-pie", "-no-pie"), ("clang-19",)):
            with self.subTest(compiler=compiler, flags=flags):
                self.build("many_names.c", *flags, compiler=compiler)
                self.record("-f", "blend", "-f", "chosen", "./prog")
                calls = {name.partition(".")[0]: count for name, count in self.calls().items()}
                self.assertEqual(calls, {"blend": 50, "plain_choice": 50})

    def test_a_resolver_is_not_taken_for_its_function(self):
        self.build("many_names.c", "-rdynamic", "-s")
        self.record("./prog")
        self.assert_calls({"chosen": 0, "chosen.resolver": 1})

    def test_an_address_is_the_programs_also_if_the_loader_is_run_by_name(self):
        for flags in (), ("-fno-pie", "-no-pie"):
            self.build("tree.c", *flags)
            at = f"{self.addresses()['leaf']:#x}=mine"
            self.record("--at", at, "/lib64/ld-linux-x86-64.so.2", "./prog")
            self.assert_calls({"mine": TREE_CALLS["leaf"]})


if __name__ == "__main__":
    unittest.main()
