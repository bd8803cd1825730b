#!/usr/bin/env python3
"""Measure what tracing costs a WebAssembly guest, and how fast modules are rewritten."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import jobs
from commands import Command, output_of, scratch_folder, seconds_of
from table import print_table, verdict

BUILD = jobs.HERE.parent / "build"
FLUORO = BUILD / "fluoro"
PROGRAMS = jobs.HERE / "programs"
TOOLS = BUILD / "wasm-tools"

ROUNDS = 3
TIMED_CALLS = "2000000"
COUNTED_CALLS = "50000000"
MOST_FLOORS = 1.2
MOST_COUNTING_NS = 3
LEAST_MB_A_SECOND = 50

Row = list[str]


def ns_of(command: Command) -> float:
    return float(output_of(command))


def timed_row(name: str, traced: Command, untraced: Command, floor: Command) -> Row:
    """A floor is two reads of the clock through an import. Each round has its own."""
    rounds = [(ns_of(traced) - ns_of(untraced), ns_of(floor)) for _ in range(ROUNDS)]
    ns, floors = median(ns for ns, _ in rounds), median(ns / each for ns, each in rounds)
    figure = f"{floors:.2f} floors, {ns:.0f} ns"
    return [
        f"a timed call, {name}",
        f"{MOST_FLOORS} floors",
        figure,
        verdict(floors <= MOST_FLOORS),
    ]


def counted_row(name: str, counted: Command, untraced: Command) -> Row:
    ns = median(ns_of(counted) - ns_of(untraced) for _ in range(ROUNDS))
    is_met = ns <= MOST_COUNTING_NS
    return [f"a counted call, {name}", f"{MOST_COUNTING_NS} ns", f"{ns:.2f} ns", verdict(is_met)]


def cost_rows(folder: Path) -> Iterator[Row]:
    command, library, traced = (
        folder / f"{name}.wasm" for name in ("command", "library", "traced")
    )
    # Linking with -O would run wasm-opt, which inlines the calls.
    clang = ["clang", "--target=wasm32-wasi"]
    output_of([*clang, "-O2", "-c", PROGRAMS / "wasm_calls.c", "-o", folder / "command.o"])
    output_of([*clang, folder / "command.o", "-o", command])
    output_of(["wat2wasm", PROGRAMS / "wasm_calls.wat", "-o", library])
    output_of([FLUORO, "wasm", library, "-o", traced])

    host: Command = ["node", PROGRAMS / "wasm_host.mjs"]
    floor = [*host, library, "clocks", TIMED_CALLS]
    untraced = [*host, library, "calls", TIMED_CALLS]
    yield timed_row("Tracer in node", [*host, traced, "calls", TIMED_CALLS], untraced, floor)

    wasmer = TOOLS / "conda" / "bin" / "wasmer"
    wasmer_floor: Command = [wasmer, "run", command, "clocks", TIMED_CALLS]
    for engine, its_floor in ("node", floor), (str(wasmer), wasmer_floor):
        name = f"record in {Path(engine).name}"
        record: Command = [FLUORO, "record", "-o", folder / "wasm.fluoro", "--engine", engine]
        unprobed = [*record, "--clock", "none", "-f", "_start", command, "calls"]
        timed = [*record, "--clock", "exact", command, "calls", TIMED_CALLS]
        yield timed_row(name, timed, [*unprobed, TIMED_CALLS], its_floor)
        counted = [*record, "--clock", "none", command, "calls", COUNTED_CALLS]
        yield counted_row(name, counted, [*unprobed, COUNTED_CALLS])


def rewriting_rows(folder: Path) -> Iterator[Row]:
    """Whole commands: reading the file, naming its functions, and writing the result."""
    packages, output = TOOLS / "node_modules", folder / "rewritten.wasm"
    sql = packages / "sql.js" / "dist" / "sql-wasm.wasm"
    seconds = {}
    for module in sql, packages / "esbuild-wasm" / "esbuild.wasm":
        seconds[module] = median(
            seconds_of([FLUORO, "wasm", module, "-o", output]) for _ in range(ROUNDS)
        )
        speed = module.stat().st_size / seconds[module] / 1e6
        target, is_met = f"{LEAST_MB_A_SECOND} MB/s", speed >= LEAST_MB_A_SECOND
        yield [f"rewriting {module.name}", target, f"{speed:.0f} MB/s", verdict(is_met)]
    peer: Command = ["wasm-opt", "-all", "--log-execution", sql, "-o", output]
    ratio = median(seconds_of(peer) for _ in range(ROUNDS)) / seconds[sql]
    yield ["beside wasm-opt --log-execution", "faster", f"{ratio:.0f} times", verdict(ratio > 1)]


def main() -> None:
    output_of([jobs.HERE.parent / "tests" / "wasm" / "install-tools", TOOLS])
    with scratch_folder(BUILD) as folder:
        rows = [*cost_rows(folder), *rewriting_rows(folder)]
    print_table(["WebAssembly", "target", "fluoro", ""], rows)


if __name__ == "__main__":
    main()
