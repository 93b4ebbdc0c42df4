"""What a function's entry, and its span, cost the target. For x86-64."""

import re
from functools import partial

import tracers
from figures import Figure, at_most, versus
from hits import CLOSE_RACE, HITS, cost_per_hit
from workbench import REPO, Sample, Workbench, check, output_of, running, started

SPANS = 100_000
ARGUMENTS = "(a:int64, b:int64, c:int64, n:int64)"


def _on_floor(bench: Workbench) -> Sample:
    program = bench.build("calls.c")
    found = re.search(r"<with_push> \(File Offset: (\w+)\):", output_of(
        "env", "LC_ALL=C", "objdump", "-F", "--disassemble=with_push", program))
    assert found
    with running(program, "with_push") as target:
        with running(bench.build("floor.c", "-lbpf"), program, target.pid,
                     f"{int(found[1], 16)}:0"):
            return {"cost": cost_per_hit(target, bench.count(HITS))}


def _on_proctap(bench: Workbench, function: str, kind: str, calls: int) -> Sample:
    pattern = function + ARGUMENTS + (" -> int64" if kind == "span" else "")
    with running(bench.build("calls.c"), function) as target:
        with tracers.proctap(bench, "-p", target.pid, "-F", pattern) as tracer:
            cost = cost_per_hit(target, calls)
            tracer.stop()
            check(tracer.written(kind) == calls, "calls were lost, which makes them look cheap")
            return {"cost": cost, "cpu": tracer.cpu / calls}


def _on_bpftrace(bench: Workbench, calls: int) -> Sample:
    program = bench.build("calls.c")
    script = ('interval:ms:20 /!@said/ { @said = 1; printf("armed\\n"); }\n'
              f"uprobe:{program}:with_push {{ @call[tid] = (nsecs, arg0, arg1, arg2, arg3); }}\n"
              f"uretprobe:{program}:with_push {{ $call = @call[tid]; delete(@call, tid); "
              'printf("span! %llu %d %d %s %llu %ld %ld %ld %ld %ld\\n", nsecs, pid, tid, comm, '
              "nsecs - $call.0, $call.1, $call.2, $call.3, $call.4, retval); }")
    path = bench.folder / "spans.jsonl"
    path.unlink(missing_ok=True)
    with running(program, "with_push") as target:
        with started("env", "BPFTRACE_PERF_RB_PAGES=4096",
                     output_of(REPO / "scripts/fetch-bpftrace"), "-f", "json", "-o", path,
                     "-p", target.pid, "-e", script) as process:
            tracer = tracers.Tracer(process, path, b"armed")
            cost = cost_per_hit(target, calls)
            # It drops what is still in its buffers when it is stopped.
            process.wait_until(lambda: tracer.lines_with("span!") == calls, "it wrote every span")
            tracer.stop()
            return {"cost": cost, "cpu": tracer.cpu / calls}


def entry(bench: Workbench) -> list[Figure]:
    """a function's entry with four integers, where it begins with push and with endbr64"""
    calls = bench.count(HITS)
    results = bench.medians({
        "floor": partial(_on_floor, bench),
        "push": partial(_on_proctap, bench, "with_push", "marker", calls),
        "endbr64": partial(_on_proctap, bench, "with_endbr", "marker", calls),
    }, CLOSE_RACE * bench.rounds)
    floor = results.pop("floor")["cost"]
    return [at_most(f"target's cost per call: four integers, a function that begins with `{first}`",
                    ours["cost"] / floor, 1.2, "× the floor on a `push`",
                    versus(ours["cost"], floor))
            for first, ours in results.items()]


def span(bench: Workbench) -> list[Figure]:
    """a call and its return, beside Debian 13's bpftrace with a uretprobe, which it fetches"""
    calls = bench.count(SPANS)
    results = bench.medians({"proctap": partial(_on_proctap, bench, "with_push", "span", calls),
                             "bpftrace": partial(_on_bpftrace, bench, calls)})
    ours, theirs = results["proctap"], results["bpftrace"]
    return [Figure(f"{what} for a function's span, beside Debian 13's bpftrace",
                   f"**{ours[key] / theirs[key]:.2f} of bpftrace's** "
                   f"({versus(ours[key], theirs[key])})")
            for key, what in (("cost", "target's cost"), ("cpu", "tracer's own CPU"))]
