#include "functions/body.h"

#include <fmt/core.h>

#include <algorithm>

namespace proctap::functions {
namespace {

constexpr std::size_t kMostParts = 32;
constexpr std::size_t kLongestPrologue = 16;  // instructions

std::optional<std::size_t> position_of(std::span<const Instruction> all, std::uint64_t address) {
  const auto found = std::ranges::lower_bound(all, address, {}, &Instruction::address);
  if (found == all.end() || found->address != address) return {};
  return found - all.begin();
}

bool goes_on(Flow flow) { return flow == Flow::next || flow == Flow::call || flow == Flow::branch; }

}  // namespace

Body::Body(const Code& code, const Extent& extent, std::span<const std::uint64_t> cold_parts,
           bool is_go)
    : code_(code), start_(extent.start), is_go_(is_go) {
  if (extent.size == 0) {
    add_part({start_, kLongestStub});
    failure_ = "its size is not known";
    return;
  }
  Part& own = add_part(extent);
  own.is_own = true;
  pending_.push_back(start_);
  walk();
  for (const std::uint64_t address : cold_parts) {
    Part* cold = part_for(address);
    if (cold == nullptr) continue;
    cold->is_own = true;
    cold->has_hidden_entries |= own.has_hidden_entries;
  }
  walk();
}

// Go resumes a function at a place of its own after a panic is recovered.
Body::Part& Body::add_part(const Extent& extent) {
  Part part{extent, code_.decode(extent)};
  part.reached.resize(part.instructions.size());
  part.has_hidden_entries = extent.has_landing_pads || is_go_;
  return parts_.emplace(extent.start, std::move(part)).first->second;
}

Body::Part* Body::part_for(std::uint64_t address) {
  for (auto& [start, part] : parts_) {
    if (part.extent.holds(address)) return &part;
  }
  const auto extent = code_.extent_at(address);
  if (!extent || (parts_.size() >= kMostParts && !code_.has_frame_at(address))) return nullptr;
  return &add_part(*extent);
}

void Body::fail(std::string_view what, std::uint64_t address) {
  if (failure_.empty()) failure_ = fmt::format("{} at {:#x}", what, address);
}

void Body::walk() {
  do {
    while (!pending_.empty()) {
      const std::uint64_t address = pending_.back();
      pending_.pop_back();
      Part* part = part_for(address);
      const auto position =
          part != nullptr ? position_of(part->instructions, address) : std::nullopt;
      if (position) {
        walk_from(*part, *position);
      } else {
        fail("no instruction is known to begin", address);
      }
    }
    for (auto& [start, part] : parts_) {
      if (part.has_hidden_entries && pending_.empty()) reach_the_rest(part);
    }
  } while (!pending_.empty() && failure_.empty());
}

void Body::walk_from(Part& part, std::size_t position) {
  for (; !part.reached[position]; ++position) {
    part.reached[position] = true;
    const Instruction& each = part.instructions[position];
    if (each.flow == Flow::jump || each.flow == Flow::branch) follow(part, each);
    if (each.flow == Flow::table_jump || (each.flow == Flow::indirect_jump && each.destination)) {
      part.has_hidden_entries = jumps_indirectly_ = true;
    }
    if (each.flow == Flow::ret ||
        (each.flow == Flow::indirect_jump && !code_.has_frame_at(each.address))) {
      exits_.emplace(each.address, Exit{each, part.extent});
    }
    if (!goes_on(each.flow)) return;
    if (position + 1 == part.instructions.size()) {
      // What follows a function's last call is another function. Assembly can run on into one.
      if (part.extent.holds(each.end())) fail("it cannot be decoded", each.end());
      if (each.flow != Flow::call && !code_.has_frame_at(each.address) && !is_go_ &&
          code_.extent_at(each.end())) {
        pending_.push_back(each.end());
      }
      return;
    }
  }
}

void Body::follow(const Part& part, const Instruction& jump) {
  targets_.insert(jump.target);
  if (part_for(jump.target) != nullptr) return pending_.push_back(jump.target);
  if (jump.flow == Flow::jump && !code_.has_frame_at(jump.address)) {
    exits_.emplace(jump.address, Exit{jump, part.extent});
  } else if (const Extent stub{jump.target, kLongestStub}; code_.is_stub(stub.start)) {
    // A probe on the branch could not tell whether it is taken.
    const std::vector<Instruction> first = code_.decode(stub);
    if (first.empty()) return fail("it cannot be decoded", stub.start);
    exits_.emplace(stub.start, Exit{first[0], stub}).first->second.instruction.destination.reset();
  } else {
    fail("it jumps to code of unknown extent", jump.target);
  }
}

void Body::reach_the_rest(Part& part) {
  const std::vector<Instruction>& all = part.instructions;
  const std::uint64_t end = all.empty() ? part.extent.start : all.back().end();
  if (part.extent.holds(end)) return fail("it cannot be decoded", end);
  // Instructions of a fixed width are never mistaken, and data among them is not taken for a `ret`.
  for (const Instruction& each : all) {
    if (code_.arch() == Arch::arm64 || !part.extent.holds(each.reference)) continue;
    const auto position = position_of(all, each.reference);
    if (!position || !part.reached[*position]) return fail("it may have data", each.reference);
  }
  for (std::size_t position = 0; position < all.size(); ++position) walk_from(part, position);
}

Result<std::vector<Exit>> Body::exits() const {
  if (!failure_.empty()) return Error{failure_};
  std::vector<Exit> all;
  for (const auto& [address, exit] : exits_) {
    if (exit.instruction.probing == Probing::refused) {
      return Error{fmt::format("the kernel cannot probe the instruction at {:#x}", address)};
    }
    all.push_back(exit);
  }
  return all;
}

// A Go function begins with branches to code that grows the stack, and then starts it again. Gives
// the position after those, or 0. A call that panics can lie just before that code.
std::size_t Body::after_stack_check() const {
  const std::vector<Instruction>& all = parts_.at(start_).instructions;
  std::size_t after = 0;
  for (std::size_t i = 0; is_go_ && i < std::min(all.size(), kLongestPrologue); ++i) {
    if (all[i].flow == Flow::next) continue;
    const auto grows = all[i].flow == Flow::branch ? position_of(all, all[i].target) : std::nullopt;
    if (!grows) break;
    const std::span rest = std::span(all).subspan(*grows);
    const auto last = std::ranges::find_if(
        rest, [](const auto& each) { return each.flow != Flow::next && each.flow != Flow::call; });
    if (last == rest.end() || last->flow != Flow::jump || last->target != start_ ||
        std::ranges::count(rest.begin(), last, Flow::call, &Instruction::flow) != 1) {
      break;
    }
    after = i + 1;
  }
  return after;
}

// Nothing jumps to a push of the prologue. To any later instruction something may, and that can be
// ruled out only if every jump is known. Assembly also enters its neighbours just after their first
// moves, so those are passed only by a function that has made a frame.
Result<Entry> Body::entry(RegisterSet needed) const {
  const std::vector<Instruction>& all = parts_.at(start_).instructions;
  const std::size_t first = after_stack_check();
  const bool knows_jumps = failure_.empty() && !jumps_indirectly_;
  std::optional<Entry> stepped;
  std::int32_t growth = 0;
  bool has_moved = false;
  for (std::size_t i = first; i < std::min(all.size(), first + kLongestPrologue); ++i) {
    const Instruction& each = all[i];
    if (i > first && targets_.contains(each.address)) break;
    const bool is_sure = i == first || each.is_push || (knows_jumps && (growth > 0 || !has_moved));
    if (each.probing == Probing::emulated && is_sure) return Entry{each.address, growth};
    if (each.probing != Probing::refused && !stepped) stepped = {each.address, growth};
    if (each.effect == Effect::unknown || (each.writes & needed) != 0 ||
        each.stack_store > growth || (stepped && targets_.contains(each.address))) {
      break;
    }
    has_moved |= each.effect == Effect::registers;
    growth += each.stack_growth;
  }
  if (stepped) return *stepped;
  return Error{all.empty() ? "its first instruction cannot be decoded"
                           : "the kernel cannot probe its first instruction"};
}

std::vector<Instruction> Body::transfers_to(std::uint64_t address) const {
  std::vector<Instruction> found;
  if (address == start_ && after_stack_check() != 0) return found;
  for (const auto& [start, part] : parts_) {
    const std::vector<Instruction>& all = part.instructions;
    for (std::size_t i = 0; part.is_own && i < all.size(); ++i) {
      const std::uint64_t target = all[i].target;
      if (!part.reached[i] || target == 0 || all[i].probing == Probing::refused) continue;
      if (target != address && (address == start_ || code_.behind_stub(target) != address))
        continue;
      if (all[i].flow != Flow::branch ||
          (i + 1 < all.size() && all[i + 1].probing != Probing::refused)) {
        found.push_back(all[i]);
      }
    }
  }
  return found;
}

bool Body::is_in_tail_cycle() const {
  return std::ranges::any_of(parts_, [this](const auto& entry) {
    const Part& part = entry.second;
    return !part.is_own && std::ranges::any_of(part.instructions, [this](const Instruction& each) {
      return each.target == start_ && each.flow != Flow::call;
    });
  });
}

}  // namespace proctap::functions
