#include "kernel/linker.h"

#include <linux/capability.h>

#include <cstdlib>

#include "base/capabilities.h"
#include "base/descriptor_limit.h"
#include "base/errors.h"
#include "base/fd_path.h"
#include "base/files.h"
#include "kernel/perf_event.h"
#include "kernel/support.h"

namespace proctap::kernel {
namespace {

// Long enough for a hit that began before the new link existed to reach the old one.
constexpr std::chrono::milliseconds kHandoverOverlap{20};

// A close is mostly a wait for a grace period, which closes at the same time share.
constexpr std::size_t kMostClosers = 32;

std::uint64_t cookie_for(const Probe& probe, std::uint32_t link, std::int32_t pid) {
  return probe.spec | std::uint64_t{link} << WIRE_LINK_SHIFT |
         static_cast<std::uint64_t>(pid) << WIRE_PID_SHIFT;
}

Error refusal(int code, bool multi) {
  Error error{std::generic_category().message(code), "run proctap doctor"};
  if (code == EMFILE) {
    error.hint = "raise the hard limit on open files, or choose fewer markers";
  } else if (!multi && (code == EACCES || code == EPERM) && !has_capability(CAP_SYS_ADMIN)) {
    error.hint = "perf-event links need CAP_SYS_ADMIN: grant it, or use Linux 6.6 or later";
  }
  return error;
}

struct Request {
  int program;
  std::string path;
  std::span<const Probe> probes;
  LinkScope scope;
  bool muted;
};

Result<> attach_multi(const Request& request, Link& link) {
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> semaphores;
  std::vector<std::uint64_t> cookies;
  for (const Probe& probe : request.probes) {
    offsets.push_back(probe.offset);
    semaphores.push_back(probe.semaphore_offset);
    cookies.push_back(cookie_for(probe, link.id, request.scope.pid));
  }
  Fd made = create_multi_link(request.program, request.path.c_str(), {offsets, semaphores, cookies},
                              request.scope.file_wide ? 0 : request.scope.pid);
  if (!made) return refusal(errno, true);
  link.descriptors.push_back(std::move(made));
  return {};
}

Result<> attach_perf(const Request& request, Link& link) {
  const auto type = read_file("/sys/bus/event_source/devices/uprobe/type", 16);
  if (!type) return Error{type.error().cause, "use a kernel with CONFIG_UPROBE_EVENTS=y"};
  for (const Probe& probe : request.probes) {
    perf_event_attr attributes{};
    attributes.type = static_cast<std::uint32_t>(std::strtoul(type->c_str(), nullptr, 10));
    attributes.config = probe.semaphore_offset << 32U;
    attributes.uprobe_path = reinterpret_cast<std::uintptr_t>(request.path.c_str());
    attributes.probe_offset = probe.offset;
    // The program runs on every CPU and in every thread, whichever the event names.
    Fd event = request.scope.file_wide ? open_perf_event(attributes, -1, 0)
                                       : open_perf_event(attributes, request.scope.pid, -1);
    if (!event) return refusal(errno, false);
    // Without a program the event closes at once, and not after a grace period.
    if (request.muted) {
      link.descriptors.push_back(std::move(event));
      continue;
    }

    bpf_link_create_opts options{};
    options.sz = sizeof(options);
    options.perf_event.bpf_cookie = cookie_for(probe, link.id, request.scope.pid);
    Fd made(bpf_link_create(request.program, event.get(), BPF_PERF_EVENT, &options));
    if (!made) return refusal(errno, false);
    link.descriptors.push_back(std::move(made));
  }
  return {};
}

}  // namespace

Linker::Linker(Programs& programs) : programs_(programs) {}

Linker::~Linker() {
  {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
  }
  queued_.notify_all();
  for (std::thread& closer : closers_) closer.join();
}

bool Linker::optimises_long_nops() const { return kernel::optimises_long_nops(); }

Result<Link> Linker::attach(std::shared_ptr<const Fd> file, std::span<const Probe> probes,
                            LinkScope scope) {
  auto link = make(std::move(file), probes, scope, in_handover_ ? WIRE_SUCCEEDING : WIRE_ACTIVE);
  if (link && in_handover_) succeeding_.push_back(link->id);
  return link;
}

// When any link of a site is closed, the kernel restores the site in each process that the other
// links do not want.
void Linker::clean_strays(std::shared_ptr<const Fd> file, std::span<const Probe> probes,
                          std::int32_t pid) {
  if (auto link = make(std::move(file), probes, {pid, false}, WIRE_MUTED))
    close_later(std::move(*link));
}

bool Linker::is_closing() {
  const std::scoped_lock lock(mutex_);
  return !to_close_.empty() || idle_closers_ < closers_.size();
}

Result<Link> Linker::make(std::shared_ptr<const Fd> file, std::span<const Probe> probes,
                          LinkScope scope, std::uint32_t mode) {
  Link link{.file = std::move(file)};
  if (const std::scoped_lock lock(mutex_); !free_ids_.empty()) {
    link.id = free_ids_.back();
    free_ids_.pop_back();
  } else if (next_id_ < WIRE_LINKS) {
    if (next_id_ == 0) raise_descriptor_limit();
    link.id = next_id_++;
  } else {
    return Error{std::to_string(WIRE_LINKS) + " links are the limit", "select fewer processes"};
  }
  set_state(link.id, mode);
  const Request request{programs_.marker_program(), path_of(link.file->get()), probes, scope,
                        mode == WIRE_MUTED};
  const Result<> attached =
      programs_.link_support().multi ? attach_multi(request, link) : attach_perf(request, link);
  if (!attached) {
    close_later(std::move(link));
    return attached.error();
  }
  return link;
}

void Linker::remove(Link link) {
  if (in_handover_) {
    set_state(link.id, WIRE_RETIRING);
    std::erase(succeeding_, link.id);
    retiring_.push_back(std::move(link));
  } else {
    close_later(std::move(link));
  }
}

void Linker::begin_handover() {
  ++handovers_;
  in_handover_ = true;
}

void Linker::end_handover() {
  in_handover_ = false;
  if (!retiring_.empty()) std::this_thread::sleep_for(kHandoverOverlap);
  for (Link& link : std::exchange(retiring_, {})) close_later(std::move(link));
  for (const std::uint32_t id : std::exchange(succeeding_, {})) set_state(id, WIRE_ACTIVE);
}

void Linker::set_state(std::uint32_t id, std::uint32_t mode) {
  const bool has_token = mode == WIRE_SUCCEEDING || mode == WIRE_RETIRING;
  programs_.controls().set_link_state(id, mode | (has_token ? handovers_ << 2U : 0));
}

void Linker::close_later(Link link) {
  set_state(link.id, WIRE_MUTED);
  const std::scoped_lock lock(mutex_);
  to_close_.push_back(std::move(link));
  if (to_close_.size() > idle_closers_ && closers_.size() < kMostClosers) {
    closers_.emplace_back(&Linker::close_queued, this);
  }
  queued_.notify_one();
}

void Linker::close_queued() {
  std::unique_lock lock(mutex_);
  for (;;) {
    ++idle_closers_;
    queued_.wait(lock, [this] { return ending_ || !to_close_.empty(); });
    --idle_closers_;
    if (to_close_.empty()) return;
    Link link = std::move(to_close_.front());
    to_close_.pop_front();
    lock.unlock();
    link.descriptors.clear();
    link.file.reset();
    lock.lock();
    free_ids_.push_back(link.id);
  }
}

}  // namespace proctap::kernel
