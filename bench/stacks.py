"""What a stack costs the target and the tracer."""

from functools import partial
from pathlib import Path
from typing import Callable

import tracers
from figures import Figure, beside_bpftrace
from hits import cost_per_hit, over_floor
from workbench import Process, Sample, Workbench, check, running

DEPTH = 16
# Each burst fits in half of the ring and is written before the next, so no copy is shortened.
BURSTS, BURST = 5, 1000


def _program(bench: Workbench) -> Path:
    return bench.build("deep.c", "-fno-omit-frame-pointer")


def _in_bursts(bench: Workbench, target: Process, tracer: tracers.Tracer,
               catch_up: Callable[[int], None]) -> Sample:
    """The first burst is not measured, since a tracer reads symbols for it."""
    target.work(BURST)
    catch_up(BURST)
    tracer.count_cpu_from_now()
    hits, seconds = 0, 0.0
    for _ in range(bench.count(BURSTS)):
        seconds += target.work(BURST)
        hits += BURST
        catch_up(BURST + hits)
    tracer.stop()
    check(tracer.lines_with("descend") == (BURST + hits) * DEPTH, "some stacks lack frames")
    return {"cost": seconds / hits, "cpu": tracer.cpu / hits}


def _on_floor(bench: Workbench) -> Sample:
    with running(_program(bench)) as target:
        with tracers.floor(bench, _program(bench), "bench:deep", target.pid):
            return {"cost": cost_per_hit(target, bench.count(BURSTS) * BURST)}


def _on_proctap(bench: Workbench, *options: str) -> Sample:
    with running(_program(bench)) as target:
        with tracers.proctap(bench, "-p", target.pid, "-m", "bench:deep", *options) as tracer:
            return _in_bursts(bench, target, tracer, lambda hits: tracer.process.wait_until(
                lambda: tracer.written("marker") == hits, "it wrote every hit"))


def _on_bpftrace(bench: Workbench) -> Sample:
    probe = (f'usdt:{_program(bench)}:bench:deep {{ printf("hit %llu %d %d %s %ld %s\\n", '
             'nsecs, pid, tid, comm, arg0, ustack); }')
    with running(_program(bench)) as target, tracers.bpftrace(bench, target.pid, probe) as tracer:
        return _in_bursts(bench, target, tracer, lambda _: tracer.catch_up())


def stack(bench: Workbench) -> list[Figure]:
    """a hit with a stack of 16 frames and 4 KiB, beside the floor and bpftrace"""
    results = bench.medians({
        "`--stack`": partial(_on_proctap, bench, "--stack"),
        "`--stack --frame-pointers`": partial(_on_proctap, bench, "--stack", "--frame-pointers"),
        "floor": partial(_on_floor, bench),
        "bpftrace": partial(_on_bpftrace, bench),
    })
    floor, theirs = results.pop("floor"), results.pop("bpftrace")
    figures = []
    for way, ours in results.items():
        work = f"{DEPTH} frames with {way}"
        figures += [over_floor(f"a hit of {work}", {"proctap": ours, "floor": floor}, None),
                    *beside_bpftrace("the same", ours, theirs)]
    return figures
