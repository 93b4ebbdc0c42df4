// Makes the kernel's links, and closes them in other threads, since a close waits for the kernel.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "kernel/links.h"
#include "kernel/programs.h"

namespace proctap::kernel {

class Linker final : public Links {
 public:
  explicit Linker(Programs& programs);
  // Waits until every removed link is closed.
  ~Linker() override;
  Linker(const Linker&) = delete;
  Linker& operator=(const Linker&) = delete;

  [[nodiscard]] LinkSupport support() const override { return programs_.link_support(); }
  [[nodiscard]] bool optimises_long_nops() const override;
  Result<Link> attach(std::shared_ptr<const Fd> file, std::span<const Probe> probes,
                      LinkScope scope) override;
  void remove(Link link) override;
  void begin_handover() override;
  void end_handover() override;
  void clean_strays(std::shared_ptr<const Fd> file, std::span<const Probe> probes,
                    std::int32_t pid) override;
  bool is_closing() override;
  void wake_at_forks() override { programs_.controls().wake_at_forks(); }

 private:
  Result<Link> make(std::shared_ptr<const Fd> file, std::span<const Probe> probes, LinkScope scope,
                    std::uint32_t mode);
  void set_state(std::uint32_t id, std::uint32_t mode);
  void close_later(Link link);
  void close_queued();

  Programs& programs_;
  std::uint32_t handovers_ = 0;
  bool in_handover_ = false;
  std::vector<Link> retiring_;
  std::vector<std::uint32_t> succeeding_;

  std::mutex mutex_;
  std::condition_variable queued_;
  std::deque<Link> to_close_;
  std::vector<std::uint32_t> free_ids_;
  std::uint32_t next_id_ = 0;
  bool ending_ = false;
  std::size_t idle_closers_ = 0;
  std::vector<std::thread> closers_;
};

}  // namespace proctap::kernel
