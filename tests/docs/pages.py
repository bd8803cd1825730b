"""The README and the docs, taken apart."""

import re

from harness import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """Pairs of a language and a text."""
    return BLOCK.findall(page.read_text())


def prose(page):
    return BLOCK.sub("", page.read_text())


def commands(page):
    """The lines that a reader is meant to type."""
    for language, text in blocks(page):
        if language == "sh":
            yield from text.replace("\\\n", "").splitlines()
        elif language == "console":
            yield from re.findall(r"(?m)^\$ (.*)", text)
