"""Presses Tab in bash, zsh and fish, and runs the completed line with a fluoro that echoes it."""

import os
import re
import select
import subprocess
import unittest

from harness import FLUORO, FluoroTest

SCRIPTS = FLUORO.parent / "manual"
PROMPT = "ready>"

# What is typed after `fluoro`, and the words that it must become.
CASES = (
    ("rec\t", "record"),
    ("--vers\t", "--version"),
    ("help anno\t", "help|annotate"),
    ("report --tr\t", "report|--tree"),
    ("report --format js\t", "report|--format|json"),
    ("report --format=js\t", "report|--format=json"),
    ("report -s tot\t", "report|-s|total"),
    ("report --raw long\t", "report|--raw|long run.fluoro"),
    ("report --callers long\t", "report|--callers|long"),
    ("diff a long\t", "diff|a|long run.fluoro"),
    ("export --format perf\t", "export|--format|perfetto"),
    ("view --tracy long\t", "view|--tracy|long run.fluoro"),
    ("record --libc\t", "record|--libcalls"),
    ("record -f a -f b --clock coa\t", "record|-f|a|-f|b|--clock|coarse"),
    ("record -o long\t", "record|-o|long run.fluoro"),
    ("record --dir lo\t", "record|--dir|logs/"),
    ("record -q traced-pr\t", "record|-q|traced-program"),
    ("record --clock=none -f a::b -- traced-pr\t", "record|--clock=none|-f|a::b|--|traced-program"),
    ("record -o out traced-program long\t", "record|-o|out|traced-program|long run.fluoro"),
    ("record traced-program --libc\t", "record|traced-program|--libc"),
    ("record -- traced-pr\t", "record|--|traced-program"),
    ("top -- fluoro report --tr\t", "top|--|fluoro|report|--tree"),
    ("top --plain -- fluoro repor\t", "top|--plain|--|fluoro|report"),
)


class Completions(FluoroTest):
    def setUp(self):
        super().setUp()
        (self.folder / "long run.fluoro").touch()
        (self.folder / "logs").mkdir()
        programs = self.folder / "bin"
        programs.mkdir()
        for name in "fluoro", "traced-program":
            (programs / name).write_text('#!/bin/sh\nIFS="|"; echo "got[$*]"\n')
            (programs / name).chmod(0o755)
        self.environment = {
            "HOME": str(self.folder),
            "PATH": f"{programs}:/usr/bin:/bin",
            "TERM": "vt100",
            "LC_ALL": "C.UTF-8",
            "PS1": PROMPT,
        }

    def read_until(self, terminal, pattern):
        seen = ""
        while not (match := re.search(pattern, seen, re.DOTALL)):
            self.assertTrue(select.select([terminal], [], [], self.time_limit)[0], seen)
            seen += os.read(terminal, 65536).decode(errors="replace")
        self.assertNotRegex(seen, "(?i)error|not found|invalid|unknown")
        return match

    def check(self, shell, setup):
        terminal, inner = os.openpty()
        self.addCleanup(os.close, terminal)
        process = subprocess.Popen(
            ["setsid", "--ctty", *shell],
            cwd=self.folder,
            env=self.environment,
            stdin=inner,
            stdout=inner,
            stderr=inner,
        )
        os.close(inner)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        self.read_until(terminal, PROMPT)
        lines = [(f"fluoro {typed}", words) for typed, words in CASES]
        for line, words in (f"{setup}; fluoro", ""), *lines:
            os.write(terminal, f"{line}\r".encode())
            got = self.read_until(terminal, rf"got\[(.*?)\].*{PROMPT}")[1]
            with self.subTest(line):
                # zsh takes back the slash that it added.
                self.assertEqual(got.rstrip("/"), words.rstrip("/"))

    def test_bash(self):
        setup = f". /usr/share/bash-completion/bash_completion; . '{SCRIPTS}/fluoro.bash'"
        self.check(["bash", "--norc"], setup)

    def test_zsh_loads_it_from_fpath(self):
        (self.folder / "bin" / "_fluoro").write_bytes((SCRIPTS / "fluoro.zsh").read_bytes())
        self.check(["zsh", "-f"], "fpath+=~/bin; autoload compinit; compinit -u -D")

    def test_zsh_reads_it_with_source(self):
        setup = f"autoload compinit; compinit -u -D; source '{SCRIPTS}/fluoro.zsh'"
        self.check(["zsh", "-f"], setup)

    def test_fish(self):
        prompt = f"function fish_prompt; echo '{PROMPT}'; end"
        self.check(["fish", "--no-config", "-C", prompt], f"source '{SCRIPTS}/fluoro.fish'")


if __name__ == "__main__":
    unittest.main()
