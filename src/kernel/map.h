// A typed table that the tracer shares with the BPF programs.
#pragma once

#include <bpf/bpf.h>

#include <cerrno>
#include <cstring>
#include <functional>
#include <optional>
#include <vector>

namespace proctap::kernel {

template <typename Key, typename Value>
class Map {
 public:
  using Visit = std::function<void(const Key&, const Value&)>;

  virtual ~Map() = default;

  [[nodiscard]] virtual std::optional<Value> find(const Key& key) const = 0;
  // Adds an entry. False, with errno set, if there is one already or the map has no room.
  [[nodiscard]] virtual bool insert(const Key& key, const Value& value) = 0;
  // Returns whether the entry was there.
  virtual bool erase(const Key& key) = 0;
  [[nodiscard]] virtual bool empty() const = 0;
  // An entry that is there throughout is visited exactly once, however the others change.
  virtual void for_each(const Visit& visit) const = 0;
};

// A view of a BPF map that something else owns. Its values may be shorter than `Value`; the rest
// then reads as zeros.
template <typename Key, typename Value>
class BpfMap final : public Map<Key, Value> {
 public:
  explicit BpfMap(int fd = -1, std::size_t value_size = sizeof(Value))
      : fd_(fd), value_size_(value_size) {}

  [[nodiscard]] std::optional<Value> find(const Key& key) const override {
    Value value{};
    if (bpf_map_lookup_elem(fd_, &key, &value) != 0) return {};
    return value;
  }

  [[nodiscard]] bool insert(const Key& key, const Value& value) override {
    return bpf_map_update_elem(fd_, &key, &value, BPF_NOEXIST) == 0;
  }

  bool erase(const Key& key) override { return bpf_map_delete_elem(fd_, &key) == 0; }

  [[nodiscard]] bool empty() const override {
    Key key{};
    return bpf_map_get_next_key(fd_, nullptr, &key) != 0;
  }

  // A batch is read bucket by bucket, which is what keeps an entry from being seen twice.
  void for_each(const typename Map<Key, Value>::Visit& visit) const override {
    constexpr __u32 kBatch = 128;
    std::vector<Key> keys(kBatch);
    std::vector<char> values(kBatch * value_size_);
    __u32 position = 0;
    Value value{};
    for (int error = 0, round = 0; error == 0; ++round) {
      __u32 count = kBatch;
      error = bpf_map_lookup_batch(fd_, round == 0 ? nullptr : &position, &position, keys.data(),
                                   values.data(), &count, nullptr);
      if (error != 0 && error != -ENOENT) return;
      for (__u32 i = 0; i < count; ++i) {
        std::memcpy(&value, &values[i * value_size_], value_size_);
        visit(keys[i], value);
      }
    }
  }

 private:
  int fd_;
  std::size_t value_size_;
};

}  // namespace proctap::kernel
