// The names of signals.
#pragma once

#include <string>

namespace proctap {

// "SIGKILL", "SIGRTMIN+2", or "SIG32" for a number without a name.
std::string signal_name(int number);

}  // namespace proctap
