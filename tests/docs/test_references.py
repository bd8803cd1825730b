"""What the pages refer to exists: files, headings, commands and options."""

import re
import unittest

from harness import FluoroTest
from pages import PAGES, blocks, prose

# Up to the traced program, a pipe, a comment or a remark in a column of its own.
INVOCATION = re.compile(
    r"(?:^|\$ |sudo )fluoro ([a-z]+)(?: |$)(.*?)(?=(?:^| )(?:-- |\\?[|#] | )|$)"
)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def snippets(page):
    yield from re.findall(r"`([^`]+)`", prose(page).replace("\n", " "))
    for _, text in blocks(page):
        yield from text.splitlines()


class References(FluoroTest):
    def test_links_lead_to_a_file_and_a_heading(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))

    def test_the_readme_links_to_each_page(self):
        readme, *others = PAGES
        self.assertEqual([p.name for p in others if f"(docs/{p.name}" not in prose(readme)], [])

    def test_each_option_that_is_shown_exists(self):
        shown = {
            (match[1], option): page.name
            for page in PAGES
            for snippet in snippets(page)
            for match in INVOCATION.finditer(snippet)
            for option in re.findall(r"(?:^|[ [(])(--[a-z][\w-]*|-[a-z]\b)", match[2])
        }
        self.assertIn(("record", "--duration"), shown)
        helps = {name: self.fluoro(name, "--help").stdout for name in {name for name, _ in shown}}
        for (command, option), page in shown.items():
            with self.subTest(page=page, command=command):
                self.assertRegex(helps[command], rf"(?m)^  (-\w, | {{4}})?{option}[ ,[]")


if __name__ == "__main__":
    unittest.main()
