"""Holds the measurements against the targets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from jobs import LONG_RUN_FACTOR, SINGLE_THREADED, TINY, WORKLOADS
from measure import Figures, Results

MAX_FLOORS_PER_TINY_CALL = 1.15
MAX_FLOORS_PER_CALL = 0.85
MIN_EXACT_PERCENT = 99.9
MAX_BYTES_PER_CALL = 0.6
MIN_MILLION_CALLS_READ_PER_SECOND = 50
MIN_READING_SPEEDUP = 20
MAX_SHARE_ERROR = 15
MAX_MEGABYTES = 256

# Noise can make a traced run the faster one, and a geometric mean takes positive numbers only.
SMALLEST_FIGURE = 1e-3


@dataclass(frozen=True)
class Verdict:
    subject: str
    target: str
    fluoro: str
    uftrace: str
    is_met: bool


def shown(value: float | None, style: str) -> str:
    return "" if value is None else style.format(value)


def figures_of(results: Results, tracer: str, names: Sequence[str]) -> dict[str, Figures]:
    return {job: each for job, each in results.by_tracer.get(tracer, {}).items() if job in names}


def means(
    results: Results, names: Sequence[str], pick: Callable[[Figures], float | None]
) -> tuple[float | None, float | None]:
    """fluoro's and uftrace's geometric mean of a figure, over the jobs that have it."""

    def mean(tracer: str) -> float | None:
        values = map(pick, figures_of(results, tracer, names).values())
        present = [max(value, SMALLEST_FIGURE) for value in values if value is not None]
        return geometric_mean(present) if present else None

    return mean("fluoro"), mean("uftrace")


def mean_over(results: Results, names: Sequence[str]) -> str:
    return f"mean of {len(figures_of(results, 'fluoro', names))} workloads"


def cost(results: Results) -> Iterator[Verdict]:
    groups: list[tuple[str, Sequence[str], float]] = [
        ("tiny-call loop", (TINY,), MAX_FLOORS_PER_TINY_CALL),
        (mean_over(results, SINGLE_THREADED), SINGLE_THREADED, MAX_FLOORS_PER_CALL),
    ]
    for label, names, most in groups:
        ours, peer = means(results, names, lambda figures: figures.floors_per_call)
        if ours is not None:
            yield Verdict(
                f"floors a call, {label}",
                f"<= {most}",
                f"{ours:.2f}",
                shown(peer, "{:.2f}"),
                ours <= most,
            )


def coverage(results: Results) -> Iterator[Verdict]:
    peers = figures_of(results, "uftrace", WORKLOADS)
    for job, ours in figures_of(results, "fluoro", WORKLOADS).items():
        percent = ours.exact_percent or 0
        seen = peers[job].calls / max(ours.calls, 1) if job in peers else None
        yield Verdict(
            f"functions traced exactly, {job}",
            f">= {MIN_EXACT_PERCENT}%",
            f"{percent:.2f}%",
            shown(seen, "{:.0%} of the calls"),
            percent >= MIN_EXACT_PERCENT,
        )


def size(results: Results) -> Iterator[Verdict]:
    ours, peer = means(results, WORKLOADS, lambda figures: figures.bytes_per_call)
    if ours is not None:
        yield Verdict(
            f"bytes a call, {mean_over(results, WORKLOADS)}",
            f"<= {MAX_BYTES_PER_CALL} at a 10 ns step",
            f"{ours:.2f}",
            shown(peer, "{:.0f}"),
            ours <= MAX_BYTES_PER_CALL,
        )


def read(results: Results) -> Iterator[Verdict]:
    ours, peer = means(results, SINGLE_THREADED, lambda figures: figures.calls_read_per_second)
    if ours is None:
        return
    yield Verdict(
        f"calls read a second, {mean_over(results, SINGLE_THREADED)}",
        f">= {MIN_MILLION_CALLS_READ_PER_SECOND} M",
        f"{ours / 1e6:.1f} M",
        shown(peer and peer / 1e6, "{:.1f} M"),
        ours >= MIN_MILLION_CALLS_READ_PER_SECOND * 1e6,
    )
    if peer:
        yield Verdict(
            "the same, against uftrace",
            f">= {MIN_READING_SPEEDUP}x",
            f"{ours / peer:.1f}x",
            "1x",
            ours / peer >= MIN_READING_SPEEDUP,
        )


def share(results: Results) -> Iterator[Verdict]:
    if results.true_share is None:
        return
    ours = results.traced_shares["fluoro"]
    yield Verdict(
        f"share of a function that takes {results.true_share:.0f}%",
        f"within {MAX_SHARE_ERROR} points",
        f"{ours:.0f}%",
        shown(results.traced_shares.get("uftrace"), "{:.0f}%"),
        abs(ours - results.true_share) <= MAX_SHARE_ERROR,
    )


def memory(results: Results) -> Iterator[Verdict]:
    measured = results.by_tracer["fluoro"].items()
    usual = [(each.peak_bytes, job) for job, each in measured if each.peak_bytes]
    long = [
        (each.long_run_peak_bytes, f"{job} x{LONG_RUN_FACTOR}")
        for job, each in measured
        if each.long_run_peak_bytes
    ]
    largest = [(peak, f"the most ({job})") for peak, job in sorted(usual)[-1:]]
    for peak, label in largest + long:
        yield Verdict(
            f"recorder's memory, {label}",
            f"<= {MAX_MEGABYTES} MB",
            f"{peak / 1e6:.0f} MB",
            "",
            peak <= MAX_MEGABYTES * 1e6,
        )


def fidelity(results: Results) -> Iterator[Verdict]:
    """Unlike the others, these are not matters of degree."""
    ours = figures_of(results, "fluoro", WORKLOADS).values()
    peer = figures_of(results, "uftrace", WORKLOADS).values()
    if not ours:
        return
    same = sum(each.same_output for each in ours)
    peer_same = str(sum(each.same_output for each in peer)) if peer else ""
    whole = sum(bool(each.is_complete) and each.lost_events == 0 for each in ours)
    everyone = len(ours)
    yield Verdict(
        "workloads with the same output", str(everyone), str(same), peer_same, same == everyone
    )
    yield Verdict("workloads that lost no event", str(everyone), str(whole), "", whole == everyone)


PARTS = {part.__name__: part for part in (cost, coverage, size, read, share, memory)}
