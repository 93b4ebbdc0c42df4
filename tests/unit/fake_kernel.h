// Stand-ins for the kernel's side of a tracer, so that its parts can be tested without privileges.
#pragma once

#include <sys/stat.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "kernel/inodes.h"
#include "kernel/links.h"
#include "kernel/marker_maps.h"
#include "kernel/side_band.h"

namespace proctap::test {

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

struct FakeClock final : Clock {
  [[nodiscard]] std::uint64_t now() const override { return time; }

  std::uint64_t time = 100 * kSecond;
};

template <typename Key, typename Value>
struct FakeMap final : kernel::Map<Key, Value> {
  [[nodiscard]] std::optional<Value> find(const Key& key) const override {
    const auto found = entries.find(bytes_of(key));
    return found != entries.end() ? std::optional(found->second.second) : std::nullopt;
  }
  bool insert(const Key& key, const Value& value) override {
    return entries.try_emplace(bytes_of(key), key, value).second;
  }
  bool erase(const Key& key) override { return entries.erase(bytes_of(key)) > 0; }
  [[nodiscard]] bool empty() const override { return entries.empty(); }
  void for_each(const typename kernel::Map<Key, Value>::Visit& visit) const override {
    for (const auto& [bytes, entry] : decltype(entries)(entries)) visit(entry.first, entry.second);
  }

  std::map<std::string, std::pair<Key, Value>> entries;
};

struct FakeRowMaps final : kernel::RowMaps {
  struct Side {
    std::vector<kernel::RowPart> parts;
    kernel::KeyTexts texts;
  };

  void add_series(std::uint32_t) override {}
  [[nodiscard]] bool is_crowded() const override { return in_use.parts.size() > crowd; }
  void switch_sides() override { std::swap(in_use, old); }
  bool has_switched() override { return !hit_is_counting; }
  void take_texts(kernel::KeyTexts& texts) override {
    for (const auto& [digest, text] : std::exchange(old.texts, {})) texts[digest] = text;
  }
  void take_counts(const std::function<void(const kernel::RowPart&)>& visit) override {
    for (const kernel::RowPart& part : std::exchange(old.parts, {})) visit(part);
  }

  Side in_use, old;
  std::size_t crowd = 1000;
  bool hit_is_counting = false;
};

struct FakeMarkerMaps final : kernel::MarkerMaps {
  bool put_spec(std::uint32_t id, const wire_spec&, const wire_filter&) override {
    errno = E2BIG;
    return id < room_for_specs;
  }
  void erase_spec(std::uint32_t) override {}
  bool put_beam_layout(const wire_beam_build&, const wire_beam_layout&) override { return true; }
  [[nodiscard]] std::vector<wire_hits> hits(std::size_t markers) const override {
    return std::vector<wire_hits>(markers);
  }
  kernel::RowMaps& rows() override { return row_maps; }
  FakeMap<wire_span_key, wire_open_span>& open_spans() override { return span_map; }
  FakeMap<std::uint32_t, wire_target>& targets() override { return target_map; }

  std::uint32_t room_for_specs = 100;
  FakeRowMaps row_maps;
  FakeMap<wire_span_key, wire_open_span> span_map;
  FakeMap<std::uint32_t, wire_target> target_map;
};

struct FakeLinks final : kernel::Links {
  struct Made {
    std::vector<kernel::Probe> probes;
    kernel::LinkScope scope;
    bool in_handover;
  };

  [[nodiscard]] kernel::LinkSupport support() const override { return supported; }
  [[nodiscard]] bool optimises_long_nops() const override { return true; }
  Result<kernel::Link> attach(std::shared_ptr<const Fd> file, std::span<const kernel::Probe> probes,
                              kernel::LinkScope scope) override {
    if (refuses) return Error{"no"};
    live[next_id] = {{probes.begin(), probes.end()}, scope, in_handover};
    return kernel::Link{next_id++, {}, std::move(file)};
  }
  void remove(kernel::Link link) override { live.erase(link.id); }
  void begin_handover() override { in_handover = true; }
  void end_handover() override { in_handover = false; }
  void clean_strays(std::shared_ptr<const Fd>, std::span<const kernel::Probe>,
                    std::int32_t) override {
    ++cleanings;
  }
  bool is_closing() override { return false; }
  void wake_at_forks() override {}

  kernel::LinkSupport supported{.multi = true};
  bool refuses = false, in_handover = false;
  std::map<std::uint32_t, Made> live;  // by id
  std::uint32_t next_id = 0, cleanings = 0;
};

struct FakeInodes final : kernel::Inodes {
  std::uint64_t inode_of(int fd) override {
    struct stat status {};
    ::fstat(fd, &status);
    return status.st_ino;
  }
  std::uint64_t probed_inode_of(int fd) override { return inode_of(fd); }
  std::uint64_t inode_mapped_at(std::int32_t, std::uint64_t) override { return 0; }
  bool has_writer(int) override { return sees_writer; }

  bool sees_writer = false;
};

struct FakeSideBand final : kernel::SideBand {
  Result<> open() override { return {}; }
  void close() override {}
  bool read(std::vector<kernel::MappingEvent>& events) override {
    events = std::exchange(waiting, {});
    return !std::exchange(has_lost, false);
  }
  bool renew_cpus() override { return std::exchange(has_new_cpu, false); }

  std::vector<kernel::MappingEvent> waiting;
  bool has_lost = false, has_new_cpu = false;
};

}  // namespace proctap::test
