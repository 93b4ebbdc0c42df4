"""`proctap collect` as a service: configuration, reloads, sd_notify, capabilities and doctor."""

import json
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from harness import EMULATED, REPO, kernel_at_least, parse_events, process_status, wait_until
from harness.service import Manager

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
CAP_SYS_ADMIN = 21


def test_check_validates_and_touches_nothing(proctap, workdir):
    config, output = workdir / "proctap.toml", workdir / "events.jsonl"
    config.write_bytes(f'\ufeffexe = "x"\r\nring-size = "8MiB"\r\noutput = "{output}"\r\n'.encode())
    run = proctap.run("collect", "--config", config, "--check")
    assert (run.returncode, run.stdout, run.stderr) == (0, f"{config} is valid\n", "")
    assert not output.exists()


@pytest.mark.parametrize("line, words", [
    ('markers = "a"', "did you mean 'marker'?"),
    ('ring-size = "lots"', "'lots' is not a size"),
    ('marker = ["fine", "a(b:quux)"]', "quux"),
    ('rotate-size = "1M"', "--output"),
])
def test_check_names_the_line(proctap, workdir, line, words):
    config = workdir / "proctap.toml"
    config.write_text(f'# a comment\nexe = "x"\n{line}\nthreads = true\n')
    run = proctap.run("collect", "--config", config, "--check")
    assert run.returncode == 2
    assert run.stderr.startswith(f"proctap: {config}:3: ")
    assert words in run.stderr


def test_the_default_configuration_traces_nothing_and_its_examples_are_valid(proctap, workdir):
    default = REPO / "packaging/proctap.toml"
    run = proctap.run("collect", "--config", default, "--check")
    assert run.returncode == 0
    assert "nothing is traced" in run.stderr
    edited = workdir / "proctap.toml"
    # Its cgroup is an example, and not on this host.
    edited.write_text(re.sub(r"^#(?!cgroup)(?=[a-z])", "", default.read_text(), flags=re.M))
    run = proctap.run("collect", "--config", edited, "--check")
    assert (run.returncode, run.stderr) == (0, "")


def test_trace_reads_a_configuration_too(proctap, marker, workdir):
    config = workdir / "proctap.toml"
    config.write_text('marker = "test:text"\nevents = ["marker"]\n')
    events = proctap.record("--config", config, "-m", "test:tick", "--", marker, "tick 2", "text a")
    assert events.of("marker").values("name") == ["tick", "tick"]
    assert not events.of("exec")


def test_ready_comes_after_arming_and_stopping_before_the_end(service, target):
    assert service.start(pid=target.pid, marker="test:tick") == "collecting"
    target.ask("tick 3")
    assert len(service.stop().of("marker")) == 3
    assert service.manager.next() == {"STOPPING": "1"}


def test_the_watchdog_is_fed_over_an_abstract_socket(service, unique_name):
    service.manager = Manager(f"@{unique_name}")
    service.configure()
    service.proctap.start("collect", "--config", service.config,
                          env={**service.manager.env, "WATCHDOG_USEC": "300000"})
    messages = [service.manager.next() for _ in range(4)]
    assert messages.count({"WATCHDOG": "1"}) == 3


def test_a_collector_outlives_its_targets_and_appends(service, programs, marker):
    for run in (1, 2):
        target = programs.start(marker)
        service.start(pid=target.pid, exe=marker, marker="test:tick")
        target.finish()
        service.process.until(lambda: service.output.read_text().count('"exit"') >= run, "exit")
        subprocess.run([marker, "tick 1"], check=True)
        service.process.signal(signal.SIGTERM)
        assert service.process.wait() == 0
        assert "STOPPING" in service.manager.next()
    events = parse_events(service.output.read_bytes())
    assert [len(events.of(kind)) for kind in ("start", "marker", "summary")] == [2, 2, 2]


@pytest.mark.host_only
@pytest.mark.no_sanitizer
def test_a_collector_gives_back_the_memory_that_a_backlog_of_processes_took(service, marker):
    def exits():
        return service.output.read_bytes().count(b'{"type":"exit"')

    def stall(processes, hits):
        expected = exits() + processes
        service.process.freeze()
        for _ in range(processes):
            subprocess.run([marker, f"record {hits}"], check=True)
        service.process.thaw()
        wait_until(lambda: exits() == expected, "the backlog to be written")

    service.start(exe=marker, marker="test:record")
    stall(1, 1)
    idle = service.process.heap_kb()
    # The output's buffers stay allocated, so the processes then take memory at the heap's end.
    for processes, hits in [(1, 20000), (500, 1), (1000, 1), (1500, 1)]:
        stall(processes, hits)
        wait_until(lambda: service.process.heap_kb() - idle < 704, "the memory to be given back")
    service.stop()


def test_a_reload_brings_and_takes_targets_and_markers(service, target, marker):
    assert service.start().startswith("idle")
    assert service.reload(exe=marker, marker="test:tick") == "collecting"
    target.ask("tick 2")
    service.reload(exe=marker, marker="test:text")
    wait_until(lambda: target.ask("semaphore") == "0", "the old marker to be disarmed")
    target.ask("text kept")
    assert service.reload().startswith("idle")
    target.ask("text unseen")
    events = service.stop()
    assert events.of("marker").values("args.arg1")[:2] == [0, 1]
    assert events.of("marker").values("name") == ["tick", "tick", "text"]
    assert events.one("untracked")["pid"] == target.pid


@pytest.mark.kernel
@pytest.mark.parametrize("selector", ["pid", "exe"])
def test_reloads_under_load_lose_no_hit_and_double_none(service, target, marker, selector):
    keys = {selector: {"pid": target.pid, "exe": marker}[selector]}
    service.start(marker="test:tick", **keys)
    done = threading.Event()
    bursts = []
    # Under emulation a gap would be long, and each line is slow to check.
    size, pause = (2, 0.01) if EMULATED else (25, 0.0005)

    def load():
        while not done.wait(pause):
            bursts.append(target.ask(f"tick {size}"))

    thread = threading.Thread(target=load)
    thread.start()
    try:
        for markers in (["test:t*"], ["test:record", "test:tick"], ["tick(n:int)"], ["tick"]) * 2:
            before = len(bursts)
            wait_until(lambda: len(bursts) > before, "the load")
            assert service.reload(marker=markers, **keys) == "collecting"
    finally:
        done.set()
        thread.join()
    ticks = [value for event in service.stop().of("marker") for value in event["args"].values()]
    assert ticks == list(range(size)) * len(bursts) != []


@pytest.mark.parametrize("mistake, words", [
    ({"markr": "test:text"}, "proctap.toml:3: unknown key 'markr'"),
    ({"marker": "test:text", "output": "/nonexistent/events"}, "/nonexistent/events"),
    ({"marker": "test:text", "binary": str(REPO / "LICENSE")}, "LICENSE"),
    ({"marker": "test:text", "ring_size": "1M"}, "ring-size cannot change in a reload"),
])
def test_a_bad_configuration_leaves_the_old_one_running(service, target, marker, mistake, words):
    service.start(exe=marker, marker="test:tick")
    rotated = service.output.rename(service.output.with_suffix(".old"))
    assert words in service.reload(exe=marker, **mistake)
    service.process.until(lambda: "the old configuration still holds" in service.process.stderr,
                          "the message")
    target.ask("tick 4")
    target.ask("text unseen")
    assert service.stop(rotated, service.output).of("marker").values("name") == ["tick"] * 4


def test_a_refused_reload_leaves_no_event_in_the_output_that_it_named(service, target, marker):
    service.start(exe=marker, marker="test:tick")
    other = service.output.with_name("other.jsonl")
    for _ in range(20):
        target.send("tick 100")
        assert "cannot change" in service.reload(exe=marker, output=other, stack=True,
                                                 marker="test:tick")
        target.read_line()
    assert len(service.stop().of("marker")) == 2000
    assert other.read_bytes() == b""


def test_a_reload_changes_what_is_kept_secret_and_the_rate_limit(service, target, marker):
    keys = {"exe": marker, "marker": "test:tick"}
    service.start(**keys)
    for more in ({}, {"redact_arg": "text"}, {"no_argv": True, "rate_limit": 10}):
        service.reload(**keys, **more)
        subprocess.run([marker, "tick 100", "text", "text secret"], check=True)
    events = service.stop()
    shown, redacted, hidden = events.of("exec")
    assert shown["argv"][-1] == "text secret"
    assert "secret" not in str(redacted) and redacted["partial"] == {"argv": "redacted"}
    assert hidden["argv"] is None
    assert len(events.of("marker", pid=redacted["pid"])) == 100
    limited = len(events.of("marker", pid=hidden["pid"]))
    assert 10 <= limited < 100 == limited + events.summary["lost"]


@pytest.mark.parametrize("change, repeated", [
    ({}, True), ({"no_argv": True}, False), ({"redact_arg": "-p"}, False),
    ({"no_redact": False}, False)])
def test_a_new_file_repeats_no_command_line_that_may_now_be_secret(service, target, marker, change,
                                                                   repeated):
    keys = {"exe": marker, "no_redact": True}
    service.start(**keys)
    rotated = service.output.rename(service.output.with_suffix(".old"))
    assert service.reload(**keys | change) == "collecting"
    service.stop(rotated, service.output)
    present = parse_events(service.output.read_bytes()).one("present", repeat=True)
    assert present["argv"] == ([str(marker)] if repeated else None)


def test_a_hangup_reopens_the_output_and_flags_still_win(service, target, marker):
    service.start("-m", "test:tick", exe=marker)
    rotated = service.output.rename(service.output.with_suffix(".old"))
    service.reload(exe=marker, marker="test:text")
    target.ask("tick 1")
    service.stop(rotated, service.output)
    fresh = parse_events(service.output.read_bytes())
    assert fresh[0]["type"] == "start"
    assert fresh.one("present", repeat=True)["pid"] == target.pid
    assert fresh.one("marker")["name"] == "tick"


def only(capabilities):
    return ",".join(["-all", *(f"+{name}" for name in capabilities)])


def unit_capabilities():
    unit = (REPO / "packaging/proctap.service.in").read_text()
    return re.findall(r"CAP_(\w+)", "".join(re.findall(r"^CapabilityB.*\n", unit, re.M)))


def as_the_unit(without=None):
    kept = (name.lower() for name in unit_capabilities() if name != without)
    return ["setpriv", f"--bounding-set={only(kept)}"]


@pytest.fixture
def stranger(root, programs, marker):
    """Another user's process, whose program is private and deleted."""
    marker.chmod(0o700)
    os.chown(marker, 65534, 65534)
    started = programs.start(*NOBODY, marker)
    marker.unlink()
    return started


def test_the_manual_explains_each_capability_of_the_unit():
    manual = (REPO / "docs/collector.md").read_text()
    assert re.findall(r"^\| `CAP_(\w+)` \|", manual, re.M) == unit_capabilities()


@pytest.mark.host_only
@pytest.mark.parametrize("capability", ["SYS_PTRACE", "DAC_READ_SEARCH"])
def test_without_a_capability_the_unread_program_is_named(proctap, stranger, marker, capability):
    run = proctap.run("trace", "-p", stranger.pid, "-m", "test:tick", "--duration", "1ms",
                      via=as_the_unit(without=capability))
    assert run.returncode == 1
    assert marker.name in run.stderr and f"CAP_{capability}" in run.stderr


@pytest.mark.kernel
def test_the_units_capabilities_suffice_and_the_needless_one_is_dropped(service, stranger):
    service.start(pid=stranger.pid, marker="test:tick", via=as_the_unit())
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    kept = int(process_status(service.process.pid)["CapPrm"], 16) >> CAP_SYS_ADMIN & 1
    assert kept == (paranoia > 2 or not kernel_at_least(6, 6))
    stranger.ask("tick 2")
    assert len(service.stop().of("marker")) == 2


@pytest.mark.host_only
def test_two_capabilities_suffice_for_a_users_own_processes(root, proctap, programs, marker):
    proctap.path = programs.copy(proctap.path)
    target = programs.start(*NOBODY, marker)
    two = only(["bpf", "perfmon"])
    trace = proctap.trace("-p", target.pid, "-m", "test:tick", command="collect",
                          via=[*NOBODY, f"--inh-caps={two}", f"--ambient-caps={two}"])
    target.ask("tick 2")
    assert len(trace.stop().of("marker")) == 2


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("words", [["collect", "--config"], ["trace", "--config"], ["report"],
                                   ["list"], ["export", "--to", "html"]])
def test_file_capabilities_open_no_file_for_their_user(root, proctap, programs, workdir, words):
    proctap.path = programs.copy(proctap.path)
    subprocess.run(["setcap", "cap_bpf,cap_perfmon,cap_dac_read_search+ep", proctap.path],
                   check=True)
    secret = workdir / "secret"
    secret.touch(0o600)
    run = proctap.run(*words, secret, via=NOBODY)
    assert run.returncode != 0
    assert "Permission denied" in run.stderr


@pytest.mark.kernel
def test_doctor_says_what_works(root, proctap):
    run = proctap.run("doctor", "--json")
    report = json.loads(run.stdout)
    assert (run.returncode, report["ok"]) == (0, True)
    names = [check["name"] for check in report["checks"]]
    assert {"kernel", "btf", "capabilities", "lockdown", "link_type", "sleepable"} <= set(names)
    assert re.findall(r"^(?:ok|limited) +(\w+)", proctap.run("doctor").stdout, re.M) == names


def test_doctor_says_how_to_fix_what_does_not(root, proctap):
    run = proctap.run("doctor", "--json", via=["setpriv", "--bounding-set=-all"])
    report = json.loads(run.stdout)
    assert (run.returncode, report["ok"]) == (1, False)
    (check,) = (check for check in report["checks"] if check["name"] == "capabilities")
    assert check["verdict"] == "failed"
    assert "CAP_BPF" in check["detail"] and check["remedy"]
