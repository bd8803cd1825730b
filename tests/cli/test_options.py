"""Options as people type them: what has one meaning is taken, and the rest is explained."""

import os
import unittest

from harness import OWN_FAILURE, TREE_CALLS, FluoroTest

USAGE = 2


class Options(FluoroTest):
    def setUp(self):
        super().setUp()
        self.build("tree.c")

    def test_each_quantity_of_record_may_be_two_words(self):
        for words in (
            ("--last", "64", "MB", "--max-size", "0,5", "GiB"),
            ("--last=2", "sec", "--trigger", "main > 5", "µs"),
            ("--budget", "1000", "%", "--max-size", "64m"),
        ):
            self.record(*words, "./prog")
            self.assertGreater(self.calls()["leaf"], 0)

    def test_each_quantity_of_the_readers_may_be_two_words(self):
        self.record("./prog")
        self.assert_calls(TREE_CALLS, "--from", "0", "ms", "--to", "1 min 30 s", "--top", "1,000")
        self.fluoro("diff", "--fail-above", "5", "%", self.trace, self.trace, status=(0, 3))
        self.fluoro("view", "-o", "page.html", "--size", "900", "kB")
        self.assertLessEqual((self.folder / "page.html").stat().st_size, 900_000)

    def test_paths_may_have_spaces_and_accents(self):
        folder = self.folder / "mes données"
        folder.mkdir()
        program, trace = folder / "café au lait", folder / "été 1.fluoro"
        (self.folder / "prog").rename(program)
        self.record("-o", trace, "-m", "café*", program)
        self.assert_calls(TREE_CALLS, trace)
        self.assertIn("café au lait", self.fluoro("report", trace).stdout)
        self.fluoro("export", "--format", "FOLDED", trace)
        self.assertIn("main;branch;leaf", (self.folder / "été 1.folded").read_text())

    def test_a_page_replaces_no_trace(self):
        self.record("./prog")
        self.record("-o", "other.fluoro", "./prog")
        self.assert_explains(self.fluoro("view", "-o", "other.fluoro", status=1), "destroy")
        self.assert_calls(TREE_CALLS, "other.fluoro")

    def test_views_of_one_function_say_when_it_was_not_timed(self):
        for leaves in "counted", "timed":
            self.record("--leaves", leaves, "sqlite3", ":memory:", "select 1")
            rows = self.counted_rows()
            name = max(rows, key=lambda row: (row["too_short"], row["calls"]))["name"]
            for view in "--callers", "--hist":
                shown = self.fluoro("report", view, name).stdout
                self.assertEqual("too short to measure" in shown, leaves == "counted", shown)

    def test_a_slip_gets_what_was_meant(self):
        for line, meant in (
            ("reprot", "`fluoro report`"),
            ("help recrod", "`fluoro record`"),
            ("version", "`fluoro --version`"),
            ("report --fromat json", "--format"),
            ("report -format json", "--format"),
            ("report --format jsno", "json"),
            ("report --sort totl", "total"),
            ("replay --blocks main --call slowset", "slowest"),
            ("record --max-sise=1M ./prog", "--max-size"),
            ("record --clock corse ./prog", "coarse"),
        ):
            done = self.fluoro(*line.split(), status=(USAGE, OWN_FAILURE))
            self.assertIn(f"did you mean {meant}?", done.stderr)

    def test_what_has_two_meanings_is_refused_with_the_way_out(self):
        for line, cause, way_out in (
            ("record --last 64m ./prog", "minutes or megabytes", "64min or 64M"),
            ("record --last 64 ./prog", "neither a time nor a size", "2s or 64M"),
            ("record --max-size 100 ./prog", "no unit", "64M"),
            ("record --trigger main>5 ./prog", "no unit", "5ms"),
            ("record --budget 0.1 ./prog", "no unit", "10%"),
            ("report --from 1,500ms", "thousands or decimals", "1500 or 1.5"),
            ("report --from 5 MB", "'5 MB' is not a time", "5ms"),
        ):
            done = self.fluoro(*line.split(), status=(USAGE, OWN_FAILURE))
            self.assert_explains(done, f"{cause}.*\n.*{way_out}")
            self.assertFalse(self.trace.exists())

    def test_options_for_webassembly_are_refused_for_machine_code(self):
        for option in "--dir", "--env", "--engine", "--engine-option":
            done = self.record(option, "node", "./prog", status=OWN_FAILURE)
            self.assert_explains(done, f"{option} is for WebAssembly")
            done = self.record(option, "node", "-p", str(os.getpid()), status=OWN_FAILURE)
            self.assert_explains(done, f"{option} is for starting a .wasm file")


if __name__ == "__main__":
    unittest.main()
