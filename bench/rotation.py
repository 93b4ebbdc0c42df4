"""What --rotate-compress saves and costs."""

import subprocess
from functools import partial
from pathlib import Path

import tracers
from figures import Figure, no_target, versus
from hits import SIGNATURES, cost_per_hit
from workbench import Sample, Workbench, check, running

FLOOD_HITS = 500_000


def _unpacked_size(file: Path) -> int:
    return len(subprocess.run(["zstd", "-dc", file], check=True, stdout=subprocess.PIPE).stdout)


def _flood(bench: Workbench, *options: str) -> Sample:
    hits = bench.count(FLOOD_HITS, least=100_000)
    with running(bench.build("hits.c"), "strings", 1) as target:
        with tracers.proctap(bench, "-p", target.pid, "-m", SIGNATURES["strings"],
                             "--rotate-size", "16M", "--rotate-keep", "999", *options) as tracer:
            cost_per_hit(target, hits)
            tracer.stop()
            summary = tracer.summary()
            check(tracer.fired() == hits, "the hits do not add up")
    older = list(bench.folder.glob(f"{tracer.path.name}.*"))
    check(all((file.suffix == ".zst") == bool(options) for file in older), "wrong rotated files")
    packed = sum(file.stat().st_size for file in older)
    plain = sum(map(_unpacked_size, older)) if options else packed
    for file in older:
        file.unlink()
    lost = summary["lost"]
    return {"ratio": plain / packed, "cpu": tracer.cpu / (hits - lost), "lost": lost}


def flood(bench: Workbench) -> list[Figure]:
    """a flood into rotated files, with and without --rotate-compress"""
    results = bench.medians({"plain": partial(_flood, bench),
                             "zstd": partial(_flood, bench, "--rotate-compress")})
    plain, zstd = results["plain"], results["zstd"]
    return [no_target("a flood's lines with `--rotate-compress`", zstd["ratio"], "× smaller",
                      f"{max(zstd['lost'].rounds):.0f} hits lost"),
            no_target("the tracer's CPU for each of them", zstd["cpu"] / plain["cpu"],
                      "× that without it", versus(zstd["cpu"], plain["cpu"]))]
