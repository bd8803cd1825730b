#!/usr/bin/env python3
"""Stock programs do their jobs as they do untraced, both launched and attached to."""

import hashlib
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tomllib
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import OWN_FAILURE, REPOSITORY
from soak import CACHE, PATH, SoakTest

HERE = Path(__file__).resolve().parent
JOBS = tomllib.loads((HERE / "jobs.toml").read_text())
for name, line in tomllib.loads((HERE / "tools.toml").read_text()).items():
    program = Path(shutil.which(name, path=PATH) or name).resolve()
    JOBS[re.sub(r"\W", "_", name) + "_alone" * (name in JOBS)] = {
        "run": f"{line}\n",
        "module": program.name,
    }
GATE_LIBRARY = Path(CACHE) / "gate.so"
MOST_ATTACHES = 5
GENERATED = {"service.log": ("log", "5000"), "requests.json": ("json", "500")}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def has_memory(pid):
    try:
        return "VmSize" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def command_of(job):
    if "\n" in job["run"]:
        return ["bash", "-euo", "pipefail", "-c", job["run"]]
    return shlex.split(job["run"])


class Programs(SoakTest):
    def lay_out_inputs(self, job):
        shutil.rmtree(self.work, ignore_errors=True)
        shutil.copytree(REPOSITORY / "bench" / "workloads", self.work)
        part = "src" if "src" in job["run"].replace("src/base", "") else "src/base"
        shutil.copytree(REPOSITORY / part, self.work / part)
        for name, arguments in GENERATED.items():
            text = self.execute("mawk", "-f", self.work / "generate.awk", *arguments).stdout
            (self.work / name).write_text(text)

    def outcome(self, job, *tracer):
        self.lay_out_inputs(job)
        done = self.execute_in_work(*tracer, *command_of(job), status=job.get("status", 0))
        files = {
            str(path.relative_to(self.work)): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in self.work.rglob("*")
            if path.is_file()
        }
        return done, files

    def assert_same(self, expected, outcome):
        (untraced, untraced_files), (traced, traced_files) = expected, outcome
        self.assertEqual(traced.stdout.splitlines(), untraced.stdout.splitlines())
        program_said = [line for line in traced.stderr.splitlines() if line[:7] != "fluoro:"]
        self.assertEqual(program_said, untraced.stderr.splitlines())
        self.assertEqual(traced_files.items() ^ untraced_files.items(), set())

    def assert_losses(self, job):
        lost = [f"{each['name']}: {each['cause']}" for each in self.query("info")["untraced"]]
        self.assertEqual([each for each in lost if job.get("untraced", "\0") not in each], [])
        return lost

    def follow_from_gate(self, gate, module):
        """Until the process ends, or the module has calls. False in the first case."""
        command = (self.program, "record", "-p", gate.suffix[1:], "--trust-seccomp")
        with subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stderr=subprocess.PIPE, text=True
        ) as recorder:
            greeting = recorder.stderr.readline()
            gate.write_bytes(b"")
            self.assertIn("attached to", greeting)
            self.wait_until(self.trace.exists)
            self.wait_until(
                lambda: recorder.poll() is not None or self.has_calls_in(module), every=0.1
            )
            goes_on = recorder.poll() is None
            recorder.send_signal(signal.SIGINT)
            summary = recorder.stderr.read()
        self.assertEqual(recorder.returncode, 0, summary)
        return goes_on

    def attach_again_and_again(self, job, pid):
        """Wherever it happens to be. It may end, or start a program, at any moment."""
        command = ("-p", pid, "--trust-seccomp", "--duration", "30ms", "-o", "again.fluoro")
        for _ in range(MOST_ATTACHES):
            done = self.record(*command, status=(0, OWN_FAILURE))
            if done.returncode:
                is_expected = "refusal" in job and job["refusal"] in done.stderr
                self.assertTrue(is_expected or not has_memory(pid), done.stderr)
                break
            self.fluoro("info", "--verify", "again.fluoro")

    def attached_outcome(self, job):
        if not GATE_LIBRARY.exists():
            self.execute(
                "gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", HERE / "gate.c", "-o", GATE_LIBRARY
            )
        os.mkfifo(self.folder / "gate")
        self.trace.unlink()
        gating = (
            f"LD_PRELOAD={GATE_LIBRARY}",
            f"GATE={self.folder / 'gate'}",
            f"GATE_MODULE={job.get('attach', job['module'])}",
            "env",
        )
        with ThreadPoolExecutor() as pool:
            outcome = pool.submit(self.outcome, job, *gating)
            self.wait_until(lambda: any(self.folder.glob("gate.*")) or outcome.done())
            gate = next(self.folder.glob("gate.*"), None)
            self.assertTrue(gate, "no process started with the module: name one as `attach`")
            if self.follow_from_gate(gate, job["module"]):
                self.attach_again_and_again(job, gate.suffix[1:])
            return outcome.result()

    def check(self, job):
        self.environment["PORT"] = str(free_port())
        untraced = self.outcome(job)
        self.assert_same(untraced, self.outcome(job, *self.tracer))
        self.assert_whole_trace(job["module"])
        self.assertEqual(bool(self.assert_losses(job)), "untraced" in job)
        self.assert_same(untraced, self.attached_outcome(job))
        self.assert_whole_trace(job["module"])
        self.assert_losses(job)


for name, job in JOBS.items():
    setattr(Programs, f"test_{name}", lambda self, job=job: self.check(job))

if __name__ == "__main__":
    unittest.main()
