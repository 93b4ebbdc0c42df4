#include "functions/names.h"

#include <algorithm>
#include <array>

#include "elf/demangle.h"

namespace proctap::functions {
namespace {

struct Stem {
  std::string_view symbol;
  Variant variant = Variant::whole;
};

Stem stem_of(std::string_view symbol) {
  // Of several, the last in this list decides.
  constexpr std::array<Stem, 10> kSuffixes{{{".lto_priv."},
                                            {".llvm."},
                                            {".localalias"},
                                            {".__uniq."},
                                            {".isra.", Variant::clone},
                                            {".constprop.", Variant::clone},
                                            {".specialized.", Variant::clone},
                                            {".argprom", Variant::clone},
                                            {".part.", Variant::part},
                                            {".cold", Variant::cold}}};
  Stem stem{symbol};
  if (symbol.find('.') == std::string_view::npos) return stem;
  for (const auto& [suffix, variant] : kSuffixes) {
    const std::size_t at = symbol.find(suffix);
    // Rust spells "::" as "..".
    if (at != std::string_view::npos && at > 0 && symbol[at - 1] != '.') {
      stem = {stem.symbol.substr(0, at), variant};
    }
  }
  return stem;
}

}  // namespace

bool is_rust(std::string_view symbol) {
  constexpr std::size_t kHash = std::string_view("17h0123456789abcdefE").size();
  symbol = stem_of(symbol).symbol;
  return (symbol.starts_with("_R") && elf::demangle(symbol) != symbol) ||
         (symbol.starts_with("_ZN") && symbol.size() > kHash && symbol.ends_with('E') &&
          symbol.substr(symbol.size() - kHash).starts_with("17h"));
}

Name name_of(std::string_view symbol) {
  const auto [stem, variant] = stem_of(symbol);
  // Any other suffix, such as .resolver, marks a function of its own.
  const std::size_t dot = is_rust(stem) ? stem.size() : std::min(stem.find('.'), stem.size());
  std::string text =
      elf::demangle(stem.substr(0, dot), elf::Parameters::left_out).append(stem.substr(dot));
  for (std::size_t tag = 0; (tag = text.find("[abi:", tag)) != std::string::npos;) {
    text.erase(tag, std::min(text.find(']', tag), text.size()) - tag + 1);
  }
  return {std::move(text), variant};
}

std::string identity_of(std::string_view symbol) {
  const std::string_view stem = stem_of(symbol).symbol;
  return is_rust(stem) ? std::string(stem) : elf::demangle(stem);
}

std::string_view without_type_arguments(std::string_view name) {
  if (!name.ends_with('>') && !name.ends_with(']')) return name;
  const char open = name.back() == '>' ? '<' : '[';
  int depth = 0;
  for (std::size_t at = name.size() - 1; at > 0; --at) {
    if (name[at] == name.back()) ++depth;
    if (name[at] != open || --depth != 0) continue;
    name = name.substr(0, at);
    return name.ends_with("::") ? name.substr(0, name.size() - 2) : name;
  }
  return name;
}

}  // namespace proctap::functions
