#include "stacks/unwinder.h"

#include <algorithm>

#include "base/clock.h"
#include "kernel/record.h"
#include "stacks/cursor.h"
#include "stacks/module.h"

namespace proctap::stacks {
namespace {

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
  ++stacks_;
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
  const auto at_entry =
      capture.entry_growth ? std::optional(Rule::at_entry(*capture.entry_growth)) : std::nullopt;
  auto step = Cursor::Step::caller;
  while (step == Cursor::Step::caller && unwound.steps.size() < WIRE_FRAMES) {
    SharedPlace place = place_of(capture, cursor.address(), cursor.is_return_address());
    const Rule* rule = place && place->rule ? &*place->rule : nullptr;
    if ((rule == nullptr || place->is_rule_guessed) && at_entry && unwound.steps.empty())
      rule = &*at_entry;
    // Code that keeps no frame pointer can have a 0 in that register.
    const bool may_end = rule != nullptr || (place && place->may_be_outermost);
    unwound.steps.push_back({cursor.address(), std::move(place)});
    step = cursor.step(rule);
    if (step == Cursor::Step::end && !may_end) step = Cursor::Step::cut;
  }
  unwound.truncated = step != Cursor::Step::end;
  return unwound;
}

SharedPlace Unwinder::place_of(const Capture& capture, std::uint64_t address,
                               bool is_return_address) {
  SharedPlace in_file;
  const std::uint64_t inside = address - (is_return_address ? 1 : 0);
  if (const auto* range = capture.code ? capture.code->find(inside, capture.time) : nullptr) {
    Module& module = *range->module;
    UsedModule& used = modules_[&module];
    if (used.module.expired()) used.module = range->module;
    used.last_stack = stacks_;
    const std::size_t size = module.size();
    in_file = module.place_at(address - range->start + range->offset, is_return_address,
                              capture.owner.pid, warnings_);
    const bool is_elf = module.is_elf();
    if (module.size() != size) limit_modules();
    if (is_elf) return in_file;
  }
  SharedPlace from_jit = perf_map_of(capture).find(address, is_return_address);
  return from_jit ? from_jit : in_file;
}

// It is read again only for a hit that came after the last reading.
const PerfMap& Unwinder::perf_map_of(const Capture& capture) {
  const auto [entry, is_new] = perf_maps_.try_emplace({capture.owner.pid, capture.owner.start_ns});
  UsedPerfMap& map = entry->second;
  if (map.read_ns <= capture.time) {
    map.read_ns = boot_now();
    const std::size_t size = map.names.size();
    if (const Fd file = open_perf_map(capture.owner)) map.names.update(file.get());
    if (is_new || map.names.size() > size) limit_perf_maps(map);
  }
  return map.names;
}

// The modules of the stack at hand stay, or each such stack would read them anew.
void Unwinder::limit_modules() {
  std::vector<std::pair<std::uint64_t, std::shared_ptr<Module>>> kept;  // by their last stacks
  std::size_t total = 0;
  std::erase_if(modules_, [&](const auto& entry) {
    auto module = entry.second.module.lock();
    if (!module) return true;
    total += module->size();
    kept.emplace_back(entry.second.last_stack, std::move(module));
    return false;
  });
  if (total <= most_in_modules_) return;
  std::ranges::sort(kept);
  for (const auto& [last_stack, module] : kept) {
    if (last_stack == stacks_ || total <= most_in_modules_) break;
    total -= module->size();
    module->unload();
  }
  const auto size_of = [](const auto& each) { return each.second->size(); };
  while (total > most_in_modules_) {
    Module& largest = *std::ranges::max_element(kept, {}, size_of)->second;
    const std::size_t in_others = total - largest.size();
    largest.shrink(warnings_);
    total = in_others + largest.size();
  }
}

void Unwinder::limit_perf_maps(const UsedPerfMap& kept) {
  std::size_t size = 0;
  for (const auto& [process, map] : perf_maps_) size += map.names.size();
  while (perf_maps_.size() > 1 && (size > kMostInPerfMaps || perf_maps_.size() > kMostPerfMaps)) {
    const auto oldest = std::ranges::min_element(perf_maps_, {}, [&](const auto& entry) {
      return &entry.second == &kept ? UINT64_MAX : entry.second.read_ns;
    });
    size -= oldest->second.names.size();
    perf_maps_.erase(oldest);
  }
}

}  // namespace proctap::stacks
