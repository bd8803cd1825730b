#!/usr/bin/env python3
"""libfluoro-xray as a runtime for a program's own handlers, against LLVM's."""

import unittest

from harness import FLUORO, REPOSITORY
from xray_harness import VERSIONS, XRayTest


class Interface(XRayTest):
    def assert_as_with_llvm(self, source, options=""):
        expected = {}
        for _, version in self.each(source, ["llvm"]):
            expected[version] = self.run_with(options, "./prog").stdout
        for case, version in self.each(source):
            with case:
                self.assertEqual(self.run_with(options, "./prog").stdout, expected[version])
        return expected[VERSIONS[0]]

    def assert_prints(self, source, expected, **options):
        for case, _ in self.each(source, **options):
            with case:
                self.assertEqual(self.execute("./prog").stdout, expected)

    def test_every_function_behaves_as_llvms(self):
        output = self.assert_as_with_llvm("interface.cpp")
        self.assertIn(
            "__xray_set_customevent_handler(on_event) = 1: before between after 5\n"
            "__xray_patch() = 1: before [hello] between after 5\n"
            "__xray_set_customevent_handler(nullptr) = 1: before between after 5\n",
            output,
        )
        self.assertFalse(self.trace.exists())

    def test_handlers_behave_as_with_llvm_after_patch_premain(self):
        self.assert_as_with_llvm("interface.cpp", "patch_premain=true")

    def test_program_without_sleds_gets_llvms_answers(self):
        self.assertEqual(self.assert_as_with_llvm("no_sleds.cpp"), "0 0 0 0 3 0\n")

    def test_handlers_may_overwrite_every_register(self):
        self.assert_prints("registers.cpp", "handled\n")

    def test_exceptions_and_backtraces_pass_every_instruction(self):
        caught = "".join(f"caught {kind}\n" for kind in range(6))
        self.assert_prints("unwinding.cpp", caught + "many steps, 0 lost\n", runtimes=["static"])
        # Each of ten sleds reaches a shared library by one instruction without frame rules.
        self.assert_prints("unwinding.cpp", caught + "many steps, 10 lost\n", runtimes=["shared"])

    def test_patching_is_safe_while_threads_run(self):
        self.assert_prints("racing.cpp", "done\n")

    def test_function_with_a_breakpoint_on_its_sled_is_left_alone(self):
        self.assert_prints("foreign_bytes.cpp", "0xcc\nstatus 3, entries 1\nstatus 1, entries 2\n")

    def test_sleds_are_found_however_the_program_is_linked(self):
        self.link("interface.cpp", 19, "llvm")
        expected = self.execute("./prog").stdout
        for runtime, *flags in (
            ("shared", "-no-pie", "-s"),
            ("shared", "-Wl,--gc-sections"),
            ("shared", "-fuse-ld=gold"),
            ("shared", "-fuse-ld=lld", "-Wl,--gc-sections"),
            ("static", "-fuse-ld=gold", "-Wl,--gc-sections"),
            ("none", "-static", *self.libraries("--static")),
        ):
            with self.subTest(runtime=runtime, flags=flags):
                self.link("interface.cpp", 19, runtime, *flags)
                self.assertEqual(self.execute("./prog").stdout, expected)

    def test_llvms_runtime_in_the_same_program_is_pointed_out(self):
        self.link("interface.cpp", 19, "shared", "-fxray-instrument")
        done = self.run_with("patch_premain=true", "./prog")
        self.assertIn("link the program without -fxray-instrument", done.stderr)
        self.assertIn("before [hello] between", done.stdout)

    def test_only_the_interface_is_exported(self):
        library = FLUORO.parent / "libfluoro-xray.so"
        symbols = self.execute("nm", "-D", "--defined-only", "-j", library).stdout.split()
        self.assertIn("__xray_CustomEvent", symbols)
        self.assertEqual([name for name in symbols if not name.startswith("__xray_")], [])


class Example(XRayTest):
    SOURCE = REPOSITORY / "examples" / "xray_handler.cpp"

    def assert_example_works(self, program):
        self.assertEqual(
            self.execute(program).stdout,
            "event: starting\nentering square\nleaving square\n3 squared is 9\n",
        )
        self.run_with("patch_premain=true", program, "record")
        self.assertIn("work();square(int)", [";".join(stack[-2:]) for stack in self.stacks()])
        self.trace.unlink()

    def test_runs_from_the_build_tree(self):
        for case, _ in self.each(self.SOURCE):
            with case:
                self.assert_example_works("./prog")

    def test_runs_after_install_with_pkg_config_and_cmake(self):
        prefix = self.folder / "prefix"
        self.execute("cmake", "--install", FLUORO.parent, "--prefix", prefix)
        [description] = prefix.rglob("fluoro-xray.pc")
        self.environment["PKG_CONFIG_PATH"] = str(description.parent)
        self.assertNotIn(str(FLUORO.parent), " ".join(self.libraries("--static")))
        for runtime in ("shared", "static"):
            self.link(self.SOURCE, 19, runtime, f"-Wl,-rpath,{description.parents[1]}")
            self.assert_example_works("./prog")

        (self.folder / "CMakeLists.txt").write_text(
            f"""cmake_minimum_required(VERSION 3.21)
            project(user CXX)
            find_package(fluoro REQUIRED)
            foreach(kind xray xray_static)
              add_executable(${{kind}} {self.object_of(self.SOURCE, 19)})
              set_target_properties(${{kind}} PROPERTIES LINKER_LANGUAGE CXX)
              target_link_libraries(${{kind}} fluoro::${{kind}})
            endforeach()"""
        )
        self.execute("cmake", "-B", "user", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.execute("cmake", "--build", "user")
        self.assert_example_works("user/xray")
        self.assert_example_works("user/xray_static")


if __name__ == "__main__":
    unittest.main()
