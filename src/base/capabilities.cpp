#include "base/capabilities.h"

#include <linux/capability.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace proctap {
namespace {

using CapabilityWords = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

bool call(long number, CapabilityWords& words) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  return ::syscall(number, &header, words.data()) == 0;
}

}  // namespace

bool has_capability(int capability) {
  CapabilityWords words{};
  return call(SYS_capget, words) &&
         (words[CAP_TO_INDEX(capability)].effective & (1U << (capability % 32))) != 0;
}

bool keep_capabilities(std::uint64_t kept) {
  CapabilityWords words{};
  if (!call(SYS_capget, words)) return false;
  for (auto& word : words) {
    word.effective &= static_cast<std::uint32_t>(kept);
    word.permitted &= static_cast<std::uint32_t>(kept);
    word.inheritable = 0;  // which empties the ambient set too
    kept >>= 32U;
  }
  return call(SYS_capset, words);
}

std::optional<std::uint32_t> restricted_user() {
  if (::getauxval(AT_SECURE) == 0 || ::getuid() == 0) return {};
  return ::getuid();
}

}  // namespace proctap
