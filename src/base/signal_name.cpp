#include "base/signal_name.h"

#include <fmt/core.h>

#include <csignal>
#include <cstring>

namespace proctap {

std::string signal_name(int number) {
  if (number == SIGIO) return "SIGIO";  // as kill -l has it; the C library prefers SIGPOLL
  if (const char* const name = ::sigabbrev_np(number)) return fmt::format("SIG{}", name);
  if (number == SIGRTMIN) return "SIGRTMIN";
  if (number > SIGRTMIN && number <= SIGRTMAX) return fmt::format("SIGRTMIN+{}", number - SIGRTMIN);
  return fmt::format("SIG{}", number);
}

}  // namespace proctap
