// What the span of a process will need. It is written at the process's end, and an `exit` does not
// repeat the command line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/owned_container.h"
#include "output/otlp/attributes.h"
#include "output/otlp/recent.h"
#include "output/otlp/traces.h"
#include "proctap/event.h"

namespace proctap::output::otlp {

// The file name of a program, or else `comm`.
std::string_view program_name(Text exe, std::string_view comm);

class OpenSpans {
 public:
  static constexpr std::size_t kMostProgramBytes = std::size_t{4} << 20U;

  // An `exec` or a `present`. The processes that it forks share it.
  struct Program {
    Program(std::string_view its_name, std::string_view its_attributes, std::size_t& all_bytes)
        : name(its_name), attributes(its_attributes), total(all_bytes) {
      total += name.size() + attributes.size();
    }
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    ~Program() { total -= name.size() + attributes.size(); }

    const std::string name, attributes;
    std::size_t& total;
  };

  struct Span {
    [[nodiscard]] Process process() const {
      return {pid, ns_pid, start_ns, comm, view_of(container)};
    }

    std::string job, comm;
    std::int32_t pid = 0, ns_pid = 0;
    std::uint64_t start_ns = 0;
    std::int64_t started_unix_ns = 0;
    std::optional<Parent> parent{};
    std::shared_ptr<const Program> program{};  // may be null
    SharedContainer container{};               // the last that it was seen in
  };

  explicit OpenSpans(const Traces& traces) : traces_(traces) {}

  // Takes the events that are written. An ended span can still be found for a while.
  void observe(const Event& event, bool repeat);
  const Span* find(std::string_view job, const Process& process);

  void for_each_open(auto visit) {
    spans_.for_each([&](const auto& entry) {
      if (!entry.has_ended) visit(entry.value);
    });
  }

  void forget_programs();
  void clear() { spans_ = {}; }

 private:
  Span& open(const Event& event, const Process& process, bool reopens);
  Span& find_or_add(const Event& event, const Process& process, bool reopens);
  void enter_program(const Event& event, auto body);
  void end(const Event& event, const Process& process);

  const Traces& traces_;
  Attributes attributes_;
  std::size_t program_bytes_ = 0;  // the programs, in `spans_`, must not outlive it
  Recent<Span> spans_;
  SharedContainer last_container_;  // neighbours share it
};

}  // namespace proctap::output::otlp
