"""--container, and the names on each line: with Podman and runc, and with the files and cgroups
that the other runtimes would make."""

import itertools
import json
import os
import secrets
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import PROCTAP, REPO, need, parse_events, wait_until
from recordings import collect, contents, rotated_files, stop
from test_select_cgroup import cgroups, start_in  # noqa: F401

TICK = ["-m", "test:tick(n:int)"]
FIELDS = ("container_id", "container_name", "pod", "namespace")


def names_on(event):
    return tuple(event.get(field) for field in FIELDS)


def about_processes(events):
    return events.of(where=lambda event: "pid" in event)


class Store:
    """A folder with the files of runtimes."""

    def __init__(self, folder):
        self.folder, self.flags, self._listed = folder, ["--container-store", folder], []
        folder.mkdir()

    def _write(self, name, value):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".tmp-" + path.name)
        draft.write_text(json.dumps(value))
        draft.rename(path)

    def docker(self, name, identity=None):
        identity = identity or secrets.token_hex(32)
        self._write(f"containers/{identity}/config.v2.json", {"ID": identity, "Name": "/" + name})
        return identity

    def containerd(self, name, pod, namespace):
        identity = secrets.token_hex(32)
        self._write(f"io.containerd.runtime.v2.task/k8s.io/{identity}/config.json", {
            "annotations": {"io.kubernetes.cri.container-name": name,
                            "io.kubernetes.cri.sandbox-name": pod,
                            "io.kubernetes.cri.sandbox-namespace": namespace}})
        return identity

    def crio(self, name, pod, namespace):
        identity = secrets.token_hex(32)
        self._listed.append({"id": identity, "names": [f"k8s_{name}_{pod}_{namespace}_1f-2e_0"]})
        self._write("overlay-containers/volatile-containers.json", self._listed)
        return identity


@pytest.fixture
def store(workdir):
    return Store(workdir / "store")


@pytest.fixture
def run_in(start_in):  # noqa: F811
    return start_in


@pytest.mark.kernel
def test_a_name_selects_in_each_runtime_and_conmon_is_outside(proctap, store, run_in):
    docker, other = store.docker("db"), store.docker("web")
    containerd, crio = store.containerd("db", "shop-0", "prod"), store.crio("db", "shop-1", "test")
    expected = {
        run_in(f"docker/{docker}").pid: (docker, "db", None, None),
        run_in(f"kubepods.slice/cri-containerd-{containerd}.scope").pid:
            (containerd, "db", "shop-0", "prod"),
        run_in(f"docker/{docker}/cron.service").pid: (docker, "db", None, None),
        run_in(f"crio-{crio}.scope/container").pid: (crio, "db", "shop-1", "test")}
    conmon = run_in(f"crio-conmon-{crio}.scope")
    checks = [run_in(f"system.slice/{name}.service") for name in (crio, f"{crio}-1f2e")]
    run_in(f"docker/{other}")
    run_in(f"docker/{docker}/docker/{other}")
    present = proctap.trace("--container", "db", *store.flags).stop().of("present")
    assert {event["pid"]: names_on(event) for event in present} == expected
    assert all(event["container_id"] in event["cgroup"] for event in present)
    outside = ",".join(str(process.pid) for process in (conmon, *checks))
    present = proctap.trace("-p", outside, *store.flags).stop().of("present")
    assert [names_on(event) for event in present] == [(None,) * 4] * 3


def test_globs_pods_and_the_start_of_an_id(proctap, store, run_in):
    first, second = store.containerd("db", "shop-0", "prod"), store.crio("db", "shop-0", "test")
    unlisted = secrets.token_hex(32)
    pids = [run_in(f"x-{identity}.scope").pid for identity in (first, second, unlisted)]
    for selector, expected in {"shop-*/d?": pids[:2], "test/*/*": [pids[1]], first: [pids[0]],
                               unlisted[:12]: [pids[2]]}.items():
        events = proctap.trace("--container", selector, *store.flags).stop()
        assert sorted(events.of("present").values("pid")) == sorted(expected), selector


def test_the_usual_store_needs_no_option(proctap, store, run_in, unique_name):
    inside = run_in(store.containerd(unique_name, "shop-0", "prod"))
    via = [need("unshare"), "--mount", "sh", "-c",
           'mount -t tmpfs none /run && ln -s "$0" /run/containerd && exec "$@"', store.folder]
    events = proctap.trace("--container", unique_name, via=via).stop()
    assert events.one("present", pid=inside.pid)["pod"] == "shop-0"


def test_every_line_about_a_process_has_the_names(proctap, store, run_in, target, marker, workdir):
    identity = store.crio("db", "shop-0", "prod")
    inside = run_in(f"crio-{identity}.scope")
    trace = proctap.trace("-p", f"{inside.pid},{target.pid}", "-f", "--threads", "--signals",
                          "--spans", "--explain", "--scope", "process", *TICK, "-m", "test:work__*",
                          *store.flags)
    for process in (inside, target):
        for command in ("tick 1", "threads 1 1", "start 1", "done 1", "rename other"):
            process.ask(command)
    child = int(inside.ask("fork 1"))
    assert inside.ask(f"exec {marker}") == "ready"
    inside.signal(signal.SIGTERM)
    trace.wait_for("exit", pid=inside.pid)
    events = trace.stop()
    own = events.of(where=lambda event: event.get("pid") in (inside.pid, child))
    assert {"present", "match", "attach", "marker", "span", "thread_start", "thread_exit", "comm",
            "fork", "exec", "signal", "exit"} <= set(own.values("type"))
    assert set(map(names_on, own)) == {(identity, "db", "shop-0", "prod")}
    assert set(map(names_on, events.of(pid=target.pid))) == {(None,) * 4}

    recording = workdir / "recording"
    recording.write_text(trace.stdout)
    shown = proctap.run("show", recording).stdout.splitlines()
    assert sum("<prod/shop-0/db> " in line for line in shown) == len(own)
    later = proctap.run("show", "--format", "json", "--since", own.of("fork")[0]["time"], recording)
    sliced = [json.loads(line) for line in later.stdout.splitlines()]
    assert [names_on(event) for event in sliced if event.get("pid") == inside.pid][0] == (
        identity, "db", "shop-0", "prod")
    assert "k8s.pod.name" in proctap.run("export", "--to", "otlp", recording).stdout
    processes = json.loads(proctap.run("report", "--json", recording).stdout)["processes"]
    assert {each["pid"]: names_on(each)[1:] for each in processes} == {
        inside.pid: ("db", "shop-0", "prod"), child: ("db", "shop-0", "prod"),
        target.pid: (None,) * 3}


@pytest.mark.kernel
@pytest.mark.parametrize("by_cgroup", [False, True])
def test_a_moved_target_and_its_child_have_the_new_container(proctap, store, cgroups,  # noqa: F811
                                                             run_in, by_cgroup):
    inside = run_in(store.docker("old"))
    selector = ["--cgroup", cgroups.path("")] if by_cgroup else ["-p", inside.pid, "-f"]
    trace = proctap.trace(*selector, *TICK, *store.flags)
    expected = []
    for name in "new", None, "newer":
        cgroups.move(inside.pid, store.docker(name) if name else "outside")
        inside.ask("tick 1")
        expected += [(inside.pid, name), (int(inside.ask("fork 1")), name)]
    events = trace.stop()
    assert [(hit["pid"], hit.get("container_name")) for hit in events.of("marker")] == expected
    assert len(events.of("present")) == 1


def test_a_new_name_is_seen_however_the_process_was_selected(proctap, store, run_in, marker):
    identity = store.docker("1f2e_web")
    inside = run_in(f"docker/{identity}")
    trace = proctap.trace("-p", inside.pid, *store.flags)
    assert trace.wait_for("present")["container_name"] == "1f2e_web"
    store.docker("web", identity)
    execs = itertools.count(1)

    def has_new_name():
        inside.ask(f"exec {marker}")
        return trace.wait_for("exec", nth=next(execs))["container_name"] == "web"

    wait_until(has_new_name, "the new name")


def test_a_dump_has_the_names(proctap, store, run_in):
    identity = store.docker("web")
    inside = run_in(f"docker-{identity}.scope")
    trace = proctap.trace("--container", "web", "--flight", "1h", "--dump-on", "exit", *TICK,
                          *store.flags)
    inside.ask("tick 2")
    inside.finish()
    trace.wait_for("exit")
    events = trace.stop()
    assert [names_on(event) for event in events.of("dump") + events.of("marker")] == [
        (identity, "web", None, None)] * 3


def test_a_later_file_repeats_the_names_and_the_cgroup(proctap, store, run_in, workdir):
    inside = run_in(f"crio-{store.crio('db', 'shop-0', 'prod')}.scope")
    path = workdir / "events.jsonl"
    child = collect(proctap, path, "--container", "db", "--rotate-size", "8K", "--rotate-keep", 99,
                    *store.flags)
    inside.ask("tick 100")
    stop(child)
    present = parse_events(b"".join(map(contents, rotated_files(path)))).of("present")
    assert len(present) > 2
    assert len({(*names_on(event), event["cgroup"]) for event in present}) == 1
    assert present[-1]["pod"] == "shop-0"


def test_statistics_go_by_name_through_a_restart(proctap, store, run_in):
    identities = [store.containerd("db", "shop-0", "prod") for _ in range(2)]
    processes = [run_in(identity) for identity in identities]
    for by, expected in {"container": {"prod/shop-0/db": 4},
                         "container_id": dict.fromkeys(identities, 2)}.items():
        trace = proctap.trace("--container", "db", "--stats", "1h", "--by", by, *TICK, *store.flags)
        for process in processes:
            process.ask("tick 2")
        assert [(row["key"], row["count"]) for row in trace.stop().of("stats")] == sorted(
            expected.items())


def select_while_frozen(trace, store, identity, age):
    """proctap finds the container's file at that age. A negative one is never too late."""
    trace.freeze()
    store.docker("web", identity)
    written = time.time() - age
    os.utime(store.folder / "containers" / identity / "config.v2.json", (written, written))
    trace.thaw()


@pytest.mark.parametrize("script, age", [
    ("read line", 1), ("read line", -60), ('exec sh -c "$0" "$0"', -60), (None, 1)])
def test_a_container_that_is_selected_late_has_a_gap(proctap, store, cgroups,  # noqa: F811
                                                     children, script, age):
    identity = secrets.token_hex(32)
    trace = proctap.trace("--container", "web", "--wait", *TICK, *store.flags)
    if script:
        inside = children.start("sh", "-c", script, script)
        cgroups.move(inside.pid, f"docker/{identity}")
    select_while_frozen(trace, store, identity, age)
    trace.wait_for("gap")
    events = trace.stop()
    assert "container was selected late" in events.one("gap", reason="unwatched")["detail"]
    assert set(about_processes(events).values("container_name")) == ({"web"} if script else set())


def test_a_container_that_is_selected_in_time_has_no_gap(proctap, store, run_in, marker):
    identity = secrets.token_hex(32)
    witness = run_in(f"docker/{store.docker('web')}")
    trace = proctap.trace("--container", "web", "--binary", marker, *TICK, *store.flags)
    select_while_frozen(trace, store, identity, -60)
    for nth in 1, 2:  # the second is written in a turn that began after the thaw
        witness.ask("tick 1")
        trace.wait_for("marker", nth=nth)
    inside = run_in(f"docker/{identity}")
    inside.ask("tick 1")
    events = trace.stop()
    assert events.of("marker", pid=inside.pid) and not events.of("gap")


def test_a_reload_brings_the_first_container(service, store, run_in):
    inside = run_in(f"docker/{store.docker('web')}")
    service.start(container_store=store.folder)
    service.reload(container_store=store.folder, container="web")
    assert service.stop().one("present", pid=inside.pid)["container_name"] == "web"


@pytest.mark.parametrize("selector, status, words", [
    ("wbe", 1, ["there is no container wbe", "web? --wait"]),
    ("ab", 1, ["there is no container ab", "at least 4 digits"]),
    ("abcd", 2, ["ambiguous", "abcd00000000 (web)", "abcd11111111 (db)", "more digits"]),
    ("/web", 2, ["not a container's name"]),
    ("a/b/c/d", 2, ["NAMESPACE/POD/NAME"]),
])
def test_a_bad_selector_is_refused(root, proctap, store, selector, status, words):
    store.docker("web", "abcd".ljust(64, "0"))
    store.docker("db", "abcd".ljust(64, "1"))
    run = proctap.run("trace", "--container", selector, *store.flags)
    assert (run.returncode, run.stdout) == (status, "")
    assert all(word in run.stderr for word in words), run.stderr


def test_a_missing_store_and_a_glob_that_never_matches(root, proctap, store):
    run = proctap.run("trace", "--container", "*", "--container-store", store.folder / "typo")
    assert run.returncode == 1 and "there is no folder" in run.stderr
    store.docker("web")
    events = proctap.trace("--container", "db-*", *store.flags).stop()
    assert events.summary["unmatched_selectors"] == ["db-*"]
    assert "web" in events.one("warning")["hint"]


class Podman:
    """Podman with storage and cgroups of its own, and a root folder that has only `/marker`."""

    def __init__(self, folder, parent, programs):
        self.store, self.parent, self.rootfs = folder / "storage", parent, folder / "rootfs"
        self.rootfs.mkdir()
        self.program = programs.build("marker.c", "-static", name="rootfs/marker")
        self.command = [need("podman"), f"--root={self.store}", f"--runroot={folder}/run",
                        f"--tmpdir={folder}/tmp", "--storage-driver=vfs",
                        f"--runtime={need('runc')}", "--cgroup-manager=cgroupfs",
                        "--events-backend=none"]
        # By default Podman raises these limits, which a machine's own may forbid.
        self.run = [*self.command, "run", "--rm", "--network=none", f"--cgroup-parent=/{parent}",
                    "--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"]

    def __call__(self, *args):
        return subprocess.run([*self.command, *args], check=True, stdout=subprocess.PIPE,
                              text=True).stdout.strip()

    def marker(self, name, *commands):
        return [*self.run, "-i", "--name", name, "--rootfs", self.rootfs, "/marker", *commands]

    def remove_cgroups(self):
        top = Path("/sys/fs/cgroup")
        for own in [*top.glob(self.parent), *top.glob(f"*/{self.parent}")]:
            for procs in sorted(own.rglob("cgroup.procs"), key=lambda path: -len(path.parts)):
                wait_until(lambda: not procs.read_text(), "an empty cgroup")
                procs.parent.rmdir()


@pytest.fixture
def podman(root, workdir, unique_name, programs, children):
    made = Podman(workdir, unique_name, programs)
    yield made
    made("rm", "--all", "--force", "--time=0")
    children.end_all()
    made.remove_cgroups()


@pytest.mark.host_only
def test_podman_containers_now_and_later(proctap, podman, programs):
    running = programs.start(*podman.marker("web-1"))
    stranger = programs.start(*podman.marker("db"))
    trace = proctap.trace("--container", "web-*", "--container-store", podman.store, *TICK)
    running.ask("tick 1")
    stranger.ask("tick 5")
    # Podman starts the program only when asked, so proctap need not win a race here.
    later = podman.marker("web-2", "tick 2")
    identity = podman("create", *later[len(podman.command) + 1:])
    podman("init", identity)
    trace.wait_for("present", container_id=identity)
    podman("start", identity)
    trace.wait_for("exit", container_id=identity, comm="marker")
    events = trace.stop()
    assert events.of("marker").values("container_name") == ["web-1", "web-2", "web-2"]
    assert events.one("exec", exe="/marker")["ns_pid"] == 1
    assert set(about_processes(events).values("container_name")) == {"web-1", "web-2"}
    assert "conmon" not in about_processes(events).values("comm")


@pytest.mark.host_only
def test_the_first_podman_container_is_whole_or_has_a_gap(proctap, podman):
    trace = proctap.trace("--container", "web", "--wait", "--container-store", podman.store,
                          "--binary", podman.program, *TICK)
    # A container that is removed before proctap has had a turn would leave no sign.
    kept = [word for word in podman.marker("web", "tick 3") if word != "--rm"]
    subprocess.run(kept, check=True, stdin=subprocess.DEVNULL)
    events = trace.stop()
    assert events.of("marker").values("args.n") == [0, 1, 2] or events.of("gap", reason="unwatched")
    assert set(about_processes(events).values("container_name")) <= {"web"}


@pytest.mark.host_only
@pytest.mark.no_sanitizer
def test_proctap_in_its_image_reads_the_hosts_files(proctap, podman, programs, workdir):
    image = subprocess.run(
        ["env", f"PROCTAP_BUILD={PROCTAP.parent}", REPO / "scripts/package", "--image",
         "--no-build", workdir / "image"], check=True, stdout=subprocess.PIPE, text=True).stdout
    proctap.path = podman("load", "--quiet", "--input", image.strip()).split()[-1]
    inside = programs.start(*podman.marker("web"))
    trace = proctap.trace("--container", "web", *TICK, via=[
        *podman.run, "--pull=never", "--privileged", "--pid=host",
        f"--volume={podman.store}/vfs-containers:/var/lib/containers/storage/vfs-containers:ro"])
    inside.ask("tick 2")
    assert trace.stop().of("marker").values("container_name") == ["web", "web"]
