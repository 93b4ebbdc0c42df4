#include "report/model/incidents.h"

#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/value_text.h"
#include "report/model/ranking.h"

namespace proctap::report {

template <typename Rows>
typename Rows::mapped_type* Incidents::count_in(Rows& rows, typename Rows::key_type key) {
  rows_dropped += make_room(rows, kMaxRows, [](const auto& row) { return row.second.time; });
  auto& row = rows[std::move(key)];
  if (++row.count > 1 && runs_.now() < row.time) return nullptr;
  row.process = processes_.current();
  row.time = runs_.now();
  return &row;
}

bool Incidents::write(const Event& event) {
  if (processes_.repeated()) return true;
  if (const auto* const failed = std::get_if<event::ExecFailed>(&event.body)) {
    if (FailedExecs* const row =
            count_in(failed_execs, {text_of(failed->filename), valid_utf8(failed->error)})) {
      row->argv = words_of(failed->argv);
      row->cwd = text_of(failed->cwd);
    }
  } else if (const auto* const signal = std::get_if<event::Signal>(&event.body)) {
    std::optional<SenderRecord> sender;
    if (signal->sender) sender.emplace(*signal->sender);
    if (SentSignals* const row =
            count_in(signals, {valid_utf8(signal->signal), valid_utf8(signal->process.comm),
                               sender ? std::optional(sender->comm) : std::nullopt})) {
      row->sender = std::move(sender);
    }
  }
  return true;
}

std::string exec_error_text(std::string_view error) {
  if (error == "ENOENT") {
    return "the file is missing, or the interpreter that it names is, as after CRLF line ends";
  }
  if (error == "EACCES") return "the file or its interpreter may not be run, or is a folder";
  if (error == "ENOEXEC") return "the file is no program for this machine, and has no #! line";
  for (int code = 1; code <= EHWPOISON; ++code) {
    const char* const name = ::strerrorname_np(code);
    if (name != nullptr && name == error) return std::generic_category().message(code);
  }
  return {};
}

}  // namespace proctap::report
