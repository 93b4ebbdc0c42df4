// Turning a line of JSON back into the event that was written.
//
// base/event_fields.h says which fields each type has. Unknown fields are passed over, and a field
// that is missing leaves its member empty unless it is required. `partial` and `raw` are folded
// back into the values, which then have the target's own bytes and their ValueState.
//
// A line does not say all that the tracer knew. A marker has no message, and its parameters' types
// are guessed from each line's values: pointers and bytes stay the strings that they were written
// as, and a real such as 1e+17 becomes an integer. An `exit` has no parent's start time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "proctap/error.h"
#include "proctap/event.h"
#include "report/read/json.h"

namespace proctap::report {

// The `wait_status` of an `exit` that has neither a code nor a signal. No W* macro matches it.
inline constexpr int kUnknownWaitStatus = -1;

struct Line {
  std::optional<Event> event;  // none if its type is unknown; `unix_ns` is 0 if it has no `time`
  std::optional<std::uint64_t> seq;
  std::uint64_t schema = 0;  // of a `start`; if it is a later one, the event's body is empty
};

class Decoder {
 public:
  Decoder();
  ~Decoder();

  // The line refers to `json` and to this object, and is valid until the next call. A MarkerInfo's
  // id always stands for the same content, but its address lasts no longer than the line.
  Result<const Line*> decode(const Json& json);

  struct Storage;

 private:
  std::unique_ptr<Storage> storage_;
  Line line_;
};

}  // namespace proctap::report
