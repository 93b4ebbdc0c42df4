"""What `report` and `export` say of deaths, failed execs, signals and titles."""

import base64
import json
import os
import random
import re
import subprocess

import pytest

from recording import (MS, NASTY, SECOND, Recording, frames, output_of, report_of, section, sender)

pytestmark = pytest.mark.host_only


def deaths_in(text):
    return text.split("\nDeaths\n")[1].split("\n\nRecorded ")[0]


def crash():
    """A VM under a flight recorder, whose NIF faults. The dump has its threads one by one."""
    recording = Recording()
    vm = recording.spawn(0, 10, ["beam.smp", "-sname", "shop"], env={"LANG": "C"})
    recording.about("signal", 4 * SECOND, vm, signal="SIGHUP",
                    sender=sender(recording.process(7, 0)))
    recording.add("dump", 5 * SECOND, trigger="crash", events=41, since=recording.time(SECOND))
    for tid in 11, 12:
        for n in range(tid - 11, 40, 2):
            recording.hit(SECOND + n * 100 * MS, vm, "erlang:driver__output", {"n": n}, tid=tid)
    recording.hit(5 * SECOND - MS, vm, "erlang:nif", {"mfa": "shop:pay/1"}, MS, tid=12,
                  unfinished=True)
    stack = frames("process_main",
                   dict(function="pay", file="/lib/shop.so", source="pay.c", line=9))
    recording.exit(5 * SECOND, vm, signal="SIGSEGV",
                   fault=dict(tid=12, code="SEGV_MAPERR", address="0x8", stack=stack))
    return recording.end(5 * SECOND)


def test_a_fault_comes_first_with_the_last_events_of_its_dump(proctap, tmp_path):
    path = crash().save(tmp_path / "a")
    assert output_of(proctap, "report", "--top", 3, path).startswith("""\
Nothing was lost.

Deaths
pid 10: beam.smp -sname shop
  It used memory that is not mapped (SIGSEGV, SEGV_MAPERR at 0x8) in pay+0x4
  (shop.so) at pay.c:9, on thread 12.
  That was at 2026-03-01T00:00:05.000Z, after 5.00s, and it dumped core.
  Stack:
    pay+0x4 (shop.so) at pay.c:9
    process_main+0x4 (shop)
  Last events, by thread and time before the end:
       11   200ms  erlang:driver__output n=38
       12   100ms  erlang:driver__output n=39
       12  1.00ms  erlang:nif mfa=shop:pay/1 unfinished after 1.00ms
  To run it again:
    (cd /src && env LANG=C /bin/beam.smp -sname shop)

Recorded   5.00s from 2026-03-01T00:00:00Z on example, 47 events
Processes  1, of which 1 failed; those that ended used 3.75s of CPU
Dumps      1 of the flight recorder, with 41 events
""")
    report = report_of(proctap, "--top", 12, path)
    assert [it["text"] for it in report["deaths"][0]["last_events"]][:3] == [
        "signal SIGHUP from sh (pid 7, /bin/sh, uid 1000)", "erlang:driver__output n=30",
        "erlang:driver__output n=31"]
    assert report["processes"][0]["fault"] == crash().lines[-2]["fault"]
    assert report["processes"][0]["duration_ns"] == 5 * SECOND


def test_a_real_fault_and_a_real_kill(proctap, root, workdir, unique_name):
    source = workdir / "till.c"
    source.write_text("int ring(long at) { return at ? *(int*)at : 0; }\n"
                      "int main(void) { return ring(0) + ring(8); }\n")
    till = workdir / unique_name
    subprocess.run(["gcc", "-O0", "-o", till, source], check=True)
    script = f'ulimit -c 0; ./{unique_name}; sh -c "kill -9 $$"'
    path = workdir / "a"
    traced = proctap.run("trace", "-o", path, "-F", f"{unique_name}:ring(at:int)", "--env", "SHOP",
                         "--", "sh", "-c", script, cwd=workdir, env={"SHOP": "a b"})
    assert traced.returncode == 128 + 9
    report = report_of(proctap, path)
    fault, kill = report["deaths"]
    assert re.match(r"used memory that is not mapped \(SIGSEGV, SEGV_MAPERR at 0x8\) in ring\+",
                    fault["cause"])
    assert [it["text"] for it in fault["last_events"]] == [
        f"{unique_name}:ring at=0", f"{unique_name}:ring at=8"]
    assert kill["cause"].startswith("was killed with SIGKILL by sh (pid ")
    assert report["processes"][1]["rerun"] == f"(cd {workdir} && env 'SHOP=a b' ./{unique_name})"


def test_each_cause_in_words(proctap, tmp_path):
    recording = Recording()
    script = {**recording.process(5, 0), "comm": "cleanup"}
    libc = [dict(function=name, file="/lib/libc.so.6") for name in ("abort", "raise")]
    ends = {
        "was killed with SIGKILL by cleanup (pid 5, /bin/cleanup, uid 1000)":
            ("SIGKILL", dict(killed_by=sender(script))),
        "was killed with SIGKILL by cleanup (outside this pid namespace, /bin/cleanup, uid 1000)":
            ("SIGKILL", dict(killed_by={**sender(script), "pid": 0, "proc_id": None})),
        "was killed by the kernel, since cgroup /shop ran out of memory":
            ("SIGKILL", dict(oom_killed=True, oom_cgroup="/shop")),
        "was killed by the kernel, since memory ran out; the recording names no cgroup":
            ("SIGKILL", dict(oom_killed=True)),
        "was killed with SIGTERM; the recording names no sender": ("SIGTERM", {}),
        "aborted (SIGABRT) in check+0x4 (shop)":
            ("SIGABRT", dict(fault=dict(tid=15, code="SI_TKILL", address=None,
                                        stack=frames("main", "check", *libc)))),
        "raised a signal itself (SIGSEGV) in main+0x4 (shop)":
            ("SIGSEGV", dict(fault=dict(tid=16, code="SI_TKILL", address=None,
                                        stack=frames("main", *libc)))),
    }
    for pid, (signal, fields) in enumerate(ends.values(), 10):
        recording.exit(pid * MS, recording.spawn(0, pid, [f"p{pid}"]), signal=signal, **fields)
    report = report_of(proctap, recording.end(SECOND).save(tmp_path / "a"))
    assert [it["cause"] for it in report["processes"]] == list(ends)
    assert [it["pid"] for it in report["deaths"]] == [12, 13, 15, 16, 10, 11, 14]


def test_routine_ends_and_a_crash_loop_push_no_death_off_the_list(proctap, tmp_path):
    recording = Recording()
    vm = recording.spawn(0, 10, ["beam.smp"])
    for pid in range(100, 160, 4):
        for n, (name, signal, fields) in enumerate([
                ("inet_gethost", "SIGUSR1", {}), ("yes", "SIGPIPE", {}),
                ("worker", "SIGTERM", dict(killed_by=sender(vm))), ("plugin", "SIGSEGV", {})]):
            child = recording.spawn(pid * MS, pid + n, [name], vm)
            recording.exit(pid * MS + MS, child, signal=signal, **fields)
    recording.exit(SECOND, vm, signal="SIGKILL", killed_by=sender(recording.process(5, 0)))
    path = recording.end(SECOND).save(tmp_path / "a")
    text = output_of(proctap, "report", "--top", 2, path)
    assert re.findall("^pid .*", deaths_in(text), re.M) == ["pid 103: plugin", "pid 10: beam.smp"]
    assert "  14 more died like it: pid 107, 111, 115, 119, 123, ...\n" in text
    assert deaths_in(text).endswith("Not listed: 45 routine ends by a signal.")
    assert "61, of which 16 failed" in text
    assert [row.split()[0] for row in section(text, "Failures, earliest first")[:2]] == [
        "103", "107"]
    report = report_of(proctap, path)
    assert (report["routine_ends"], len(report["deaths"][0]["alike"])) == (45, 14)


def incidents():
    recording = Recording()
    make = recording.spawn(0, 10, ["make"])
    for pid, name, error in (11, "./gen", "EACCES"), (12, "nasm", "ENOENT"), (13, "nasm", "ENOENT"):
        child = recording.fork(pid * MS, pid, make)
        recording.about("exec_failed", pid * MS + 1, child, filename=name, argv=[name, "-v"],
                        cwd="/src", error=error)
        recording.exit(pid * MS + 2, child, code=127)
    for at in 20, 21:
        recording.about("signal", at * MS, make, signal="SIGHUP",
                        sender=sender(recording.process(5, 0)))
    recording.about("signal", 22 * MS, make, signal="SIGALRM")
    return recording.end(SECOND)


def test_failed_execs_and_signals(proctap, tmp_path):
    path = incidents().save(tmp_path / "a")
    text = output_of(proctap, "report", path)
    assert section(text, "Failures, earliest first")[1].endswith(
        "exit 127 (make) cannot run nasm: ENOENT")
    rows = section(text, "Failed execs, latest first")
    assert rows[:2] == ["2 13 make ENOENT nasm", "1 11 make EACCES ./gen"]
    assert "CRLF" in " ".join(rows[2:])
    assert section(text, "Signals, latest first") == [
        "1 SIGALRM 10 make -", "2 SIGHUP 10 make sh (pid 5, /bin/sh, uid 1000)"]
    report = report_of(proctap, path)
    assert [(it["filename"], it["error"], it["count"], it["argv"], it["cwd"])
            for it in report["failed_execs"]][0] == ("nasm", "ENOENT", 2, ["nasm", "-v"], "/src")
    assert [it["sender"] and it["sender"]["pid"] for it in report["signals"]] == [None, 5]


def test_the_perfetto_export_has_them_and_the_cause_of_a_death(proctap, tmp_path):
    def entries(recording):
        trace = output_of(proctap, "export", "--to", "perfetto", recording.save(tmp_path / "a"))
        assert json.loads(trace)["otherData"]["loss"] == []
        return json.loads(trace)["traceEvents"]

    instants = [(it["name"], it["pid"], it["args"])
                for it in entries(incidents()) if it["ph"] == "i"]
    assert ("exec_failed", 11,
            dict(filename="./gen", error="EACCES", argv=["./gen", "-v"], cwd="/src")) in instants
    assert [(args["signal"], args.get("sender", {}).get("pid"))
            for name, pid, args in instants if name == "signal"] == [
        ("SIGHUP", 5), ("SIGHUP", 5), ("SIGALRM", None)]
    crashed = entries(crash())
    life, = (it for it in crashed if it["ph"] == "X" and it["cat"] == "process")
    assert life["dur"] == 5_000_000 and life["args"]["cause"].startswith("used memory")
    assert [it["args"] for it in crashed if it["name"] == "dump"] == [
        dict(trigger="crash", events=41)]
    assert sum(it["name"] == "driver__output" for it in crashed) == 40


def test_titles_and_their_padding(proctap, tmp_path):
    recording = Recording()
    server = recording.process(10, -SECOND)
    recording.present(0, server, ["postgres", "-D", "data"])
    recording.add("present", 0, **recording.process(11, -MS, server), uid=0, exe="/bin/postgres",
                  argv=["postgres: walwriter ", *[""] * 100], started=recording.time(-MS))
    backend = recording.fork(MS, 12, server)
    recording.about("title", 2 * MS, backend, title="postgres: authentication")
    recording.about("title", 3 * MS, backend, title="postgres: ann shop [local] idle  ")
    archiver = recording.fork(4 * MS, 13, server)
    recording.about("title", 5 * MS, archiver, title="postgres: archiver")
    recording.add("exec", 6 * MS, **archiver, uid=0, exe="/bin/cp", filename="/bin/cp",
                  argv=["cp", "", ""], cwd="/", cgroup="/")
    path = recording.end(SECOND).save(tmp_path / "a")
    processes = report_of(proctap, path)["processes"]
    commands = ["postgres -D data", "postgres: walwriter", "postgres: ann shop [local] idle",
                "cp '' ''"]
    assert [it["command"] for it in processes] == commands
    assert (processes[1]["argv"], processes[1]["rerun"]) == (["postgres: walwriter "], None)
    rows = section(output_of(proctap, "report", path), "Process tree")
    assert all(row.endswith(command) for row, command in zip(rows, commands, strict=True))


def test_a_death_with_hostile_text_stays_text(proctap, tmp_path):
    recording = Recording()
    process = recording.spawn(0, 10, [NASTY, NASTY], cwd=NASTY, env={NASTY: NASTY})
    evil = sender({**recording.process(5, 0), "comm": NASTY})
    recording.about("title", 1, process, title=NASTY)
    recording.about("signal", 2, process, signal="SIGHUP", sender=evil)
    recording.about("exec_failed", 3, process, filename=NASTY, argv=[], cwd=NASTY, error="ENOENT")
    recording.hit(4, process, "a:b", {NASTY: NASTY * 100})
    stack = frames(dict(function=NASTY, file=NASTY, source=NASTY))
    recording.exit(5, process, signal="SIGSEGV", killed_by=evil,
                   fault=dict(tid=10, code="SI_USER", address=None, stack=stack))
    text = output_of(proctap, "report", recording.end(MS).save(tmp_path / "a"))
    assert "To run it again" in text and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)


def test_the_command_that_runs_it_again_passes_any_bytes_unchanged(proctap, tmp_path):
    chance = random.Random(14)
    pieces = [b"'", b'"', b"\\", b"\n", b" ", b"$(touch hit)", b"`touch hit`", b"\xff", b"\x1b7",
              b"*", b"~", b"=", b"-", b"!", b"{a,b}", "é".encode(), b";touch hit;", b"a"]

    def noise():
        return b"".join(chance.choices(pieces, k=chance.randrange(5)))

    def spelled(value):
        return value.decode(errors="replace")

    def encoded(value):
        return base64.b64encode(value).decode()

    script = b'printf "%s\\0" "$(pwd -P && echo .)" "$V" "$@"'
    recording, expected = Recording(), []
    for pid in range(10, 50):
        folder = os.fsencode(tmp_path.resolve()) + b"/%d" % pid + noise()
        os.mkdir(folder)
        value, words = noise(), [noise() for _ in range(4)]
        argv = [chance.choice([b"sh", b"other name"]), b"-c", script, b"zero", *words]
        raw = {"argv": list(map(encoded, argv)), "cwd": encoded(folder), "env.V": encoded(value)}
        recording.spawn(0, pid, list(map(spelled, argv)), filename="/bin/sh", cwd=spelled(folder),
                        env={"V": spelled(value)}, raw=raw,
                        partial=dict.fromkeys(raw, "invalid_utf8"))
        expected.append([folder + b"\n.", value, *words, b""])
    processes = report_of(proctap, recording.end(MS).save(tmp_path / "a"))["processes"]
    for process, parts in zip(processes, expected, strict=True):
        assert process["rerun"].isprintable()
        printed = subprocess.check_output(["bash", "-c", process["rerun"]], cwd=tmp_path)
        assert printed.split(b"\0") == parts
    assert not list(tmp_path.rglob("hit"))


def test_what_was_cut_is_not_run_and_what_is_missing_is_said(proctap, tmp_path):
    recording = Recording()
    recording.spawn(0, 10, ["rm", "-r", "/src"], partial={"argv": "truncated"})
    recording.spawn(0, 11, ["psql"], env={"PGPASSWORD": "", "PGHOST": "db"},
                    partial={"env.PGPASSWORD": "redacted"})
    recording.present(0, recording.process(12, 0), ["server", "-v"])
    recording.spawn(0, 13, ["/bin/sh", "-e", "./configure", "--x"], filename="./configure")
    processes = report_of(proctap, recording.end(MS).save(tmp_path / "a"))["processes"]
    assert [(it["rerun"], it.get("rerun_notes")) for it in processes] == [
        (None, ["Its command line was cut; raise --max-argv."]),
        ("(cd /src && env PGHOST=db /bin/psql)",
         ["PGPASSWORD is left out: it was redacted or cut."]),
        ("/bin/server -v", ["Its folder was not recorded."]),
        ("(cd /src && /bin/sh -e ./configure --x)", None)]
