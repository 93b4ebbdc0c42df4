"""Reading recordings: its speed, and that its memory follows the processes, not the events."""

import os
import re
import time
from functools import partial
from pathlib import Path
from typing import Iterator

import hits
import tracers
from figures import Figure, at_most, duration, mib, no_target, versus
from workbench import Sample, Word, Workbench, check, running, started

LINES = 10_000_000
PROCESSES = 1000
FLOOD_HITS = 2_000_000
READERS = ("show", "show --format json", "export --to perfetto", "export --to html")
COMMANDS = {
    "report --json": ("report", "--json"),
    "report --json --last 1h": ("report", "--json", "--last", "1h"),
    "export --to perfetto": ("export", "--to", "perfetto"),
    "export --to html": ("export", "--to", "html"),
}


def synthetic_lines(count: int) -> Iterator[str]:
    """PROCESSES execs, then markers and spans by turns. Ports and arguments keep changing, as
    they would have to for a table of them to grow without bound."""
    for seq in range(count):
        pid = 100 + seq % PROCESSES
        if seq < PROCESSES:
            kind, rest = "exec", f'"ppid":1,"exe":"/usr/bin/worker","argv":["worker","{pid}"]'
        elif seq % 2:
            kind, rest = "span", (f'"tid":{pid},"provider":"postgresql","name":"query",'
                                  f'"duration_ns":{seq % 99991},"args":{{"query":"SELECT {seq}"}}')
        else:
            kind, rest = "marker", (f'"tid":{pid},"provider":"erlang","name":"driver__outputv",'
                                    f'"args":{{"process":"<0.9.0>","port":"#Port<0.{seq // 8}>",'
                                    '"port_name":"tcp_inet","bytes":1}')
        yield (f'{{"type":"{kind}","seq":{seq},"time":"2026-01-01T00:00:00.000000000Z",'
               f'"boot_ns":{10**9 + seq * 1000},"pid":{pid},"proc_id":"{pid}-1","comm":"worker",'
               f"{rest}}}\n")


def measure(bench: Workbench, command: str, recording: Path, lines: int) -> Sample:
    """Its output is read from a pipe, to see that it has taken in every line."""
    peak = bench.folder / "peak"
    # The peak that wait4 gives for a child of this program would include Python's own.
    with started("/usr/bin/time", "-f", "%M", "-o", peak,
                 bench.proctap, *COMMANDS[command], recording) as process:
        assert process.popen.stdout
        if "perfetto" in command:
            taken = sum('"name":"query"' in line or '"name":"driver__outputv"' in line
                        or '"name":"exec"' in line for line in process.popen.stdout)
        else:
            total = re.search(r'"events":(\d+),"unknown_events"', process.popen.stdout.read())
            taken = int(total[1]) if total else 0
        process.finish()
        check(taken == lines, f"`{command}` took in {taken} of {lines} lines")
        return {"time": time.perf_counter() - process.began, "peak": int(peak.read_text()) * 1024}


def streaming(bench: Workbench) -> list[Figure]:
    """peak memory of report and export on 10 million lines (one round; minutes; no root)"""
    many = bench.count(LINES, least=20 * PROCESSES)
    results = []
    recording = bench.folder / "recording.jsonl"
    for lines in many // 10, many:
        with recording.open("w") as file:
            file.writelines(synthetic_lines(lines))
        results.append(bench.medians({command: partial(measure, bench, command, recording, lines)
                                      for command in COMMANDS}, rounds=1))
    recording.unlink()
    small, large = results
    return [at_most(f"peak memory of `{command}`: {many:,} lines against {many // 10:,}, of "
                    f"{PROCESSES:,} processes", large[command]["peak"] / small[command]["peak"],
                    1.25, "×", f"{mib(large[command]['peak'])} against "
                    f"{mib(small[command]['peak'])}; took {duration(large[command]['time'])}; "
                    "rounds: 1")
            for command in COMMANDS]


def timed(*argv: Word) -> tuple[float, str]:
    """Its wall time, and its output."""
    with started(*argv) as process:
        assert process.popen.stdout
        output = process.popen.stdout.read()
        process.finish()
        return time.perf_counter() - process.began, output


def reading(bench: Workbench) -> list[Figure]:
    """report, show and export on a flood's recording, against the time that the flood took"""
    count = bench.count(FLOOD_HITS)

    def write_and_read() -> Sample:
        with running(bench.build("hits.c"), "strings", 1) as target:
            with tracers.proctap(bench, "-p", target.pid,
                                 "-m", hits.SIGNATURES["strings"]) as tracer:
                times = {"writing": target.work(count)}
                tracer.stop()
                check(tracer.lost_of(count) == 0, "hits were lost, so there is less to read")
                times["report"], text = timed(bench.proctap, "report", tracer.path)
                check(bool(re.search(rf"^ *{count:,} .*bench:strings$", text, re.MULTILINE)),
                      f"`report` did not count {count} hits")
                for command in READERS:
                    times[command], _ = timed(bench.proctap, *command.split(), "-o", os.devnull,
                                              tracer.path)
                return times

    times = bench.medians({"flood": write_and_read}, bench.long_rounds)["flood"]
    writing, unit = times["writing"], "× the writing"

    def detail(command: str) -> str:
        return (f"{versus(times[command], writing)}; "
                f"{count / times[command] / 1e6:.1f} million lines a second")

    return [at_most(f"`report` on a flood of {count:,} hits", times["report"] / writing, 0.5, unit,
                    detail("report")),
            *(no_target(f"the same, `{command}`", times[command] / writing, unit, detail(command))
              for command in READERS)]
