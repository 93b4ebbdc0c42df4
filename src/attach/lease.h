// Probes stay at their offsets when a file is overwritten in place, and would crash whatever runs
// it next. A read lease makes the writer wait until the file is disarmed.
#pragma once

#include <cstdint>
#include <memory>

#include "attach/code_file.h"
#include "proctap/error.h"

namespace proctap::attach {

// The file, opened anew so that the lease can end while the CodeFile stays open. Links are made
// through this descriptor and share it, so the lease lasts until the last breakpoint is out.
class Lease {
 public:
  enum class State : std::uint8_t {
    unavailable,  // we neither own the file nor have CAP_LEASE
    denied,       // someone has it open for writing, or its file system has no leases
    outdated,     // it has changed since it was read
    held,
  };

  // Takes the lease, unless it is held already. The calling thread gets the wake signal when a
  // writer comes. Fails only if the file cannot be opened.
  Result<State> take(const CodeFile& file);

  [[nodiscard]] bool is_denied() const { return state_ == State::denied; }
  // Without a lease, this shows only after the writer has changed something.
  [[nodiscard]] bool is_being_overwritten(const CodeFile& file) const;

  [[nodiscard]] const std::shared_ptr<const Fd>& descriptor() const { return fd_; }

 private:
  std::shared_ptr<const Fd> fd_;
  State state_ = State::unavailable;
};

}  // namespace proctap::attach
