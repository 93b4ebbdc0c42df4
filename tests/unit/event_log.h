// A sink that keeps a short line for each event and warning.
#pragma once

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "proctap/sink.h"

namespace proctap::test {

class EventLog final : public Sink {
 public:
  bool write(const Event& event) override {
    const std::string details =
        std::visit([](const auto& body) { return describe(body); }, event.body);
    lines_ += (lines_.empty() ? "" : "; ") + std::string(kEventNames[event.body.index()]) + details;
    return true;
  }
  void warn(const Error& warning) override { warnings += warning.cause + '\n'; }

  // The events since the last call.
  std::string take() { return std::exchange(lines_, {}); }

  std::string warnings;

 private:
  static std::string name_of(std::string_view path) {
    return std::string(path.substr(path.rfind('/') + 1));
  }

  template <typename Body>
  static std::string describe(const Body&) {
    return {};
  }
  static std::string describe(const event::Armed& armed) {
    return ' ' + name_of(armed.file) + (armed.process ? " alone" : "");
  }
  static std::string describe(const event::Attach& attach) {
    return describe(attach.armed) +
           (attach.late_ns ? fmt::format(" {}ms late", *attach.late_ns / kMillisecond) : "");
  }
  static std::string describe(const event::Detach& detach) { return describe(detach.armed); }
  static std::string describe(const event::Gap& gap) {
    return fmt::format(" {} {}ms", kGapReasonNames[static_cast<std::size_t>(gap.reason)],
                       gap.duration_ns.value_or(0) / kMillisecond);
  }
  static std::string describe(const event::Exit& exit) {
    return fmt::format(" {} after {}ms", name_of(exit.exe.text), exit.duration_ns / kMillisecond);
  }
  static std::string describe(const event::Span& span) {
    std::string text = ' ' + span.marker.info->name;
    for (std::size_t i = 0; i < span.marker.args.size(); ++i) {
      text += fmt::format(" {}={}", span.marker.info->parameters[i].name, span.marker.args[i].bits);
    }
    return text + fmt::format(" {}ns{}", span.duration_ns, span.unfinished ? " unfinished" : "");
  }

  std::string lines_;
};

}  // namespace proctap::test
