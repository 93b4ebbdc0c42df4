"""Metrics, container ids and the examples that feed other people's pipelines."""

import json
import os
import secrets
import socket
import stat
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import REPO, need
from recordings import account, collect, contents, read_run, rotated_files, stop

pytestmark = [pytest.mark.host_only, pytest.mark.usefixtures("root")]

EXAMPLES = REPO / "examples/fleet"
TICKS = 'proctap_marker_hits_total{provider="test",name="tick",outcome="%s"}'
WORK = '{provider="test",name="work"%s}'


def samples(path):
    rows = (line.rsplit(" ", 1) for line in contents(path).decode().splitlines() if line[0] != "#")
    return {name: float(value) for name, value in rows}


def checked_samples(path):
    check = subprocess.run([need("promtool"), "check", "metrics"], input=path.read_bytes(),
                           capture_output=True)
    assert (check.returncode, check.stderr) == (0, b"")
    return samples(path)


def test_metrics_are_live_and_end_equal_to_the_summary(proctap, target, workdir):
    path = workdir / "proctap.prom"
    trace = proctap.trace("-p", target.pid, "-m", "test:tick", "--rate-limit", 100,
                          "--ring-size", "1M", "--metrics-file", path, command="collect",
                          umask=0o77)
    target.ask("tick 1000")
    trace.until(lambda: samples(path).get(TICKS % "lost"), "live metrics")
    live = checked_samples(path)
    assert (live["proctap_targets"], live["proctap_armed_sites"]) == (1, 1)
    assert live["proctap_ring_peak_bytes"] <= live["proctap_ring_size_bytes"] == 1 << 20

    with path.open("rb") as earlier:
        text = earlier.read()
        target.ask("tick 1000")
        events = trace.stop()
        assert os.pread(earlier.fileno(), 1 << 20, 0) == text, "it was rewritten in place"
    lost = account(events, 2000)
    last = checked_samples(path)
    assert last[TICKS % "written"] == last['proctap_events_total{type="marker"}'] == 2000 - lost
    assert last[TICKS % "lost"] == last['proctap_lost_events_total{stage="rate_limit"}'] == lost
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
    assert list(workdir.glob("proctap.prom*")) == [path]


def test_metrics_tell_of_an_output_that_is_stuck(proctap, target, workdir):
    path = workdir / "proctap.prom"
    child = proctap.start("collect", "-p", target.pid, "-m", "test:tick", "--ring-size", "1M",
                          "--metrics-file", path, stdout=subprocess.PIPE)

    def loses():
        target.ask("tick 2000")
        return samples(path).get('proctap_lost_events_total{stage="output"}')

    child.until(loses, "loss in the metrics")
    assert samples(path)["proctap_output_buffered_bytes"] > 1 << 20


@pytest.mark.parametrize("mode", [["--spans"], ["--spans", "--stats", "100ms"]], ids=" ".join)
def test_span_histograms(proctap, marker, workdir, mode):
    path = workdir / "proctap.prom"
    events = proctap.record("-m", "test:work__*", *mode, "--metrics-file", path, "--", marker,
                            *["start 1", "sleep 20", "done 1"] * 8, "start 2")
    last = checked_samples(path)
    name = "proctap_span_duration_seconds"
    assert last[name + "_bucket" + WORK % ',le="0.016777216"'] == 0
    assert last[name + "_bucket" + WORK % ',le="68.719476736"'] == 8
    assert last[name + "_count" + WORK % ""] == 8
    assert last["proctap_spans_unfinished_total" + WORK % ""] == 1
    durations = events.of("span", lambda span: "unfinished" not in span).values("duration_ns")
    total_ns = sum(durations) + sum(events.of("stats").values("sum_ns"))
    assert last[name + "_sum" + WORK % ""] == pytest.approx(total_ns / 1e9)


@pytest.fixture
def cgroup(children, unique_name):
    """A cgroup below the test's own."""
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    top = next(mount[1] for mount in mounts if mount[2] == "cgroup2")
    own = Path("/proc/self/cgroup").read_text().split("0::")[1].split("\n")[0]
    folder = Path(top + own) / unique_name
    folder.mkdir()
    yield folder
    children.end_all()
    for group, _, _ in os.walk(folder, topdown=False):
        os.rmdir(group)


def test_container_id_is_there_where_the_cgroup_shows_one(proctap, programs, marker, cgroup):
    layouts = ["docker/{}", "docker-{}.scope", "kubepods.slice/cri-containerd-{}.scope",
               "crio-{}.scope", "libpod-{}.scope/container", "plain.service"]
    targets, expected = [], {}
    for layout in layouts:
        identity = secrets.token_hex(32)
        group = cgroup / layout.format(identity)
        group.mkdir(parents=True)
        targets.append(programs.start(marker))
        (group / "cgroup.procs").write_text(str(targets[-1].pid))
        expected[targets[-1].pid] = identity if "{}" in layout else None
    trace = proctap.trace("-p", ",".join(map(str, expected)))
    for target in targets:
        assert target.ask(f"exec {marker}") == "ready"
    events = trace.stop()
    for kind in ("present", "exec"):
        assert {e["pid"]: e.get("container_id") for e in events.of(kind)} == expected


def adapted(text, replacements):
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


def test_rsyslog_forwards_every_line_once_across_rotations(proctap, children, target, workdir):
    path = workdir / "log/events.jsonl"
    path.parent.mkdir()
    received = bytearray()
    with socket.create_server(("127.0.0.1", 0)) as server:
        config = workdir / "rsyslog.conf"
        config.write_text(f'global(workDirectory="{workdir}")\n' + adapted(
            (EXAMPLES / "rsyslog.conf").read_text(),
            {"/var/log/proctap": path.parent, "logs.example.com": "127.0.0.1",
             '"514"': f'"{server.getsockname()[1]}"'}))
        rsyslog = children.start(need("rsyslogd"), "-n", "-iNONE", "-f", config)
        child = collect(proctap, path, "-p", target.pid, "-m", "test:text(s:str)",
                        "--max-string", "64K", "--rotate-size", "64K", "--rotate-keep", 99)
        server.settimeout(60)
        with server.accept()[0] as connection:
            connection.setblocking(False)

            def caught_up(text):
                try:
                    received.extend(connection.recv(1 << 20))
                except BlockingIOError:
                    pass
                return text.encode() in received

            for batch in range(12):
                target.ask("tick 150")
                target.ask(f"text batch{batch}" + "é" * 10000 * (batch == 5))
                rsyslog.until(lambda: caught_up(f"batch{batch}"), f"batch {batch}")
            stop(child)
            rsyslog.until(lambda: caught_up('"leaked"'), "the summary")
            stop(rsyslog)
            caught_up("")
    assert len(rotated_files(path)) > 5
    events = read_run(path)
    assert account(events, 1800) == 0
    forwarded = [json.loads(line[line.index(b"{"):]) for line in received.splitlines()]
    assert sorted(forwarded, key=lambda event: event["seq"]) == events


def test_the_daemonset_has_a_valid_configuration(proctap, workdir):
    config_map, daemon_set = yaml.safe_load_all((EXAMPLES / "daemonset.yaml").read_text())
    (workdir / "proctap.toml").write_text(config_map["data"]["proctap.toml"])
    (container,) = daemon_set["spec"]["template"]["spec"]["containers"]
    args = [word.replace("/etc/proctap", str(workdir)) for word in container["args"]]
    child = proctap.run(*args, "--check")
    assert child.returncode == 0, child.stderr
