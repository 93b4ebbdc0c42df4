// Numbers, sizes, times and truth values as people write them. Every error is a usage error.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "proctap/error.h"

namespace proctap::options {

// Units and keywords are read in any case. Only ASCII letters change.
std::string lower_case(std::string_view text);

// A decimal number from 0 to `most`.
Result<std::uint64_t> parse_number(std::string_view text, std::uint64_t most);

// "4096", "64K", "8m", "1.5 GiB". K, KB and KiB all mean 1,024; part of a byte is dropped.
Result<std::uint64_t> parse_size(std::string_view text);

// "500ms", "1.5 s", "1h30m". Only "0" may go without a unit; part of a nanosecond is dropped.
Result<std::chrono::nanoseconds> parse_time(std::string_view text);

// true, yes, on or 1; false, no, off or 0.
Result<bool> parse_switch(std::string_view text);

}  // namespace proctap::options
