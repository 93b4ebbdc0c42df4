#include "functions/names.h"

// libiberty would declare basename otherwise than the C library does.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <array>
#include <csetjmp>

#include "elf/symbolizer.h"

namespace proctap::functions {
namespace {

// Back-references let a short symbol stand for a huge name.
constexpr std::size_t kLongestMangled = 1024;
constexpr std::size_t kLongestDemangled = 16384;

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

struct Output {
  std::string text;
  std::jmp_buf too_long{};
};

// Empty if it fails. The demanglers have no limit of their own, and no way to be stopped but a jump
// out of their callback. They are C, and work on the stack.
std::string_view run_demangler(decltype(rust_demangle_callback)* demangler, const char* symbol,
                               int options, Output& output) {
  const auto append = [](const char* piece, std::size_t size, void* opaque) {
    auto& to = *static_cast<Output*>(opaque);
    // NOLINTNEXTLINE(cert-err52-cpp)
    if (to.text.size() + size > kLongestDemangled) std::longjmp(to.too_long, 1);
    to.text.append(piece, size);
  };
  output.text.clear();
  if (setjmp(output.too_long) != 0) return {};  // NOLINT(cert-err52-cpp)
  if (demangler(symbol, options, append, &output) == 0) return {};
  return output.text;
}

std::string demangle(std::string_view symbol, int options) {
  std::string text(symbol);
  if (symbol.size() > kLongestMangled || !(symbol.starts_with("_Z") || symbol.starts_with("_R"))) {
    return text;
  }
  Output output;
  // Rust's older symbols are also valid in C++.
  std::string_view plain = run_demangler(rust_demangle_callback, text.c_str(), options, output);
  if (!plain.empty()) return std::string(plain);
  // A pack is searched for without any output, so there the symbolizer's estimate of growth
  // decides. What comes before the first pack is often the whole name.
  const std::size_t pack =
      std::min({text.find("Dp"), text.find("sp"), text.find("sZ"), text.find("sP")});
  if (pack != std::string::npos && elf::demangle(symbol) == symbol) {
    if ((options & DMGL_PARAMS) != 0) return text;
    text.resize(pack);
  }
  plain = run_demangler(cplus_demangle_v3_callback, text.c_str(), options, output);
  return std::string(plain.empty() ? symbol : plain);
}

}  // namespace

bool is_rust(std::string_view symbol) {
  constexpr std::size_t kHash = std::string_view("17h0123456789abcdefE").size();
  symbol = stem_of(symbol).symbol;
  return (symbol.starts_with("_R") && demangle(symbol, 0) != symbol) ||
         (symbol.starts_with("_ZN") && symbol.size() > kHash && symbol.ends_with('E') &&
          symbol.substr(symbol.size() - kHash).starts_with("17h"));
}

Name name_of(std::string_view symbol) {
  const auto [stem, variant] = stem_of(symbol);
  // Any other suffix, such as .resolver, marks a function of its own.
  const std::size_t dot = is_rust(stem) ? stem.size() : std::min(stem.find('.'), stem.size());
  std::string text = demangle(stem.substr(0, dot), 0).append(stem.substr(dot));
  for (std::size_t tag = 0; (tag = text.find("[abi:", tag)) != std::string::npos;) {
    text.erase(tag, std::min(text.find(']', tag), text.size()) - tag + 1);
  }
  return {std::move(text), variant};
}

std::string identity_of(std::string_view symbol) {
  const std::string_view stem = stem_of(symbol).symbol;
  return is_rust(stem) ? std::string(stem) : demangle(stem, DMGL_PARAMS);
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
