"""Uses the page in headless Chromium, with the mouse and the keyboard."""

import json
import tempfile
import unittest
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from chromium import SHIFT, Browser
from viewing import ViewTest

# As the page spells those of scene.c.
HOSTILE = [
    "</script><script>window.harmed=1</script>",
    "<img src=harm onerror=window.harmed=1>",
    "\"'`${window.harmed=1}\\ <!-- {{scripts}} &amp;",
    "\\u202ereversed\\x1b[2J\ufffd\\x0a",
    "__proto__",
]
GUTTER = 148
NAMES = "#table-page td:first-child"


class PageTest(ViewTest):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="fluoro-test-", ignore_cleanup_errors=True)
        cls.addClassCleanup(scratch.cleanup)
        cls.page = Browser(Path(scratch.name))
        cls.addClassCleanup(cls.page.close)

    def tearDown(self):
        problems = self.page.problems()
        self.page.load("about:blank")
        self.page.events.clear()
        self.assertEqual(problems, [])

    def link(self, condition="true"):
        """The parts of the URL, once `condition` holds of them as `p`."""
        parts = "new URLSearchParams(location.hash.slice(1))"
        self.page.wait_for(f"((p) => {condition})({parts})")
        found = parse_qs(urlsplit(self.page.evaluate("location.href")).fragment)
        return {key: values[0] for key, values in found.items()}

    def selected(self, text):
        """What the side panel says of the selection, once that includes `text`."""
        item = "document.getElementById('item').textContent"
        return self.page.wait_for(f"{item}.includes({text!r}) && {item}")

    def search(self, text):
        self.page.evaluate("document.activeElement.blur()")
        self.page.press("/")
        self.page.call("Input.insertText", text=text)
        self.page.press("Enter")

    def choose(self, name):
        self.page.click("[data-tab=table]")
        self.page.settle()
        place = self.page.texts(NAMES).index(name) + 1
        self.page.click(f"#table-page tbody tr:nth-child({place})")
        self.page.settle()

    def check_hostile_text(self, url, allowed):
        self.page.open(url + "#tab=table")
        self.assertLessEqual(set(HOSTILE), set(self.page.texts(NAMES)))
        for name in HOSTILE:
            self.choose(name)
            self.assertEqual(self.page.texts("#function h2"), [name])
        self.search("onerror")
        self.assertIn("Took", self.selected(HOSTILE[1]))
        self.page.press("Enter")
        self.selected(HOSTILE[1] + "At")
        self.assertTrue(self.page.texts("#threads option")[-1].startswith("<b>worker</b> "))
        self.assertIsNone(self.page.evaluate("window.harmed"))
        self.assertEqual(self.page.texts("img, i, option b"), [])
        for request in self.page.requests():
            self.assertTrue(request.startswith((allowed, "data:")), request)

    def test_hostile_text_stays_text_when_served(self):
        self.record_scene()
        url = self.serve()
        self.check_hostile_text(url, url)

    def test_hostile_text_stays_text_in_a_saved_page(self):
        self.record_scene()
        self.fluoro("view", "-o", "page.html")
        url = (self.folder / "page.html").as_uri()
        self.check_hostile_text(url, url)

    def test_an_outlier_leads_to_its_call_and_a_link_leads_back_there(self):
        self.record_scene()
        self.page.open(self.serve())
        self.choose("request")
        caller, calls, _ = self.page.texts(".callers td")
        self.assertEqual((caller, calls), ("main", "\N{MULTIPLICATION SIGN}20"))
        self.page.click(".bars button:last-of-type")
        before = self.selected("Argument 13 ")
        self.page.click("#theme")
        link = self.link("p.has('item') && p.has('theme')")
        self.page.open(self.page.evaluate("location.href"))
        self.assertEqual(self.selected("Argument 13 "), before)
        self.assertEqual(self.page.evaluate("document.documentElement.dataset.theme"), "dark")
        self.assertEqual(self.page.texts("[aria-selected=true]"), ["Functions"])
        self.assertEqual(self.link(), link)

        self.page.press("m")
        self.page.wait_for("document.getElementById('scope').textContent.includes(' from ')")
        self.page.settle()
        self.assertLessEqual({"main", "request"}, set(self.page.texts(NAMES)))
        self.assertNotIn("work", self.page.texts(NAMES))
        self.page.press(".")
        self.selected("Argument 14 ")

    def test_a_call_shows_its_arguments_and_result(self):
        self.record_scene("1", options=["--args", "main(int,ptr)->int"])
        self.fluoro("view", "-o", "page.html")
        for url in (self.serve(), (self.folder / "page.html").as_uri()):
            self.page.open(url + "#from=0")
            self.search("main")
            self.assertRegex(self.selected("mainTook"), r"\(2, 0x\w+\) -> 0")

    def test_a_brief_function_is_said_to_have_no_time_of_its_own(self):
        self.record_scene(options=("--leaves", "counted"))
        self.page.open(self.serve())
        self.choose("tiny")
        self.assertIn("too short to measure", self.page.texts("#function")[0])
        self.choose("main")
        self.assertNotIn("too short to measure", self.page.texts("#function")[0])

    def test_keys_and_mouse_move_the_view_and_choose_a_range(self):
        self.record_scene()
        self.page.open(self.serve("--from", "100ms", "--to", "200ms"))
        self.page.press("w")
        zoomed = self.link("p.get('from') > 100e6 && p.get('to') < 200e6")
        self.page.press("d")
        self.link(f"p.get('from') > {zoomed['from']} && p.get('to') > {zoomed['to']}")
        self.page.press("0")
        self.link("p.has('to') && !p.has('from')")

        box = self.page.box("#timeline")
        left = box["x"] + GUTTER
        self.page.drag(left + 300, left + 600, box["y"] + 100)
        self.link("p.has('range')")
        self.page.press("f")
        self.link("p.get('from') > 0")
        self.page.press("Escape")
        self.link("!p.has('range')")

    def test_it_opens_at_a_moment_of_a_thread_with_its_call_under_the_pointer(self):
        self.record_scene(options=["--no-switches"])
        chrome = self.fluoro("export", "-o", "-", "--format", "chrome").stdout
        work = next(e for e in json.loads(chrome)["traceEvents"] if e.get("name") == "work")
        start = round(work["ts"] * 1000)
        moment = ["--from", f"{start - 500_000}ns", "--to", f"{start + 1_500_000}ns"]
        self.page.resize(1400, 400)
        self.addCleanup(self.page.resize, 1400, 860)
        self.page.open(self.serve(*moment, "--thread", str(work["tid"])))
        self.assertGreater(self.page.evaluate("document.getElementById('tracks').scrollTop"), 0)
        box = self.page.box("#timeline")
        self.page.click_at(box["x"] + 900, box["bottom"] - 14)
        self.assertIn(f"<b>worker</b> {work['tid']}", self.selected("workTook"))

    def test_search_finds_events_and_the_table_sorts(self):
        self.record_scene()
        self.page.open(self.serve() + "#tab=table")
        self.page.click("#table-page th:nth-child(3)")
        self.assertEqual(self.page.texts(NAMES)[0], "request")
        self.search("IS COLD")
        self.selected("cache is cold")
        self.search("reques")
        self.selected("Argument 14 ")
        self.page.press("Enter", SHIFT)
        self.selected("Argument 13 ")
        self.assertEqual(self.page.texts(NAMES), ["request"])
        self.search("nowhere")
        self.page.wait_for("document.getElementById('found').textContent === 'no match'")

    def test_a_saved_page_estimates_the_flame_graph_of_a_range(self):
        self.record_scene()
        self.fluoro("view", "-o", "page.html")
        self.page.open((self.folder / "page.html").as_uri() + "#from=0")
        self.search("work")
        self.selected("workTook")
        self.page.press("Escape")
        self.page.press("m")
        self.page.wait_for("document.getElementById('panel-note').textContent.includes('Estim')")
        box = self.page.box("#flame")
        self.page.mouse("mouseMoved", box["right"] - 60, box["y"] + 35)
        self.assertRegex(self.page.texts("#tip")[0], r"^(main|work)About (49|50)\.\d% of all")

    def test_the_flame_graph_zooms_and_code_shows_what_ran(self):
        self.record_scene("7", options=["--step", "tiny"])
        self.page.open(self.serve())
        box = self.page.box("#flame")
        self.page.click_at(box["x"] + 100, box["y"] + 55)
        self.assertEqual(self.page.texts("#function h2"), ["request"])
        self.assertEqual(self.link("p.has('flame')")["flame"].count("."), 1)
        self.page.click("[data-tab=code]")
        self.page.settle()
        self.assertIn("7", self.page.texts("#code-page tbody td:nth-child(2)"))
        self.assertIn("ret", self.page.texts("#code-page tbody td:nth-child(4)"))


if __name__ == "__main__":
    unittest.main()
