"""What it costs a launched command to be held to its end, by a pattern that never matches."""


import tracers
from figures import Figure, at_most, versus
from workbench import Sample, Word, Workbench, check, output_of, started

# The shell times its own work, which leaves out proctap's start and end.
TIMED = ('began=$EPOCHREALTIME; "$@" >/dev/null || exit; '
         'echo $((${EPOCHREALTIME/[.,]} - ${began/[.,]}))')
HEADERS = "stdio stdlib string unistd fcntl signal sys/mman sys/wait sys/epoll no/such".split()
FUNCTIONS = "fork mmap pipe2 strlcpy getrandom memfd_create no_such".split()


def _ratio(bench: Workbench, work: str, limit: float, *command: Word) -> Figure:
    argv = ["bash", "-c", TIMED, "bash", *command]

    def untraced() -> Sample:
        with started(*argv) as shell:
            microseconds = int(shell.read_line())
            shell.finish()
        return {"time": microseconds / 1e6}

    def held() -> Sample:
        with tracers.proctap(bench, "-m", "bench:never", "--", *argv) as tracer:
            microseconds = int(tracer.process.read_line())
            tracer.process.finish()
            check(tracer.written("exec") >= 2 and tracer.lines_with("--no-hold") == 0,
                  "the command was not held to its end")
        return {"time": microseconds / 1e6}

    untraced()  # fills the caches
    times = {way: result["time"] for way, result
             in bench.medians({"untraced": untraced, "held": held}, bench.long_rounds).items()}
    return at_most(work, times["held"] / times["untraced"], limit, "× the untraced time",
                   versus(times["held"], times["untraced"]))


def system_calls(bench: Workbench) -> list[Figure]:
    """a held `find`, which is full of system calls"""
    folders = ["/usr/include", "/usr/share"] * bench.count(3)
    return [_ratio(bench, "`find`, held to its end", 1.3, "find", *folders, "-size", "+1k")]


def configure(bench: Workbench) -> list[Figure]:
    """a held `configure` script, which is full of short processes"""
    folder = bench.folder / "configure"
    folder.mkdir()
    (folder / "config.h.in").touch()
    (folder / "configure.ac").write_text(
        "AC_INIT([bench], [1])\nAC_CONFIG_HEADERS([config.h])\nAC_PROG_CC\n"
        f"AC_CHECK_HEADERS([{' '.join(name + '.h' for name in HEADERS)}])\n"
        f"AC_CHECK_FUNCS([{' '.join(FUNCTIONS)}])\nAC_OUTPUT\n")
    output_of("env", "-C", folder, "autoconf")
    return [_ratio(bench, "a `configure` script, held to its end", 1.5,
                   "env", "-C", folder, "./configure")]
