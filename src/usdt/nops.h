// The instructions that a marker may sit on.
#pragma once

#include <string_view>

#include "sites/operand.h"

namespace proctap::usdt {

// The nop that `code` starts with, in any form that assemblers emit. Empty if there is none.
std::string_view leading_nop(std::string_view code, Arch arch);

}  // namespace proctap::usdt
