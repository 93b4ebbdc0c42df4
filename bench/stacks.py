"""What a stack costs the target and the tracer."""

from functools import partial

import tracers
from figures import Figure, versus
from workbench import REPO, Process, Sample, Workbench, check, output_of, running, started

DEPTH = 16
# Each burst fits in half of the ring and is written before the next, so no copy is shortened.
BURSTS, BURST = 20, 1000


def _in_bursts(bench: Workbench, target: Process, tracer: tracers.Tracer, line: str) -> Sample:
    hits, seconds = 0, 0.0
    for _ in range(bench.count(BURSTS)):
        seconds += target.work(BURST)
        hits += BURST
        tracer.process.wait_until(lambda: tracer.lines_with(line) == hits, "it wrote every hit")
    tracer.stop()
    check(tracer.lines_with("descend") == hits * DEPTH, "some stacks lack frames")
    return {"cost": seconds / hits, "cpu": tracer.cpu / hits}


def _on_proctap(bench: Workbench, *options: str) -> Sample:
    with running(bench.build("deep.c", "-fno-omit-frame-pointer")) as target:
        with tracers.proctap(bench, "-p", target.pid, "-m", "bench:deep", *options) as tracer:
            return _in_bursts(bench, target, tracer, '"type":"marker"')


def _on_bpftrace(bench: Workbench) -> Sample:
    program = bench.build("deep.c", "-fno-omit-frame-pointer")
    script = ('interval:ms:20 /!@said/ { @said = 1; printf("armed\\n"); }\n'
              f'usdt:{program}:bench:deep {{ printf("hit! %llu %d %d %s %ld %s\\n", '
              'nsecs, pid, tid, comm, arg0, ustack); }')
    bpftrace = output_of(REPO / "scripts/fetch-bpftrace")
    path = bench.folder / "stacks.jsonl"
    path.unlink(missing_ok=True)
    with running(program) as target:
        with started("env", "BPFTRACE_PERF_RB_PAGES=4096", bpftrace, "-f", "json", "-B", "line",
                     "-o", path, "-p", target.pid, "-e", script) as process:
            return _in_bursts(bench, target, tracers.Tracer(process, path, b"armed"), "hit!")


def stack(bench: Workbench) -> list[Figure]:
    """a hit with a stack of 16 frames and 4 KiB, beside Debian 13's bpftrace, which it fetches"""
    results = bench.medians({
        "`--stack`": partial(_on_proctap, bench, "--stack"),
        "`--frame-pointers`": partial(_on_proctap, bench, "--stack", "--frame-pointers"),
        "bpftrace": partial(_on_bpftrace, bench),
    })
    theirs = results.pop("bpftrace")
    return [Figure(f"{what} for a stack of {DEPTH} frames, {way}, beside Debian 13's bpftrace",
                   f"**{ours[key] / theirs[key]:.2f} of bpftrace's** "
                   f"({versus(ours[key], theirs[key])})")
            for way, ours in results.items()
            for key, what in (("cost", "target's cost"), ("cpu", "tracer's own CPU"))]
