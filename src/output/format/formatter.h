// Turning events into lines.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "output/format/buffer.h"
#include "output/output.h"
#include "proctap/event.h"

namespace proctap::output {

// What a line says beyond its event.
struct Place {
  std::uint64_t seq = 0;
  bool repeat = false;  // it opens a later file of the run
};

class Formatter {
 public:
  Formatter() = default;
  Formatter(const Formatter&) = delete;
  Formatter& operator=(const Formatter&) = delete;
  virtual ~Formatter() = default;

  // Appends whole lines, or nothing if this format does not show such events.
  virtual void append(Buffer& out, const Event& event, Place place) = 0;

  // No later line may have a command line that an earlier event had.
  virtual void forget_command_lines() {}
};

std::unique_ptr<Formatter> json_formatter();
std::unique_ptr<Formatter> text_formatter(bool colour);
std::unique_ptr<Formatter> bare_formatter();
std::unique_ptr<Formatter> otlp_formatter();
// As `text`, without the columns before the message.
std::unique_ptr<Formatter> sentence_formatter();

// Text has colour on a terminal, unless NO_COLOR or TERM says otherwise.
inline std::unique_ptr<Formatter> formatter_for(Format format, bool is_terminal) {
  if (format == Format::json) return json_formatter();
  if (format == Format::bare) return bare_formatter();
  if (format == Format::otlp) return otlp_formatter();
  const auto variable = [](const char* name) -> std::string_view {
    const char* const value = std::getenv(name);
    return value != nullptr ? value : "";
  };
  return text_formatter(is_terminal && variable("NO_COLOR").empty() && variable("TERM") != "dumb");
}

// Whether `bare` shows this event on the output.
inline bool is_message(const EventBody& body) {
  return std::holds_alternative<event::Marker>(body) || std::holds_alternative<event::Span>(body) ||
         std::holds_alternative<event::Stats>(body);
}

}  // namespace proctap::output
