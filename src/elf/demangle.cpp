#include "elf/demangle.h"

// libiberty would declare basename otherwise than the C library does.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <csetjmp>
#include <map>

namespace proctap::elf {
namespace {

// Back-references let a short symbol stand for a huge name.
constexpr std::size_t kLongestMangled = 1024;
constexpr std::size_t kLongestDemangled = 16384;
constexpr double kMostGrowth = 1 << 18;

// How many times over a mangled name could grow. Each back-reference (S3_, T0_) prints an earlier
// part again, with the references in that part, and a pack expansion (Dp) repeats what follows it.
double growth_of(std::string_view name) {
  std::map<std::string_view, double> uses;
  double growth = 1;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (name.substr(at, 2) == "Dp") growth *= 8;
    if (name[at] != 'S' && name[at] != 'T') continue;
    const std::size_t end = name.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at + 1);
    if (end < name.size() && name[end] == '_') ++uses[name.substr(at, end - at)];
  }
  for (const auto& [reference, count] : uses) growth *= count + 1;
  return growth;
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

// In Rust's newer symbols, a G after F or D can be followed by a number of lifetimes, which the
// demangler may count through without any output. A hash or an identifier can have the same
// letters, but only those stay valid with another letter for the G.
bool may_have_huge_count(std::string symbol, Output& output) {
  bool is_changed = false;
  for (std::size_t at = 1; at < symbol.size(); ++at) {
    if (symbol[at] != 'G' || (symbol[at - 1] != 'F' && symbol[at - 1] != 'D')) continue;
    if (symbol.find('_', at) <= at + 2) continue;
    symbol[at] = 'H';
    is_changed = true;
  }
  return is_changed && run_demangler(rust_demangle_callback, symbol.c_str(), 0, output).empty();
}

}  // namespace

std::string demangle(std::string_view symbol, Parameters parameters) {
  std::string text(symbol);
  if (symbol.size() > kLongestMangled || !(symbol.starts_with("_Z") || symbol.starts_with("_R"))) {
    return text;
  }
  const int options = parameters == Parameters::shown ? DMGL_PARAMS : 0;
  Output output;
  if (symbol.starts_with("_R") && may_have_huge_count(text, output)) return text;
  // Rust's older symbols are also valid in C++.
  std::string_view plain = run_demangler(rust_demangle_callback, text.c_str(), options, output);
  if (!plain.empty()) return std::string(plain);
  // A pack is searched for without any output, so there the estimate of growth decides. What comes
  // before the first pack is often the whole name.
  const std::size_t pack =
      std::min({text.find("Dp"), text.find("sp"), text.find("sZ"), text.find("sP")});
  if (pack != std::string::npos && growth_of(symbol) > kMostGrowth) {
    if (parameters == Parameters::shown) return text;
    text.resize(pack);
  }
  plain = run_demangler(cplus_demangle_v3_callback, text.c_str(), options, output);
  return std::string(plain.empty() ? symbol : plain);
}

}  // namespace proctap::elf
