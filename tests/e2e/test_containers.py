"""Targets in mount and pid namespaces of their own, and proctap inside a pid namespace."""

import signal
import subprocess

import pytest

from harness import children_of, need

TICK = ["-m", "test:tick(n:int)"]
NEW_PIDS = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
ENTER_IMAGE = """
    set -e
    mount -t tmpfs none "$2" && cd "$2" && mkdir upper work root
    mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay root
    cd root && mkdir old && pivot_root . old
    shift 2 && exec "$@"
"""


@pytest.fixture
def container(root, programs, marker, workdir):
    """The command that starts a container on overlayfs. At the path of `marker`, its one layer
    has another build of it."""
    programs.build("marker.c", "-O0", "-static", name=f"layer{marker}")
    (workdir / "scratch").mkdir()
    return [*NEW_PIDS, "sh", "-c", ENTER_IMAGE, "-", workdir / "layer", workdir / "scratch", marker]


def pid_inside(started):
    (pid,) = children_of(started.pid)
    return pid


@pytest.mark.kernel
def test_a_pid_in_a_container_has_its_own_file_armed(proctap, programs, container, marker, target):
    inside = programs.start(*container)
    trace = proctap.trace("-p", pid_inside(inside), *TICK)
    assert target.ask("semaphore") == "0"
    inside.ask("tick 3")
    events = trace.stop()
    assert events.of("marker", pid=pid_inside(inside), ns_pid=1).values("args.n") == [0, 1, 2]
    assert events.one("present")["exe"] == str(marker)


@pytest.mark.kernel
@pytest.mark.parametrize("selector", ["name", "pids"])
def test_two_containers_on_one_layer_give_each_hit_once(
    proctap, programs, container, marker, target, selector
):
    both = [programs.start(*container) for _ in range(2)]
    pids = [*map(pid_inside, both), target.pid]
    chosen = ["--exe", marker.name] if selector == "name" else ["-p", ",".join(map(str, pids))]
    trace = proctap.trace(*chosen, *TICK)
    for each in (*both, target):
        each.ask("tick 1")
    events = trace.stop()
    assert events.of("marker").values("pid") == pids
    assert len(set(events.of("attach").values("build_id"))) == 2


def test_a_new_container_on_a_known_layer_loses_nothing(proctap, programs, container, marker):
    first = programs.start(*container)
    trace = proctap.trace("--exe", marker.name, "-m", "test:first", *TICK)
    second = programs.start(*container)
    trace.wait_for("marker")
    first.finish()
    second.ask("tick 1")
    events = trace.stop()
    assert events.of(pid=pid_inside(second)).values("type") == ["exec", "marker", "marker"]
    assert events.one("exec")["exe"] == str(marker)
    assert len(events.of("attach")) == 1


def test_a_path_is_not_the_same_path_in_a_container(proctap, programs, container, marker, target):
    programs.start(*container)
    trace = proctap.trace("--exe", marker, *TICK)
    programs.start(*container).ask("tick 1")
    assert trace.stop().of(where=lambda e: "pid" in e).values("pid") == [target.pid]


def test_a_path_is_the_same_file_in_a_private_mount_namespace(proctap, programs, marker):
    trace = proctap.trace("--exe", marker, "-m", "test:first")
    service = programs.start("unshare", "--mount", marker)
    assert trace.stop().of(pid=service.pid).values("type") == ["exec", "marker"]


def test_a_command_that_starts_a_container_loses_nothing(proctap, container):
    events = proctap.record("-m", "test:first", *TICK, "--", *container, "tick 1")
    assert events.of("marker", ns_pid=1).values("name") == ["first", "tick"]


@pytest.mark.kernel
def test_proctap_in_a_pid_namespace(proctap, programs, children, marker, target, pid_namespace):
    neighbour = programs.start(marker, inside=pid_namespace)
    nested = programs.start(*NEW_PIDS, marker, inside=pid_namespace)
    trace = proctap.trace("--all", *TICK, inside=pid_namespace)
    children.start(marker, "tick 5").wait()
    for each in (target, neighbour, nested):
        each.ask("tick 1")
    neighbour.ask("threads 1 1")
    events = trace.stop()

    deep = events.one("present", ppid=nested.ns_pid)
    assert deep["ns_pid"] == 1
    everyone = [1, neighbour.ns_pid, nested.ns_pid, deep["pid"]]
    assert sorted(events.of("present").values("pid")) == sorted(everyone)
    assert set(events.of(where=lambda e: "pid" in e).values("pid")) == set(everyone)
    assert events.one("present", pid=1)["ppid"] == 0
    near, far, threaded = events.of("marker")
    assert (near["pid"], near["tid"], near.get("ns_pid")) == (neighbour.ns_pid,) * 2 + (None,)
    assert (far["pid"], far["tid"], far["ns_pid"]) == (deep["pid"], deep["pid"], 1)
    assert deep["pid"] < threaded["tid"] < 100


def test_a_nested_pid_is_named_as_proctap_sees_it(proctap, programs, marker, pid_namespace):
    plugin = programs.library("plugin.c")
    nested = programs.start(*NEW_PIDS, marker, inside=pid_namespace)
    pid = nested.ns_pid + 1
    trace = proctap.trace("-p", pid, "--wait", "-m", "plugin:fire", inside=pid_namespace)
    nested.ask(f"dlopen {plugin}")
    trace.wait_for("attach", pid=pid)
    nested.ask(f"dlopen {plugin}")
    nested.finish()
    assert trace.end().of("marker", pid=pid, ns_pid=1)


def test_proctap_as_the_first_process_of_a_container(proctap, marker):
    via = [*NEW_PIDS, "--mount-proc"]
    events = proctap.record("-m", "test:first", "--", marker, "exit 3", via=via, status=3)
    assert events.one("exec")["ppid"] == 1
    assert events.one("marker")["pid"] == events.one("exec")["pid"]


def test_a_proc_of_another_pid_namespace_is_refused(proctap, root, marker):
    run = proctap.run("trace", "--exe", marker, *TICK, "--duration", "1ms", via=NEW_PIDS)
    assert run.returncode == 1 and "/proc" in run.stderr


def test_a_first_container_that_is_too_brief_to_arm_is_no_silent_gap(
    proctap, programs, container, marker
):
    trace = proctap.trace("--exe", marker.name, *TICK)
    trace.freeze()
    programs.start(*container).finish()
    trace.thaw()
    assert not trace.stop().of("attach")
    assert str(marker) in trace.stderr


def test_the_stack_of_a_container_that_has_since_exited(proctap, programs, container, marker):
    programs.start(*container)
    trace = proctap.trace("--exe", marker.name, "-m", "test:first", "--stack")
    trace.freeze()
    programs.start(*container).finish()
    trace.thaw()
    assert trace.stop().one("marker")["stack"][0]["function"] == "main"


@pytest.fixture
def stripped_container(container, programs, marker):
    """The same, with the program's symbols in a debug file that is only in the container."""
    inside = programs.build("marker.c", "-O0", "-g", "-static", name=f"layer{marker}")
    subprocess.run([need("objcopy"), "--only-keep-debug", inside, f"{inside}.debug"], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={inside}.debug", inside],
                   check=True)
    return container


@pytest.mark.host_only
@pytest.mark.parametrize("last_words", [[], ["tick 1"]], ids=["silent", "with_a_hit"])
def test_a_debug_file_is_found_after_the_first_container_has_ended(
    proctap, programs, stripped_container, marker, last_words
):
    first = programs.start(*stripped_container)
    trace = proctap.trace("--exe", marker.name, *TICK, "--stack")
    second = programs.start(*stripped_container)
    trace.wait_for("exec", pid=pid_inside(second))
    trace.freeze()
    for line in [*last_words, "exit 0"]:
        first.send(line)
    first.wait()
    trace.thaw()
    trace.wait_for("exit")
    second.ask("tick 1")
    assert trace.wait_for("marker", pid=pid_inside(second))["stack"][0]["function"] == "tick"


@pytest.mark.host_only
def test_a_reload_finds_it_then_too(proctap, programs, stripped_container, marker, workdir):
    config = workdir / "proctap.toml"
    config.write_text(f'exe = ["{marker.name}"]\nfunction = ["obey"]\n')
    first = programs.start(*stripped_container)
    trace = proctap.trace("--config", config, command="collect")
    second = programs.start(*stripped_container)
    first.send("exit 0")
    first.wait()
    trace.wait_for("exit")
    config.write_text(f'exe = ["{marker.name}"]\nfunction = ["tick"]\n')
    trace.signal(signal.SIGHUP)
    trace.until(lambda: second.ask("tick 1") and trace.events.of("marker", name="tick"), "a call")
