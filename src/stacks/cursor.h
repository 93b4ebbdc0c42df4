// Walks a snapshot from its innermost frame outwards.
#pragma once

#include <cstdint>

#include "stacks/rule.h"
#include "stacks/snapshot.h"

namespace proctap::stacks {

class Cursor {
 public:
  explicit Cursor(const Snapshot& snapshot)
      : snapshot_(snapshot), registers_(snapshot.registers()) {}

  [[nodiscard]] std::uint64_t address() const { return registers_[kProgramCounter].value_or(0); }
  // False in the innermost frame, and in one that a signal interrupted.
  [[nodiscard]] bool is_return_address() const { return is_return_address_; }

  enum class Step : std::uint8_t {
    caller,  // the cursor is now there
    end,     // there is no caller
    cut,     // there may be one, but the snapshot does not tell
  };
  // `rule` is that of address(). Without one, the frame pointer is followed.
  Step step(const Rule* rule);

 private:
  [[nodiscard]] std::optional<std::uint64_t> frame_address(const Rule& rule) const;
  [[nodiscard]] bool has_frame_record(const Rule& rule) const;
  Step follow_rule(const Rule& rule, std::uint64_t frame_address);
  Step follow_frame_pointer(bool record_ends_frame);
  bool leave_arm64_signal_frame();
  Step arrive(std::optional<std::uint64_t> address, bool is_return_address);

  const Snapshot& snapshot_;
  Registers registers_;
  bool is_return_address_ = false;
  std::uint64_t lowest_ = registers_[kStackPointer].value_or(0);  // the frame is not below this
};

}  // namespace proctap::stacks
