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

// What follows the last "/".
inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// The words of a running process without the blanks that pad a title, such as "sshd: ann@pts/0",
// that it has written over them. Words that do not look like that are all kept.
std::span<const std::string_view> without_padding(std::span<const std::string_view> argv);

// The words in one line, quoted where a shell would need it, the first without its folder.
std::string command_text(std::span<const std::string> argv);

}  // namespace proctap::report
