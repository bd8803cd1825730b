"""fluoro and uftrace behind one interface. Each keeps one trace, in the scratch folder."""

import json
import re
import shutil
from pathlib import Path
from typing import Any, Protocol

from commands import Command, output_of
from jobs import Job


class Tracer(Protocol):
    name: str

    def record_command(self, job: Job) -> Command:
        """Also removes the last trace, so that doing so is not timed."""

    def read_command(self) -> Command:
        """Reads every event of the trace."""

    def calls(self) -> int: ...

    def trace_bytes(self) -> int: ...

    def total_ns(self, function: str) -> float: ...


class Fluoro:
    name = "fluoro"

    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.trace = folder / "trace.fluoro"

    def record_command(self, job: Job) -> Command:
        self.trace.unlink(missing_ok=True)
        return [self.program, "record", "--clock", "exact", "-o", self.trace, "--", *job.command]

    def read_command(self) -> Command:
        return [self.program, "report", "--tree", self.trace]

    def query(self, command: str, file: str | Path | None = None) -> Any:
        return json.loads(
            output_of([self.program, command, file or self.trace, "--format", "json"])
        )

    def calls(self) -> int:
        return int(self.query("info")["calls"])

    def trace_bytes(self) -> int:
        return self.trace.stat().st_size

    def total_ns(self, function: str) -> float:
        rows = self.query("report")["functions"]
        return float(sum(row["total_ns"] for row in rows if row["name"] == function))


# What makes uftrace patch the module that does the work. Without the size limit, jq's trace
# would fill some gigabytes.
UFTRACE_OPTIONS = {
    "sqlite": ["-P", ".@libsqlite3"],
    "jq": ["-P", ".@libjq", "-Z", "32"],
    "rg": ["-P", ".", "--force"],
}
# An entry and an exit of 16 bytes each.
UFTRACE_BYTES_PER_CALL = 32
NANOSECONDS = {"us": 1e3, "ms": 1e6, "s": 1e9}


class Uftrace:
    name = "uftrace"

    def __init__(self, folder: Path) -> None:
        self.trace = folder / "uftrace.data"

    def record_command(self, job: Job) -> Command:
        shutil.rmtree(self.trace, ignore_errors=True)
        options = UFTRACE_OPTIONS.get(job.name, ["-P", "."])
        return ["uftrace", "record", "--no-event", "-d", self.trace, *options, *job.command]

    def read_command(self) -> Command:
        return ["uftrace", "report", "--no-pager", "-d", self.trace]

    def calls(self) -> int:
        return self.trace_bytes() // UFTRACE_BYTES_PER_CALL

    def trace_bytes(self) -> int:
        """The events alone, without the symbol files beside them."""
        return sum(thread.stat().st_size for thread in self.trace.glob("[0-9]*.dat"))

    def total_ns(self, function: str) -> float:
        report = output_of([*self.read_command(), "--output-fields=total"])
        row = re.search(rf"([\d.]+) +(us|ms|s) +{function}$", report, re.MULTILINE)
        return float(row[1]) * NANOSECONDS[row[2]] if row else 0
