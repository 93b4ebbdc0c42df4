#include "report/read/inputs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/descriptor_limit.h"
#include "base/errors.h"
#include "base/rfc3339.h"
#include "report/read/json.h"
#include "report/read/line_reader.h"

namespace proctap::report {
namespace {

// What a file's first line says of its place.
struct Head {
  std::string run_id;
  std::int64_t unix_ns = 0;
  std::uint64_t seq = 0;
  bool follows_damage = false;
};

// Faults are left for the real reading, which names them.
Head peek(const Input& input) {
  const int fd = input.file.get();
  const off_t position = ::lseek(fd, 0, SEEK_CUR);
  LineReader reader(fd, input.name);
  const Result<TextLine> first = reader.next();
  ::lseek(fd, position, SEEK_SET);
  JsonParser parser;
  if (!first || parser.parse(first->text)) return {};
  const Json& line = parser.root();
  return {std::string(line["run_id"].text()), parse_rfc3339(line["time"].text()).value_or(0),
          line["seq"].natural(), static_cast<bool>(reader.damage())};
}

// A file that has lost its `start` to damage goes on from the file that began last before it.
std::string run_before(const Head& head, const std::vector<Head>& heads) {
  const Head* last = nullptr;
  for (const Head& other : heads) {
    if (other.run_id.empty() || other.unix_ns > head.unix_ns || other.seq >= head.seq) continue;
    if (last == nullptr || other.unix_ns > last->unix_ns) last = &other;
  }
  return last != nullptr ? last->run_id : "";
}

// Runs go by time, and the files of one run by `seq`, which holds even if the clock was set back.
std::vector<Input> in_order(std::vector<Input> inputs) {
  std::vector<Head> heads;
  std::map<std::string, std::int64_t> run_begins;
  for (const Input& input : inputs) {
    const Head& head = heads.emplace_back(peek(input));
    std::int64_t& begin = run_begins.try_emplace(head.run_id, head.unix_ns).first->second;
    begin = std::min(begin, head.unix_ns);
  }
  for (Head& head : heads) {
    if (head.follows_damage && head.run_id.empty()) head.run_id = run_before(head, heads);
  }
  std::set<std::tuple<std::int64_t, std::string_view, std::uint64_t, std::size_t>> order;
  for (std::size_t i = 0; i < heads.size(); ++i) {
    const Head& head = heads[i];
    order.emplace(head.run_id.empty() ? head.unix_ns : run_begins[head.run_id], head.run_id,
                  head.seq, i);
  }
  std::vector<Input> ordered;
  ordered.reserve(inputs.size());
  for (const auto& place : order) ordered.push_back(std::move(inputs[std::get<3>(place)]));
  return ordered;
}

Result<Input> open_input(const std::string& name) {
  if (name == "-" && ::isatty(STDIN_FILENO) != 0) {
    return usage_error("no recording was given",
                       "name a file that `proctap trace -o FILE` wrote, or pipe one in");
  }
  Input input{.name = name == "-" ? "standard input" : name};
  const std::string what = "cannot read " + input.name;
  input.file = Fd(name == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : ::open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (input.file) return input;
  const int code = errno;
  if (code == ENOENT) {
    // --rotate-compress may have replaced it since the shell listed the names.
    input.file = Fd(::open((input.name += ".zst").c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (input.file) return input;
  }
  return system_error(what, code,
                      code == EACCES ? "a recording is private to the user who made it: read it "
                                       "as that user, or chown it"
                                     : "name a file that `proctap trace -o FILE` wrote");
}

}  // namespace

Result<std::vector<Input>> open_inputs(std::span<const std::string> names) {
  const std::string standard_input = "-";
  if (names.empty()) names = {&standard_input, 1};
  raise_descriptor_limit();
  std::vector<Input> inputs;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const std::string& name : names) {
    Result<Input> input = open_input(name);
    PROCTAP_TRY(input);
    struct stat status {};
    if (::fstat(input->file.get(), &status) != 0) return system_error(input->name);
    if (S_ISREG(status.st_mode)) input->size = static_cast<std::uint64_t>(status.st_size);
    input->is_pipe = S_ISFIFO(status.st_mode);
    if (seen.emplace(status.st_dev, status.st_ino).second) inputs.push_back(std::move(*input));
  }
  const bool seekable = std::ranges::all_of(inputs, [](auto& in) { return in.size.has_value(); });
  if (inputs.size() > 1 && seekable) return in_order(std::move(inputs));
  return inputs;
}

}  // namespace proctap::report
