// The programs of bpf/hold/, and their maps.
#pragma once

#include <mutex>
#include <vector>

#include "base/handle.h"
#include "proctap/options.h"
#include "target/stop_requests.h"

struct bpf_object;

namespace proctap::kernel {

class HoldPrograms final : public target::StopRequests {
 public:
  // Whether a run with these options holds a command.
  static bool are_needed(const Options& options);
  // Before the object is loaded.
  static void configure(bpf_object& object, const Options& options);

  // `object` is loaded, and outlives this.
  explicit HoldPrograms(const bpf_object& object);

  Result<> begin() override;
  void end() override;
  hold_note take_note(target::Pid tid) override;
  void mark_plain(const hold_code& code) override;
  void stop_at_relocation(bool wanted) override;
  void stop_at_failed_calls(bool wanted) override;

  // For when other sites are chosen. Unlike the others, it is safe in any thread.
  void forget_plain();

 private:
  template <typename Change>
  void change_state(const Change& change);

  const bpf_object& object_;
  const int state_map_, notes_, plain_;
  std::vector<Fd> links_;
  Fd failure_link_;
  std::mutex mutex_;
  hold_state state_{};
};

}  // namespace proctap::kernel
