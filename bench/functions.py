"""What a function's entry, and its span, cost the target. For x86-64."""

import re
from functools import partial

import tracers
from figures import Figure, at_most, beside_bpftrace, versus
from hits import CLOSE_RACE, HITS, cost_per_hit
from workbench import Sample, Workbench, check, output_of, running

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
    probes = (f"uprobe:{program}:with_push {{ @call[tid] = (nsecs, arg0, arg1, arg2, arg3); }}",
              f"uretprobe:{program}:with_push {{ $call = @call[tid]; delete(@call, tid); "
              'printf("span! %llu %d %d %s %llu %ld %ld %ld %ld %ld\\n", nsecs, pid, tid, comm, '
              "nsecs - $call.0, $call.1, $call.2, $call.3, $call.4, retval); }")
    with running(program, "with_push") as target:
        with tracers.bpftrace(bench, target.pid, *probes) as tracer:
            cost = cost_per_hit(target, calls)
            tracer.stop()
            check(tracer.lines_with("span!") == calls, "bpftrace lost calls")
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
    return [at_most(f"the entry of a function that begins with `{first}`, four integers",
                    ours["cost"] / floor, 1.2, "× the floor", versus(ours["cost"], floor))
            for first, ours in results.items()]


def span(bench: Workbench) -> list[Figure]:
    """a call and its return, beside bpftrace with a uretprobe"""
    calls = bench.count(SPANS)
    results = bench.medians({"proctap": partial(_on_proctap, bench, "with_push", "span", calls),
                             "bpftrace": partial(_on_bpftrace, bench, calls)})
    return beside_bpftrace("a function's span", results["proctap"], results["bpftrace"])
