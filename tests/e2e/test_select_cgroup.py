"""--cgroup."""

import contextlib
import json
import os
from pathlib import Path

import pytest

from harness import wait_until

TICK = ["-m", "test:tick(n:int)"]


class Cgroups:
    """Cgroups of the test's own, below the one that it runs in."""

    def __init__(self, name):
        mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
        self.mount = next((words[1] for words in mounts if words[2] == "cgroup2"), None)
        if self.mount is None:
            pytest.skip("cgroup v2 is not mounted")
        own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
        self.top = Path(own, name)
        self.folder("").mkdir()

    def path(self, name):
        return str(self.top / name)

    def folder(self, name):
        return Path(self.mount + self.path(name))

    def move(self, pid, name):
        self.folder(name).mkdir(parents=True, exist_ok=True)
        (self.folder(name) / "cgroup.procs").write_text(str(pid))

    def remove(self):
        wait_until(lambda: "populated 0" in self.folder("cgroup.events").read_text(), "no members")
        for procs in sorted(self.folder("").rglob("cgroup.procs"), key=lambda p: -len(p.parts)):
            procs.parent.rmdir()


@pytest.fixture
def cgroups(root, children, unique_name):
    made = Cgroups(unique_name)
    yield made
    children.end_all()
    made.remove()


@pytest.fixture
def start_in(cgroups, programs, marker):
    def start(name):
        process = programs.start(marker)
        cgroups.move(process.pid, name)
        return process

    return start


@pytest.mark.parametrize("spelling", [pytest.param("path", marks=pytest.mark.kernel), "folder"])
def test_a_cgroup_and_those_below_it(proctap, cgroups, start_in, marker, spelling):
    member, below, *outside = map(start_in, ["app", "app/a/b", "app2", ""])
    trace = proctap.trace("--cgroup", getattr(cgroups, spelling)("app"), *TICK)
    for each in (member, below, *outside):
        each.ask("tick 1")
    child = int(below.ask("fork 1"))
    below.ask(f"exec {marker}")
    events = trace.stop()
    assert sorted(events.of("present").values("pid")) == sorted([member.pid, below.pid])
    assert events.of("marker").values("pid") == [member.pid, below.pid, child]
    assert events.one("exec")["cgroup"] == cgroups.path("app/a/b")


@pytest.mark.kernel
def test_a_process_is_moved_in_and_out(proctap, cgroups, start_in, target):
    start_in("app")
    trace = proctap.trace("--cgroup", cgroups.path("app"), *TICK)
    for name in ("elsewhere", "app", "app/below", "elsewhere"):
        cgroups.move(target.pid, name)
        target.ask("tick 1")
    events = trace.stop().of(pid=target.pid)
    assert events.values("type") == ["present", "marker", "marker", "untracked"]
    assert events.one("untracked")["reason"] == "cgroup differs"


def test_a_process_that_is_moved_in_has_its_files_armed(proctap, cgroups, target):
    trace = proctap.trace("--cgroup", cgroups.path(""), *TICK)
    cgroups.move(target.pid, "")
    assert trace.wait_for("attach")["late_ns"] > 0
    target.ask("tick 1")
    assert trace.stop().of("marker").values("pid") == [target.pid]


def test_a_missing_cgroup_needs_wait(proctap, cgroups, start_in):
    run = proctap.run("trace", "--cgroup", cgroups.path("later"))
    assert run.returncode != 0 and "no cgroup" in run.stderr and "--wait" in run.stderr

    trace = proctap.trace("--cgroup", cgroups.path("later"), "--wait")
    process = start_in("later")
    assert trace.stop().of("present").values("pid") == [process.pid]


def test_a_cgroup_that_is_made_anew_as_on_a_restart(proctap, cgroups, start_in):
    old = start_in("app")
    trace = proctap.trace("--cgroup", cgroups.path("app"))
    old.finish()
    cgroups.folder("app").rmdir()
    new = start_in("app")
    assert trace.stop().of("present").values("pid") == [old.pid, new.pid]


def test_the_id_of_a_container_comes_from_its_cgroup(proctap, cgroups, start_in):
    container = "0123456789abcdef" * 4
    start_in(f"docker-{container}.scope")
    events = proctap.trace("--cgroup", cgroups.path("")).stop()
    assert events.one("present")["container_id"] == container


def in_private_namespace(cgroups, mounts):
    """Words that run a command in a cgroup namespace whose root is the cgroup `own`. It has the
    host's mount of the hierarchy, a mount of its own in that place, or none."""
    cgroups.folder("own").mkdir(exist_ok=True)
    change = {"host": "true", "none": f"umount -l {cgroups.mount}",
              "own": f"umount -l {cgroups.mount} && mount -t cgroup2 none {cgroups.mount}"}[mounts]
    return ["sh", "-c", f'echo $$ >{cgroups.folder("own")}/cgroup.procs && exec "$@"', "-",
            "unshare", "--cgroup", "--mount", "sh", "-c", f'{change} && exec "$@"', "-"]


@pytest.mark.parametrize("mounts, spelling", [
    ("host", "path"), ("host", "folder"), ("host", "relative"), ("none", "path"),
    ("own", "relative"), pytest.param("own", "path", marks=pytest.mark.kernel)])
def test_a_cgroup_outside_a_private_namespace(proctap, cgroups, start_in, mounts, spelling):
    running, _ = start_in("app"), start_in("own/app")
    name = "/../app" if spelling == "relative" else getattr(cgroups, spelling)("app")
    trace = proctap.trace("--cgroup", name, via=in_private_namespace(cgroups, mounts))
    later, _ = start_in("app/below"), start_in("other")
    assert trace.stop().of("present").values("pid") == [running.pid, later.pid]


def test_a_cgroup_inside_a_private_namespace(proctap, cgroups, start_in):
    inside, _ = start_in("own/app"), start_in("app")
    names = ["/app", f"{cgroups.mount}/app", cgroups.path("own/app"), "/"]
    trace = proctap.trace(*(f"--cgroup={name}" for name in names),
                          via=in_private_namespace(cgroups, "own"))
    events = trace.stop()
    assert events.of("present").values("pid") == [inside.pid]
    assert events.summary["unmatched_selectors"] == []


def test_an_empty_cgroup_that_a_private_namespace_hides(proctap, cgroups, start_in):
    via = in_private_namespace(cgroups, "own")
    cgroups.folder("app").mkdir()
    run = proctap.run("trace", "--cgroup", cgroups.path("app"), via=via)
    assert run.returncode != 0 and "private cgroup namespace" in run.stderr

    trace = proctap.trace("--cgroup", cgroups.path("app"), "--cgroup", "/never", "--wait", via=via)
    process = start_in("app")
    events = trace.stop()
    assert events.of("present").values("pid") == [process.pid]
    assert events.summary["unmatched_selectors"] == ["/never"]


def verdicts(proctap, **options):
    checks = json.loads(proctap.run("doctor", "--json", **options).stdout)["checks"]
    return {check["name"]: (check["verdict"], check["detail"]) for check in checks}


def test_doctor_reports_private_namespaces(proctap, cgroups, pid_namespace):
    found = verdicts(proctap, via=in_private_namespace(cgroups, "own"), inside=pid_namespace)
    for name, words in (("cgroups", "cgroup namespace"), ("pid_namespace", "pid namespace")):
        assert found[name][0] == "limited" and words in found[name][1]


def test_cgroup_v1_is_an_error(proctap, root, workdir, unique_name):
    """A made-up table of mounts stands for such a machine, as a real one would last."""
    (workdir / "mountinfo").write_text(f"1 0 0:1 / {workdir} rw - cgroup cgroup rw,memory\n")
    (workdir / unique_name).mkdir()
    via = ["unshare", "--mount", "sh", "-c",
           f'mount --bind {workdir}/mountinfo /proc/$$/mountinfo && exec "$@"', "-"]
    run = proctap.run("trace", "--cgroup", f"/{unique_name}", "--wait", via=via)
    assert run.returncode == 2 and "cgroup v1" in run.stderr
    verdict, detail = verdicts(proctap, via=via)["cgroups"]
    assert verdict == "limited" and "cgroup v1" in detail


def test_a_cgroup_with_a_very_long_path_matches_by_its_start(proctap, cgroups, target, marker):
    with contextlib.ExitStack() as undo:
        folder = os.open(cgroups.folder(""), os.O_PATH)
        undo.callback(os.close, folder)
        for _ in range(20):
            os.mkdir("c" * 250, dir_fd=folder)
            undo.callback(os.rmdir, "c" * 250, dir_fd=folder)
            folder = os.open("c" * 250, os.O_PATH, dir_fd=folder)
            undo.callback(os.close, folder)
        undo.callback(cgroups.move, target.pid, "")
        Path(f"/proc/self/fd/{folder}/cgroup.procs").write_text(str(target.pid))
        trace = proctap.trace("--cgroup", cgroups.path(""))
        target.ask(f"exec {marker}")
        execed = trace.stop().one("exec")
    assert execed["cgroup"] == cgroups.path("/".join(["c" * 250] * 20))[:4096]
    assert execed["partial"] == {"cgroup": "truncated"}
