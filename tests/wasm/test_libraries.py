"""Real modules from npm, under node and in Chromium."""

import shutil
import unittest

from guests import HOSTS, PACKAGES, PROGRAMS, TOOLS, GuestTest
from harness import REPOSITORY

SQL = PACKAGES / "sql.js" / "dist" / "sql-wasm.wasm"


class LibraryTest(GuestTest):
    def run_library(self, library, original, traced):
        expected = self.host("libraries.mjs", PACKAGES, library, *original)
        self.assertEqual(self.host("libraries.mjs", PACKAGES, library, *traced), expected)
        return expected

    def test_sql_js(self):
        self.instrument(SQL)
        failure, _ = self.run_library("sql.js", [SQL], ["traced.wasm"])
        self.assertEqual(failure, "no such table: nowhere")
        self.assertGreater(self.assert_whole()["calls"], 10_000)
        # A callback's calls into the library stand under the query, and end nothing early.
        tree = self.query("report", "--tree")["tree"]
        self.assertLess(sum(node["calls"] for node in tree if node["depth"] == 0), 500)

    def test_the_example(self):
        (self.folder / "node_modules").symlink_to(PACKAGES)
        self.instrument(SQL, validate=False)
        example = shutil.copy(REPOSITORY / "examples" / "trace_sql_js.mjs", self.folder)
        self.assertEqual(self.execute("node", example).stdout, "333833500\n")
        self.assertGreater(self.assert_whole()["calls"], 10_000)

    def test_web_tree_sitter_with_a_grammar_linked_at_run_time(self):
        module = PACKAGES / "web-tree-sitter" / "debug" / "web-tree-sitter.wasm"
        grammar = PACKAGES / "tree-sitter-json" / "tree-sitter-json.wasm"
        self.instrument(module)
        self.instrument(grammar, output="grammar.wasm")
        trees = self.run_library(
            "web-tree-sitter", [module, grammar], ["traced.wasm", "grammar.wasm"]
        )
        self.assertIn("(pair key: (string", trees[0])
        self.assert_calls({"ts_parser_parse": 2, "tree_sitter_json": 1})
        self.assertEqual(len(self.assert_whole()["threads"]), 2)

    def test_esbuild(self):
        module = PACKAGES / "esbuild-wasm" / "esbuild.wasm"
        self.instrument(module, validate=False)
        self.assertIn("use(add(1,2))", self.run_library("esbuild-wasm", [module], ["traced.wasm"]))
        self.assertGreater(self.assert_whole()["calls"], 10_000)

    def test_sql_js_and_webassembly_3_in_chromium(self):
        assembler = TOOLS / "conda" / "bin" / "wasm-as"
        self.execute(
            assembler, "--all-features", "-g", PROGRAMS / "modern.wat", "-o", "modern.wasm"
        )
        self.instrument("modern.wasm", output="modern-traced.wasm", validate=False)
        filters = ["-f", "middle", "-f", "leaf"]
        self.instrument("modern.wasm", *filters, output="modern-filtered.wasm", validate=False)
        self.instrument(SQL, output="sql.wasm", validate=False)
        shutil.copy(SQL.with_suffix(".js"), self.folder)
        shutil.copy(HOSTS / "page.html", self.folder)

        values = [18, 3, 42, 5, 2, None]
        expected = dict.fromkeys(["modern", "modern-traced", "modern-filtered"], values)
        self.assertEqual(self.browse("page.html"), {**expected, "sql": [[42, "FLUORO"]]})
        self.assertEqual(
            self.timeline("modern-traced.fluoro"),
            "typed(make value_of make forward value_of) casts(make cast cast(make)) memories "
            "to_block(middle(thrower) leaf) to_loop(leaf middle(thrower) leaf) "
            "rethrown(passes_on(middle(thrower) leaf) leaf)",
        )
        self.assertEqual(
            self.timeline("modern-filtered.fluoro"), "middle leaf leaf middle leaf middle leaf leaf"
        )
        self.assertGreater(self.assert_whole("sql.fluoro")["calls"], 1000)


if __name__ == "__main__":
    unittest.main()
