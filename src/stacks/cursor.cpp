#include "stacks/cursor.h"

#include <dwarf.h>

#include <algorithm>

namespace proctap::stacks {
namespace {

// A frame record is the caller's frame pointer, and then the return address.
constexpr std::uint64_t kRecordSize = 16;

const Expression* where_saved(const Rule& rule, std::size_t number) {
  const auto found = std::ranges::find(rule.saved, number, &Rule::Saved::number);
  return found != rule.saved.end() ? &found->where : nullptr;
}

}  // namespace

Cursor::Step Cursor::step(const Rule* rule) {
  if (rule == nullptr) {
    return kOnArm64 && leave_arm64_signal_frame() ? Step::caller : follow_frame_pointer(!kOnArm64);
  }
  if (rule->is_outermost) return Step::end;
  if (const auto address = frame_address(*rule)) return follow_rule(*rule, *address);
  return has_frame_record(*rule) ? follow_frame_pointer(false) : Step::cut;
}

std::optional<std::uint64_t> Cursor::frame_address(const Rule& rule) const {
  if (!kOnArm64 || registers_[kStackPointer]) {
    return evaluate(rule.frame_address, registers_, snapshot_, 0);
  }
  // After code without a table the stack pointer is unknown, but the frame pointer points at where
  // the rule has its old value.
  const Expression* record = where_saved(rule, kFramePointer);
  const auto offset = record != nullptr ? evaluate(*record, {}, snapshot_, 0) : std::nullopt;
  if (!offset || !registers_[kFramePointer]) return {};
  return *registers_[kFramePointer] - *offset;
}

// A function that aligns its stack keeps its frame address in memory, which may not have been
// copied. It has a frame record all the same.
bool Cursor::has_frame_record(const Rule& rule) const {
  const Expression* record = where_saved(rule, kFramePointer);
  return record != nullptr && registers_[kFramePointer] &&
         evaluate(*record, registers_, snapshot_, 0) == registers_[kFramePointer];
}

Cursor::Step Cursor::follow_rule(const Rule& rule, std::uint64_t frame_address) {
  Registers caller = registers_;
  caller[kStackPointer] = frame_address;
  for (const auto& [number, where] : rule.saved) {
    const auto value = evaluate(where, registers_, snapshot_, frame_address);
    if (!value || where.back().code == DW_OP_stack_value) {
      caller[number] = value;
    } else if (*value >= lowest_ || number == rule.return_address) {
      // Below the stack pointer it has been popped already, which tables do not say.
      caller[number] = snapshot_.word_at(*value);
    }
  }
  const auto address = caller[rule.return_address];
  const bool stood_still = caller[kStackPointer] == registers_[kStackPointer] && is_return_address_;
  if (stood_still && address && without_signature(*address) == this->address()) return Step::cut;
  registers_ = caller;
  lowest_ = caller[kStackPointer].value_or(0);
  return arrive(address, !rule.is_signal_frame);
}

Cursor::Step Cursor::follow_frame_pointer(bool record_ends_frame) {
  const auto record = registers_[kFramePointer];
  if (record == 0) return Step::end;
  if (!record || *record < lowest_ || *record % 8 != 0) return Step::cut;
  registers_ = {};
  registers_[kFramePointer] = snapshot_.word_at(*record);
  lowest_ = *record + kRecordSize;
  if (record_ends_frame) registers_[kStackPointer] = lowest_;
  return arrive(snapshot_.word_at(*record + 8), true);
}

// A handler returns to the vDSO, which has no table for that. The stack pointer is then at the
// kernel's rt_sigframe, and the frame pointer at a record that repeats two of its registers.
bool Cursor::leave_arm64_signal_frame() {
  constexpr std::uint64_t kRegistersAt = 128 + 184;  // past siginfo, in ucontext
  if (!registers_[kStackPointer] || !registers_[kFramePointer]) return false;
  const std::uint64_t start = *registers_[kStackPointer] + kRegistersAt;
  const std::uint64_t record = *registers_[kFramePointer];
  Registers saved;
  for (std::size_t i = 0; i < saved.size(); ++i) saved[i] = snapshot_.word_at(start + i * 8);
  if (record < start + 4096 || !saved[kProgramCounter] || saved[kProgramCounter] == 0 ||
      saved[kFramePointer] != snapshot_.word_at(record) ||
      saved[kReturnAddress] != snapshot_.word_at(record + 8)) {
    return false;
  }
  registers_ = saved;
  lowest_ = saved[kStackPointer].value_or(0);
  is_return_address_ = false;
  return true;
}

Cursor::Step Cursor::arrive(std::optional<std::uint64_t> address, bool is_return_address) {
  if (!address) return Step::cut;
  registers_[kProgramCounter] = without_signature(*address);
  is_return_address_ = is_return_address;
  return registers_[kProgramCounter] == 0 ? Step::end : Step::caller;
}

}  // namespace proctap::stacks
