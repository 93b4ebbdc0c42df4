// Numbers and commands as people read them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace proctap::report {

// "1,234,567"
std::string grouped(std::uint64_t number);

// "1 process", "2 processes"
std::string counted(std::uint64_t number, std::string_view noun);

// "512B", "1.50K", "12.0M", in powers of 1,024
std::string size_text(std::uint64_t bytes);

// The words in one line, quoted where a shell would need it, the first without its folder.
std::string command_text(std::span<const std::string> argv);

}  // namespace proctap::report
