// The whole sink, against real files, pipes and sockets.
#include "output/output.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "base/clock.h"
#include "base/files.h"
#include "base/handle.h"
#include "base/text.h"
#include "output/live_processes.h"
#include "samples.h"

namespace proctap::output {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
namespace fs = std::filesystem;

constexpr std::size_t kMiB = std::size_t{1} << 20U;
constexpr seconds kPatience{30};
constexpr std::int32_t kNoSuchPid = 5'000'000;  // above the kernel's highest

template <typename Condition>
bool eventually(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(milliseconds(1));
  }
  return true;
}

std::string content(const std::string& path) {
  const auto text = read_file(path, 64 * kMiB);
  return text ? *text : "";
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::size_t count_of(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

// How many lines there are, all of which must be whole and numbered from 0 without a gap.
std::size_t numbered_lines(std::string_view text) {
  std::vector<std::string_view> lines = split(text, '\n');
  REQUIRE(lines.back().empty());
  lines.pop_back();
  for (std::size_t seq = 0; seq < lines.size(); ++seq) {
    const std::string_view line = lines[seq];
    if (count_of(line, R"({"type":)") != 1 || !line.starts_with('{') || !line.ends_with('}') ||
        !contains(line, "\"seq\":" + std::to_string(seq) + ',')) {
      FAIL("line " << seq << " is " << std::string(line));
    }
  }
  return lines.size();
}

std::string read_to_end(int fd) {
  std::string text;
  std::array<char, 65536> block{};
  for (ssize_t got = 0; (got = ::read(fd, block.data(), block.size())) > 0;) {
    text.append(block.data(), static_cast<std::size_t>(got));
  }
  return text;
}

// Lets no file grow beyond `size`: a full disk that needs no privileges.
class SizeLimit {
 public:
  explicit SizeLimit(rlim_t size) {
    ::getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit{size, old_.rlim_max};
    REQUIRE(::setrlimit(RLIMIT_FSIZE, &limit) == 0);
  }
  SizeLimit(const SizeLimit&) = delete;
  SizeLimit& operator=(const SizeLimit&) = delete;
  ~SizeLimit() { ::setrlimit(RLIMIT_FSIZE, &old_); }

 private:
  rlimit old_{};
};

// A folder, an output, and standard error in a file.
struct Fixture {
  Fixture() {
    REQUIRE(::mkdtemp(folder.data()) != nullptr);
    path = folder + "/events";
    const Fd file(
        ::open((folder + "/stderr").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    ::dup2(file.get(), STDERR_FILENO);
  }
  Fixture(const Fixture&) = delete;
  Fixture& operator=(const Fixture&) = delete;
  ~Fixture() {
    output.reset();
    ::dup2(real_stderr.get(), STDERR_FILENO);
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  void open(const Settings& settings) {
    auto opened = Output::open(settings);
    REQUIRE_MESSAGE(opened, opened.error().cause);
    output = std::move(*opened);
    put(kStart);
  }

  // The output is the other end of `reader`.
  void open_stream(bool socket) {
    std::array<int, 2> ends{};
    REQUIRE((socket ? ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data())
                    : ::pipe2(ends.data(), O_CLOEXEC)) == 0);
    reader.reset(ends[0]);
    const Fd writer(ends[1]);
    open({"/dev/fd/" + std::to_string(writer.get())});
    CHECK((::fcntl(writer.get(), F_GETFL) & O_NONBLOCK) == 0);
  }

  static std::string refusal(const Settings& settings) {
    const auto opened = Output::open(settings);
    return opened ? "none" : opened.error().cause;
  }

  bool put(const EventBody& body) {
    const bool taken = output->write({boot_now(), kSampleUnixNs, body});
    accepted += taken ? 1 : 0;
    return taken;
  }

  // As a tracer does: waits while the output is congested.
  void put_markers(std::size_t count) {
    for (; count > 0; --count) {
      if (output->congested()) REQUIRE(eventually([&] { return !output->congested(); }));
      if (!put(samples.marker())) FAIL("refused without congestion");
    }
    output->flush();
  }

  void finish() {
    CHECK(output->finish(kPatience));
    output.reset();
  }

  std::string finish_and_read() {
    auto text = std::async(std::launch::async, read_to_end, reader.get());
    finish();
    return text.get();
  }

  [[nodiscard]] std::string rotated(int age) const {
    return age == 0 ? path : path + '.' + std::to_string(age);
  }
  [[nodiscard]] std::string warnings() const { return content(folder + "/stderr"); }

  std::string folder = fs::temp_directory_path() / "proctap-output-XXXXXX";
  std::string path;
  Fd real_stderr{::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)};
  Samples samples;
  Fd reader;
  std::unique_ptr<Output> output;
  std::size_t accepted = 0;
};

// "pid comm exe argv..." for each member.
std::vector<std::string> members(LiveProcesses& live, std::uint64_t boot_ns) {
  std::vector<std::string> lines;
  live.replay(boot_ns, [&](const EventBody& body) {
    const auto* const present = std::get_if<event::Present>(&body);
    if (present == nullptr) return;
    std::string& line = lines.emplace_back(std::to_string(present->process.pid - kNoSuchPid));
    line.append(1, ' ').append(present->process.comm).append(1, ' ').append(present->exe.text);
    for (const std::string_view word : present->argv.words) line.append(1, ' ').append(word);
    if (present->argv.state == ValueState::truncated) line += "...";
  });
  return lines;
}

}  // namespace

TEST_CASE("settings that cannot work are usage errors") {
  CHECK(validate({}));
  for (const Settings& settings :
       std::vector<Settings>{{.rotate_size = kMiB},
                             {.path = "f", .rotate_size = 10},
                             {.path = "f", .rotate_interval = seconds(0)},
                             {.path = "f", .rotate_keep = 1'000'000},
                             {.path = "f", .metrics_file = "f"}}) {
    CHECK(validate(settings).error().kind == ErrorKind::usage);
  }
}

TEST_CASE_FIXTURE(Fixture, "a file is private, and truncated only by its one writer") {
  std::ofstream(path) << "old\n";
  fs::permissions(path, fs::perms::all);
  open({path});
  put(event::Ready{});
  REQUIRE(eventually([&] { return contains(content(path), "ready"); }));
  CHECK(refusal({path}) == "another process is writing to " + path);
  finish();
  CHECK(numbered_lines(content(path)) == 2);
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE_FIXTURE(Fixture, "links and other wrong places are refused, and nothing is harmed") {
  const std::string victim = folder + "/victim";
  std::ofstream(victim) << "precious";
  fs::create_symlink(victim, folder + "/soft");
  fs::create_symlink(folder + "/absent", folder + "/dangling");
  CHECK(contains(refusal({folder + "/soft"}), "symbolic link"));
  CHECK(contains(refusal({folder + "/dangling"}), "symbolic link"));
  CHECK(contains(refusal({.path = victim, .metrics_file = folder + "/no/m"}), "No such file"));
  CHECK(contains(refusal({.path = victim, .metrics_file = folder + "/soft"}), "no regular file"));
  CHECK(contains(refusal({.path = victim, .metrics_file = folder + "/./victim"}), "same file"));
  fs::create_hard_link(victim, folder + "/hard");
  CHECK(contains(refusal({folder + "/hard"}), "hard link"));
  CHECK(contains(refusal({folder + "/"}), "is a directory"));
  CHECK(contains(refusal({.path = "/dev/null", .rotate_size = kMiB}), "cannot rotate"));
  CHECK(refusal({"/dev/null"}) == "none");
  CHECK(content(victim) == "precious");
  CHECK_FALSE(fs::exists(folder + "/absent"));
}

TEST_CASE_FIXTURE(Fixture, "appending first ends a torn line") {
  const std::string old = "{}\n{\"torn";
  std::ofstream(path) << old;
  open({path, true});
  finish();
  CHECK(content(path).starts_with(old + "\n{\"type\":\"start\""));
  open({path, true});
  finish();
  CHECK(count_of(content(path), "\n") == 4);
}

TEST_CASE_FIXTURE(Fixture, "a stalled reader costs markers first, and no accepted line") {
  SUBCASE("pipe") { open_stream(false); }
  SUBCASE("socket") { open_stream(true); }
  for (bool congested = false; accepted < 100'000; congested = output->congested()) {
    if (!put(samples.marker())) {
      CHECK(congested);
      break;
    }
    if (accepted % 7 == 0) output->flush();
  }
  const std::size_t markers = accepted;
  CHECK(put(event::Lost{LossStage::output, 1}));
  while (accepted < 100'000 && put(event::Fork{kBeam, kShell, 1})) continue;
  CHECK(accepted - markers > 3'000);
  CHECK_FALSE(put(event::Lost{LossStage::output, 1}));
  CHECK(put(event::Gap{}));
  CHECK(put(event::Warning{"late", ""}));
  CHECK(put(event::Summary{}));
  const std::string text = finish_and_read();
  CHECK(numbered_lines(text) == accepted);
  CHECK(text.size() > 2 * kMiB);
  CHECK(text.size() < 4 * kMiB);
}

TEST_CASE_FIXTURE(Fixture, "warnings wait for room, in order and within a bound") {
  open_stream(false);
  while (accepted < 100'000 && put(event::Gap{.duration_ns = 1})) continue;
  constexpr std::size_t kSent = 10'000;
  for (std::size_t number = 0; number < kSent; ++number) {
    const std::string cause = "number " + std::to_string(number);
    number % 2 == 0 ? output->add_warning({cause})
                    : static_cast<void>(put(event::Warning{cause, ""}));
  }
  const std::array<std::uint64_t, kEventNames.size()> counts{};
  put(event::Summary{counts});
  const std::string text = finish_and_read();
  const std::size_t kept = count_of(text, R"("cause":"number )");
  CHECK(kept > 1'000);
  CHECK(kept < kSent);
  std::size_t at = 0;
  for (std::size_t number = 0; number < kept; ++number) {
    at = text.find("number " + std::to_string(number) + '"', at);
  }
  at = text.find("did not keep up: " + std::to_string(kSent - kept) + '"', at);
  CHECK(text.find(R"("warning":)" + std::to_string(kept + 1), at) != std::string::npos);
  numbered_lines(text);
}

TEST_CASE_FIXTURE(Fixture, "a warning that follows the summary is written before it") {
  open({path});
  {
    const std::string pattern(100, 'p');
    const std::vector<std::string_view> unmatched{pattern};
    put(event::Summary{.unmatched = unmatched});
  }
  output->warn({"at the very end"});
  finish();
  const std::string text = content(path);
  REQUIRE(numbered_lines(text) == 3);
  CHECK(contains(split(text, '\n')[1], "at the very end"));
  CHECK(contains(split(text, '\n')[2], std::string(100, 'p')));
}

TEST_CASE_FIXTURE(Fixture, "a later file repeats the gaps that are still open") {
  open({.path = path, .rotate_size = 4096});
  output->write({123, kSampleUnixNs, event::Gap{GapReason::refused, 1, std::string("/lasting")}});
  put(event::Gap{GapReason::refused, 2, "/mended"});
  put(event::Gap{GapReason::refused, 2, "/mended", "", {}, 5});
  put_markers(20);
  finish();
  const std::string text = content(path);
  REQUIRE(fs::exists(rotated(1)));
  CHECK(contains(
      split(text, '\n')[1],
      R"("boot_ns":123,"reason":"refused","id":1,"file":"/lasting","detail":"","repeat":true)"));
  CHECK(count_of(text, R"("type":"gap")") == 1);
}

TEST_CASE_FIXTURE(Fixture, "a line longer than the buffer gets through") {
  open_stream(false);
  const std::string huge(kMiB, '\x01');
  samples.args[0] = text_value(huge);
  CHECK(put(samples.marker()));
  const std::string text = finish_and_read();
  CHECK(numbered_lines(text) == 2);
  CHECK(count_of(text, "\\u0001") == kMiB);
}

TEST_CASE_FIXTURE(Fixture, "a reader that leaves closes the output quietly") {
  open_stream(false);
  SUBCASE("idle") { REQUIRE(output->finish(kPatience)); }
  SUBCASE("stalled") { put_markers(2'000); }
  CHECK_FALSE(output->closed());
  reader.reset();
  CHECK(eventually([&] { return output->closed(); }));
  finish();
  CHECK(warnings().empty());
}

TEST_CASE_FIXTURE(Fixture, "finishing gives up on a stalled reader when told to") {
  open_stream(false);
  put_markers(2'000);
  SUBCASE("patience") { CHECK(contains(output->finish(milliseconds(1)).error().cause, "bytes")); }
  SUBCASE("hurry") {
    auto finished = std::async(std::launch::async, [&] { return output->finish(std::nullopt); });
    CHECK(finished.wait_for(milliseconds(60)) == std::future_status::timeout);
    output->hurry(milliseconds(1));
    CHECK_FALSE(finished.get());
  }
}

TEST_CASE_FIXTURE(Fixture, "a FIFO's reader may come later") {
  REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
  open({path});
  put_markers(1'000);
  REQUIRE(eventually([&] { return contains(warnings(), "nothing reads"); }));
  reader.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  CHECK(numbered_lines(finish_and_read()) == accepted);
}

TEST_CASE_FIXTURE(Fixture, "a file that cannot grow loses and tears no accepted line") {
  std::optional<SizeLimit> limit(100'000);
  open({path});
  put_markers(1'000);
  REQUIRE(eventually([&] { return contains(warnings(), "cannot write"); }));
  SUBCASE("it resumes") {
    limit.reset();
    finish();
    CHECK(numbered_lines(content(path)) == accepted);
    CHECK(count_of(warnings(), "warning") == 1);
  }
  SUBCASE("it is replaced") {
    REQUIRE(output->reopen({"/dev/null"}));
    output->flush();
    finish();
    CHECK(numbered_lines(content(path)) > 300);
  }
  SUBCASE("the run ends") {
    CHECK(contains(output->finish(milliseconds(1)).error().cause, "File too large"));
    CHECK(numbered_lines(content(path)) > 300);
  }
}

TEST_CASE_FIXTURE(Fixture, "rotated files stand alone and join up") {
  open({.path = path, .rotate_size = 4096, .rotate_keep = 100});
  put(event::Present{{::getpid(), 0, 1, "me"}, kShell, 0, {"/me"}, {samples.words}});
  put_markers(300);
  finish();
  std::string all;
  int age = 0;
  for (; fs::exists(rotated(age)); ++age) {
    const std::string text = content(rotated(age));
    CHECK(text.size() <= 4096);
    CHECK(text.starts_with(R"({"type":"start")"));
    CHECK(contains(split(text, '\n')[1], R"("exe":"/me","argv":["sh","-c","echo 'a b'",""])"));
    all.insert(0, text);
  }
  CHECK(age > 20);
  const std::size_t repeats = count_of(all, R"("repeat":true)");
  CHECK(repeats == 2 * (age - 1));
  CHECK(numbered_lines(all) == accepted + repeats);
}

TEST_CASE_FIXTURE(Fixture, "rotation keeps as many files as asked, and follows no link") {
  const std::string victim = folder + "/victim";
  std::ofstream(victim) << "precious";
  fs::create_symlink(victim, rotated(1));
  fs::create_hard_link(victim, rotated(2));
  open({.path = path, .rotate_size = 1024, .rotate_keep = 2});
  put_markers(50);
  finish();
  CHECK(content(victim) == "precious");
  CHECK(contains(content(rotated(2)), "marker"));
  CHECK_FALSE(fs::exists(rotated(3)));
  fs::remove(rotated(1));
  open({.path = path, .rotate_size = 1024, .rotate_keep = 0});
  put_markers(50);
  finish();
  CHECK(fs::file_size(path) <= 1024);
  CHECK_FALSE(fs::exists(rotated(1)));
}

TEST_CASE_FIXTURE(Fixture, "a link planted before a rotation is not followed") {
  open({.path = path, .rotate_size = 1024});
  fs::rename(path, folder + "/moved");
  fs::create_symlink(folder + "/victim", path);
  put_markers(50);
  finish();
  CHECK_FALSE(fs::exists(folder + "/victim"));
  CHECK(count_of(content(folder + "/moved"), R"("marker")") == 50);
  CHECK(count_of(warnings(), "symbolic link") == 1);
}

TEST_CASE_FIXTURE(Fixture, "time rotates only a file with news") {
  open({.path = path, .rotate_interval = milliseconds(100)});
  const std::uint64_t end = boot_now() + 350 * kMillisecond;
  REQUIRE(eventually([&] {
    output->flush();
    return boot_now() > end && fs::exists(rotated(1));
  }));
  finish();
  CHECK(numbered_lines(content(rotated(1)) + content(path)) == 2);
  CHECK_FALSE(fs::exists(rotated(2)));
}

TEST_CASE_FIXTURE(Fixture, "reopening follows logrotate") {
  open({path});
  put_markers(3);
  REQUIRE(output->finish(kPatience));
  std::size_t starts = 2;
  SUBCASE("moved") { fs::rename(path, rotated(1)); }
  SUBCASE("copied and truncated") {
    fs::copy_file(path, rotated(1));
    fs::resize_file(path, 0);
  }
  SUBCASE("left alone") { starts = 1; }
  CHECK_FALSE(output->reopen({folder + "/no/events"}));
  REQUIRE(output->reopen({path}));
  REQUIRE(output->reopen({path}));
  output->flush();
  put_markers(3);
  finish();
  CHECK(content(path).starts_with(R"({"type":"start")"));
  CHECK(numbered_lines(content(rotated(1)) + content(path)) == 6 + starts);
}

TEST_CASE_FIXTURE(Fixture, "another thread may reopen amid writes and rotations") {
  const Settings settings{.path = path,
                          .rotate_size = 65536,
                          .rotate_keep = 1000,
                          .metrics_file = folder + "/proctap.prom"};
  open(settings);
  std::atomic<bool> done = false;
  auto failures = std::async(std::launch::async, [&] {
    int count = 0;
    for (; !done; std::this_thread::yield()) count += output->reopen(settings) ? 0 : 1;
    return count;
  });
  for (int batch = 0; batch < 200; ++batch) {
    put_markers(100);
    output->status({.targets = accepted});
  }
  CHECK(output->finish(kPatience));
  done = true;
  CHECK(failures.get() == 0);
  std::string all;
  for (int age = 0; fs::exists(rotated(age)); ++age) all.insert(0, content(rotated(age)));
  CHECK(numbered_lines(all) == accepted + count_of(all, "repeat"));
  CHECK(contains(content(settings.metrics_file), "\nproctap_targets 20001\n"));
  CHECK_FALSE(fs::exists(settings.metrics_file + ".tmp"));
}

TEST_CASE_FIXTURE(Fixture, "bare has messages alone, and loss and gaps on standard error") {
  open({path, false, Format::bare});
  put(event::Fork{kBeam, kShell, 1});
  put(event::Span{{kBeam, 1, &samples.query, samples.args}, 1500});
  put(event::Lost{LossStage::rate_limit, 2});
  put(event::Gap{GapReason::late, 1, "/a\n", "it ran", kBeam, 1500});
  put(event::Warning{"warn() prints this", ""});
  put(event::Summary{});
  finish();
  CHECK(content(path) == "pg:query sql=<0.9.0> took 1.50us\n");
  CHECK(warnings() ==
        "proctap: warning: lost 2 events at rate_limit (over --rate-limit)\n"
        "proctap: warning: gap of pid 4242: late in /a\\n, for 1.50us: it ran\n");
}

TEST_CASE(
    "the table of live processes follows the events, and lets go of the dead once they have "
    "passed") {
  const auto process = [](std::int32_t number, std::string_view comm = "sh") {
    return Process{kNoSuchPid + number, 0, 1, comm};
  };
  const Parent first{kNoSuchPid + 1, 1};
  const std::array<std::string_view, 2> words{"a", ""};
  LiveProcesses live;
  for (const EventBody& body : std::vector<EventBody>{
           kStart, event::Present{process(1), kShell, 0, {"/sh"}, {words}},
           event::Fork{process(2), first}, event::Fork{process(3), first},
           event::Fork{process(4), first}, event::Fork{process(5), first},
           event::Fork{process(6), kShell}, event::Exec{process(3, "ls"), first, 0, {"/ls"}},
           event::Comm{process(2, "new"), kNoSuchPid + 2}, event::Comm{process(2, "thread"), 1},
           event::Exit{process(4)}, event::Untracked{process(5)},
           event::Exit{{kNoSuchPid + 1, 0, 99}}}) {
    live.observe({1, 1, body});
  }
  CHECK(members(live, 2) ==
        std::vector<std::string>{"1 sh /sh a ", "2 new /sh a ", "3 ls /ls", "6 sh "});
  CHECK(members(live, boot_now()).empty());
}

TEST_CASE("the table of live processes stays bounded when no exit is seen") {
  const std::string word(30'000, 'x');
  const std::array<std::string_view, 1> words{word};
  LiveProcesses live;
  live.observe(sample(kStart));
  for (std::int32_t number = 1; number < 20'000; ++number) {
    live.observe(
        {boot_now(), 1, event::Exec{{kNoSuchPid + number, 0, 1}, kShell, 0, {}, {}, {words}}});
  }
  CHECK(live.size() <= 2'048);
  std::size_t bytes = 0;
  for (const std::string& line : members(live, 0)) {
    bytes += line.size();
    if (line.size() < word.size() && !line.ends_with("x...")) FAIL("cut in silence: " << line);
  }
  CHECK(bytes > 0);
  CHECK(bytes < 2 * kMiB);
}

}  // namespace proctap::output
