"""--rotate-compress, and reading what is compressed."""

import gzip
import json
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from harness import need, parse_events, wait_until
from recording import MS, Recording, build, output_of, report_of
from recordings import account, contents, stop, whole_run

pytestmark = pytest.mark.host_only


def zstd(data, *options):
    return subprocess.run([need("zstd"), "-q", "-c", *options], input=data, check=True,
                          stdout=subprocess.PIPE).stdout


def gz(data):
    return gzip.compress(data, 1, mtime=0)


def text_of(file):
    return zstd(file.read_bytes(), "-d") if file.suffix == ".zst" else file.read_bytes()


def older_files(path):
    """The oldest first."""
    files = path.parent.glob(f"{path.name}.*")
    return sorted(files, key=lambda file: -int(file.name.split(".")[2]))


def ticks(count):
    recording = Recording()
    process = recording.spawn(0, 10, ["clock"])
    for n in range(count):
        recording.hit(n * MS, process, "test:tick", {"n": n})
    return recording.end(count * MS)


def shown_ticks(proctap, *files):
    """What `show` reads of them, and its standard error."""
    child = proctap.run("show", "--format", "json", *files)
    assert child.returncode == 0, child.stderr
    lines = map(json.loads, child.stdout.splitlines())
    return [line["args"]["n"] for line in lines if line["type"] == "marker"], child.stderr


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1:]


@pytest.fixture
def path(workdir):
    return workdir / "events.jsonl"


@pytest.fixture
def collect(root, service, target):
    def start(**keys):
        service.start(**dict(pid=target.pid, marker="test:tick(n:int)", rotate_compress=True,
                             rotate_size="64K", rotate_keep=999) | keys)
        return service.process
    return start


def test_rotated_files_are_compressed_private_and_whole(collect, target, proctap, path):
    child = collect(rotate_size="16K")
    target.ask("tick 2000")
    stop(child)
    files = older_files(path)
    assert len(files) > 20
    assert [file.name for file in files] == [
        f"events.jsonl.{age}.zst" for age in range(len(files), 0, -1)]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    assert not list(path.parent.glob(".*")) and child.stderr == ""
    events = whole_run(zstd(b"".join(map(contents, files)), "-d") + path.read_bytes())
    assert account(events, 2000) == 0
    assert shown_ticks(proctap, path, *reversed(files)) == (list(range(2000)), "")


def test_rotations_that_outrun_compression_keep_the_newest(collect, target, proctap, path):
    child = collect(rotate_size="1K", rotate_keep=4)
    target.ask("tick 3000")
    stop(child)
    files = older_files(path)
    assert [file.name for file in files] == [f"events.jsonl.{age}.zst" for age in (4, 3, 2, 1)]
    numbers = parse_events(b"".join(map(text_of, [*files, path]))).values("seq")
    assert numbers == list(range(numbers[0], numbers[-1] + 1)) and child.stderr == ""


@pytest.mark.parametrize("call", ["write", "fsync", "renameat", "unlinkat"])
def test_a_crash_at_any_step_loses_nothing(root, proctap, children, target, path, call):
    """strace kills it before the second frame, the directory's sync, the rename or the removal."""
    data = ticks(7000).bytes()
    assert len(data) > 1 << 20
    older = Path(f"{path}.1")
    older.write_bytes(data)
    command = ["collect", "-p", target.pid, "-o", path, "--rotate-size", "1G", "--rotate-compress"]
    hidden = path.with_name(f".{path.name}.zst.tmp")
    when = 1 if call == "renameat" else 2
    paths = ["-P", hidden] if call == "write" else ["-P", hidden, "-P", path.parent]
    killed = proctap.start(*command, via=[
        need("strace"), "-f", "-o", "/dev/null", *paths, "-e", f"trace={call}",
        "-e", f"inject={call}:signal=KILL:when={when}"])
    assert killed.wait() == -signal.SIGKILL
    assert older.read_bytes() == data
    assert hidden.exists() == (call in ("write", "renameat"))
    assert shown_ticks(proctap, *older_files(path)) == (list(range(7000)), "")

    again = proctap.start(*command)
    again.until(lambda: not older.exists(), "the compression")
    assert [text_of(file) for file in older_files(path)] == [data] and not hidden.exists()


def test_a_failure_leaves_the_plain_file_and_is_told(collect, target, path):
    Path(f"{path}.1").write_bytes(build().bytes())
    obstacle = path.with_name(f".{path.name}.zst.tmp")
    obstacle.mkdir()
    child = collect()
    child.until(lambda: f"cannot compress {path}.1" in child.stderr, "the warning")
    assert Path(f"{path}.1").read_bytes() == build().bytes()
    obstacle.rmdir()
    target.ask("tick 400")
    stop(child)
    assert [file.suffix for file in older_files(path)] == [".zst", ".zst"]
    assert text_of(older_files(path)[0]) == build().bytes()


def test_a_file_that_is_still_written_to_stays(collect, proctap, target, path):
    older = Path(f"{path}.1")
    writer = proctap.start("collect", "-p", target.pid, "-m", "test:tick(n:int)", "-o", older)
    writer.until(lambda: b'"ready"' in contents(older), "the first lines")
    Path(f"{path}.2").write_text("old\n")
    stop(collect())
    target.ask("tick 3")
    stop(writer)
    assert [file.name[13:] for file in older_files(path)] == ["2.zst", "1"]
    assert shown_ticks(proctap, older) == ([0, 1, 2], "")


def test_planted_links_are_neither_read_nor_written(collect, workdir, path):
    victim = workdir / "victim"
    victim.write_text("precious")
    Path(f"{path}.1").symlink_to(victim)
    Path(f"{path}.2").hardlink_to(victim)
    Path(f"{path}.3").write_text("old\n")
    Path(f"{path}.3.zst").symlink_to(victim)
    path.with_name(f".{path.name}.zst.tmp").symlink_to(victim)
    stop(collect())
    assert victim.read_text() == "precious"
    assert [(file.name[13:], text_of(file)) for file in older_files(path)] == [
        ("3.zst", b"old\n"), ("2", b"precious"), ("1", b"precious")]


def test_files_keep_their_order_when_compression_is_turned_off(collect, service, target, path):
    collect()
    target.ask("tick 400")
    wait_until(Path(f"{path}.1.zst").exists, "the compression")
    service.reload(pid=target.pid, marker="test:tick(n:int)", rotate_size="64K")
    target.ask("tick 400")
    stop(service.process)
    files = older_files(path)
    assert [file.name[13:] for file in files] == ["2.zst", "1"]
    assert account(whole_run(b"".join(map(text_of, [*files, path]))), 800) == 0


def test_compression_needs_rotation(proctap, path):
    child = proctap.run("trace", "-o", path, "--rotate-compress", "--", "true")
    assert child.returncode == 2 and "--rotate-size" in child.stderr and not path.exists()


@pytest.mark.parametrize("pack", [zstd, gz])
@pytest.mark.parametrize("command", [["show"], ["report", "--last", "1h"],
                                     ["export", "--to", "perfetto"]])
def test_every_reader_takes_a_compressed_file_or_pipe(proctap, path, pack, command):
    expected = output_of(proctap, *command, build().save(path))
    path.write_bytes(pack(build().bytes()))
    assert output_of(proctap, *command, path) == expected
    piped = subprocess.run([proctap.path, *command], input=path.read_bytes(), capture_output=True)
    assert (piped.stdout.decode(), piped.stderr) == (expected, b"")


def test_a_mixed_set_is_put_in_order_and_may_be_joined(proctap, workdir):
    recording = ticks(30)
    parts = {"c.zst": zstd(recording.bytes(0, 10)), "b.gz": gz(recording.bytes(10, 20)) + bytes(9),
             "a": recording.bytes(20)}
    for name, data in [*parts.items(), ("joined", b"".join(parts.values()))]:
        (workdir / name).write_bytes(data)
    newest_first = [workdir / name for name in sorted(parts)]
    assert shown_ticks(proctap, *newest_first) == (list(range(30)), "")
    assert shown_ticks(proctap, workdir / "joined") == (list(range(30)), "")


def test_a_file_that_was_compressed_after_it_was_named_is_found(proctap, path):
    Path(f"{path}.1.zst").write_bytes(zstd(ticks(3).bytes()))
    assert shown_ticks(proctap, f"{path}.1") == ([0, 1, 2], "")


@pytest.mark.parametrize("pack", [zstd, gz])
def test_a_cut_file_gives_its_whole_lines(proctap, path, pack):
    packed = pack(ticks(4000).bytes())
    path.write_bytes(packed[:len(packed) * 2 // 3])
    numbers, errors = shown_ticks(proctap, path)
    assert 1500 < len(numbers) < 3500 and numbers == list(range(len(numbers)))
    assert f"{path} is cut short" in errors
    loss = json.loads(proctap.run("report", "--json", path).stdout)["loss"]
    assert (loss["damaged_files"], loss["bad_lines"], loss["unfinished_runs"]) == (1, 0, 1)
    assert "1 compressed file cut short or corrupt" in proctap.run("report", path).stdout


def test_a_corrupt_frame_costs_only_its_own_lines(proctap, path):
    recording = ticks(300)
    first, second, third = (zstd(recording.bytes(*part)) for part in [(0, 102), (102, 202), (202,)])
    path.write_bytes(first + flipped(second, len(second) // 2) + third)
    numbers, errors = shown_ticks(proctap, path)
    assert numbers == [*range(100), *range(200, 300)]
    assert f"{path} is corrupt" in errors and "100 lines missing" in errors
    assert "altered" not in errors


@pytest.mark.parametrize("since, until, damaged", [
    (10, 90, 0), (90, 110, 1), (140, 160, 1), (210, 290, 0), (290, 310, 1), (410, 490, 0),
    (190, 310, 2)])
def test_a_slice_counts_only_the_damage_that_may_be_of_its_time(proctap, path, since, until,
                                                                damaged):
    """The first file lacks the ticks from 100 ms to 200, and the second those from 300 to 400."""
    recording = ticks(500)
    frames = [zstd(recording.bytes(*part))
              for part in [(0, 102), (102, 202), (202, 252), (252, 302), (302, 402), (402,)]]
    files = {Path(f"{path}.2"): frames[0] + flipped(frames[1], len(frames[1]) // 2) + frames[2],
             Path(f"{path}.1"): frames[3] + frames[4][:20], path: frames[5]}
    for file, data in files.items():
        file.write_bytes(data)
    child = proctap.run("report", "--json", "--since", f"+{since}ms", "--until", f"+{until}ms",
                        *files)
    assert json.loads(child.stdout)["loss"]["damaged_files"] == damaged
    assert f"{path}.2 is corrupt" in child.stderr and f"{path}.1 is cut short" in child.stderr


@pytest.mark.parametrize("lost", [1, 2])
def test_a_file_that_gives_no_event_counts_against_any_slice(proctap, path, lost):
    recording = ticks(300)
    files = [Path(f"{path}.{age}.zst") for age in (3, 2, 1)]
    for index, part in enumerate([(0, 102), (102, 202), (202,)]):
        frame = zstd(recording.bytes(*part))
        files[index].write_bytes(frame[:20] if index == lost else frame)
    child = proctap.run("report", "--json", "--since", "+50ms", "--until", "+250ms", *files)
    assert json.loads(child.stdout)["loss"]["damaged_files"] == 1


@pytest.mark.parametrize("spoil", [lambda data: flipped(data, len(data) // 2),
                                   lambda data: flipped(data, 0),
                                   lambda data: bytes(64) + data[64:]],
                         ids=["middle", "magic", "zeros"])
def test_a_file_whose_first_frame_is_corrupt_keeps_its_place(proctap, path, spoil):
    recording = ticks(300)
    start = json.loads(recording.bytes(0, 1))

    def opening(at):
        """The `start` of a rotated file, in place of that line."""
        line = json.loads(recording.bytes(at, at + 1))
        own = start | {key: line[key] for key in ("seq", "time", "boot_ns")} | {"repeat": True}
        return json.dumps(own).encode() + b"\n"

    first = zstd(opening(102) + recording.bytes(103, 152))
    files = {Path(f"{path}.2"): recording.bytes(0, 102),
             Path(f"{path}.1.zst"): spoil(first) + zstd(recording.bytes(152, 202)),
             path: opening(202) + recording.bytes(203)}
    for file, data in files.items():
        file.write_bytes(data)
    numbers, errors = shown_ticks(proctap, *reversed(files))
    assert numbers == [*range(100), *range(150, 200), *range(201, 300)]
    assert f"{path}.1.zst is corrupt" in errors


@pytest.mark.parametrize("pack", [zstd, gz])
@pytest.mark.parametrize("count", [3000, 10_000])
def test_a_corrupt_file_of_one_frame_is_read_up_to_the_damage(proctap, path, pack, count):
    packed = pack(ticks(count).bytes())
    at = len(packed) * 3 // 4
    path.write_bytes(packed[:at] + bytes(range(64)) + packed[at + 64:])
    numbers, errors = shown_ticks(proctap, path)
    assert numbers[:count // 3] == list(range(count // 3))
    assert f"{path} is corrupt" in errors and "altered" in errors


def test_a_bad_line_in_a_sound_file_is_still_an_error(proctap, path):
    recording = ticks(7000)
    path.write_bytes(gz(recording.bytes(0, 5) + b"nonsense\n" + recording.bytes(5)))
    child = proctap.run("report", path)
    assert child.returncode == 1 and "line 6" in child.stderr and "corrupt" not in child.stderr
    assert report_of(proctap, build().save(path))["loss"]["damaged_files"] == 0


@pytest.mark.parametrize("spoil, words", [
    (lambda data: zstd(data)[:20], "is cut short"),
    (lambda data: zstd(data, "--long=31"), "zstd -dc --long=31"),
    (lambda data: gz(zstd(data)), "compressed twice")])
def test_a_file_that_gives_nothing_is_an_error_that_says_why(proctap, path, spoil, words):
    path.write_bytes(spoil(build().bytes()))
    child = proctap.run("report", path)
    assert child.returncode == 1 and words in child.stderr
