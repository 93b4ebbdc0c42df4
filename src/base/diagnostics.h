// Messages for people, on standard error.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "proctap/error.h"

namespace proctap {

// `text` as valid UTF-8 that a terminal only displays: control characters, bidirectional
// overrides and invalid bytes become visible escapes such as \x1b.
std::string printable(std::string_view text);

// "proctap: {cause}", then "hint: {hint}".
void print_error(const Error& error);

// "proctap: warning: {cause}", then "hint: {hint}".
void print_warning(const Error& warning);

// The same, but the listener does not hear it: the caller puts the news in the stream itself.
void print_warning_unheard(const Error& warning);

// Text that is no message, such as a library's debug log. The listener does not hear it.
void print_debug_text(std::string text);

// From now on printing never waits: a thread writes the messages, in order. Those past 1 MiB of
// waiting text are dropped, and their number is printed in their place.
void queue_diagnostics();

// Waits for the queue to empty, unless standard error takes nothing for a second.
void flush_diagnostics();

// While it exists, `hear` is called for each error and warning, in the thread that prints it and
// for one at a time. It must neither block nor print. There is at most one listener.
class DiagnosticsListener {
 public:
  explicit DiagnosticsListener(std::function<void(const Error&)> hear);
  DiagnosticsListener(const DiagnosticsListener&) = delete;
  DiagnosticsListener& operator=(const DiagnosticsListener&) = delete;
  ~DiagnosticsListener();
};

}  // namespace proctap
