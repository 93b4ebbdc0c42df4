"""Who has breakpoints: --scope, forked children, and reloads that change the scope."""

import json
import signal
from pathlib import Path

import pytest

from harness import wait_until

TICK = ["-m", "test:tick(n:int)"]


def test_process_scope_spares_a_process_on_the_same_file(proctap, programs, marker, target):
    trace = proctap.trace("-p", target.pid, "-f", "--scope", "process", *TICK)
    assert (programs.start(marker).ask("semaphore"), target.ask("semaphore")) == ("0", "1")
    assert set(trace.stop().of("attach").values("scope")) == {"process"}


def test_process_scope_arms_a_new_process_late(proctap, programs, marker):
    trace = proctap.trace("--exe", marker, "--scope", "process", *TICK)
    process = programs.start(marker)
    assert trace.wait_for("attach", pid=process.pid)["late_ns"] > 0
    process.ask("tick 2")
    events = trace.stop()
    assert len(events.of("marker")) == 2 and events.one("gap")["pid"] == process.pid


def test_file_scope_on_request(proctap, programs, marker, target):
    trace = proctap.trace("-p", target.pid, "--scope", "file", *TICK)
    bystander = programs.start(marker)
    assert bystander.ask("semaphore") == "1"
    for each in (bystander, target):
        each.ask("tick 1")
    assert trace.stop().of("marker").values("pid") == [target.pid]


@pytest.mark.parametrize("scope, warns", [("file", True), ("process", False)])
def test_a_program_that_is_known_to_copy_its_code(proctap, programs, marker, scope, warns):
    process = programs.start(programs.copy(marker, "php-fpm8.2"))
    events = proctap.trace("-p", process.pid, "--scope", scope, *TICK).stop()
    assert bool(events.of("warning", lambda e: "huge_code_pages" in e["cause"])) == warns


@pytest.mark.kernel
@pytest.mark.parametrize("links", ["auto", "perf"])
@pytest.mark.parametrize("forks", [1, 2], ids=["child", "daemon"])
def test_a_forked_child_is_cleaned(proctap, programs, links, forks):
    program = programs.build("forks.c", text="""
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        #include "markers.h"
        SEMAPHORE(test, tick);
        __attribute__((noinline)) static void tick(void) { FIRE(test, tick, 0); }
        int main(int argc, char** argv) {
          char code[32];
          memcpy(code, tick, sizeof(code));
          dprintf(1, "ready\\n");
          getchar();
          if (fork()) {
            while (getchar() != EOF) tick();
            return 0;
          }
          if (atoi(argv[argc - 1]) == 2 && fork()) return 0;
          while (test_tick_semaphore || memcmp(code, tick, sizeof(code))) usleep(1000);
          dprintf(1, "clean\\n");
        }""")
    parent = programs.start(program, forks)
    trace = proctap.trace("-p", parent.pid, "--link-type", links, *TICK)
    assert parent.ask("") == "clean"
    parent.send("")
    parent.finish()
    assert trace.end().of("marker").values("pid") == [parent.pid]


def collector(proctap, config, **options):
    def configure(**keys):
        config.write_text("".join(f"{key} = {json.dumps(value, default=str)}\n"
                                  for key, value in keys.items()))

    def reload(**keys):
        configure(**keys)
        trace.signal(signal.SIGHUP)

    configure(**options.pop("keys"))
    trace = proctap.trace("--config", config, command="collect", **options)
    return trace, reload


def test_a_reload_to_all_processes_makes_one_link(proctap, programs, marker, workdir,
                                                  pid_namespace):
    first, *others = (programs.start(marker, inside=pid_namespace) for _ in range(6))
    common = dict(marker=TICK[1:], binary=[marker])
    trace, reload = collector(proctap, workdir / "config", inside=pid_namespace,
                              keys=dict(common, pid=[first.ns_pid]))
    reload(**common, all=True)
    trace.wait_for("attach", scope="file")
    others[0].ask("tick 1")
    events = trace.stop()
    assert events.of("attach").values("scope") == ["process", "file"]
    assert len(events.of("marker")) == 1 and not events.of("gap")


def test_a_reload_to_no_markers_lets_go_of_the_files(proctap, marker, target, workdir):
    trace, reload = collector(proctap, workdir / "config", keys=dict(exe=[marker.name],
                                                                     marker=TICK[1:]))
    reload(exe=[marker.name])

    def is_open():
        return any(each.resolve() == marker for each in Path(f"/proc/{trace.pid}/fd").iterdir())

    wait_until(lambda: not is_open(), "the file to be closed")
    assert target.ask("semaphore") == "0"
