"""--env."""

import pytest

pytestmark = pytest.mark.usefixtures("root")
VARIABLES = {"APP_MODE": "fast", "APP_EMPTY": "", "APP_TOKEN": "s3cret", "APP_KEY": "named",
             "APP_DB": "postgres://app:s3cret@db/shop", "OTHER": "s3cret"}


def test_chosen_variables_of_running_and_new_processes(proctap, programs, marker):
    programs.start(marker, env=VARIABLES)
    trace = proctap.trace("--exe", marker, "--env", "APP_*", "--env", "APP_KEY")
    programs.start(marker, env=VARIABLES)
    events = trace.stop()
    for event in events.one("present"), events.one("exec"):
        assert event["env"] == {"APP_MODE": "fast", "APP_EMPTY": "", "APP_TOKEN": "",
                                "APP_KEY": "named", "APP_DB": ""}
        assert event["partial"] == {"env.APP_TOKEN": "redacted", "env.APP_DB": "redacted"}
    assert "s3cret" not in trace.stdout


def test_secrets_within_values(proctap, programs, marker):
    secret = {"OPTS": "-Xmx1g -Ddb.password=s3cret", "QUERY": "jdbc:pg://db/a?user=b&token=s3cret",
              "JSON": '{"user": "a", "apiKey": "s3cret"}', "PROXY": "ann:s3cret@proxy:3128",
              "BUCKET": "s3://id:s3cret/x@store/a", "DB_PW": "s3cret", "GIT_PAT": "s3cret"}
    plain = {"DIRS": "/opt/keys:/opt/python@3.11/bin", "SITE": "http://host:80/@ann",
             "MAIL": "ann@example.org", "FLAGS": "-O2 -DN=1 -I/src/auth", "MY_PATH": "."}
    running = programs.start(marker, env=secret | plain)
    names = [word for name in secret | plain for word in ("--env", f"{name}*")]
    recorded = proctap.trace("-p", running.pid, *names).stop().one("present")["env"]
    assert {name: recorded[name] for name in secret | plain} == dict.fromkeys(secret, "") | plain


def test_an_empty_environment_and_large_ones(proctap, programs, marker):
    def start(*variables):
        return programs.start("env", "-i", *variables, marker).pid

    def filler(count):
        return [f"FILL{n}={'x' * 100_000}" for n in range(count)]

    trace = proctap.trace("--exe", marker, "--env", "LAST", "--env", "FILL0")
    empty, large, too_large = start(), start(*filler(2), "LAST=1"), start(*filler(3), "LAST=1")
    execs = {each["pid"]: each for each in trace.stop().of("exec")}
    assert execs[empty]["env"] == {} and "partial" not in execs[empty]
    assert execs[large]["env"] == {"FILL0": "x" * 1024, "LAST": "1"}
    assert execs[large]["partial"] == {"env.FILL0": "truncated"}
    assert "LAST" not in execs[too_large]["env"]
    assert execs[too_large]["partial"]["env"] == "truncated"


@pytest.mark.parametrize("glob", ["", "A=1", "A,B"])
def test_what_is_no_name_is_refused(proctap, target, glob):
    run = proctap.run("trace", "-p", target.pid, "--env", glob)
    assert run.returncode == 2 and "--env" in run.stderr
