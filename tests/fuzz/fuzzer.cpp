// The entry point of every fuzzer. INVARIANTS names the function of invariants.h that it runs.
#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>

#include "invariants.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (const auto broken = proctap::invariants::INVARIANTS(input); !broken.empty()) {
    fmt::print(stderr, "broken rule: {}\n", broken);
    std::abort();
  }
  return 0;
}
