"""The Debian package's hardened unit, under a real systemd."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import kernel_at_least, parse_events, process_status, wait_until

pytestmark = pytest.mark.guest_only
CONFIG = Path("/etc/proctap/proctap.toml")
EVENTS = Path("/var/log/proctap/events.jsonl")
CAP_SYS_ADMIN = 1 << 21
NOBODY = {"user": 65534, "group": 65534}


def systemctl(*args, check=True):
    return subprocess.run(
        ["systemctl", *args, "proctap"], check=check, stdout=subprocess.PIPE, text=True
    )


def show(name):
    return systemctl("show", "--value", "-p", name).stdout.strip()


@pytest.fixture(scope="module")
def package():
    # man-db's trigger would look at each of the host's man pages, through 9p, for many minutes.
    Path("/var/lib/man-db/auto-update").unlink(missing_ok=True)
    subprocess.run(["dpkg", "-i", os.environ["PROCTAP_TEST_DEB"]], check=True)
    # Other tests here must not find a collector running.
    systemctl("stop")


@pytest.fixture
def unit(package):
    EVENTS.unlink(missing_ok=True)
    yield
    systemctl("stop")
    print(
        subprocess.run(
            ["journalctl", "-n30", "-u", "proctap"], stdout=subprocess.PIPE, text=True
        ).stdout
    )


def configure(exe, *markers):
    CONFIG.write_text(f'output = "{EVENTS}"\nexe = "{exe}"\nmarker = {list(markers)}\n')


def test_it_collects_reloads_and_stops(unit, programs, marker):
    configure(marker, "test:tick(n:int)")
    target = programs.start(marker, **NOBODY)
    systemctl("start")
    pid = int(show("MainPID"))
    status = process_status(pid)
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    # `start` returned at READY=1, which must mean that the marker is armed.
    target.ask("tick 2")

    configure(marker, "test:tick(n:int)", "test:text(word:str)")
    systemctl("reload")
    wait_until(lambda: target.ask("text new") and b'"new"' in EVENTS.read_bytes(), "the reload")
    CONFIG.write_text("markr = 1\n")
    assert systemctl("reload", check=False).returncode != 0
    programs.start(marker, **NOBODY).ask("tick 1")
    assert int(show("MainPID")) == pid

    systemctl("stop")
    assert (show("Result"), show("ExecMainStatus")) == ("success", "0")
    events = parse_events(EVENTS.read_bytes())
    events.check_run()
    assert events.of("marker", name="tick").values("args.n") == [0, 1, 0]
    assert events.one("present", pid=target.pid)["uid"] == 65534
    assert target.ask("semaphore") == "0"


def test_it_keeps_cap_sys_admin_only_for_perf_event_links(unit, upstream_perf_policy, marker):
    configure(marker, "test:tick")
    systemctl("start")
    permitted = int(process_status(int(show("MainPID")))["CapPrm"], 16)
    assert bool(permitted & CAP_SYS_ADMIN) != kernel_at_least(6, 6)


def test_slow_links_extend_the_stop_timeout(unit, programs):
    sites = "STAP_PROBE(test, many);" * 150
    program = programs.build("many.c", text=f"#include <sys/sdt.h>\nint main(void) {{ {sites} }}")
    configure(program, "test:many")
    override = Path("/run/systemd/system/proctap.service.d/short.conf")
    override.parent.mkdir(exist_ok=True)
    override.write_text("[Service]\nTimeoutStopSec=3s\n")
    subprocess.run(["systemctl", "daemon-reload"], check=True)
    systemctl("start")
    systemctl("stop")
    assert (show("Result"), show("ExecMainStatus")) == ("success", "0")
    assert parse_events(EVENTS.read_bytes()).one("attach")["sites"] == 150
