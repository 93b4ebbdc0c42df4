"""How start-up and memory grow with the work, once what any run costs is taken out."""

import contextlib
import shutil
import time
from functools import partial
from typing import Callable

import tracers
from figures import Figure, at_most, mib, versus
from footprint import memory
from hits import SIGNATURES
from workbench import Result, Sample, Workbench, check, running

# For ten times the work. Linear growth gives 10, n log n about 13, and quadratic growth 100.
LIMIT = 15
MAPPINGS = 6000

Measure = Callable[[Workbench, int], Sample]


def _ready_and_gone(tracer: tracers.Proctap) -> Sample:
    """The time to start and to stop, without whatever happened between."""
    sample = memory(tracer.process.pid)
    began = time.perf_counter()
    tracer.stop()
    return {"time": tracer.seconds_to_ready + time.perf_counter() - began, **sample}


def with_targets(bench: Workbench, count: int) -> Sample:
    with running(bench.build("crowd.c", "-static"), count - 1) as crowd:
        with tracers.proctap(bench, "-f", "-p", crowd.pid) as tracer:
            sample = _ready_and_gone(tracer)
            check(tracer.written("present") == count, f"not all {count} targets were found")
            return sample


def with_sites(bench: Workbench, count: int) -> Sample:
    """Ten sites to a marker."""
    source = bench.folder / f"sites{count}.c"
    lines = "".join(f"  STAP_PROBE1(bench, marker{n // 10}, count);\n" for n in range(count))
    source.write_text('#include <sys/sdt.h>\n#include "workload.h"\n'
                      f"static void fire(long count) {{\n{lines}}}\n"
                      "int main(void) { return serve(fire); }\n")
    with running(bench.build(source, "-O0")) as target:
        with tracers.proctap(bench, "-p", target.pid, "-m", "bench:*") as tracer:
            target.work(1)
            sample = _ready_and_gone(tracer)
            check(tracer.lost_of(count) == 0, "hits were lost")
            return sample


def with_files(bench: Workbench, count: int) -> Sample:
    with contextlib.ExitStack() as stack:
        copies = [shutil.copy(bench.build("hits.c"), bench.folder / f"copy{n}")
                  for n in range(count)]
        targets = [stack.enter_context(running(copy, "strings", 1)) for copy in copies]
        pids = ",".join(str(target.pid) for target in targets)
        with tracers.proctap(bench, "-p", pids, "-m", SIGNATURES["strings"]) as tracer:
            for target in targets:
                target.work(1)
            sample = _ready_and_gone(tracer)
            check(tracer.lost_of(count) == 0, "hits were lost")
    return sample


def with_mappings(bench: Workbench, count: int) -> Sample:
    """Of code, as a JIT makes them. --stack has to keep track of every one."""
    with running(bench.build("jit.c"), count) as target:
        with tracers.proctap(bench, "-p", target.pid, "-m", "bench:mapped", "--stack") as tracer:
            target.work(1)
            tracer.stop()
            check(tracer.lost_of(1) == 0, "the hit was lost")
            return {"time": tracer.seconds_to_ready}


def _three_sizes(bench: Workbench, measure: Measure, count: int) -> dict[str, Result]:
    return bench.medians({"one": partial(measure, bench, 1), "few": partial(measure, bench, count),
                          "many": partial(measure, bench, 10 * count)}, bench.long_rounds)


def _added(work: str, results: dict[str, Result], key: str) -> Figure:
    fixed = results["one"][key]
    few, many = results["few"][key] - fixed, results["many"][key] - fixed
    # One round's `few` can drown in the noise of the fixed cost, so all are divided by the median.
    if few <= 0 or many <= 0:  # no ratio, but `many` can still be too large
        return Figure(work, "too little is added to measure", f"≤ {LIMIT}×",
                      None if many <= fixed else False)
    detail = versus(many, few) if key == "time" else f"{mib(many)} against {mib(few)}"
    return at_most(work, many / float(few), LIMIT, "×", detail)


def counts(bench: Workbench) -> list[Figure]:
    """ten times the targets, the sites and the files"""
    cases: list[tuple[str, Measure, int, bool]] = [
        ("live targets", with_targets, 1000, True),
        ("sites", with_sites, 2000, True),
        ("files", with_files, 30, False),  # these add less memory than it varies by
    ]
    figures = []
    for what, measure, full, adds_memory in cases:
        count = bench.count(full, least=2)
        results = _three_sizes(bench, measure, count)
        work = f"{10 * count:,} {what} against {count:,}"
        figures.append(_added(f"{work}: the time added to start and stop", results, "time"))
        if adds_memory:
            figures.append(_added("the same: the memory added", results, "memory"))
    return figures


def mappings(bench: Workbench) -> list[Figure]:
    """ten times the mappings in a target"""
    count = min(bench.count(MAPPINGS, least=2), MAPPINGS)  # vm.max_map_count allows no more
    results = _three_sizes(bench, with_mappings, count)
    few, many = results["few"]["time"], results["many"]["time"]
    work = f"{10 * count:,} mappings of one file against {count:,}, with `--stack`"
    return [at_most(f"{work}: the whole time to `ready`", many / few, 10, "×", versus(many, few)),
            _added("the same: the time added to it", results, "time")]
