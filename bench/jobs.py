"""What is traced: the workloads, and the small programs in programs/."""

from dataclasses import dataclass
from pathlib import Path

from commands import Command, output_of

HERE = Path(__file__).resolve().parent

TINY = "tiny"
SINGLE_THREADED = ("sqlite", "lua", "python", "jq", "cc1plus")
WORKLOADS = (*SINGLE_THREADED, "zstd", "rg")

# 20 million calls: start-up is then a small part of the traced time.
TINY_TURNS = 4_000_000
LONG_RUN_FACTOR = 10


@dataclass(frozen=True)
class Job:
    name: str
    command: Command
    long_command: Command | None = None


def compile_program(name: str, folder: Path) -> Path:
    output_of(["gcc", "-O2", HERE / "programs" / f"{name}.c", "-o", folder / name])
    return folder / name


def prepare(name: str, folder: Path) -> Job:
    if name == TINY:
        program = compile_program("tiny_calls", folder)
        return Job(name, [program, str(TINY_TURNS)], [program, str(TINY_TURNS * LONG_RUN_FACTOR)])
    script = HERE / "workloads" / "run"
    output_of([script, name, "--prepare", folder])
    command = output_of([script, name, "--command", folder]).splitlines()
    if name == "sqlite":
        once_more = [".open :memory:", command[-1]]
        return Job(name, command, command + once_more * (LONG_RUN_FACTOR - 1))
    return Job(name, command)
