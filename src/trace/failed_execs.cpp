#include "trace/failed_execs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

#include "base/fd_path.h"
#include "base/files.h"
#include "base/in_root.h"
#include "kernel/record.h"

namespace proctap::trace {
namespace {

// A process that has made no further try for the first time has given up if it sleeps, and after
// the second in any case.
constexpr std::uint64_t kSearchPause = 500 * kMillisecond;
constexpr std::uint64_t kLongestSearchPause = 10 * kSecond;
constexpr std::size_t kMostTries = 1024;
constexpr std::size_t kLongestInterpreterLine = 256;  // the kernel reads no more

bool says_missing(std::uint32_t error) { return error == ENOENT || error == ENOTDIR; }

// The errors after which the C libraries, the shells or Python try the next directory.
bool may_go_on_after(std::uint32_t error) {
  return says_missing(error) || error == EACCES || error == ELOOP || error == ENAMETOOLONG ||
         error == ESTALE || error == ENODEV || error == ETIMEDOUT;
}

std::string_view base_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

process::OwnedText owned(Text text) { return {std::string(text.text), text.state}; }

process::OwnedText path_tried(const wire_exec_failed& failure, Text directory, Text name) {
  if (failure.descriptor < 0 || name.state == ValueState::unreadable) return owned(name);
  std::string path = directory.state == ValueState::whole
                         ? std::string(directory.text)
                         : fmt::format("/dev/fd/{}", failure.descriptor);
  if (!name.text.empty() && !path.ends_with('/')) path += '/';
  return {path.append(name.text), name.state};
}

// The file as the process finds it. One that has ended outside a container is taken to have had our
// root.
std::optional<Located> locate_for(const wire_header& process, std::string_view cwd,
                                  std::string_view path) {
  const bool uses_our_root = process.ns_pid == 0 && !target::is_alive(process.pid);
  return locate_in_root(uses_our_root ? "/" : target::root_of(process.pid),
                        fmt::format("{}/{}", path.starts_with('/') ? "" : cwd, path));
}

// What its #! line names, split off as the kernel does; empty if it has none.
std::string interpreter_of(const Located& script) {
  const auto file = target::open_regular(path_of(script.file.get()));
  if (!file) return {};
  const auto line = read_file(path_of(file->get()), kLongestInterpreterLine);
  if (!line || !line->starts_with("#!")) return {};
  const std::size_t begin = std::min(line->find_first_not_of(" \t", 2), line->size());
  return line->substr(begin, line->find_first_of(std::string_view(" \t\n\0", 4), begin) - begin);
}

}  // namespace

void FailedExecs::on_failure(std::string_view record) {
  const auto& failure = kernel::record_as<wire_exec_failed>(record);
  const wire_header& header = failure.header;
  kernel::RecordReader tail(record.substr(sizeof(failure)));
  const Text directory = tail.take_text(failure.directory);
  const Text cwd = tail.take_text(failure.cwd);
  process::OwnedText path = path_tried(failure, directory, tail.take_text(failure.filename));

  if (const auto found = searches_.find(header.pid); found != searches_.end()) {
    const Search& search = found->second;
    if (search.last.header.tid != header.tid || search.last.header.start_ns != header.start_ns ||
        search.last.argv_address != failure.argv_address || search.paths.size() == kMostTries ||
        base_name_of(search.paths.back().text) != base_name_of(path.text)) {
      write(header.pid);
    }
  }
  Search& search = searches_[header.pid];
  if (search.paths.empty() || !may_go_on_after(failure.error) ||
      (says_missing(search.error) && failure.error == EACCES)) {
    search.telling = search.paths.size();
    search.error = failure.error;
  } else if (search.error != EACCES && failure.error == ENOENT) {
    search.error = ENOENT;  // the others were faults of a directory in PATH
  }
  search.last = failure;
  search.argv = owned(tail.take_text(failure.argv));
  search.cwd = owned(cwd);
  search.paths.push_back(std::move(path));
  search.times.push_back(header.time);
  if (!may_go_on_after(failure.error)) write(header.pid);
}

void FailedExecs::on_exec(target::Pid pid, std::optional<std::string_view> filename) {
  const auto found = searches_.find(pid);
  if (found == searches_.end()) return;
  if (filename && base_name_of(*filename) != base_name_of(found->second.paths.back().text)) {
    return write(pid);
  }
  searches_.erase(found);
}

// A file that is there gives ENOENT too, if its interpreter is missing. If no directory has one,
// the name itself is what was not found.
process::OwnedText FailedExecs::filename_of(const Search& search) {
  if (!says_missing(search.error)) return search.paths[search.telling];
  for (const process::OwnedText& path : search.paths) {
    if (locate_for(search.last.header, search.cwd.text, path.text)) return path;
  }
  return {std::string(base_name_of(search.paths.back().text)), search.paths.back().state};
}

// The error alone would suggest that the script is missing.
void FailedExecs::warn_of_interpreter(const Search& search, const std::string& script) {
  const auto locate = [&](std::string_view path) {
    return locate_for(search.last.header, search.cwd.text, path);
  };
  const std::optional<Located> file = locate(script);
  const std::string interpreter = file ? interpreter_of(*file) : std::string();
  // The script is looked for again, since a container's root goes with its process.
  if (interpreter.empty() || locate(interpreter) || !locate(script)) return;
  if (interpreter.ends_with('\r')) {
    emitter_.warn({fmt::format("{} cannot start: its #! line ends in CRLF", script),
                   "save it with LF line ends"});
  } else {
    emitter_.warn(
        {fmt::format("{} cannot start: its interpreter {} is missing", script, interpreter),
         "install that, or change the #! line"});
  }
}

void FailedExecs::write(target::Pid pid) {
  const auto found = searches_.extract(pid);
  if (!found) return;
  const Search& search = found.mapped();
  // Tries of one and the same path were no search, but failures of their own.
  const bool is_search = std::ranges::any_of(search.paths, [&](const process::OwnedText& path) {
    return path.text != search.paths.front().text;
  });
  process::OwnedText filename = is_search ? filename_of(search) : search.paths.front();
  // A whole command line is often given for the file by mistake.
  if (const Argv shown = argv_.read({filename.text}); shown.redacted) {
    filename.text = std::string(shown.words.front());
  }
  const char* const name = ::strerrorname_np(static_cast<int>(search.error));
  const std::string error = name != nullptr ? name : fmt::format("E{}", search.error);
  const event::ExecFailed failure{kernel::process_in(search.last.header), filename.view(),
                                  argv_.read(search.argv.view()), search.cwd.view(), error};
  for (const std::uint64_t time :
       std::span(search.times).last(is_search ? 1 : search.times.size())) {
    emitter_.emit(time, failure);
  }
  if (search.error == ENOENT) warn_of_interpreter(search, filename.text);
}

void FailedExecs::write_due(std::uint64_t now) {
  for (auto next = searches_.begin(); next != searches_.end();) {
    const wire_header& last = (next++)->second.last.header;
    if (now < last.time + kSearchPause) continue;
    if (now > last.time + kLongestSearchPause ||
        target::status_field(last.tid, "State:").starts_with('S')) {
      write(last.pid);
    }
  }
}

void FailedExecs::write_all() {
  while (!searches_.empty()) write(searches_.begin()->first);
}

}  // namespace proctap::trace
