#!/usr/bin/env python3
"""Stock programs do the jobs of jobs.toml traced as they do untraced."""

import hashlib
import shlex
import shutil
import socket
import tomllib
import unittest
from pathlib import Path

from harness import REPOSITORY
from soak import SoakTest

JOBS = tomllib.loads(Path(__file__).with_name("jobs.toml").read_text())
GENERATED = {"service.log": ("log", "5000"), "requests.json": ("json", "500")}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def command_of(job):
    if "\n" in job["run"]:
        return ["bash", "-euo", "pipefail", "-c", job["run"]]
    return shlex.split(job["run"])


class Programs(SoakTest):
    def lay_out_inputs(self):
        shutil.rmtree(self.work, ignore_errors=True)
        shutil.copytree(REPOSITORY / "bench" / "workloads", self.work)
        shutil.copytree(REPOSITORY / "src", self.work / "src")
        for name, arguments in GENERATED.items():
            text = self.execute("mawk", "-f", self.work / "generate.awk", *arguments).stdout
            (self.work / name).write_text(text)

    def outcome(self, job, *tracer):
        self.lay_out_inputs()
        done = self.execute_in_work(*tracer, *command_of(job), status=job.get("status", 0))
        files = {
            str(path.relative_to(self.work)): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in self.work.rglob("*")
            if path.is_file()
        }
        return done, files

    def check(self, job):
        self.environment["PORT"] = str(free_port())
        untraced, untraced_files = self.outcome(job)
        traced, traced_files = self.outcome(job, *self.tracer)
        self.assertEqual(traced.stdout.splitlines(), untraced.stdout.splitlines())
        program_said = [line for line in traced.stderr.splitlines() if line[:7] != "fluoro:"]
        self.assertEqual(program_said, untraced.stderr.splitlines())
        self.assertEqual(traced_files.items() ^ untraced_files.items(), set())
        self.assert_whole_trace(job["module"])
        if "note" in job:
            self.assertIn(job["note"], "\n".join(self.query("info")["notes"]))


for name, job in JOBS.items():
    setattr(Programs, f"test_{name}", lambda self, job=job: self.check(job))

if __name__ == "__main__":
    unittest.main()
