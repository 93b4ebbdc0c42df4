"""A real PostgreSQL: what the span of a statement adds to it."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tracers
from figures import Figure, duration, no_target, versus
from workbench import Sample, Word, Workbench, check, output_of, running

BIN = Path("/usr/lib/postgresql/15/bin")
STATEMENTS = 10_000
MARKERS = re.compile(r"postgresql:(statement__status|query__(execute__)?(start|done)"
                     r"|lock__wait__(start|done)|transaction__(commit|abort))")


def _as_nobody(folder: Path, program: str, *words: Word) -> str:
    return output_of("env", "-C", folder, "runuser", "-u", "nobody", "--", BIN / program, *words)


@contextlib.contextmanager
def _server() -> Iterator[Path]:
    """The folder of a private copy, which listens only on a socket there."""
    with tempfile.TemporaryDirectory(prefix="proctap-") as name:
        folder = Path(name)
        shutil.chown(folder, "nobody")
        shutil.copy(BIN / "postgres", folder)
        (folder / "script").write_text("select 1\n")
        _as_nobody(folder, "initdb", "--no-sync", "--no-locale", "--auth=trust", "data")
        _as_nobody(folder, "pg_ctl", "start", "-sD", "data", "-l", "log", "-p", folder / "postgres",
                   "-o", f"-k {folder} -c listen_addresses=")
        try:
            yield folder
        finally:
            _as_nobody(folder, "pg_ctl", "stop", "-sD", "data")


def statement(bench: Workbench) -> list[Figure]:
    """postgresql:statement for a prepared `select 1`, beside an empty program on its markers"""
    count = bench.count(STATEMENTS)
    with _server() as folder:
        postmaster = (folder / "data/postmaster.pid").read_text().split()[0]

        def untraced() -> Sample:
            printed = _as_nobody(folder, "pgbench", "-h", folder, "-n", "-M", "prepared",
                                 "-t", count, "-f", "script", "postgres")
            rate = re.search(r"tps = ([\d.]+)", printed)
            assert rate
            return {"time": 1 / float(rate[1])}

        def on_floor() -> Sample:
            sites = [f"{site.offset}:{site.semaphore}"
                     for site in tracers.sites_in(folder / "postgres")
                     if MARKERS.fullmatch(site.name)]
            with running(bench.build("floor.c", "-lbpf"), folder / "postgres", 0, *sites):
                return untraced()

        def on_proctap() -> Sample:
            with tracers.proctap(bench, "-p", postmaster, "-f",
                                 "-m", "postgresql:statement") as tracer:
                sample = untraced()
                tracer.stop()
                check(tracer.written("span") == count, "the spans are not those that pgbench ran")
                return sample

        results = bench.medians({"untraced": untraced, "floor": on_floor, "proctap": on_proctap})
    plain, floor, ours = (results[way]["time"] for way in ("untraced", "floor", "proctap"))
    return [no_target("a prepared `select 1` under `postgresql:statement`", ours / floor,
                      "× the latency under an empty program",
                      f"{versus(ours, floor)}; {duration(plain)} untraced")]
