"""Takes the measurements. A figure that was not asked for stays None."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import jobs
from commands import observe, output_of, seconds_of
from jobs import Job
from tracers import Fluoro, Tracer

# uftrace takes some ten seconds for a recording, and as long again to read it.
PEER_RECORDING_ROUNDS = 3
PEER_READING_ROUNDS = 1


@dataclass
class Figures:
    """One tracer on one job."""

    calls: int
    same_output: bool
    bytes_per_call: float | None = None
    floors_per_call: float | None = None
    slowdown: float | None = None
    calls_read_per_second: float | None = None
    # The rest is for fluoro only.
    exact_percent: float | None = None
    lost_events: int | None = None
    is_complete: bool | None = None
    peak_bytes: int | None = None
    long_run_peak_bytes: int | None = None


@dataclass
class Results:
    by_tracer: dict[str, dict[str, Figures]] = field(default_factory=dict)
    floors_ns: list[float] = field(default_factory=list)
    clock_steps_ns: list[float] = field(default_factory=list)
    true_share: float | None = None
    traced_shares: dict[str, float] = field(default_factory=dict)


class Bench:
    def __init__(
        self, tracers: Sequence[Tracer], parts: Collection[str], rounds: int, folder: Path
    ) -> None:
        self.tracers = tracers
        self.parts = parts
        self.rounds = rounds
        self.folder = folder
        self.floor_program = jobs.compile_program("floor", folder)
        self.results = Results({tracer.name: {} for tracer in tracers})
        self.measure_floor()

    def rounds_for(self, tracer: Tracer, peer_limit: int) -> int:
        return self.rounds if isinstance(tracer, Fluoro) else min(self.rounds, peer_limit)

    def measure_floor(self) -> float:
        floor_ns, step_ns = map(float, output_of([self.floor_program]).split())
        self.results.floors_ns.append(floor_ns)
        self.results.clock_steps_ns.append(step_ns)
        return floor_ns

    def measure_job(self, name: str) -> None:
        print(f"measuring {name}", file=sys.stderr)
        job = jobs.prepare(name, self.folder)
        untraced_digest = observe(job.command).output_digest
        for tracer in self.tracers:
            self.results.by_tracer[tracer.name][name] = self.inspect(tracer, job, untraced_digest)
        if "cost" in self.parts and name in (jobs.TINY, *jobs.SINGLE_THREADED):
            self.measure_cost(job)

    def inspect(self, tracer: Tracer, job: Job, untraced_digest: bytes) -> Figures:
        """All that one recording tells. It also fills the plan cache for the timed ones."""
        seen = observe(tracer.record_command(job))
        figures = Figures(tracer.calls(), seen.output_digest == untraced_digest)
        if figures.calls:
            figures.bytes_per_call = tracer.trace_bytes() / figures.calls
        if figures.calls and "read" in self.parts and job.name in jobs.SINGLE_THREADED:
            rounds = self.rounds_for(tracer, PEER_READING_ROUNDS)
            seconds = median(seconds_of(tracer.read_command()) for _ in range(rounds))
            figures.calls_read_per_second = figures.calls / seconds
        if not isinstance(tracer, Fluoro):
            return figures

        info = tracer.query("info")
        functions = sum(module["functions"] for module in info["modules"])
        traced = sum(module["traced"] for module in info["modules"])
        figures.exact_percent = 100 * traced / max(functions, 1)
        figures.lost_events = info["lost_events"]
        figures.is_complete = info["complete"]
        figures.peak_bytes = seen.peak_bytes
        if "memory" in self.parts and job.long_command:
            long_job = Job(job.name, job.long_command)
            figures.long_run_peak_bytes = observe(tracer.record_command(long_job)).peak_bytes
        return figures

    def measure_cost(self, job: Job) -> None:
        """Each round has its own floor and untraced time, as the machine's speed drifts."""
        floors: dict[str, list[float]] = {tracer.name: [] for tracer in self.tracers}
        slowdowns: dict[str, list[float]] = {tracer.name: [] for tracer in self.tracers}
        for round_number in range(self.rounds):
            for tracer in self.tracers:
                if round_number >= self.rounds_for(tracer, PEER_RECORDING_ROUNDS):
                    continue
                command = tracer.record_command(job)
                floor_ns = self.measure_floor()
                untraced = seconds_of(job.command)
                traced = seconds_of(command)
                if calls := tracer.calls():
                    floors[tracer.name].append((traced - untraced) * 1e9 / calls / floor_ns)
                    slowdowns[tracer.name].append(traced / untraced)
        for name, samples in floors.items():
            if samples:
                figures = self.results.by_tracer[name][job.name]
                figures.floors_per_call = median(samples)
                figures.slowdown = median(slowdowns[name])

    def measure_share(self) -> None:
        print("measuring shares", file=sys.stderr)
        job = Job("shares", [jobs.compile_program("shares", self.folder)])
        self.results.true_share = median(float(output_of(job.command)) for _ in range(self.rounds))
        for tracer in self.tracers:
            rounds = self.rounds_for(tracer, PEER_READING_ROUNDS)
            shares = [traced_share(tracer, job) for _ in range(rounds)]
            self.results.traced_shares[tracer.name] = median(shares)


def traced_share(tracer: Tracer, job: Job) -> float:
    output_of(tracer.record_command(job))
    heavy, chatty = tracer.total_ns("heavy"), tracer.total_ns("chatty")
    return 100 * heavy / max(heavy + chatty, 1)
