// The door of this folder: takes stacks off the records of hits, and has them unwound on a thread
// of its own, so that no file, however slow, keeps the event loop waiting.
//
// A stack is unwound once its event asks for it: the start of a span that turns out to be too
// quick costs nothing. The emitter holds that event and all later ones until then. If one stack
// takes over 10 seconds, those that wait are given as bare addresses until the thread is back.
#pragma once

#include <memory>
#include <string_view>
#include <thread>
#include <vector>

#include "emit/pending_stack.h"
#include "proctap/error.h"
#include "stacks/code_map.h"

namespace proctap::stacks {

struct Capture;

class Stacks {
 public:
  // `frame_pointers`: records have addresses, and not memory. No thread starts before it is needed.
  explicit Stacks(bool frame_pointers);
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;
  ~Stacks();

  // Removes the stack from the end of `record`. `code` is what its process had mapped, or null.
  emit::SharedStack take_from(std::string_view& record, std::shared_ptr<const CodeMap> code);

  // For a stack that has come in another way.
  emit::SharedStack unwind_later(Capture capture);
  [[nodiscard]] bool has_begun() const { return thread_.joinable(); }

  // What has been amiss with files since the last call.
  std::vector<Error> take_warnings();

 private:
  class Job;
  class Queue;

  const bool frame_pointers_;
  std::shared_ptr<Queue> queue_;
  std::thread thread_;
};

}  // namespace proctap::stacks
