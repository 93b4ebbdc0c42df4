"""proctap beside bpftrace, on a marker with scattered strings. Only a line in the file counts as
delivered, since a hit that a tracer drops is cheap."""

import contextlib
import os
import time
from functools import partial
from pathlib import Path
from typing import Iterator, Literal, get_args

import tracers
from figures import Figure, at_least, beside_bpftrace, no_target, versus
from hits import SIGNATURES, TEXTS, workload
from workbench import Broken, Process, Result, Sample, Workbench, check, cpu_seconds, running

MARKER = "scattered"
BPFTRACE_TEXT = " <0.123.0> #Port<0.45> tcp_inet "
TRIAL_SECONDS = 1
CHUNK = 100_000  # hits between two looks at the clock
STEP, MOST_STEPS = 0.95, 30
COMMON_RATE = 100_000
MOST_THREADS = 8

# proctap, bpftrace at its cheapest, and bpftrace with its JSON and its default strings.
Name = Literal["proctap", "tuned", "json"]


@contextlib.contextmanager
def _tracing(bench: Workbench, name: Name, program: Path,
             target: Process) -> Iterator[tracers.Tracer]:
    if name != "proctap":
        tuned = name == "tuned"
        probe = tracers.print_hit(program, f"bench:{MARKER}", "sssd", tuned)
        with tracers.bpftrace(bench, target.pid, probe, tuned=tuned) as theirs:
            yield theirs
    else:
        with tracers.proctap(bench, "-p", target.pid, "-m", SIGNATURES[MARKER]) as ours:
            ours.check_terms()
            yield ours


def _trial(bench: Workbench, name: Name, program: Path, threads: int, rate: int) -> Sample:
    """At full speed if `rate` is 0. Costs are CPU time, since a paced target sleeps."""
    chunk = bench.count(CHUNK, least=1000)
    with running(program, MARKER, threads, rate) as target:
        with _tracing(bench, name, program, target) as tracer:
            fired, seconds = 0, 0.0
            began, cpu = time.perf_counter(), cpu_seconds(target.pid)
            while seconds < TRIAL_SECONDS * bench.scale:
                target.work(chunk)
                fired += chunk
                seconds = time.perf_counter() - began
            cpu = cpu_seconds(target.pid) - cpu
            tracer.stop()
            delivered = tracer.lines_with(TEXTS[MARKER] if name == "proctap" else BPFTRACE_TEXT)
    check(0 < delivered <= fired, f"{name} wrote {delivered} lines for {fired} hits")
    return {"rate": delivered / seconds, "lost": fired - delivered, "cost": cpu / fired,
            "cpu": tracer.cpu / delivered, "both": (cpu + tracer.cpu) / delivered}


def _fastest_whole(bench: Workbench, name: Name, program: Path, threads: int) -> Sample:
    """Starts at full speed. After a loss it tries a little less than was delivered. An overrun
    tracer may deliver less than it can sustain, so from there it climbs until a hit is lost."""
    at_rate = partial(_trial, bench, name, program, threads)
    rate = 0
    for _ in range(MOST_STEPS):
        best = at_rate(rate)
        if best["lost"] == 0:
            break
        rate = round(best["rate"] * STEP)
    else:
        raise Broken(f"{name} lost hits at every rate down to {rate:,} a second")
    while rate:
        rate = round(rate / STEP)
        faster = at_rate(rate)
        if faster["lost"] or faster["rate"] <= best["rate"]:
            break
        best = faster
    return {**best, "flat_out": rate == 0}


def _best(bench: Workbench, name: Name, program: Path) -> Sample:
    """A tracer may do better with a core to itself, or with a thread on every core."""
    counts = {1, min(len(os.sched_getaffinity(0)), MOST_THREADS)}
    return max((_fastest_whole(bench, name, program, threads) for threads in counts),
               key=lambda trial: trial["rate"])


def _together(work: str, ours: Result, theirs: Result) -> Figure:
    return no_target(f"{work}: the CPU of target and tracer for an event",
                     ours["both"] / theirs["both"], "× bpftrace's",
                     versus(ours["both"], theirs["both"]))


def highest_rate(bench: Workbench) -> list[Figure]:
    """the highest rate with no loss, and the CPU for an event at that rate"""
    results = bench.medians({
        **{name: partial(_best, bench, name, workload(bench)) for name in get_args(Name)},
        "long nop": partial(_best, bench, "proctap", workload(bench, long_nop=True)),
    }, bench.long_rounds)
    figures = []
    for work, ours, theirs in (
        ("the highest rate with no loss", results["proctap"], results["tuned"]),
        ("the highest rate on a marker with the 10-byte nop", results["long nop"],
         results["tuned"]),
        ("the highest rate, beside `bpftrace -f json` with its default strings",
         results["proctap"], results["json"]),
    ):
        rates = [f"{round(each['rate'], -3):,.0f}{' ‡' if each['flat_out'] else ''}"
                 for each in (ours, theirs)]
        figures += [at_least(work, ours["rate"] / theirs["rate"], 5, "× bpftrace's",
                             f"{rates[0]} against {rates[1]} a second"),
                    _together("at those rates", ours, theirs)]
    return figures


def paced(bench: Workbench) -> list[Figure]:
    """the cost of a hit at a rate that both sustain"""
    def measure(name: Name) -> Sample:
        trial = _trial(bench, name, workload(bench), 1, COMMON_RATE)
        check(trial["lost"] == 0, f"{name} lost hits at {COMMON_RATE:,} a second")
        return trial

    results = bench.medians({name: partial(measure, name) for name in ("proctap", "tuned")})
    ours, theirs = results["proctap"], results["tuned"]
    work = f"at {COMMON_RATE:,} a second"
    return [_together(work, ours, theirs), *beside_bpftrace(work, ours, theirs)]
