"""What one hit of a marker costs the target, and the tracer."""

from functools import partial
from pathlib import Path
from typing import Optional

import tracers
from figures import Figure, at_most, duration, no_target, none_lost, versus
from workbench import REPO, Process, Result, Sample, Workbench, check, running

HITS = 300_000
FLIGHT_HITS = 2_000_000
FLOOD_HITS = 10_000_000
FLOOD_THREADS = 8
CLOSE_RACE = 2  # times the rounds, where the difference is as small as the noise
SIGNATURES = {
    "strings": "bench:strings(process:str, port:str, port_name:str, bytes:int)",
    "scattered": "bench:scattered(process:str, port:str, port_name:str, bytes:int)",
    "sql": "bench:sql(text:str, n:int)",
    "integers": "bench:integers(a:int, b:int, c:int, n:int)",
}
_NAMES = '"process":"<0.123.0>","port":"#Port<0.45>","port_name":"tcp_inet"'
TEXTS = {"strings": _NAMES, "scattered": _NAMES, "sql": 'LIMIT 100 OFFSET 20"'}


def cost_per_hit(target: Process, hits: int) -> float:
    """The workload ends with an error if its marker is not armed. Unarmed, its loop would take
    under a nanosecond a turn, so all of its time is the cost of tracing."""
    return target.work(hits) / hits


def on_floor(bench: Workbench, marker: str, file_wide: bool = False) -> Sample:
    program = bench.build("hits.c")
    with running(program, marker, 1) as target:
        with tracers.floor(bench, program, f"bench:{marker}", 0 if file_wide else target.pid):
            return {"cost": cost_per_hit(target, bench.count(HITS))}


def workload(bench: Workbench, long_nop: bool = False) -> Path:
    if long_nop:
        return bench.build("hits.c", "-I", REPO / "scripts/long-nop", suffix="-long-nop")
    return bench.build("hits.c")


def on_proctap(bench: Workbench, marker: str, hits: int, threads: int = 1,
               long_nop: bool = False) -> Sample:
    with running(workload(bench, long_nop), marker, threads) as target:
        with tracers.proctap(bench, "-p", target.pid, "-m", SIGNATURES[marker]) as tracer:
            cost = cost_per_hit(target, hits)
            tracer.stop()
            lost = tracer.lost_of(hits)
            if marker in TEXTS:
                check(tracer.lines_with(TEXTS[marker]) == hits - lost,
                      "some lines lack their strings")
            return {"cost": cost, "lost": lost, "cpu": tracer.cpu / max(hits - lost, 1)}


def over_floor(work: str, results: dict[str, Result], limit: Optional[float]) -> Figure:
    ours, floor = results["proctap"]["cost"], results["floor"]["cost"]
    if limit is None:
        return no_target(work, ours / floor, "× the floor", versus(ours, floor))
    return at_most(work, ours / floor, limit, "× the floor", versus(ours, floor))


def _check_none_lost(*results: Result) -> None:
    check(not any(lost for result in results for lost in result["lost"].rounds),
          "hits were lost, which makes them look cheap")


def _written(bench: Workbench, marker: str, work: str, limit: Optional[float]) -> list[Figure]:
    results = bench.medians({
        "floor": partial(on_floor, bench, marker),
        "proctap": partial(on_proctap, bench, marker, bench.count(HITS)),
    }, CLOSE_RACE * bench.rounds)
    _check_none_lost(results["proctap"])
    return [over_floor(work, results, limit)]


def scattered(bench: Workbench) -> list[Figure]:
    """a hit with two strings on the heap, one in a literal, and an integer"""
    return _written(bench, "scattered", "two strings on the heap, a literal and an integer", 1.4)


def strings(bench: Workbench) -> list[Figure]:
    """a hit with three strings on the stack, and an integer"""
    return _written(bench, "strings", "three strings on the stack and an integer", 1.3)


def sql(bench: Workbench) -> list[Figure]:
    """a hit with an SQL text of 300 bytes, and an integer"""
    return _written(bench, "sql", "an SQL text of 300 bytes and an integer", None)


def integers(bench: Workbench) -> list[Figure]:
    """a hit with four integers"""
    return _written(bench, "integers", "four integers", 1.15)


def long_nop(bench: Workbench) -> list[Figure]:
    """what the 10-byte nop saves"""
    # The ring holds them all, since such a target can outrun the tracer.
    measure = partial(on_proctap, bench, "scattered", bench.count(HITS // 3))
    results = bench.medians({"short": measure, "long": partial(measure, long_nop=True)},
                            CLOSE_RACE * bench.rounds)
    _check_none_lost(*results.values())
    short, long = results["short"]["cost"], results["long"]["cost"]
    return [no_target("the scattered strings on a marker with the 10-byte nop", long / short,
                      "× the cost without it", versus(long, short))]


def spans(bench: Workbench) -> list[Figure]:
    """a start and an end that --spans pairs"""
    program, count = bench.build("spans.c"), bench.count(HITS // 2)

    def empty() -> Sample:
        with running(program) as target, tracers.floor(bench, program, "bench:", target.pid):
            return {"cost": cost_per_hit(target, count)}

    def paired() -> Sample:
        with running(program) as target:
            with tracers.proctap(bench, "-p", target.pid, "-m", "bench:query__start(text:str)",
                                 "-m", "bench:query__done(rows:int)", "--spans") as tracer:
                cost = cost_per_hit(target, count)
                tracer.stop()
                check(tracer.written("span") == count == tracer.lines_with('"select 1","rows"'),
                      "some spans are missing, or lack their arguments")
                return {"cost": cost}

    results = bench.medians({"floor": empty, "proctap": paired}, CLOSE_RACE * bench.rounds)
    return [over_floor("both ends of a span with a string and an integer, `--spans`", results,
                       None)]


def bystander(bench: Workbench) -> list[Figure]:
    """a hit in a process that is no target, on a file-wide link"""
    def measure() -> Sample:
        program = bench.build("hits.c")
        with running(program, "strings", 1) as target, running(program, "strings", 1) as other:
            with tracers.proctap(bench, "-f", "-p", target.pid,
                                 "-m", SIGNATURES["strings"]) as tracer:
                cost = cost_per_hit(other, bench.count(HITS))
                target.work(1)
                tracer.stop()
                check(tracer.lost_of(1) == 0, "the target's own hit was lost")
                return {"cost": cost}

    results = bench.medians({"floor": partial(on_floor, bench, "strings", file_wide=True),
                             "proctap": measure}, CLOSE_RACE * bench.rounds)
    return [over_floor("in a process that is no target, on a file-wide link", results, 1.1)]


def stats(bench: Workbench) -> list[Figure]:
    """a hit that --stats counts"""
    def measure() -> Sample:
        hits = bench.count(HITS)
        with running(bench.build("hits.c"), "strings", 1) as target:
            with tracers.proctap(bench, "-p", target.pid, "-m", SIGNATURES["strings"],
                                 "--stats", "1s") as tracer:
                cost = cost_per_hit(target, hits)
                tracer.stop()
                counted = sum(event["count"] for event in tracer.events("stats"))
                check(counted == hits, f"--stats counted {counted} of {hits} hits")
                return {"cost": cost}

    results = bench.medians({"floor": partial(on_floor, bench, "strings"), "proctap": measure},
                            CLOSE_RACE * bench.rounds)
    return [over_floor("counted by `--stats`", results, 1.15)]


def flight(bench: Workbench) -> list[Figure]:
    """the tracer's CPU for a hit that the flight recorder keeps"""
    hits = bench.count(FLIGHT_HITS)  # more than it has room for

    def measure() -> Sample:
        with running(bench.build("hits.c"), "strings", 1) as target:
            with tracers.proctap(bench, "-p", target.pid, "-m", SIGNATURES["strings"],
                                 "--flight", "1m") as tracer:
                target.work(hits)
                tracer.stop()
                kept = tracer.summary()["hits"]["bench:strings"]["filtered"]
                check(kept == hits, f"the recorder saw {kept} of {hits} hits")
                return {"cpu": tracer.cpu / hits}

    results = bench.medians({"json": partial(on_proctap, bench, "strings", hits),
                             "flight": measure}, bench.long_rounds)
    kept, written = results["flight"]["cpu"], results["json"]["cpu"]
    return [at_most("tracer's CPU for a hit under `--flight`", kept / written, 0.5,
                    "× that for JSON", versus(kept, written))]


def flood(bench: Workbench) -> list[Figure]:
    """10 million hits at full speed, from 1 thread and from 8 (one round in five)"""
    hits, rounds = bench.count(FLOOD_HITS), max(1, bench.rounds // 5)
    results = bench.medians({
        "1 thread": partial(on_proctap, bench, "strings", hits),
        f"{FLOOD_THREADS} threads": partial(on_proctap, bench, "strings", hits, FLOOD_THREADS),
    }, rounds)
    return [none_lost(f"{hits:,} hits at full speed from {threads}, default settings",
                      result["lost"], f"in {duration(result['cost'] * hits)}; rounds: {rounds}")
            for threads, result in results.items()]
