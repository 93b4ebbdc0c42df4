// Answers a hold's questions about one stopped process's code, and repairs its copies of that.
#pragma once

#include "attach/address_spaces.h"
#include "target/hold_question.h"

namespace proctap::attach {

class HeldCode {
 public:
  HeldCode(AddressSpaces& spaces, CodeFiles& files, Attachments& attachments)
      : spaces_(spaces), files_(files), attachments_(attachments) {}

  // The ring has been drained since the process stopped. The answer's `need` is left to the caller.
  target::HoldAnswer answer(const target::HoldQuestion& question);

 private:
  bool is_plain(const target::HoldQuestion& question);
  void repair_range(const target::HoldQuestion& question, const Region& region,
                    target::HoldAnswer& answer);
  void repair_trap(const target::HoldQuestion& question, const Region& region,
                   target::HoldAnswer& answer);

  AddressSpaces& spaces_;
  CodeFiles& files_;
  Attachments& attachments_;
};

}  // namespace proctap::attach
