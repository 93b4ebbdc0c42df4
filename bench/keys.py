"""What --where and --by cost the target, and what many keys cost the tracer."""

import time
from functools import partial

import tracers
from figures import Figure, at_most, mib
from footprint import IDLE_SECONDS, memory
from hits import CLOSE_RACE, HITS, SIGNATURES, cost_per_hit, on_floor, over_floor
from workbench import Sample, Workbench, check, cpu_seconds, running

KEYS = 65536


def _cost(bench: Workbench, marker: str, options: list[str], outcome: str) -> Sample:
    hits = bench.count(HITS)
    with running(bench.build("hits.c"), marker, 1) as target:
        with tracers.proctap(bench, "-p", target.pid, "-m", SIGNATURES[marker], *options) as tracer:
            cost = cost_per_hit(target, hits)
            tracer.stop()
            (summary,) = tracer.events("summary")
            check(summary["hits"][f"bench:{marker}"][outcome] == hits, f"not all were {outcome}")
            return {"cost": cost}


def where(bench: Workbench) -> list[Figure]:
    """a hit that --where rejects"""
    figures = []
    for marker, condition in (("integers", "n < 0"), ("strings", "port_name == udp_inet"),
                              ("strings", "any *= udp")):
        results = bench.medians({
            "floor": partial(on_floor, bench, marker),
            "proctap": partial(_cost, bench, marker, ["--where", condition], "filtered"),
        }, CLOSE_RACE * bench.rounds)
        figures.append(over_floor(f"{marker} that `--where '{condition}'` rejects",
                                  results, 1.15))
    return figures


def by(bench: Workbench) -> list[Figure]:
    """a hit that --by counts"""
    questions = ["--by port", "--by port,process --sum bytes"]
    results = bench.medians({
        "floor": partial(on_floor, bench, "strings"),
        **{words: partial(_cost, bench, "strings", ["--stats", "1s", *words.split()], "written")
           for words in questions},
    }, CLOSE_RACE * bench.rounds)
    return [over_floor(f"three strings on the stack, counted with `{words}`",
                       {**results, "proctap": results[words]}, None) for words in questions]


def many(bench: Workbench) -> list[Figure]:
    """memory and idle CPU with 65,536 text keys of spans"""
    keys, seconds = bench.count(KEYS), IDLE_SECONDS * min(bench.scale, 1)

    def measure() -> Sample:
        with running(bench.build("keys.c")) as target:
            with tracers.proctap(bench, "-p", target.pid, "-m", "bench:query__*(text:str)",
                                 "--spans", "--stats", "1s", "--by", "text",
                                 "--max-keys", KEYS) as tracer:
                pid, peak = tracer.process.pid, 0.0
                for _ in range(3):
                    target.work(keys)
                    until = time.perf_counter() + seconds / 2
                    while time.perf_counter() < until:
                        peak = max(peak, memory(pid)["memory"])
                time.sleep(seconds)  # for the last rows to be written
                began, cpu = time.perf_counter(), cpu_seconds(pid)
                time.sleep(seconds)
                share = (cpu_seconds(pid) - cpu) / (time.perf_counter() - began)
                sample = {"share": share, "peak": peak, **memory(pid)}
                tracer.stop()
                rows = list(tracer.events("stats"))
                check(len({row["key"] for row in rows} - {None}) == keys, "some keys have no row")
                check(sum(row["count"] for row in rows) == 3 * keys, "the counts do not add up")
                return sample

    result = bench.medians({"proctap": measure}, bench.long_rounds)["proctap"]
    work = f"`--spans --by` with {keys:,} text keys"
    return [
        at_most(f"{work}: the most memory seen beside the ring", result["peak"] / 2**20, 64, " MiB",
                f"{mib(result['memory'])} once they are idle"),
        at_most(f"{work}: CPU when they are idle", result["share"] * 100, 2, " % of a core"),
    ]
