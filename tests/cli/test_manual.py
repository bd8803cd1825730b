"""--help, --version, the man pages and the reference say the same, and render cleanly."""

import re
import unittest

from harness import FLUORO, REPOSITORY, FluoroTest

PAGES = FLUORO.parent / "manual" / "man1"


class Manual(FluoroTest):
    def commands(self):
        listing = self.fluoro("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
        names = [line.split()[0] for line in listing.splitlines()]
        self.assertIn("record", names)
        return names

    def render(self, page, locale):
        self.environment.update(LC_ALL=locale, MANWIDTH="80")
        done = self.execute("man", "--warnings=w", "--local-file", PAGES / page)
        self.assertEqual(done.stderr, "")
        return " ".join(done.stdout.split())

    def test_the_version_is_the_projects(self):
        version = re.search(r"fluoro VERSION (\S+)", (REPOSITORY / "CMakeLists.txt").read_text())[1]
        self.assertEqual(self.fluoro("--version").stdout, f"fluoro {version}\n")
        self.assertIn(f"fluoro {version}", self.render("fluoro.1", "C"))

    def test_each_command_has_a_page_with_the_options_and_examples_of_its_help(self):
        overview = self.render("fluoro.1", "C.UTF-8")
        for command in self.commands():
            with self.subTest(command):
                self.assertIn(f"fluoro-{command}(1)", overview)
                text = self.fluoro(command, "--help").stdout
                self.assertEqual(self.fluoro("help", command).stdout, text)
                options = re.findall(r"(?m)^  (?:-\w,|   ) (--[\w-]+)", text)
                examples = re.findall(r"(?m)^  (\S.*)", text.split("Examples:\n")[1])
                self.assertTrue(options[:-1] and examples)
                for locale in "C", "C.UTF-8":
                    page = self.render(f"fluoro-{command}.1", locale)
                    for part in options[:-1] + examples:
                        self.assertIn(part, page)

    def test_the_pages_have_summaries_for_apropos(self):
        for page in PAGES.iterdir():
            self.assertRegex(self.execute("lexgrog", page).stdout, f'"{page.stem} - \\w')

    def test_the_reference_is_up_to_date(self):
        reference = (REPOSITORY / "docs" / "reference.md").read_text()
        made = self.fluoro("help", "--format", "markdown").stdout
        self.assertTrue(reference == made, "it is out of date: run `make reference`")


if __name__ == "__main__":
    unittest.main()
