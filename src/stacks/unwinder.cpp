#include "stacks/unwinder.h"

#include <algorithm>

#include "base/clock.h"
#include "kernel/record.h"
#include "stacks/cursor.h"
#include "stacks/module.h"

namespace proctap::stacks {
namespace {

constexpr std::size_t kMostInModules = std::size_t{384} << 20U;
constexpr std::size_t kMostInPerfMaps = 2 * PerfMap::kMostBytes;
constexpr std::size_t kMostPerfMaps = 4096;

}  // namespace

void Unwound::append_frames(std::vector<Frame>& frames) const {
  for (const auto& [address, place] : steps) {
    if (!place) {
      frames.push_back({address});
      continue;
    }
    for (const Call& call : place->calls) {
      frames.push_back({address, place->file, call.function, place->offset, call.source, call.line,
                        &call != &place->calls.back()});
    }
  }
}

Unwound addresses_in(const Capture& capture) {
  if (capture.has_memory) {
    const Snapshot snapshot(capture.bytes);
    return {{{Cursor(snapshot).address()}}, true};
  }
  Unwound unwound;
  kernel::RecordReader reader(capture.bytes);
  while (!reader.rest().empty() && unwound.steps.size() < WIRE_FRAMES) {
    unwound.steps.push_back({without_signature(reader.take<std::uint64_t>())});
  }
  unwound.truncated = !reader.rest().empty();
  return unwound;
}

Unwound Unwinder::unwind(const Capture& capture) {
  if (!capture.has_memory) {
    Unwound unwound = addresses_in(capture);
    for (auto& [address, place] : unwound.steps) {
      place = place_of(capture, address, &place != &unwound.steps.front().place);
    }
    return unwound;
  }
  const Snapshot snapshot(capture.bytes);
  Cursor cursor(snapshot);
  Unwound unwound;
  auto step = Cursor::Step::caller;
  while (step == Cursor::Step::caller && unwound.steps.size() < WIRE_FRAMES) {
    SharedPlace place = place_of(capture, cursor.address(), cursor.is_return_address());
    const Rule* rule = place && place->rule ? &*place->rule : nullptr;
    unwound.steps.push_back({cursor.address(), std::move(place)});
    step = cursor.step(rule);
  }
  unwound.truncated = step != Cursor::Step::end;
  return unwound;
}

SharedPlace Unwinder::place_of(const Capture& capture, std::uint64_t address,
                               bool is_return_address) {
  SharedPlace in_file;
  if (const auto* range =
          capture.code ? capture.code->find(address - (is_return_address ? 1 : 0)) : nullptr) {
    Module& module = *range->module;
    UsedModule& used = modules_[&module];
    if (used.module.expired()) used.module = range->module;
    used.used_ns = capture.time;
    in_file = module.place_at(address - range->start + range->offset, is_return_address, warnings_);
    if (module.is_elf()) return in_file;
  }
  SharedPlace from_jit = perf_map_of(capture).find(address, is_return_address);
  return from_jit ? from_jit : in_file;
}

// It is read again only for a hit that came after the last reading.
const PerfMap& Unwinder::perf_map_of(const Capture& capture) {
  UsedPerfMap& map = perf_maps_[{capture.owner.pid, capture.owner.start_ns}];
  if (map.read_ns <= capture.time) {
    map.read_ns = boot_now();
    if (const Fd file = open_perf_map(capture.owner)) map.names.update(file.get());
  }
  return map.names;
}

void Unwinder::limit_memory() {
  std::vector<std::pair<std::uint64_t, std::shared_ptr<Module>>> modules;
  std::erase_if(modules_, [&](const auto& entry) {
    auto module = entry.second.module.lock();
    if (module) modules.emplace_back(entry.second.used_ns, std::move(module));
    return entry.second.module.expired();
  });
  std::ranges::sort(modules, std::greater{});
  std::size_t size = 0;
  for (const auto& [used_ns, module] : modules) {
    size += module->size();
    // Those of the latest stack stay, or each stack would read them anew.
    if (size > kMostInModules && used_ns < modules.front().first) module->unload();
  }

  size = 0;
  for (const auto& [process, map] : perf_maps_) size += map.names.size();
  while (size > kMostInPerfMaps || perf_maps_.size() > kMostPerfMaps) {
    const auto oldest = std::ranges::min_element(
        perf_maps_, {}, [](const auto& entry) { return entry.second.read_ns; });
    size -= oldest->second.names.size();
    perf_maps_.erase(oldest);
  }
}

}  // namespace proctap::stacks
