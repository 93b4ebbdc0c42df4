"""Usage errors, exit statuses and signals."""

import fcntl
import os
import re
import resource
import signal
import termios

import pytest
from harness import REPO, is_alive, parse_events, process_status, wait_until

VERBS = ["trace", "collect", "top", "reload", "list", "show", "report", "export", "doctor"]
NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
NO_SUCH_PID = 2**22


def test_version_and_help(proctap):
    assert re.fullmatch(r"proctap \d+\.\d+\.\d+\n", proctap.run("--version").stdout)
    overview = proctap.run("--help")
    assert overview.returncode == 0
    assert re.findall(r"^  ([a-z]+)  ", overview.stdout, re.M) == VERBS


def test_the_manual_names_every_option(proctap):
    manual = (REPO / "docs/cli.md").read_text()
    offered = set()
    for verb in VERBS:
        text = proctap.run(verb, "-h").stdout
        offered |= set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M))
    assert offered == set(re.findall(r"^\| `(?:-\w, )?(--[\w-]+)", manual, re.M))


@pytest.mark.parametrize("words, cause", [
    ([], "no command given"),
    (["tarce"], "unknown command 'tarce'"),
    (["trace"], "select"),
    (["collect"], "select"),
    (["collect", "--", "true"], "unexpected argument 'true'"),
    (["trace", "--pdi", "1"], "no option '--pdi'"),
    (["trace", "-p", "\x1b[2J"], r"'\x1b[2J' is not a process id"),
    (["trace", "--duration", "10", "--", "true"], "--duration: '10' has no unit"),
    (["trace", "-m", "a(b:quux)", "--", "true"], "quux"),
    (["trace", "--rotate-size", "1M", "--", "true"], "--output"),
    (["trace", "--config", "/nonexistent.toml"], "/nonexistent.toml"),
    (["trace", "-p", "1", "--json"], "JSON is the default"),
    (["export", "events.jsonl"], "export needs --to"),
    (["export", "--to", "pdf"], "not one of perfetto, html"),
])
def test_wrong_usage_exits_2_with_cause_and_hint(proctap, words, cause):
    run = proctap.run(*words)
    assert (run.returncode, run.stdout) == (2, "")
    assert re.fullmatch(r"proctap: .+\nhint: .+\n", run.stderr)
    assert cause in run.stderr


@pytest.mark.parametrize("option", ["--output", "--metrics-file"])
def test_a_missing_folder_is_a_failure(root, proctap, target, workdir, option):
    run = proctap.run("collect", "-p", target.pid, option, workdir / "missing/file")
    assert run.returncode == 1
    assert "create the directory" in run.stderr


def test_a_failed_write_is_a_failure(proctap):
    with open("/dev/full", "wb") as full:
        run = proctap.run("--help", stdout=full)
    assert run.returncode == 1
    assert "No space left" in run.stderr


def test_a_command_that_a_signal_kills_gives_128_more(proctap):
    assert proctap.record("--", "sh", "-c", "kill -9 $$", status=137).one("exit")


def test_a_command_is_not_started_if_the_output_cannot_be_opened(root, proctap, workdir):
    run = proctap.run("trace", "-o", workdir / "no/folder", "--", "touch", workdir / "ran")
    assert run.returncode == 125
    assert not (workdir / "ran").exists()


@pytest.mark.parametrize("words, via, status", [
    (["--", "true"], NO_CAPABILITIES, 125),
    (["--", "/nonexistent"], [], 127),
    (["-p", NO_SUCH_PID], [], 1),
])
def test_a_refusal_leaves_the_output_as_it_was(root, proctap, workdir, words, via, status):
    output = workdir / "events.jsonl"
    output.write_text("an earlier recording\n")
    assert proctap.run("trace", "-o", output, *words, via=via).returncode == status
    assert output.read_text() == "an earlier recording\n"


def test_the_command_gets_the_signal_state_that_proctap_got(root, proctap, children, workdir):
    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    plain = children.start("nohup", *command)
    plain.finish()
    traced = proctap.run("trace", "-o", workdir / "events", "--", *command, via=["nohup"])
    assert traced.stdout == plain.stdout != ""


def test_closed_standard_descriptors_are_not_reused(root, proctap, workdir):
    output = workdir / "events.jsonl"
    run = proctap.run("trace", "-o", output, "-m", "no_such:marker", "--", "true",
                      via=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    assert run.returncode == 0
    parse_events(output.read_bytes()).check_run()


def test_nohup_holds(proctap, target):
    trace = proctap.trace("-p", target.pid, "-m", "test:tick", via=["nohup"])
    trace.signal(signal.SIGHUP)
    for round in (1, 2):
        target.ask("tick 1")
        trace.wait_for("marker", nth=round)
    assert trace.returncode is None


def test_a_hangup_leaves_the_command_running(proctap, marker):
    trace = proctap.trace("--", marker)
    pid = trace.wait_for("exec")["pid"]
    trace.stop(signal.SIGHUP)
    assert is_alive(pid)


def test_ctrl_c_is_passed_on_to_a_command_that_left_the_terminal(proctap, programs):
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        trace = proctap.trace("--", "setsid", programs.build("count_signals.c"), stdin=stdin,
                              preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        trace.until(lambda: trace.stderr == "ready\n", "the command to start")
        keys.write(b"\x03")
        trace.until(lambda: "SIGINT" in trace.stderr, "the command to get it")
        os.kill(trace.wait_for("exec")["pid"], signal.SIGUSR1)
        trace.end(status=1)


def test_with_follow_a_signal_still_ends_proctap_with_the_command(proctap):
    trace = proctap.trace("-f", "--", "sh", "-c", "sleep 1000 & wait")
    descendant = trace.wait_for("exec", comm="sleep")["pid"]
    trace.stop(status=128 + signal.SIGTERM)
    assert is_alive(descendant)


def test_a_stopped_command_gets_the_signal_too(proctap, marker):
    trace = proctap.trace("--stopped", "--", marker)
    trace.wait_for("stopped")
    assert trace.stop(status=128 + signal.SIGTERM).one("exit")["signal"] == "SIGTERM"


def test_a_signal_during_start_up_is_not_lost(root, proctap, programs, unique_name):
    sleeper = programs.copy("/bin/sleep", unique_name)
    # Each run is signalled one step further into its start-up than the one before.
    for descriptors in range(3, 60, 4):
        run = proctap.start("trace", "-m", "no_such:marker", "--", sleeper, 1000)
        while len(os.listdir(f"/proc/{run.pid}/fd")) < descriptors and not run.stdout:
            assert run.returncode is None, run.stderr
        run.signal(signal.SIGTERM)
        assert run.wait() in (-signal.SIGTERM, 128 + signal.SIGTERM), run.stderr
    wait_until(lambda: unique_name not in (process_status(int(name)).get("Name")
                                           for name in os.listdir("/proc") if name.isdigit()
                                           if is_alive(int(name))), "every command to end")


def test_a_stalled_reader_does_not_make_proctap_unkillable(root, proctap, target):
    reader, writer = os.pipe()
    run = proctap.start("trace", "-p", target.pid, "-m", "test:tick", stdout=writer)
    run.until(lambda: target.ask("semaphore") == "1", "the marker to be armed")
    target.ask("tick 5000")
    run.signal(signal.SIGTERM)
    assert run.wait() == 1
    assert "standard output" in run.stderr
    os.close(reader)
    os.close(writer)


def test_a_file_size_limit_is_an_error_not_a_crash(proctap, target, workdir):
    output = workdir / "events.jsonl"
    trace = proctap.trace(
        "-p", target.pid, "-m", "test:tick", "-o", output, events_from=output,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)))
    target.ask("tick 1000")
    trace.until(lambda: "File too large" in trace.stderr, "the warning")
    trace.signal(signal.SIGTERM)
    assert trace.wait() == 1
