"""Why a process died: senders, the OOM killer and faults; and --signals."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import EMULATED, need, wait_until
from test_users import AS_NOBODY, NOBODY, capable  # noqa: F401

CAUSES = {"killed_by", "oom_killed", "oom_cgroup", "fault"}
pytestmark = pytest.mark.usefixtures("root")


@pytest.fixture
def dies(programs, unique_name):
    return programs.build("dies.c", "-g", name=unique_name)


@pytest.fixture
def victim(programs, dies):
    return programs.start(dies)


@pytest.fixture
def kill(children):
    """Has a shell send the signal, and returns that shell once it has ended."""
    def send(pid, name, **options):
        shell = children.start("/bin/sh", "-c", f"kill -s {name} {pid}", **options)
        assert shell.wait() == 0
        return shell
    return send


def causes(event):
    return CAUSES & set(event)


def functions(event):
    return [frame["function"] for frame in event["fault"]["stack"] if not frame.get("inlined")]


def has_run(names, *run):
    return any(names[at:at + len(run)] == list(run) for at in range(len(names)))


class MemoryCgroups:
    """A cgroup of the test's own that has a limit, and one inside it that has none."""

    def __init__(self, name):
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
        lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
        own = {controller: path for _, controller, path in lines}
        if "memory" in own:
            mount = next(m[1] for m in mounts if m[2] == "cgroup" and "memory" in m[3].split(","))
            parent, self._limits = own["memory"], ["limit_in_bytes", "memsw.limit_in_bytes"]
        else:
            # Only a cgroup without members, or the root, can give its children a controller.
            mount = next(m[1] for m in mounts if m[2] == "cgroup2")
            parent, self._limits = str(Path(own[""]).parent), ["max", "swap.max"]
            if EMULATED:
                for level in reversed([Path(parent), *Path(parent).parents]):
                    Path(f"{mount}{level}/cgroup.subtree_control").write_text("+memory")
        self.path = str(Path(parent, name))
        self.folder = Path(mount + self.path)
        self.folder.mkdir()
        if "memory" not in own and (self.folder / "memory.max").exists():
            (self.folder / "cgroup.subtree_control").write_text("+memory")
        (self.folder / "inner").mkdir()

    def confine(self, pid, limit):
        if not (self.folder / f"memory.{self._limits[0]}").exists():
            pytest.skip("no memory controller is delegated to this cgroup")
        for name in self._limits:
            if (file := self.folder / f"memory.{name}").exists():
                file.write_text(str(0 if name == "swap.max" else limit))
        (self.folder / "inner/cgroup.procs").write_text(str(pid))

    def remove(self):
        wait_until(lambda: not (self.folder / "inner/cgroup.procs").read_text(), "no members")
        (self.folder / "inner").rmdir()
        self.folder.rmdir()


@pytest.fixture
def memory(children, unique_name):
    made = MemoryCgroups(unique_name)
    yield made
    children.end_all()
    made.remove()


@pytest.mark.kernel
def test_a_kill_and_an_oom_kill_are_told_apart(proctap, programs, dies, kill, memory):
    killed, starved = programs.start(dies), programs.start(dies)
    memory.confine(starved.pid, 16 << 20)
    trace = proctap.trace("-p", killed.pid, "-p", starved.pid)
    trace.freeze()  # so that the sender is gone before anything is read
    shell = kill(killed.pid, "KILL")
    starved.send("grow 64")
    assert starved.wait() == -signal.SIGKILL
    trace.thaw()
    events = trace.end()

    end = events.one("exit", pid=killed.pid, signal="SIGKILL")
    assert causes(end) == {"killed_by"}
    assert end["killed_by"].pop("proc_id").startswith(f"{shell.pid}-")
    assert end["killed_by"] == {"pid": shell.pid, "comm": "sh", "uid": 0,
                                "exe": os.path.realpath("/bin/sh")}
    end = events.one("exit", pid=starved.pid, signal="SIGKILL", oom_killed=True)
    assert end["oom_cgroup"] == memory.path and "killed_by" not in end


@pytest.mark.kernel
@pytest.mark.portable
def test_a_fault_has_its_thread_code_address_and_stack(proctap, victim, dies):
    victim.ask("map 3000")
    trace = proctap.trace("-p", victim.pid)
    trace.freeze()  # so that /proc has nothing left to tell
    tid, address = victim.ask("thread").split()
    assert victim.wait() == -signal.SIGSEGV
    trace.thaw()
    end = trace.end().one("exit", signal="SIGSEGV", core_dumped=False)
    fault = end["fault"]
    assert causes(end) == {"fault"} and "partial" not in end
    assert (fault["tid"], fault["code"], fault["address"]) == (int(tid), "SEGV_MAPERR", address)
    assert fault["tid"] != victim.pid and functions(end)[:2] == ["write_to", "wild"]
    top = fault["stack"][0]
    source = (Path(__file__).parent / "programs/dies.c").read_text().splitlines()
    assert top["file"] == str(dies) and "*(volatile char*)address" in source[top["line"] - 1]
    assert "libc" in fault["stack"][-1]["file"]


@pytest.mark.parametrize("how, name, code", [("readonly", "SIGSEGV", "SEGV_ACCERR"),
                                             ("bus", "SIGBUS", "BUS_ADRERR")])
def test_other_faults(proctap, victim, how, name, code):
    trace = proctap.trace("-p", victim.pid)
    _, address = victim.ask(how).split()
    end = trace.end().one("exit", signal=name)
    assert (end["fault"]["code"], end["fault"]["address"]) == (code, address)
    assert functions(end)[:3] == ["write_to", "obey", "main"]


def test_an_abort(proctap, victim):
    trace = proctap.trace("-p", victim.pid)
    victim.send("abort")
    end = trace.end().one("exit", signal="SIGABRT")
    assert (end["fault"]["code"], end["fault"]["address"]) == ("SI_TKILL", None)
    assert has_run(functions(end), "obey", "main") and "abort" in functions(end)
    assert end["killed_by"]["proc_id"] == end["proc_id"]


def test_a_stack_that_has_overflowed(proctap, victim):
    trace = proctap.trace("-p", victim.pid)
    victim.send("overflow")
    end = trace.end().one("exit", signal="SIGSEGV")
    assert functions(end) == ["overflow"] * 64 and end["partial"] == {"fault.stack": "truncated"}


def test_a_fault_that_a_handler_raises_again_on_its_own_stack(proctap, victim):
    trace = proctap.trace("-p", victim.pid)
    victim.ask("reraise 11")
    _, address = victim.ask("wild").split()
    end = trace.end().one("exit", signal="SIGSEGV")
    assert (end["fault"]["code"], end["fault"]["address"]) == ("SEGV_MAPERR", address)
    assert "raise_again" in functions(end) and causes(end) == {"fault"}
    assert has_run(functions(end), "write_to", "wild", "obey", "main")


def test_handled_faults_are_no_death_and_send_nothing(proctap, victim):
    trace = proctap.trace("-p", victim.pid, "--ring-size", "16K")
    trace.freeze()
    victim.ask("harmless 20000")
    trace.thaw()
    threads = [path.read_text() for path in Path(f"/proc/{trace.pid}/task").glob("*/comm")]
    assert "proctap-stacks\n" not in threads
    victim.finish()
    events = trace.end()
    assert not causes(events.one("exit", exit_code=0)) and events.summary["lost"] == 0


def test_a_library_that_was_replaced_after_the_fault_gives_no_wrong_names(proctap, programs, dies):
    def library(helper):
        return programs.library("crash.c", text=f"""
            __attribute__((noipa)) void {helper}(volatile int* p) {{ *p = 1; }}
            void crash(void) {{ {helper}(0); {helper}(0); }}""")

    first, second = programs.start(dies), programs.start(dies)
    path = library("early")
    trace = proctap.trace("-p", first.pid, "-p", second.pid)
    first.send(f"library {path}")
    assert functions(trace.wait_for("exit"))[:3] == ["early", "crash", "obey"]
    trace.freeze()
    second.send(f"library {path}")
    second.wait()
    died = time.time()
    wait_until(lambda: library("later").stat().st_mtime > died, "a later time on the file")
    trace.thaw()
    top = trace.end().one("exit", pid=second.pid)["fault"]["stack"][0]
    assert (top["file"], top["function"]) == (str(path), None)


def test_a_fault_under_another_root(proctap, programs, workdir):
    program = programs.build("dies.c", "-static", "-Wl,--no-warnings", name="jail/dies")
    programs.build("parent.c", "-static", name="jail/parent", text="""
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) { if (!fork()) execl("/dies", "dies", NULL); wait(NULL); pause(); }""")
    parent = programs.start(need("chroot"), program.parent, "/parent")
    trace = proctap.trace("-f", "-p", parent.pid)
    trace.freeze()
    tid, _ = parent.ask("wild").split()
    wait_until(lambda: not Path(f"/proc/{tid}").exists(), "its end")
    trace.thaw()
    end = trace.wait_for("exit")
    assert functions(end)[:2] == ["write_to", "wild"]
    assert end["fault"]["stack"][0]["file"] == "/dies"


def test_a_fault_that_ends_its_container(proctap, programs, victim, workdir, unique_name):
    program = programs.build("dies.c", "-static", "-Wl,--no-warnings")
    (workdir / "root").mkdir()
    inside = (f"mount -t tmpfs none root && cp {program} root/{unique_name} && "
              f"exec chroot root /{unique_name}")
    container = programs.start("sh", "-c", 'echo ready; read go; exec "$@"', "sh", need("unshare"),
                               "--pid", "--fork", "--mount", "sh", "-c", inside, cwd=workdir)
    trace = proctap.trace("-f", "-p", container.pid, "-p", victim.pid)  # so that it goes on
    assert container.ask("go") == "ready"
    trace.wait_for("exec", comm=unique_name)
    trace.freeze()
    container.send("wild")
    container.wait()
    trace.thaw()
    end = trace.wait_for("exit", comm=unique_name)
    assert functions(end)[:4] == ["write_to", "wild", "obey", "main"]
    descriptors = Path(f"/proc/{trace.pid}/fd")
    wait_until(lambda: not any(os.path.exists(fd / unique_name) for fd in descriptors.iterdir()),
               "the container's root to be closed")


def test_the_sender_of_a_signal_that_is_caught_and_raised_again(proctap, victim, kill):
    trace = proctap.trace("-p", victim.pid)
    victim.ask("survive 15")
    kill(victim.pid, "TERM")
    victim.ask("reraise 15")
    shell = kill(victim.pid, "TERM")
    end = trace.end().one("exit", signal="SIGTERM")
    assert end["killed_by"]["pid"] == shell.pid and causes(end) == {"killed_by"}


def test_a_signal_that_was_survived_is_no_cause(proctap, programs, dies, kill):
    timed, normal = programs.start(dies), programs.start(dies)
    trace = proctap.trace("-p", timed.pid, "-p", normal.pid)
    for each in timed, normal:
        each.ask("survive 14")
        kill(each.pid, "ALRM")
        each.ask("default 14")
    timed.send("alarm")
    normal.finish()
    events = trace.end()
    assert not causes(events.one("exit", signal="SIGALRM"))
    assert not causes(events.one("exit", exit_code=0))


def test_a_sigsegv_that_another_process_sends_is_no_fault(proctap, victim, kill):
    trace = proctap.trace("-p", victim.pid)
    kill(victim.pid, "SEGV")
    assert causes(trace.end().one("exit", signal="SIGSEGV")) == {"killed_by"}


def test_a_fault_that_was_handled_earlier_is_not_blamed_for_a_kill(proctap, victim, kill):
    trace = proctap.trace("-p", victim.pid)
    victim.ask("harmless 1")
    victim.ask("reraise 11")
    shell = kill(victim.pid, "SEGV")
    end = trace.end().one("exit", signal="SIGSEGV")
    assert (end["fault"]["code"], end["fault"]["address"]) == ("SI_TKILL", None)
    assert end["killed_by"]["pid"] == shell.pid


def test_a_kill_that_was_survived_is_not_blamed_for_a_fault(proctap, victim, kill):
    trace = proctap.trace("-p", victim.pid)
    victim.ask("survive 11")
    kill(victim.pid, "SEGV")
    victim.ask("reraise 11")
    _, address = victim.ask("wild").split()
    end = trace.end().one("exit", signal="SIGSEGV")
    assert causes(end) == {"fault"} and end["fault"]["address"] == address


def test_a_sender_outside_the_pid_namespace(proctap, programs, dies, kill, pid_namespace):
    victim = programs.start(dies, inside=pid_namespace)
    trace = proctap.trace("-p", victim.ns_pid, inside=pid_namespace)
    kill(victim.pid, "KILL")
    sender = trace.end().one("exit")["killed_by"]
    assert (sender["pid"], sender["proc_id"], sender["comm"]) == (0, None, "sh")


@pytest.mark.no_sanitizer
def test_a_user_learns_nothing_of_another_users_sender(capable, programs, dies, kill):  # noqa: F811
    by_root, by_owner = (programs.start(*AS_NOBODY, dies) for _ in range(2))
    trace = capable.trace("-p", by_root.pid, "-p", by_owner.pid, "--signals", **NOBODY)
    by_root.ask("reraise 15")
    stranger = kill(by_root.pid, "TERM")
    own = kill(by_owner.pid, "TERM", **NOBODY)
    events = trace.end()
    assert not causes(events.one("exit", pid=by_root.pid, signal="SIGTERM"))
    assert "sender" not in events.of("signal", pid=by_root.pid)[0]
    assert f'"pid":{stranger.pid},' not in trace.stdout
    assert events.one("exit", pid=by_owner.pid)["killed_by"]["pid"] == own.pid


@pytest.mark.parametrize("how, written", [("thread", 1), ("wild", 1), ("open", 0)])
def test_a_span_that_is_open_at_a_fatal_end_is_written_however_quick(proctap, victim, how, written):
    trace = proctap.trace("-p", victim.pid, "-m", "dies:*(n:int)", "--spans", "--slower-than", "1h")
    victim.ask(how)
    victim.finish()
    events = trace.end()
    spans = events.of("span", unfinished=True)
    assert spans.values("args.n") == [7] * written
    assert all(span["seq"] < events.one("exit")["seq"] for span in spans)


def test_signals_are_all_written_with_their_senders(proctap, victim, kill):
    trace = proctap.trace("-p", victim.pid, "--signals")
    victim.ask("survive 10")
    senders = [kill(victim.pid, name).pid for name in ("USR1", "USR1", "WINCH")]
    victim.ask("harmless 1")
    victim.send("alarm")
    sent = trace.end().of("signal", pid=victim.pid)
    assert sent.values("signal") == ["SIGUSR1", "SIGUSR1", "SIGWINCH", "SIGSEGV", "SIGALRM"]
    assert [each.get("sender", {}).get("pid") for each in sent] == [*senders, None, None]


def test_signals_keep_to_the_rate_limit_and_the_cause_does_not(proctap, victim):
    trace = proctap.trace("-p", victim.pid, "--signals", "--rate-limit", 5)
    victim.ask("survive 15")
    for _ in range(500):
        victim.signal(signal.SIGTERM)
    victim.ask("default 15")
    victim.signal(signal.SIGTERM)
    events = trace.end()
    seconds = [each["boot_ns"] // 10**9 for each in events.of("signal")]
    assert 5 <= len(seconds) <= 5 * (max(seconds) - min(seconds) + 2)
    assert len(seconds) + sum(events.of("lost", stage="rate_limit").values("count")) == 501
    assert events.one("exit")["killed_by"]["pid"] == os.getpid()


def test_the_signals_that_hold_a_command_are_not_written(proctap, dies):
    events = proctap.record("--signals", "-m", "dies:*", "--", dies)
    assert events.of("attach") and not events.of("signal")
