// --failed-execs. A search along PATH is a series of failed calls for one base name, so a failure
// is kept until it is clear whether its process goes on to start that program.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "emit/emitter.h"
#include "process/argv.h"
#include "process/process_table.h"
#include "process_wire.h"

namespace proctap::trace {

class FailedExecs {
 public:
  FailedExecs(process::ArgvReader& argv, emit::Emitter& emitter) : argv_(argv), emitter_(emitter) {}

  void on_failure(std::string_view record);
  // An exec has succeeded. Without a `filename` it is taken for the end of any search.
  void on_exec(target::Pid pid, std::optional<std::string_view> filename);
  // The process will try no more.
  void write(target::Pid pid);

  // Writes the failures of the processes that have gone on to other things. Drain the ring first.
  void write_due(std::uint64_t now);
  void write_all();

 private:
  struct Search {
    wire_exec_failed last{};
    process::OwnedText argv{}, cwd{};
    std::vector<process::OwnedText> paths{};
    std::vector<std::uint64_t> times{};  // one for each path
    // The try that tells most: one that found a file.
    std::size_t telling = 0;
    std::uint32_t error = 0;
  };

  static process::OwnedText filename_of(const Search& search);
  void warn_of_interpreter(const Search& search, const std::string& script);

  process::ArgvReader& argv_;
  emit::Emitter& emitter_;
  std::unordered_map<target::Pid, Search> searches_;
};

}  // namespace proctap::trace
