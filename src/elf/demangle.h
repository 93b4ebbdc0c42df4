// From the symbols of C++ and Rust to the names in their source.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace proctap::elf {

enum class Parameters : std::uint8_t { left_out, shown };

// A symbol that is not mangled, is over 1 KiB, or could grow beyond 16 KiB stays as it is.
std::string demangle(std::string_view symbol, Parameters parameters = Parameters::shown);

}  // namespace proctap::elf
