"""Results, and the tables that show them."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from series import Series
from tracers import bpftrace_command
from workbench import Result, Workbench, output_of


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    target: str = ""
    met: Optional[bool] = None  # None: there is no target


def at_most(work: str, value: float, limit: float, unit: str, detail: str = "") -> Figure:
    return Figure(work, _measured(value, unit, detail), f"≤ {limit:g}{unit}", value <= limit)


def at_least(work: str, value: float, limit: float, unit: str, detail: str = "") -> Figure:
    return Figure(work, _measured(value, unit, detail), f"≥ {limit:g}{unit}", value >= limit)


def no_target(work: str, value: float, unit: str, detail: str = "") -> Figure:
    return Figure(work, _measured(value, unit, detail))


def beside_bpftrace(work: str, ours: Result, theirs: Result) -> list[Figure]:
    return [no_target(f"{work}: {what}", ours[key] / theirs[key], "× bpftrace's",
                      versus(ours[key], theirs[key]))
            for key, what in (("cost", "the target's cost"), ("cpu", "the tracer's CPU"))]


def none_lost(work: str, lost: Series, detail: str) -> Figure:
    worst = max(lost.rounds)
    return Figure(work, f"**{worst:,.0f} lost** ({detail})", "none lost", worst == 0)


def _measured(value: float, unit: str, detail: str) -> str:
    text = f"**{value:.2f}{unit}**"
    if isinstance(value, Series) and len(value.rounds) > 1:
        text += " [{:.2f}–{:.2f}]".format(*value.middle_half())
    return text + (f" ({detail})" if detail else "")


def duration(seconds: float) -> str:
    for size, unit in (1, "s"), (1e-3, "ms"):
        if abs(seconds) >= size:
            return f"{seconds / size:.2f} {unit}"
    return f"{seconds * 1e6:.2f} µs"


def versus(first: float, second: float) -> str:
    return f"{duration(first)} against {duration(second)}"


def mib(size: float) -> str:
    return f"{size / 2**20:.1f} MiB"


def markdown(figures: list[Figure]) -> str:
    verdicts = {True: "met", False: "**not met**", None: ""}
    rows = [("Work", "Target", "Measured", "Result"), ("---",) * 4]
    rows += [(each.work, each.target, each.measured, verdicts[each.met]) for each in figures]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def conditions(bench: Workbench, load: float, seconds: float) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    tools = [str(bench.proctap)]
    if bpftrace_command.cache_info().currsize:  # a row has used it
        tools.append(bpftrace_command())
    scaled = "" if bench.scale == 1 else f" --scale {bench.scale:g}"
    return (f"{' and '.join(output_of(tool, '--version').splitlines()[0] for tool in tools)} ran "
            f"on Linux {platform.release().partition('-')[0]}, with {len(os.sched_getaffinity(0))} "
            f"cores of {model[1] if model else platform.machine()} and {memory / 2**30:.0f} GiB.\n"
            f"The run had `--rounds {bench.rounds}{scaled}`, began at a load average of "
            f"{load:.2f}, and took {seconds / 60:.1f} minutes.\n")
