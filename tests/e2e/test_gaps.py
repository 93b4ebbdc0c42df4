"""Each way in which a chosen site can be unarmed ends in hits, or in a gap with the true cause."""

import os
from pathlib import Path

import pytest

from faults import COUNTED, Ledger, PipedTrace, frozen, mount_overlay, no_more_descriptors
from harness import wait_until

TICK = ["-m", "test:tick(n:int)"]


@pytest.fixture
def ledger(workdir):
    return Ledger(workdir)


@pytest.fixture
def counted(programs, unique_name):
    return programs.build("counted.c", name=unique_name)


@pytest.fixture
def library(programs):
    return programs.library("counted.c", "-DLIBRARY")


def reasons(events):
    return set(events.of("gap").values("reason"))


def hit_until_written(trace, process, marker="program"):
    seen = len(trace.events.of("marker", name=marker))
    wait_until(lambda: process.ask("hit 1") and trace.events.of("marker", name=marker)[seen:],
               "a hit")


def leases_on(path):
    return [line for line in Path("/proc/locks").read_text().splitlines()
            if "LEASE" in line and f":{path.stat().st_ino} " in line]


def test_a_trace_that_misses_nothing_has_no_gap(proctap, programs, ledger, counted, library):
    trace = proctap.trace("--exe", counted, "--binary", library, *COUNTED)
    process = programs.start(counted, env=ledger.env)
    for command in ("hit 2", f"load {library}", "fork 2", "hit 2"):
        process.ask(command)
    events = trace.stop()
    assert not ledger.check(events) and not events.of("gap") and events.summary["gaps"] == 0


@pytest.mark.parametrize("selector", ["name", "path of a new file"])
def test_hits_before_a_late_arming(proctap, programs, ledger, counted, selector):
    trace = proctap.trace("--exe", counted.name if selector == "name" else counted, *COUNTED)
    with frozen(trace):
        programs.copy(counted, "staged").rename(counted)
        process = programs.start(counted, env=ledger.env)
        process.ask("hit 3")
    hit_until_written(trace, process)
    events = trace.stop()
    assert len(ledger.check(events)) >= 3 and reasons(events) == {"late"}


def test_a_library_that_is_gone_before_it_is_read(proctap, programs, ledger, counted, library):
    process = programs.start(counted, env=ledger.env)
    other = programs.library("plugin.c")
    trace = proctap.trace("-p", process.pid, "--wait", *COUNTED)
    with frozen(trace):
        for command in (f"load {library}", "hit 2", f"load {other}"):
            process.ask(command)
        library.unlink()
    assert trace.wait_for("gap")["file"] == str(library)
    events = trace.stop()
    assert len(ledger.check(events)) == 2 and reasons(events) == {"too_brief"}


def test_a_program_that_is_emptied_before_it_is_read(proctap, children, ledger, counted):
    trace = proctap.trace("--exe", counted.name, *COUNTED)
    with frozen(trace):
        children.start(counted, "hit 2", env=ledger.env).wait()
        counted.write_bytes(b"")
    events = trace.stop()
    assert len(ledger.check(events)) == 2 and reasons(events) == {"too_brief"}


@pytest.mark.parametrize("first", ["with markers", "without"])
def test_fresh_files_with_the_path_and_inode_of_an_old_one(
    proctap, programs, children, ledger, workdir, unique_name, first
):
    job = programs.build("counted.c", name="job")
    plain = programs.build("plain.c", text="int main(void) { return 0; }")
    (workdir / "jobs").mkdir()
    trace = proctap.trace("--exe", unique_name, *COUNTED)

    def start(program, *commands):
        script = f'mount -t tmpfs none jobs; cp {program} jobs/$0; exec jobs/$0 "$@"'
        return children.start("unshare", "--mount", "sh", "-c", script, unique_name, *commands,
                              cwd=workdir, env=ledger.env)

    start(job if first == "with markers" else plain).finish()
    trace.wait_for("exit")
    with frozen(trace):
        for _ in range(5):
            assert start(job, "hit 1").wait() == 0
    assert len(ledger.check(trace.stop())) == 5


@pytest.mark.parametrize("step", ["open", "link"])
def test_a_failure_for_a_while_is_tried_again(proctap, programs, ledger, counted, library, step):
    first, second = (programs.start(counted, env=ledger.env) for _ in range(2))
    if step == "link":
        first.ask(f"load {library}")
    trace = proctap.trace("-p", f"{first.pid},{second.pid}", "--wait", *COUNTED)
    with no_more_descriptors(trace):
        second.ask(f"load {library}")
        second.ask("hit 2")
        begun = trace.wait_for("gap", reason="refused", file=str(library), pid=second.pid)
    hit_until_written(trace, second, "library")
    events = trace.stop()
    assert "duration_ns" not in begun and "Too many open files" in begun["detail"]
    assert events.of("gap", id=begun["id"])[1]["duration_ns"] > 0
    assert len(ledger.check(events)) >= 2


def test_a_library_that_is_opened_for_writing(proctap, programs, ledger, counted, library):
    process = programs.start(counted, env=ledger.env)
    process.ask(f"load {library}")
    trace = proctap.trace("-p", process.pid, *COUNTED)
    with library.open("r+b"):
        process.ask("hit 2")
    hit_until_written(trace, process, "library")
    events = trace.stop()
    ledger.check(events)
    assert reasons(events) == {"replaced"}


def test_a_file_that_is_renamed_goes_by_its_new_name(proctap, programs, ledger, counted):
    trace = proctap.trace("--exe", counted.name, "--scope", "process", *COUNTED,
                          "--binary", staged := programs.copy(counted, "staged"))
    staged.rename(counted)
    programs.start(counted, env=ledger.env)
    assert trace.wait_for("gap")["file"] == str(counted)


@pytest.fixture
def overlay(programs, children, pid_namespace, workdir):
    """The path of a program on overlayfs, and the way to it from outside the namespace."""
    programs.build("counted.c", name="lower/program")
    return workdir / "merged/program", mount_overlay(children, pid_namespace, workdir) / "program"


@pytest.mark.kernel
@pytest.mark.parametrize("by", ["name", "path"])
def test_a_copy_up_during_a_trace(proctap, programs, ledger, pid_namespace, overlay, by):
    program, from_outside = overlay
    old = programs.start(program, env=ledger.env, inside=pid_namespace)
    trace = proctap.trace("--exe", program if by == "path" else program.name, *COUNTED,
                          inside=pid_namespace)
    from_outside.chmod(0o750)
    new = programs.start(program, env=ledger.env, inside=pid_namespace)
    trace.wait_for("attach", nth=2)
    for each in (old, new):
        each.ask("hit 2")
    assert not ledger.check(trace.stop())


@pytest.mark.kernel
def test_a_copy_up_before_a_trace(proctap, programs, ledger, pid_namespace, overlay):
    program, from_outside = overlay
    old = programs.start(program, env=ledger.env, inside=pid_namespace)
    from_outside.chmod(0o750)
    new = programs.start(program, env=ledger.env, inside=pid_namespace)
    trace = proctap.trace("--exe", program.name, *COUNTED, inside=pid_namespace)
    for each in (old, new):
        each.ask("hit 2")
    events = trace.stop()
    assert {hit.pid for hit in ledger.check(events)} == {old.ns_pid}
    assert reasons(events) == {"replaced"} and set(events.of("gap").values("pid")) == {old.ns_pid}


SEMAPHORE_IN_BSS = """
    #include "markers.h"
    volatile unsigned short test_tick_semaphore;
    SEMAPHORE(test, other);
    int main(void) {
      FIRE(test, tick, 0);
      FIRE(test, other, 0);
    }"""


@pytest.mark.parametrize("chosen, expected", [("tick", {"semaphore"}), ("other", set())])
def test_a_semaphore_in_bss_is_a_gap_if_it_is_chosen(proctap, programs, chosen, expected):
    program = programs.build("bss.c", text=SEMAPHORE_IN_BSS)
    assert reasons(proctap.record("-m", f"test:{chosen}", "--", program)) == expected


@pytest.mark.host_only
@pytest.mark.parametrize("flags", ["-fuse-ld=lld", "-fuse-ld=mold", "-fuse-ld=mold -Wl,-z,norelro"])
def test_a_semaphore_in_a_page_that_is_mapped_twice(proctap, programs, children, ledger, flags):
    program = programs.build("counted.c", *flags.split())
    trace = proctap.trace("--exe", program, *COUNTED)
    for _ in range(5):
        children.start(program, "hit 2", "fork 2", env=ledger.env).wait()
    ledger.check(trace.stop())
    ledger.path.write_text("")
    ledger.check(proctap.record(*COUNTED, "--", program, "hit 2", "fork 2", env=ledger.env))


@pytest.mark.host_only
@pytest.mark.parametrize("folder", ["merged", "plain"])
def test_such_a_library_is_loaded_again_while_no_file_can_be_opened(
        proctap, programs, children, ledger, counted, pid_namespace, workdir, folder):
    programs.build("counted.c", "-fuse-ld=lld", "-DLIBRARY", "-shared", "-fPIC", name="lower/a.so")
    mount_overlay(children, pid_namespace, workdir)
    plain = programs.copy(workdir / "lower/a.so", "plain/a.so")
    load = f"load {workdir}/{folder}/a.so"
    process = programs.start(counted, env=ledger.env, inside=pid_namespace)
    process.ask(load)
    trace = proctap.trace("--exe", counted, *COUNTED, inside=pid_namespace)
    hit_until_written(trace, process, "library")
    with no_more_descriptors(trace):
        plain.chmod(0o755)  # so that it has to be opened again
        process.ask(load)
        trace.wait_for("gap", reason="refused")
    hit_until_written(trace, process, "library")
    ledger.check(trace.stop())


@pytest.mark.host_only
def test_such_a_library_is_loaded_again_while_the_side_band_is_full(
        proctap, programs, ledger, counted, library):
    shadowed = programs.library("counted.c", "-fuse-ld=lld", "-DLIBRARY", name="libshadowed.so")
    process = programs.start(counted, env=ledger.env)
    os.sched_setaffinity(process.pid, {min(os.sched_getaffinity(0))})  # each CPU has a buffer
    process.ask(f"load {shadowed}")
    trace = proctap.trace("--exe", counted, *COUNTED)
    with frozen(trace):
        for path in [library] * 1500 + [shadowed]:
            process.ask(f"load {path}")
    trace.wait_for("gap", reason="unwatched")
    hit_until_written(trace, process, "library")
    ledger.check(trace.stop())


def test_a_second_copy_of_a_library(proctap, programs):
    plugin = programs.library("plugin.c")
    program = programs.build("twice.c", text="""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        int main(int argc, char** argv) {
          return !dlopen(argv[argc - 1], RTLD_NOW) || !dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW);
        }""")
    events = proctap.record("-m", "plugin:*", "--", program, plugin)
    assert len(events.of("marker")) == 2 or reasons(events) == {"semaphore"}


@pytest.mark.parametrize("part", ["step", "all"])
def test_code_that_was_copied_before_the_trace(proctap, programs, part):
    library = programs.library("moves.c", text="""
        #include <sys/sdt.h>
        __attribute__((section("movable"), aligned(4096)))
        void step(void) { STAP_PROBE(test, step); }
        asm(".pushsection movable,\\"ax\\"\\n.subsection 1\\n.balign 4096\\n.popsection");""")
    program = programs.build("mover.c", libraries=[library], text="""
        #define _GNU_SOURCE
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        void step(void);
        int main(int argc, char** argv) {
          char *start = (char*)step, *end = start + 4096, line[4096], *from, *to;
          FILE* maps = fopen("/proc/self/maps", "r");
          while (argv[argc - 1][0] == 'a' && fgets(line, sizeof(line), maps)) {
            sscanf(line, "%p-%p", &from, &to);
            if (from <= (char*)step && (char*)step < to) start = from, end = to;
          }
          void* copy = mmap(0, end - start, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(memcpy(copy, start, end - start), end - start, PROT_READ | PROT_EXEC);
          mremap(copy, end - start, end - start, MREMAP_MAYMOVE | MREMAP_FIXED, start);
          dprintf(1, "ready\\n");
          while (getchar() != EOF) step();
        }""")
    process = programs.start(program, part)
    trace = proctap.trace("-p", process.pid, "-m", "test:step")
    process.send("")
    assert process.finish() == 0
    events = trace.end()
    assert not events.of("marker") and reasons(events) == {"copied_code"}
    assert events.of("gap")[0]["file"] == str(library)


@pytest.mark.host_only
def test_code_that_is_writable(proctap, programs, ledger):
    program = programs.build("counted.c", "-static", "-fuse-ld=lld", "-Wl,--omagic")
    events = proctap.record(*COUNTED, "--", program, "hit 2", env=ledger.env)
    assert len(ledger.check(events)) == 2 and "refused" in reasons(events)


@pytest.mark.host_only
@pytest.mark.no_sanitizer  # too slow
def test_every_site_of_the_largest_file_is_armed(proctap, programs):
    sites = 65536
    program = programs.build("sites.c", text=f"""
        #include "raw_note.h"
        int main(void) {{
          asm volatile(".altmacro\\n.macro site n\\n" RAW_MARKER("m", "0", "-4@$\\\\n") ".endm\\n"
                       "i = 0\\n.rept {sites}\\nsite %i\\ni = i + 1\\n.endr\\n.noaltmacro\\n");
        }}""")
    events = proctap.record("-m", "test:m(n:int)", "--where", "n >= 0", "--stats", "1h", "--",
                            program)
    assert events.one("stats")["count"] == sites and not events.of("gap")


def test_a_full_table_of_targets(proctap, programs, ledger, counted):
    first = programs.start(counted, env=ledger.env)
    trace = proctap.trace("--exe", counted, "--max-targets", 1, *COUNTED)
    second = programs.start(counted, env=ledger.env)
    second.ask("hit 2")
    trace.wait_for("gap", reason="limit")
    first.finish()
    hit_until_written(trace, second)
    trace.wait_for("gap", lambda gap: "duration_ns" in gap, reason="limit")
    assert len(ledger.check(trace.stop())) >= 2


def test_a_childs_library_after_the_side_band_has_lost_it(proctap, programs, children, marker):
    plugin = programs.library("plugin.c")
    program = programs.build("floods.c", text="""
        #include <dlfcn.h>
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(int argc, char** argv) {
          dprintf(1, "ready\\n");
          if (getchar() && fork()) return pause();
          int file = open(argv[0], O_RDONLY);
          for (int i = 0; i < 9000; i++) munmap(mmap(0, 1, PROT_EXEC, MAP_PRIVATE, file, 0), 1);
          dprintf(1, "%p\\n", dlopen(argv[argc - 1], RTLD_NOW));
          pause();
        }""")
    parent = programs.start(program, plugin)
    trace = proctap.trace("-p", parent.pid, "-f", "-m", "plugin:fire")
    with frozen(trace):
        parent.ask("")
    trace.wait_for("attach", file=str(plugin))
    assert reasons(trace.stop()) == {"late", "unwatched"}


@pytest.mark.guest_only
def test_a_cpu_that_went_offline_and_came_back(proctap, programs, ledger, counted, library):
    process = programs.start(counted, env=ledger.env)
    trace = proctap.trace("-p", process.pid, "--wait", *COUNTED)
    for state in "01":
        Path("/sys/devices/system/cpu/cpu1/online").write_text(state)
    os.sched_setaffinity(process.pid, {1})
    process.ask(f"load {library}")
    hit_until_written(trace, process, "library")
    trace.wait_for("gap", reason="unwatched")
    later = programs.copy(library, "liblater.so")
    process.ask(f"load {later}")
    trace.wait_for("attach", file=str(later))
    ledger.check(trace.stop())


@pytest.mark.host_only
def test_a_flood_of_gaps_is_merged_and_still_covers_all(proctap, children, ledger, counted):
    trace = proctap.trace("--exe", counted, "--scope", "process", *COUNTED)
    with frozen(trace):
        assert children.start(counted, *["fork 1"] * 3000, env=ledger.env).wait() == 0
    events = trace.stop()
    assert len(ledger.check(events)) == 3000 <= events.summary["gaps"]
    assert len(events.of("gap")) < 2000


def test_a_warning_is_in_the_stream(proctap, marker):
    warning = proctap.record("-m", "test:never", "--", marker, "exit 0").one("warning")
    assert "test:never" in warning["cause"] and warning["hint"]


def test_times_in_a_time_namespace(proctap, marker):
    events = proctap.record("-m", "test:first", "--", marker, "exit 0",
                            via=["unshare", "--time", "--fork", "--boottime", "86400"])
    kinds = ("start", "ready", "marker", "exit", "summary")
    times = [events.one(kind)["boot_ns"] for kind in kinds]
    assert times == sorted(times) and events.one("exit")["duration_ns"] == times[3] - times[1]


@pytest.mark.parametrize("stack", [[], ["--stack", "--ring-size", "64M"]], ids=["plain", "stack"])
def test_a_stalled_reader_holds_up_no_file(proctap, programs, children, ledger, counted, library,
                                           stack):
    process = programs.start(counted, env=ledger.env)
    process.ask(f"load {library}")
    trace = PipedTrace(proctap, children, "-p", process.pid, *COUNTED, *stack)
    trace.reader.freeze()
    process.ask("hit 6000")
    library.open("r+b").close()
    wait_until(lambda: leases_on(library), "the library to be armed again")
    process.ask(f"load {programs.copy(library, 'libother.so')}")
    wait_until(lambda: not leases_on(library), "the library to be released")
    process.finish()
    wait_until(lambda: not leases_on(counted), "the program to be released")
    assert not ledger.check(trace.end())


def test_a_stalled_reader_holds_up_no_exec(proctap, programs, children, target, marker):
    trace = PipedTrace(proctap, children, "-p", target.pid, "-m", "test:tick")
    trace.reader.freeze()
    for name in ("second", "third"):
        program = programs.copy(marker, name)
        target.ask("tick 20000")
        target.ask(f"exec {program}")
        wait_until(lambda: leases_on(program), f"the {name} program to be armed")
    trace.stop()


def test_a_stalled_reader_holds_up_no_childs_library(proctap, programs, children, library):
    program = programs.build("forks.c", text="""
        #include <dlfcn.h>
        #include <stdio.h>
        #include <sys/sdt.h>
        #include <unistd.h>
        int main(int argc, char** argv) {
          dprintf(1, "ready\\n");
          getchar();
          for (int i = 0; i < 20000; i++) STAP_PROBE1(test, program, i);
          if (!fork()) dlopen(argv[argc - 1], RTLD_NOW);
          pause();
        }""")
    parent = programs.start(program, library)
    trace = PipedTrace(proctap, children, "-p", parent.pid, "-f", *COUNTED)
    trace.reader.freeze()
    parent.send("")
    wait_until(lambda: leases_on(library), "the library to be armed")
    trace.stop()


def test_the_last_statistics_wait_for_a_slow_reader(proctap, children, target, marker):
    trace = PipedTrace(proctap, children, "-p", target.pid, *TICK, "--stats", "1h", "--by", "n",
                       "--max-keys", 20000)
    trace.reader.freeze()
    target.ask("tick 20000")
    target.finish()
    wait_until(lambda: not leases_on(marker), "the trace to end")
    assert sorted(map(int, trace.end().of("stats").values("key"))) == list(range(20000))
