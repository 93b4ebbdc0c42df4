"""`proctap top`: in a tmux of the test's own, and without a terminal."""

import os
import re
import shlex
import signal
import subprocess

import pytest

from harness import PROCTAP, need, wait_until

pytestmark = pytest.mark.host_only
NOTE = ["-m", "pairs:note(n:int, text:str)", "--by", "text", "--sum", "n"]
JOB = ["-m", "pairs:job__*(n:int, text:str)", "--spans", "--by", "text"]
QUICKLY = ["--stats", "100ms"]


class Window:
    """An 80 by 24 terminal with a shell that runs top, and notes its modes before and after."""

    def __init__(self, children, folder):
        self.folder = folder
        self.tmux = [need("tmux"), "-u", "-S", str(folder / "tmux"), "-f", "/dev/null"]
        children.start(*self.tmux, "-D")
        wait_until((folder / "tmux").exists, "tmux")

    def ask(self, *words):
        return subprocess.check_output([*self.tmux, *map(str, words)], text=True)

    def start(self, *options, locale="C.UTF-8"):
        top = shlex.join(map(str, [PROCTAP, "top", *QUICKLY, *options]))
        (self.folder / "top.sh").write_text(f"echo $$ >pid; LC_ALL={locale} exec {top}\n")
        script = "ulimit -c 0; trap : INT; stty -g >before; sh top.sh; echo status $?; " \
            "stty -g >after; echo done; exec cat"
        self.ask("new-session", "-d", "-x", 80, "-y", 24, "-c", self.folder, "sh", "-c", script)
        self.ask("set-option", "status", "off")
        self.wait_for(r"q quit")
        self.pid = int((self.folder / "pid").read_text())

    def press(self, *keys):
        self.ask("send-keys", *keys)

    def wait_for(self, pattern):
        """The screen, once it has the pattern."""
        screens = [""]

        def is_shown():
            screens.append(self.ask("capture-pane", "-p"))
            return re.search(pattern, screens[-1], re.MULTILINE)

        try:
            wait_until(is_shown, f"{pattern!r} on the screen")
        finally:
            print(screens[-1])
        return screens[-1]

    def end(self, status):
        """Waits for top to end, and checks that the terminal is as it was."""
        screen = self.wait_for(r"^done$")
        assert f"status {status}\n" in screen
        assert (self.folder / "after").read_text() == (self.folder / "before").read_text()
        state = self.ask("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        assert state == "0 1 0\n"
        return screen


@pytest.fixture
def window(root, children, workdir):
    made = Window(children, workdir)
    yield made
    made.ask("kill-server")


@pytest.fixture
def pairs(programs):
    return programs.start(programs.build("pairs.c"))


def test_rows_are_sorted_filtered_and_paused_by_key(window, pairs):
    window.start("-p", pairs.pid, *NOTE)
    pairs.ask("note 1 often; note 1 often; note 1 often; note 500 large")
    window.wait_for(r"SUM/S▼ +SUM +HISTORY +pairs:note by text\n.* 1 .* 500 .*large\n.* 3 .*often")
    window.press("<")
    window.wait_for(r"TOTAL▼.*\n.*often\n.*large")
    window.press("r")
    window.wait_for(r"TOTAL▲.*\n.*large\n.*often")
    window.press("/", "O", "f", "q", "BSpace", "Enter")
    window.wait_for(r"by text\n.*often\n\n")

    window.press("p")
    paused = window.wait_for("PAUSED")
    pairs.ask("note 1 often")
    window.press("r")
    assert window.wait_for("TOTAL▼").splitlines()[3] == paused.splitlines()[3]
    window.press("p")
    window.wait_for(r"^ +\S+ +4 .*often")
    window.press("3")
    window.press("Escape")
    window.wait_for(rf"PROCESS\n +\S+ +5 +\S+ +504 .* {pairs.pid} pairs")
    window.press("q")
    assert re.search(r"the whole run.*lost 0.*\n.*\n.* 1 .* 500 +large", window.end(0))


def test_enter_shows_a_histogram_and_the_view_follows_a_resize(window, pairs):
    query = "select " + "x" * 100 + " 世界 \x1b[31m!"
    window.start("-p", pairs.pid, *JOB)
    pairs.ask(f"job__start 1 {query}; sleep 20; job__done 1; job__start 1 unanswered")
    screen = window.wait_for(r"P50 +P99 +TIME▼.*\n.*\dms .* select x+$")
    assert len(screen.splitlines()[3]) == 80
    window.ask("resize-window", "-x", 200, "-y", 10)
    screen = window.wait_for(r"x 世界 \\x1b\[31m!$")
    assert "q quit" in screen.splitlines()[9]
    window.press("Enter")
    window.wait_for(r"DURATION +COUNT.*\n +<= +\S+s +1 +▇{100,}")
    window.ask("resize-window", "-x", 14, "-y", 2)
    window.wait_for(r"\Alost 0  gaps 0\n")


def test_loss_is_in_sight_on_every_page_and_in_any_locale(window, pairs):
    window.start("-p", pairs.pid, *JOB, locale="C")
    pairs.ask("job__done 1; job__start 1 größe; job__done 1")
    window.wait_for(r"\Alost 1  gaps 0(.*\n)+.* gr\?\?e\n+lost 1 at stage span")
    window.press("w")
    window.wait_for(r"\Alost 1  gaps 0(.*\n)+WARNINGS.*\nlost 1 at stage span")


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("ending, status", [("C-c", 0), (signal.SIGTERM, 0), (signal.SIGQUIT, 131),
                                            (signal.SIGSEGV, 139), (signal.SIGRTMAX, 192),
                                            ("target", 0)], ids=str)
def test_the_terminal_is_restored(window, pairs, ending, status):
    window.start("-p", pairs.pid, *NOTE)
    if ending == "target":
        pairs.finish()
    elif ending == "C-c":
        window.press(ending)
    else:
        os.kill(window.pid, ending)
    window.end(status)


def test_it_leaves_the_screen_while_it_is_stopped(window, pairs):
    window.start("-p", pairs.pid, *NOTE)
    os.kill(window.pid, signal.SIGTSTP)
    wait_until(lambda: "\nState:\tT" in open(f"/proc/{window.pid}/status").read(), "the stop")
    wait_until(lambda: window.ask("display", "-p", "#{alternate_on}") == "0\n", "the old screen")
    os.kill(window.pid, signal.SIGCONT)
    window.wait_for("q quit")
    window.press("q")
    window.end(0)


def test_a_command_keeps_off_the_screen_and_ends_with_it(window, marker, workdir):
    script = f"echo noise; echo noise >&2; cat; echo $$ >command; exec {marker} 'tick 5' " \
        "'sleep 600000'"
    window.start("-m", "test:tick", "--", "sh", "-c", script)
    assert "noise" not in window.wait_for(r" 5 .*test:tick")
    pid = int((workdir / "command").read_text())
    window.press("q")
    window.end(0)
    wait_until(lambda: not os.path.exists(f"/proc/{pid}/exe"), "the command to end")


def test_without_a_terminal_it_prints_tables(proctap, root, pairs):
    top = proctap.start("top", "-p", pairs.pid, *NOTE, *QUICKLY)
    top.until(lambda: "after " in top.stdout, "the first interval")
    text = "y" * 200
    pairs.ask(";".join([f"note 12345 {text}"] * 2))
    top.until(lambda: re.search(rf"HISTORY.*\n +\S+ +2 +\S+ +24690 .* {text}\n", top.stdout), "it")
    top.signal(signal.SIGINT)
    assert top.wait() == 0 and "\x1b" not in top.stdout
    assert re.search(rf"the whole run.*(\n.*)+ 2 +\S+ +24690 +{pairs.pid} pairs", top.stdout)


def test_it_ends_with_its_reader_or_with_the_status_of_its_command(proctap, root, target, marker):
    top = shlex.join(map(str, [PROCTAP, "top", "-p", target.pid, "-m", "test:tick", *QUICKLY]))
    piped = subprocess.run(["bash", "-c", f"set -o pipefail; {top} | head -1"], timeout=120,
                           capture_output=True, text=True, check=False)
    assert (piped.returncode, piped.stderr) == (0, "") and piped.stdout.startswith("after ")
    run = proctap.run("top", "-m", "test:tick", "--", marker, "tick 7", "exit 3")
    assert run.returncode == 3 and re.search(r" 7 +test:tick", run.stdout)


def test_without_markers_it_shows_the_busiest_ports_of_a_vm(proctap, root, stock_beam):
    vm = stock_beam.start()
    top = proctap.start("top", "-p", vm.pid, *QUICKLY)
    top.until(lambda: "after " in top.stdout, "the first interval")
    port = vm.eval("""begin
        {ok, L} = gen_tcp:listen(0, [binary, {active, false}, {ip, loopback}]),
        {ok, N} = inet:port(L), {ok, C} = gen_tcp:connect({127,0,0,1}, N, [{active, false}]),
        {ok, S} = gen_tcp:accept(L), ok = gen_tcp:send(C, binary:copy(<<0>>, 1000000)),
        {ok, _} = gen_tcp:recv(S, 1000000), C end""")
    top.signal(signal.SIGINT)
    assert top.wait() == 0
    heading, *busiest = top.stdout.partition("the whole run")[2].splitlines()[1:4]
    assert heading.endswith("beam:io by port,peer,process")
    assert any(re.search(rf" 1000000 +{port} 127.0.0.1:\d+ <0\.", row) for row in busiest)


def test_without_markers_another_program_gets_advice(proctap, root, target):
    run = proctap.run("top", "-p", target.pid)
    assert run.returncode != 0 and "Erlang VM" in run.stderr and "proctap list" in run.stderr
