"""The titles that processes write over their arguments."""

import json

import pytest

from harness import kernel_at_least

pytestmark = pytest.mark.usefixtures("root")
SOURCE = r"""
    #include <stdio.h>
    #include <string.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int argc, char** argv) {
      const size_t room = strchr(argv[argc - 1], 0) - argv[0];
      setvbuf(stdin, NULL, _IONBF, 0);
      setlinebuf(stdout);
      puts("ready");
      for (char line[99]; fgets(line, sizeof(line), stdin); ) {
        *strchr(line, '\n') = 0;
        if (!strcmp(line, "exit")) return 0;
        if (strcmp(line, "fork")) {
          strncpy(argv[0], line, room);
        } else if (fork() != 0) {
          wait(NULL);
        }
        printf("%d\n", getpid());
      }
    }"""


@pytest.fixture
def server(programs):
    """After `fork` the child obeys, until `exit`. Any other line becomes the title."""
    return programs.start(programs.build("server.c", text=SOURCE), "x" * 200)


def test_a_forked_process_shows_its_own_title_once(proctap, server):
    trace = proctap.trace("-f", "-p", server.pid)
    server.ask("server: master")
    plain = int(server.ask("fork"))
    server.ask("exit")
    worker = int(server.ask("fork"))
    trace.wait_for("fork", pid=worker)
    server.ask("server: ann -setcookie secret  ")
    trace.wait_for("title")
    server.ask("server: later")
    server.ask("exit")
    trace.wait_for("exit", pid=worker)
    events = trace.stop()
    assert events.one("title", pid=worker)["title"] == "server: ann -setcookie "
    assert events.of(pid=plain).values("type") == ["fork", "exit"]


def test_a_process_that_is_gone_before_it_is_looked_at(proctap, server):
    trace = proctap.trace("-f", "-p", server.pid)
    trace.freeze()
    for line in "fork", "server: brief", "exit":
        server.ask(line)
    trace.thaw()
    titles = trace.stop().of("title").values("title")
    assert titles == (["server: brief"] if kernel_at_least(6, 16) else [])


@pytest.mark.parametrize("option", [["--no-argv"], ["--events", "exit"]])
def test_what_hides_command_lines_hides_titles(proctap, server, option):
    trace = proctap.trace("-f", "-p", server.pid, *option)
    plain = proctap.trace("-f", "-p", server.pid)
    server.ask("fork")
    server.ask("server: worker")
    plain.wait_for("title")  # so that there has been time to look
    server.ask("exit")
    assert not trace.stop().of("title")


def test_the_padding_of_a_title_is_no_words(proctap, server):
    server.ask("worker 1")
    assert proctap.trace("-p", server.pid).stop().one("present")["argv"] == ["worker 1"]


def test_a_title_that_begins_with_a_path_is_not_run_again(proctap, server):
    server.ask("/usr/bin/store 127.0.0.1:6379")
    trace = proctap.trace("-p", server.pid)
    trace.stop()
    (process,) = json.loads(proctap.run("report", "--json", trace.stdout_path).stdout)["processes"]
    assert process["rerun"] is None and process["title"] == "/usr/bin/store 127.0.0.1:6379"
