#include "kernel/programs.h"

#include <bpf/libbpf.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>
#include <thread>

#include "base/capabilities.h"
#include "base/clock.h"
#include "base/diagnostics.h"
#include "base/errors.h"
#include "kernel/hold_programs.h"
#include "kernel/record.h"
#include "kernel/support.h"
#include "process_wire.h"

// Declared again, since static analysis assumes that a system header's function frees nothing.
extern "C" void bpf_object__destroy_skeleton(bpf_object_skeleton* s);

#include "programs.skel.h"
#include "programs_without_casts.skel.h"

namespace proctap::kernel {
namespace {

constexpr std::uint32_t kPidsForReloads = 4096;

// libbpf's own messages, the verifier's log among them, are for developers.
int log_libbpf(libbpf_print_level level, const char* format, va_list arguments) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
  if (level == LIBBPF_DEBUG || ::secure_getenv("PROCTAP_DEBUG") == nullptr) return 0;
  char* text = nullptr;
  const int size = ::vasprintf(&text, format, arguments);
  if (size < 0) return size;
  const std::unique_ptr<char, decltype(&std::free)> owner(text, std::free);
  print_debug_text(text);
  return size;
}

std::uint32_t possible_cpus() {
  return static_cast<std::uint32_t>(std::max(1, libbpf_num_possible_cpus()));
}

std::uint32_t own_slots() { return std::min<std::uint32_t>(possible_cpus(), WIRE_SLOTS / 4); }

std::uint32_t marker_slot_size(const wire_settings& settings) {
  return WIRE_HIT_WORKSPACE + wire_stack_room(settings.stack) +
         std::max<std::uint32_t>(WIRE_ARGS * (settings.max_string + 8), WIRE_LARGEST_BATCHED);
}

bool has_markers(const Options& options) { return options.collect || options.chooses_sites(); }

// Batches are merged by time, which a clock that counts only ticks would not allow.
std::uint32_t batch_size(const Options& options, std::uint64_t ring_size) {
  timespec step{};
  ::clock_getres(CLOCK_BOOTTIME, &step);
  if (!has_markers(options) || options.stats || step.tv_nsec > 1) return 0;
  // All CPUs can send theirs at once.
  const std::uint64_t share = ring_size / std::max(64U, 8 * own_slots());
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(WIRE_BATCH_BYTES, share));
}

std::uint32_t batch_count(const wire_settings& settings) {
  return settings.batch_size != 0 ? own_slots() : 1;
}

wire_settings settings_for(const Options& options) {
  wire_settings settings{};
  settings.ring_size = std::bit_ceil(
      std::max<std::uint64_t>(options.ring_size, static_cast<std::uint64_t>(::getpagesize())));
  settings.batch_size = batch_size(options, settings.ring_size);
  settings.max_string = static_cast<std::uint32_t>(options.max_string);
  settings.max_argv = static_cast<std::uint32_t>(options.max_argv);
  settings.most_cells = BpfRowMaps::most_cells(options);
  settings.self_pid = ::getpid();
  settings.owner_only = restricted_user().has_value();
  settings.owner = restricted_user().value_or(0);
  settings.threads = options.threads;
  settings.explain = options.explain;
  settings.spans = options.spans;
  settings.stats = options.stats.has_value();
  settings.filters = options.collect || !options.where.empty();

  // A slot for each CPU, and spares for the runs that sleep or are preempted: as many as fit in
  // 1 MiB for markers, since every thread of a target can be inside one.
  const std::uint32_t cpus = own_slots();
  const std::uint32_t spares = std::clamp((1U << 20U) / marker_slot_size(settings), 32U, 256U);
  settings.process_slots = cpus + 4 + cpus / 4;
  settings.marker_slots = cpus + spares;
  // Last, so that the room for a stack does not make the slots fewer.
  if (options.stack) {
    settings.stack = options.frame_pointers ? WIRE_STACK_ADDRESSES : WIRE_STACK_MEMORY;
  }
  return settings;
}

void add(wire_hits& sum, const wire_hits& more) {
  sum.sent += more.sent;
  sum.filtered += more.filtered;
  sum.counted += more.counted;
  sum.lost += more.lost;
}

// As programs_bpf__open, with the object that this kernel can run.
programs_bpf* open_programs() {
  programs_bpf* programs = programs_bpf__open();
  if (programs == nullptr || linux_is_at_least(6, 2)) return programs;
  bpf_object__close(std::exchange(programs->obj, nullptr));
  bpf_object_skeleton* skeleton = programs->skeleton;
  skeleton->data = programs_without_casts_bpf__elf_bytes(&skeleton->data_sz);
  if (bpf_object__open_skeleton(skeleton, nullptr) == 0) return programs;
  programs_bpf__destroy(programs);
  return nullptr;
}

bool run_once(const bpf_program* program) {
  bpf_test_run_opts options{};
  options.sz = sizeof(options);
  return bpf_prog_test_run_opts(bpf_program__fd(program), &options) == 0;
}

std::array<bpf_program*, 8> tracepoint_programs(const programs_bpf& skeleton) {
  // Exit comes first, so that no entry is ever made that nothing would remove.
  const auto& all = skeleton.progs;
  return {all.on_exit, all.on_signal,     all.on_failed_call, all.on_exec,
          all.on_fork, all.on_new_thread, all.on_rename,      all.on_cgroup_move};
}

}  // namespace

Result<std::unique_ptr<Programs>> Programs::load(const Options& options, bool for_beam) {
  libbpf_set_print(log_libbpf);
  PROCTAP_TRY(check_btf());
  PROCTAP_TRY(check_sleepable());
  const auto links = choose_links(options.link_type);
  if (!links) return links.error();

  std::unique_ptr<Programs> programs(new Programs);
  programs->link_support_ = *links;
  programs->settings_ = settings_for(options);
  programs->settings_.beam = for_beam;
  programs_bpf* skeleton = programs->skeleton_ = open_programs();
  if (skeleton == nullptr) return system_error("cannot open the BPF programs");
  programs->configure(options);
  if (const int error = programs_bpf__load(skeleton); error != 0) {
    return system_error("the kernel refuses proctap's BPF programs", -error,
                        error == -ENOMEM
                            ? "lower --ring-size, --max-string or --max-targets"
                            : "run proctap doctor; PROCTAP_DEBUG=1 shows the verifier's log");
  }
  ::malloc_trim(0);  // libbpf has just freed the kernel's BTF

  programs->view_maps();
  programs->scan_link_.reset(
      bpf_link_create(bpf_program__fd(skeleton->progs.scan), 0, BPF_TRACE_ITER, nullptr));
  programs->slot_hits_ =
      map_memory(bpf_map__fd(skeleton->maps.slot_hits),
                 own_slots() * WIRE_QUICK_MARKERS * sizeof(wire_hits), PROT_READ, MAP_SHARED);
  if (!programs->scan_link_ || !programs->slot_hits_ || !run_once(skeleton->progs.locate_home) ||
      (bpf_program__autoload(skeleton->progs.spell_home_cgroup) &&
       !run_once(skeleton->progs.spell_home_cgroup))) {
    return system_error("cannot start the BPF programs", errno, "run proctap doctor");
  }
  return programs;
}

void Programs::configure(const Options& options) {
  const auto& maps = skeleton_->maps;
  const auto& progs = skeleton_->progs;
  skeleton_->rodata->settings = settings_;
  const bool markers = has_markers(options);
  bpf_program__set_autoload(progs.on_marker, markers);
  bpf_program__set_autoload(progs.on_new_thread, options.threads);
  bpf_program__set_autoload(progs.on_failed_call, options.failed_execs);
  const bool cgroups =
      options.collect || !options.selectors.cgroup.empty() || !options.selectors.container.empty();
  bpf_program__set_autoload(progs.spell_home_cgroup, cgroups);
  const bool exes =
      options.collect || !options.selectors.exe.empty() || !options.selectors.exclude_exe.empty();
  skeleton_->rodata->possible = {options.collect || options.selectors.all, exes, cgroups,
                                 options.collect || options.signals};
  if (!exes) {
    bpf_map__set_max_entries(maps.program_files, 1);
    bpf_map__set_max_entries(maps.near_misses, 1);
  }
  bpf_program__set_autoload(progs.inspect_process, markers || !options.command.argv.empty());
  if (link_support_.multi) {
    bpf_program__set_expected_attach_type(progs.on_marker,
                                          std::bit_cast<bpf_attach_type>(kUprobeMulti));
  }

  HoldPrograms::configure(*skeleton_->obj, options);
  BpfRowMaps::configure(*skeleton_->obj, options);

  bpf_map__set_max_entries(maps.ring, static_cast<std::uint32_t>(settings_.ring_size));
  bpf_map__set_max_entries(maps.targets, options.max_targets);
  const auto named = static_cast<std::uint32_t>(options.selectors.pids.size() + 1);
  bpf_map__set_max_entries(maps.named_pids,
                           options.collect ? std::max(named, kPidsForReloads) : named);
  bpf_map__set_max_entries(maps.process_slots, settings_.process_slots);
  bpf_map__set_value_size(maps.process_slots, WIRE_PROCESS_WORKSPACE + settings_.max_argv);
  bpf_map__set_max_entries(maps.marker_slots, markers ? settings_.marker_slots : 1);
  bpf_map__set_value_size(maps.marker_slots, marker_slot_size(settings_));
  bpf_map__set_max_entries(maps.slot_hits, own_slots() * WIRE_QUICK_MARKERS);
  bpf_map__set_max_entries(maps.batches, batch_count(settings_));
  if (!options.collect && options.rate_limit == 0) bpf_map__set_max_entries(maps.rates, 1);
  if (options.spans) bpf_map__set_max_entries(maps.open_spans, kMostOpenSpans);
}

void Programs::view_maps() {
  const auto& maps = skeleton_->maps;
  targets_ = decltype(targets_)(bpf_map__fd(maps.targets));
  named_pids_ = decltype(named_pids_)(bpf_map__fd(maps.named_pids));
  program_files_ = decltype(program_files_)(bpf_map__fd(maps.program_files));
  near_misses_ = decltype(near_misses_)(bpf_map__fd(maps.near_misses));
  rows_ = std::make_unique<BpfRowMaps>(
      *skeleton_->obj, settings_, skeleton_->bss->rows_state,
      std::span(shared().claims).subspan(settings_.process_slots, settings_.marker_slots));
  open_spans_ = decltype(open_spans_)(bpf_map__fd(maps.open_spans));
  other_hits_ = decltype(other_hits_)(bpf_map__fd(maps.other_hits));
  specs_ = decltype(specs_)(bpf_map__fd(maps.specs));
  filters_ = decltype(filters_)(bpf_map__fd(maps.filters));
}

Programs::~Programs() {
  tracepoint_links_.clear();
  programs_bpf__destroy(skeleton_);
}

Result<> Programs::attach_tracepoints() {
  compare_clocks();
  for (const bpf_program* program : tracepoint_programs(*skeleton_)) {
    if (!bpf_program__autoload(program)) continue;
    Fd link(bpf_raw_tracepoint_open(nullptr, bpf_program__fd(program)));
    if (!link) {
      const int code = errno;
      return system_error(std::string("cannot attach to ") + bpf_program__section_name(program),
                          code, "run proctap doctor");
    }
    tracepoint_links_.push_back(std::move(link));
  }
  return {};
}

void Programs::compare_clocks() {
  clock_ns(CLOCK_THREAD_CPUTIME_ID);
  run_once(skeleton_->progs.compare_clocks);
}

void Programs::mute() {
  live(shared().muted) = 1;
  await_slots(settings_.process_slots + settings_.marker_slots);
}

void Programs::await_process_programs() { await_slots(settings_.process_slots); }

void Programs::await_slots(std::size_t count) {
  // A run can be asleep in a page fault that never ends, so the wait has a limit.
  const std::uint64_t deadline = boot_now() + 2 * kSecond;
  for (wire_claim& claim : std::span(shared().claims).first(count)) {
    while (live(claim.busy) != 0 && boot_now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
}

Result<> Programs::scan(ScanMode mode, const std::function<void(std::string_view)>& visit) {
  shared().scan_prunes = mode.prunes;
  shared().scan_explains = mode.explains;
  const Fd pass(bpf_iter_create(scan_link_.get()));
  if (!pass) return system_error("cannot scan the running processes");
  std::string pending;
  std::array<char, 4096> piece;
  for (;;) {
    const ssize_t got = ::read(pass.get(), piece.data(), piece.size());
    if (got == 0) break;
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (got < 0) return system_error("cannot scan the running processes");
    pending.append(piece.data(), static_cast<std::size_t>(got));
    while (pending.size() >= sizeof(wire_header)) {
      const std::size_t size = record_as<wire_header>(pending).detail;
      if (pending.size() < size) break;
      visit(std::string_view(pending).substr(0, size));
      pending.erase(0, size);
    }
  }
  shared().scan_explains = 0;  // the program for a move between cgroups reads it too
  return {};
}

wire_inquiry Programs::inquire(int fd, const void* mapped) {
  wire_inquiry& inquiry = shared().inquiry;
  inquiry = {static_cast<__u64>(fd), reinterpret_cast<std::uintptr_t>(mapped)};
  run_once(skeleton_->progs.identify_file);
  return inquiry;
}

std::uint64_t Programs::inode_of(int fd) { return inquire(fd, nullptr).inode; }

std::uint64_t Programs::probed_inode_of(int fd) {
  const MemoryMap mapped = map_memory(fd, 1, PROT_READ, MAP_SHARED);
  // The program gives up if another of our threads is changing the address space.
  for (int attempt = 0; mapped && attempt < 1000; ++attempt) {
    if (const std::uint64_t inode = inquire(fd, mapped.get()).mapped_inode) return inode;
    std::this_thread::yield();
  }
  return 0;
}

wire_inquiry Programs::inquire_of(std::int32_t pid, std::uint64_t address) {
  bpf_iter_link_info only{};
  only.task.pid = static_cast<__u32>(pid);
  bpf_link_create_opts options{};
  options.sz = sizeof(options);
  options.iter_info = &only;
  options.iter_info_len = sizeof(only);
  const Fd link(bpf_link_create(bpf_program__fd(skeleton_->progs.inspect_process), 0,
                                BPF_TRACE_ITER, &options));
  wire_inquiry& inquiry = shared().inquiry;
  inquiry = {.address = address};
  // The program gives up if the process is changing its address space.
  for (int attempt = 0; link && attempt < 100 && inquiry.mapped_inode == 0; ++attempt) {
    const Fd pass(bpf_iter_create(link.get()));
    char nothing = 0;
    if (!pass || ::read(pass.get(), &nothing, 1) < 0 || inquiry.was_busy == 0) break;
    std::this_thread::yield();
  }
  return inquiry;
}

std::uint64_t Programs::inode_mapped_at(std::int32_t pid, std::uint64_t address) {
  return inquire_of(pid, address).mapped_inode;
}

std::uint64_t Programs::start_time_of(std::int32_t pid) { return inquire_of(pid, 0).start_ns; }

bool Programs::has_writer(int fd) { return inquire(fd, nullptr).writers > 0; }

// As the programs do it: a marker program's copy of an entry is valid until the census changes.
void Programs::erase_target(std::uint32_t tgid) {
  constexpr __u64 kOneChangeAndOneLess = (__u64{1} << 32U) - 1;
  if (targets_.erase(tgid)) live(shared().census[tgid % WIRE_CENSUS]) += kOneChangeAndOneLess;
}

std::uint64_t Programs::recursion_misses() const {
  std::uint64_t misses = 0;
  for (const bpf_program* program : tracepoint_programs(*skeleton_)) {
    bpf_prog_info info{};
    __u32 size = sizeof(info);
    if (bpf_program__autoload(program) &&
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0) {
      misses += info.recursion_misses;
    }
  }
  return misses;
}

std::vector<wire_hits> Programs::hits(std::size_t markers) const {
  std::vector<wire_hits> sums(markers);
  if (markers == 0) return sums;
  const auto* by_slot = reinterpret_cast<const wire_hits*>(slot_hits_.get());
  for (std::size_t slot = 0; slot < own_slots(); ++slot, by_slot += WIRE_QUICK_MARKERS) {
    for (std::size_t i = 0; i < std::min<std::size_t>(markers, WIRE_QUICK_MARKERS); ++i)
      add(sums[i], by_slot[i]);
  }
  other_hits_.for_each([&](std::uint32_t marker, const wire_hits& more) {
    if (marker < markers) add(sums[marker], more);
  });
  return sums;
}

bool Programs::put_spec(std::uint32_t id, const wire_spec& spec, const wire_filter& filter) {
  if (!other_hits_.insert(spec.marker, {}) && errno != EEXIST) return false;
  if ((spec.flags & WIRE_HAS_FILTER) != 0 && !filters_.put(id, filter)) return false;
  if (id >= WIRE_QUICK_SPECS) return specs_.put(id, spec);
  shared().specs[id] = spec;
  return true;
}

void Programs::erase_spec(std::uint32_t id) {
  specs_.erase(id);
  filters_.erase(id);
}

bool Programs::put_beam_layout(const wire_beam_build& build, const wire_beam_layout& layout) {
  return bpf_map_update_elem(bpf_map__fd(skeleton_->maps.beam_layouts), &build, &layout, BPF_ANY) ==
         0;
}

Result<RecordQueue> Programs::open_records() {
  static_assert(sizeof(wire_batch) < WIRE_PROCESS_WORKSPACE);
  auto ring = Ring::map(ring_fd(), settings_.ring_size,
                        std::max<std::size_t>(marker_slot_size(settings_),
                                              WIRE_PROCESS_WORKSPACE + settings_.max_argv));
  PROCTAP_TRY(ring);
  const std::size_t count = batch_count(settings_);
  batches_ = map_memory(bpf_map__fd(skeleton_->maps.batches), count * sizeof(wire_batch), PROT_READ,
                        MAP_SHARED);
  if (!batches_) return system_error("cannot map the CPUs' buffers", errno, "run proctap doctor");
  return RecordQueue(std::move(*ring),
                     {reinterpret_cast<const wire_batch*>(batches_.get()), count});
}

wire_shared& Programs::shared() const { return skeleton_->bss->shared; }
const bpf_object& Programs::object() const { return *skeleton_->obj; }
int Programs::ring_fd() const { return bpf_map__fd(skeleton_->maps.ring); }
int Programs::marker_program() const { return bpf_program__fd(skeleton_->progs.on_marker); }

}  // namespace proctap::kernel
