// A BPF hash by spec. One with room for every spec takes 2 MiB even when it is empty, and most
// runs need none, so it is made for its first entry and put into a holder that the programs know.
#pragma once

#include <bpf/bpf.h>
#include <fcntl.h>

#include <cstdint>

#include "base/handle.h"
#include "wire.h"

namespace proctap::kernel {

template <typename Value>
class SpecMap {
 public:
  explicit SpecMap(int holder = -1)
      : holder_(holder), spare_(::fcntl(holder, F_DUPFD_CLOEXEC, 0)) {}

  // False, with errno set, if the kernel refuses.
  [[nodiscard]] bool put(std::uint32_t id, const Value& value) {
    return (hash_ || make()) && bpf_map_update_elem(hash_.get(), &id, &value, BPF_ANY) == 0;
  }

  void erase(std::uint32_t id) {
    if (hash_) bpf_map_delete_elem(hash_.get(), &id);
  }

 private:
  bool make() {
    spare_.reset();
    bpf_map_create_opts options{};
    options.sz = sizeof(options);
    options.map_flags = BPF_F_NO_PREALLOC;
    Fd hash(bpf_map_create(BPF_MAP_TYPE_HASH, "by_spec", sizeof(std::uint32_t), sizeof(Value),
                           WIRE_SPECS, &options));
    const std::uint32_t only = 0;
    const int fd = hash.get();
    if (!hash || bpf_map_update_elem(holder_, &only, &fd, BPF_ANY) != 0) return false;
    hash_ = std::move(hash);
    return true;
  }

  int holder_;
  Fd spare_;  // keeps a descriptor free for the hash
  Fd hash_;
};

}  // namespace proctap::kernel
