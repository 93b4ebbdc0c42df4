// The loaded BPF programs and their maps.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "base/handle.h"
#include "kernel/controls.h"
#include "kernel/inodes.h"
#include "kernel/links.h"
#include "kernel/marker_maps.h"
#include "kernel/record_queue.h"
#include "kernel/spec_map.h"
#include "proctap/error.h"
#include "proctap/options.h"
#include "wire.h"

struct bpf_object;
struct programs_bpf;

namespace proctap::kernel {

struct ScanMode {
  bool prunes = false;    // it also removes what older rules had selected
  bool explains = false;  // it also tells of what it rejects, or has no room for
};

class Programs final : public MarkerMaps, public Inodes {
 public:
  // Loads only what `options` can come to need, and what sites in Erlang VMs need if
  // `for_beam`. Call check_privileges() first.
  static Result<std::unique_ptr<Programs>> load(const Options& options, bool for_beam);
  ~Programs() override;
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;

  Result<> attach_tracepoints();

  // After this no program writes a record or changes a count.
  void mute();

  // Waits for the runs of the process programs that are under way.
  void await_process_programs();

  // The CPU times of exits rest on this. Call it now and then, since the clocks drift.
  void compare_clocks();

  // One pass over the running processes.
  Result<> scan(ScanMode mode, const std::function<void(std::string_view record)>& visit);

  // The tracepoint hits that the kernel skipped because the program was already running.
  [[nodiscard]] std::uint64_t recursion_misses() const;

  std::uint64_t inode_of(int fd) override;
  std::uint64_t probed_inode_of(int fd) override;
  std::uint64_t inode_mapped_at(std::int32_t pid, std::uint64_t address) override;
  bool has_writer(int fd) override;

  // As in its `proc_id`, and finer than /proc has it; 0 if the kernel cannot tell.
  std::uint64_t start_time_of(std::int32_t pid);

  // Removes the entry of a process that has ended without its exit program.
  void erase_target(std::uint32_t tgid);

  bool put_spec(std::uint32_t id, const wire_spec& spec, const wire_filter& filter) override;
  void erase_spec(std::uint32_t id) override;
  bool put_beam_layout(const wire_beam_build& build, const wire_beam_layout& layout) override;
  [[nodiscard]] std::vector<wire_hits> hits(std::size_t markers) const override;
  RowMaps& rows() override { return *rows_; }
  Map<wire_span_key, wire_open_span>& open_spans() override { return open_spans_; }
  Map<std::uint32_t, wire_target>& targets() override { return targets_; }
  // The wire_target_flag bits of the processes that are given by pid.
  Map<std::int32_t, std::uint32_t>& named_pids() { return named_pids_; }
  Map<std::int32_t, wire_program_file>& program_files() { return program_files_; }
  Map<wire_near_miss_key, wire_near_miss>& near_misses() { return near_misses_; }

  [[nodiscard]] Controls controls() const { return Controls(shared()); }
  [[nodiscard]] const wire_settings& settings() const { return settings_; }
  [[nodiscard]] const LinkSupport& link_support() const { return link_support_; }
  // Only one may be made, and it may not outlive the programs.
  Result<RecordQueue> open_records();
  [[nodiscard]] const bpf_object& object() const;
  [[nodiscard]] int ring_fd() const;
  [[nodiscard]] int marker_program() const;

 private:
  Programs() = default;
  void configure(const Options& options);
  void view_maps();
  [[nodiscard]] wire_shared& shared() const;
  void await_slots(std::size_t count);
  wire_inquiry inquire(int fd, const void* mapped);
  wire_inquiry inquire_of(std::int32_t pid, std::uint64_t address);

  programs_bpf* skeleton_ = nullptr;
  wire_settings settings_{};
  LinkSupport link_support_;
  BpfMap<std::uint32_t, wire_target> targets_;
  BpfMap<std::int32_t, std::uint32_t> named_pids_;
  BpfMap<std::int32_t, wire_program_file> program_files_;
  BpfMap<wire_near_miss_key, wire_near_miss> near_misses_;
  std::unique_ptr<BpfRowMaps> rows_;
  BpfMap<wire_span_key, wire_open_span> open_spans_;
  BpfMap<std::uint32_t, wire_hits> other_hits_;
  SpecMap<wire_spec> specs_;  // those beyond WIRE_QUICK_SPECS
  SpecMap<wire_filter> filters_;
  MemoryMap slot_hits_, batches_;
  Fd scan_link_;
  std::vector<Fd> tracepoint_links_;
};

}  // namespace proctap::kernel
