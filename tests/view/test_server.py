"""`fluoro view` without a browser: who is answered, what is saved, and what is kept."""

import http.client
import json
import re
import unittest
from pathlib import Path
from urllib.parse import urlsplit

from viewing import ViewTest

# Enough blocks for their summary to be worth keeping.
MANY_CALLS = 35_000_000


def get(url, path=None, method="GET", **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=60)
    connection.request(method, path or f"{parts.path}?{parts.query}", headers=headers)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response.status, body


def ask(url, question):
    while (answer := get(url + question))[0] == http.client.ACCEPTED:
        pass
    return json.loads(answer[1])


class ServerTest(ViewTest):
    def test_it_answers_only_with_the_token_and_a_loopback_name(self):
        self.record_scene()
        url = self.serve()
        self.assertRegex(url, r"^http://127\.0\.0\.1:\d+/[0-9a-f]{32}/$")
        token = urlsplit(url).path
        for host in ("127.0.0.1:9", "localhost", "LOCALHOST:8000"):
            self.assertEqual(get(url + "facts", Host=host)[0], 200)
        for host in ("other.test", "127.0.0.1.other.test", "localhost:1@other.test", ""):
            self.assertEqual(get(url + "facts", Host=host)[0], 403)
        for path in ("/", "/facts", token[:-2] + "/facts", token[:-2] + "x/facts", "/" * 40):
            status, body = get(url, path)
            self.assertEqual(status, 403)
            self.assertNotIn(token[1:-1].encode(), body)
        self.assertEqual(get(url, method="POST")[0], 405)
        self.assertEqual(get(url + "../trace.fluoro")[0], 404)
        self.assertNotEqual(urlsplit(self.serve()).path, token)

        listening = f":{urlsplit(url).port:04X} 00000000:0000 0A"
        sockets = Path(f"/proc/{self.server.pid}/net/tcp").read_text()
        self.assertEqual(re.findall(rf"(\w+){listening}", sockets), ["0100007F"])

    def test_senseless_questions_get_json_and_do_no_harm(self):
        self.record_scene()
        url = self.serve()
        huge = "9" * 30
        for name in ("timeline", "functions", "tree", "histograms", "find", "code"):
            for value in ("", "-1", huge, "%0Afrom%3Dx", "%00%ff"):
                keys = ("from", "to", "level", "function", "text", "step", "tid", "flow")
                query = "&".join(f"{key}={value}" for key in keys)
                ask(url, f"{name}?{query}&lanes=0:{value},{value}:1,,")
        self.assertEqual(ask(url, "code?function=9999"), "the trace holds no code of this function")

    def test_a_range_has_the_figures_of_report(self):
        self.record_scene("3000000")
        url = self.serve()
        facts = ask(url, "facts")
        end = int(facts["steps"] * facts["stepNs"])
        start = end - 3_000_000
        rows = ask(url, f"functions?from={start}&to={end}")
        report = self.query("report", "--from", f"{start}ns", "--to", f"{end}ns")["functions"]
        keys = ("calls", "self_ns", "total_ns")
        self.assertEqual(
            {facts["functions"][row[0]][0]: row[1:4] for row in rows},
            {row["name"]: [row[key] for key in keys] for row in report},
        )

    def test_it_opens_the_browser_unless_told_not_to(self):
        self.record_scene()
        browser, opened = self.folder / "browser", self.folder / "opened"
        browser.write_text('#!/bin/sh\necho "$1" >>opened\n')
        browser.chmod(0o755)
        self.environment["BROWSER"] = str(browser)
        get(self.serve("--no-browser"))
        url = self.serve("--from", "1ms", "--to", "2ms")
        self.assertTrue(url.endswith("/#from=1000000&to=2000000"), url)
        self.wait_until(lambda: opened.exists() and opened.read_text())
        self.assertEqual(opened.read_text(), url + "\n")

    def test_mistakes_are_explained(self):
        self.record_scene()
        port = str(urlsplit(self.serve()).port)
        for arguments, status, cause in (
            (["--port", port], 1, "already in use"),
            (["--size", "5"], 2, "saved page"),
            (["-o", "x.html", "--size", "999"], 2, "cannot open a page"),
            (["-o", "x.html", "--tracy"], 2, "for the web page"),
            (["-o", "trace.fluoro"], 1, "would destroy it"),
        ):
            with self.subTest(arguments):
                self.assert_explains(self.fluoro("view", *arguments, status=status), cause)

    def test_a_saved_page_keeps_to_its_size_and_says_what_it_merged(self):
        self.record_scene("300000")
        self.assertIn("nothing was merged", self.fluoro("view", "-o", "all.html").stderr)
        said = self.fluoro("view", "-o", "small.html", "--size", "1").stderr
        self.assertRegex(said, r"merges calls and events shorter than \d")
        self.assertLessEqual((self.folder / "small.html").stat().st_size, 1_000_000)

    def test_what_is_kept_of_a_large_trace_is_used_only_while_it_is_true(self):
        self.record_scene(str(MANY_CALLS))
        first = self.query("report")
        [kept] = self.cache.rglob("*.summary")
        written = kept.stat().st_ino
        self.assertEqual(self.query("report"), first)
        self.assertEqual(kept.stat().st_ino, written)
        self.assertNotEqual(self.query("report", "--raw"), first)

        kept.write_bytes(kept.read_bytes()[::-1])
        self.assertEqual(self.query("report"), first)

        late = ["--from", f"{self.query('info')['duration_ns'] * 3 // 4}ns"]
        from_the_start = self.query("report", *late)
        pages = [self.fluoro("view", "-o", "-", "--size", "1").stdout for _ in range(2)]
        self.assertEqual(*(re.search(r'id="saved">.*', page)[0] for page in pages))
        self.assertEqual(self.query("report", *late), from_the_start)

        with self.trace.open("r+b") as trace:
            trace.seek(self.trace.stat().st_size // 2)
            trace.write(b"harm")
        self.assertIn("damaged", self.fluoro("report").stderr)


if __name__ == "__main__":
    unittest.main()
