#!/usr/bin/env python3
"""Measure how fast each export is written, and the answers that read a whole trace."""

import argparse
from pathlib import Path
from statistics import median

import jobs
from commands import Command, observe, output_of, scratch_folder, seconds_of
from jobs import Job
from table import print_table, verdict
from tracers import Fluoro, Uftrace

FLUORO = jobs.HERE.parent / "build" / "fluoro"
FORMATS = ("perfetto", "chrome", "speedscope", "csv", "pprof", "folded")
LEAST_PERFETTO_RATE = 10e6
LEAST_CHROME_FACTOR = 5
# Enough calls that starting up doesn't count, and few enough for uftrace to dump in seconds.
QUERY = """create table t(a, b);
with recursive n(x) as (select 1 union all select x + 1 from n where x < 30000)
    insert into t select x, hex(x * 7919 % 10007) from n;
create index by_b on t(b);
select count(distinct b), sum(a) from t;"""


def rate_of(command: Command, calls: int, rounds: int) -> float:
    """Calls a second, with the output thrown away."""
    return calls / median(seconds_of(command) for _ in range(rounds))


def measure(folder: Path, rounds: int) -> None:
    job = Job("sqlite", ["sqlite3", ":memory:", QUERY])
    fluoro, uftrace = Fluoro(FLUORO, folder), Uftrace(folder)
    output_of(fluoro.record_command(job))
    output_of(uftrace.record_command(job))
    calls, trace = fluoro.calls(), fluoro.trace
    peer_rate = rate_of(["uftrace", "dump", "--chrome", "-d", uftrace.trace], uftrace.calls(), 1)

    commands: dict[str, Command] = {
        f"export {name}": [FLUORO, "export", "--format", name, "-o", "/dev/null", trace]
        for name in FORMATS
    }
    commands["replay --slowest"] = [FLUORO, "replay", "--slowest", "sqlite3_step", trace]
    commands["report --hist"] = [FLUORO, "report", "--hist", "sqlite3Btree*", trace]
    commands["diff"] = [FLUORO, "diff", trace, trace]
    rows = []
    for name, command in commands.items():
        rate = rate_of(command, calls, rounds)
        targets = {
            "export perfetto": [
                f">= {LEAST_PERFETTO_RATE / 1e6:.0f} M",
                verdict(rate >= LEAST_PERFETTO_RATE),
            ],
            "export chrome": [
                f">= {LEAST_CHROME_FACTOR} x uftrace: {rate / peer_rate:.1f} x",
                verdict(rate >= LEAST_CHROME_FACTOR * peer_rate),
            ],
        }
        memory = f"{observe(command).peak_bytes / 1e6:.0f} MB"
        rows.append([name, f"{rate / 1e6:.1f} M", memory, *targets.get(name, ["", ""])])
    rows.append(["uftrace dump --chrome", f"{peer_rate / 1e6:.1f} M", "", "", ""])
    print_table([f"{calls:,} calls of SQLite", "calls a second", "memory", "target", ""], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="runs for a median (default: 3)")
    arguments = parser.parse_args()
    with scratch_folder(FLUORO.parent) as folder:
        measure(folder, arguments.rounds)


if __name__ == "__main__":
    main()
