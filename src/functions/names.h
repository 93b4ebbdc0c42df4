// From a symbol to the name that people know a function by.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace proctap::functions {

// What a compiler has made of a function, by the suffix of the symbol.
enum class Variant : std::uint8_t {
  whole,
  clone,  // .isra, .constprop: a copy with other parameters
  part,   // .part: all but the first few statements, also with other parameters
  cold,   // .cold: rare paths, which are jumped to and never called
};

struct Name {
  std::string text;  // demangled, without parameters, ABI tags, hashes and those suffixes
  Variant variant = Variant::whole;
};

// For C, C++ and Rust. Go's symbols are their own names.
Name name_of(std::string_view symbol);

// Equal for the symbols of one function in the source, and different for overloads.
std::string identity_of(std::string_view symbol);

bool is_rust(std::string_view symbol);

// "max" for "max<int>", and for Go's "max[...]".
std::string_view without_type_arguments(std::string_view name);

}  // namespace proctap::functions
