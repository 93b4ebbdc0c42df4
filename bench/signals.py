"""What the hooks for signals and failed execs cost those who do not die."""

from functools import partial

import tracers
from figures import Figure, no_target, versus
from workbench import Sample, Workbench, running

FAULTS, CALLS = 100_000, 2_000_000


def hooks(bench: Workbench) -> list[Figure]:
    """a handled fault, and any system call under --failed-execs"""
    program = bench.build("signals.c")
    counts = {"faults": bench.count(FAULTS), "calls": bench.count(CALLS)}

    def untraced(work: str) -> Sample:
        with running(program, work) as busy:
            return {"time": busy.work(counts[work]) / counts[work]}

    def traced(work: str, is_target: bool, *options: str) -> Sample:
        with running(program, work) as busy, running(program) as quiet:
            with tracers.proctap(bench, "-p", (busy if is_target else quiet).pid, *options):
                return {"time": busy.work(counts[work]) / counts[work]}

    results = bench.medians({
        "faults": partial(untraced, "faults"), "target": partial(traced, "faults", True),
        "other": partial(traced, "faults", False), "calls": partial(untraced, "calls"),
        "asked": partial(traced, "calls", False, "--failed-execs")})

    def row(work: str, way: str, base_way: str) -> Figure:
        time, base = results[way]["time"], results[base_way]["time"]
        return no_target(work, time / base, "× the untraced time", versus(time, base))

    return [row("a fault that a target handles", "target", "faults"),
            row("the same, in another process", "other", "faults"),
            row("`getppid` in any process, under `--failed-execs`", "asked", "calls")]
