#include "beam/callback_sites.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/errors.h"
#include "base/joined.h"
#include "beam/skipped.h"
#include "functions/abi.h"
#include "functions/body.h"
#include "sites/expression.h"

namespace proctap::beam {
namespace {

using Form = CallbackKind::Form;
using Subject = BeamSite::Subject;
using functions::Body;
using functions::Flow;
using functions::Instruction;
using functions::integer_argument;

constexpr std::uint8_t kPortInInetData = 24;
constexpr std::int64_t kSizeInVector = 8;  // ErlIOVec.size

// The arguments, and the registers in which the kernel looks for the port.
functions::RegisterSet registers_needed(Arch arch) {
  using namespace functions::x86;
  using functions::bit_of;
  if (arch != Arch::x86_64) return ~functions::RegisterSet{0};
  return ~(bit_of(rax) | bit_of(r8) | bit_of(r9) | bit_of(r10) | bit_of(r11));
}

Result<Body> body_of(const Image& image, const Callback& callback) {
  if (!callback.flaw.empty()) return Error{callback.flaw};
  const auto extent = image.function_at(callback.function);
  PROCTAP_TRY(extent);
  return Body(image.code(), *extent, {}, false);
}

Result<Site> entry_in(const Image& image, const Callback& callback, const Body& body) {
  const CallbackKind& kind = *callback.kind;
  const auto entry = body.entry(registers_needed(image.code().arch()));
  PROCTAP_TRY(entry);
  BeamSite beam{.slot_in_entry = kind.slot,
                .past_start = static_cast<std::uint32_t>(entry->address - callback.function),
                .step = {.frame_offset = entry->stack_growth}};
  const Driver& first = *callback.drivers.front();
  if (kind.form == Form::start) {
    beam.subject = Subject::port;
  } else if (kind.has_port()) {
    beam.subject = Subject::data;
    // Another driver could give all its ports the same data.
    if (first.is_built_in) beam.port_in_data = first.name.ends_with("_inet") ? kPortInInetData : 0;
  } else if (callback.drivers.size() > 1) {
    beam.subject = Subject::driver;
  }
  return image.site_at(entry->address, beam);
}

// The values that a callback's sites can give.
class Values {
 public:
  Values(Arch arch, const Callback& callback, const Site& entry)
      : arch_(arch), kind_(*callback.kind) {
    if (entry.beam->subject != Subject::nothing) return;
    const std::uint64_t table = callback.drivers.front()->entry;
    entry_ = {.kind = Operand::Kind::value,
              .base = program_counter(arch),
              .displacement = static_cast<std::int64_t>(table - entry.address),
              .text = fmt::format("{:#x}", table)};
  }

  [[nodiscard]] std::vector<Operand> of_marker() const {
    switch (kind_.form) {
      case Form::version: return {driver(), number(kMajor), number(kMinor), number(kFlags)};
      case Form::name: return {driver()};
      case Form::start:
      case Form::stop: return {process(), driver(), port()};
      case Form::port: return {process(), port(), port_name()};
      case Form::buffer: return {process(), port(), port_name(), integer_argument(arch_, 2)};
      case Form::vector:
        return {
            process(), port(), port_name(),
            load_from(add_to(integer_argument(arch_, 1), kSizeInVector), sizeof(std::uint64_t))};
      case Form::command: break;
    }
    Operand command = integer_argument(arch_, 1);
    command.size = sizeof(std::uint32_t);
    return {process(), port(), port_name(), command, integer_argument(arch_, 3)};
  }

  [[nodiscard]] std::vector<Operand> of_span() const {
    const Operand null{.kind = Operand::Kind::value, .text = "0"};
    if (!kind_.has_port()) return {literal_operand(kind_.name), driver(), null, null, null};
    return {literal_operand(kind_.name), driver(), process(), port(), port_name()};
  }

 private:
  [[nodiscard]] Operand process() const {
    return as_beam_id(kind_.has_caller() ? in_register(BeamRegister::caller, "port->caller")
                                         : in_register(BeamRegister::owner, "port->connected"));
  }
  static Operand port() { return as_beam_id(in_register(BeamRegister::port_id, "port->id")); }
  static Operand port_name() { return in_register(BeamRegister::port_name, "port->name"); }
  [[nodiscard]] Operand driver() const {
    return load_from(add_to(entry_, kName), sizeof(std::uint64_t));
  }
  [[nodiscard]] Operand number(EntryMember member) const {
    Operand value = load_from(add_to(entry_, member), sizeof(std::int32_t));
    value.is_signed = true;
    return value;
  }

  Arch arch_;
  const CallbackKind& kind_;
  Operand entry_ = in_register(BeamRegister::driver_entry, "entry");
};

std::string title_of(const Callback& callback) {
  const std::string& driver = callback.drivers.front()->name;
  return fmt::format("{} of {}", callback.kind->name, driver.empty() ? "a driver" : driver);
}

// The kernel runs the latest of an instruction's probes first, and a call must begin before it ends
// or is passed on. So the entries are added last.
class CallbackSites {
 public:
  CallbackSites(const Image& image, Transfers transfers, FileSites& file)
      : image_(image), file_(file), transfers_(std::move(transfers)) {}

  void add(const Callback& callback, const BeamQuery& query) {
    const auto body = body_of(image_, callback);
    const auto entry = body ? entry_in(image_, callback, *body) : body.error();
    if (query.drivers && callback.kind->has_marker) add_stand_in(callback, entry);
    if (!query.callbacks) return;
    const Site marker{kBeamProvider, "callback"};
    const auto exits = entry ? body->exits() : entry.error();
    if (!exits) return skip(marker, callback, exits.error());
    Site site = named(*entry, marker);
    site.operands = Values(image_.code().arch(), callback, site).of_span();
    site.beam->step.in_span = true;
    for (const functions::Exit& each : *exits) add_exit(marker, callback, each);
    add_entry(callback, std::move(site));
  }

  void finish(const std::string& path) {
    for (auto& [address, site] : exits_) file_.sites.push_back(std::move(site));
    std::ranges::move(passes_, std::back_inserter(file_.sites));
    std::ranges::move(entries_, std::back_inserter(file_.sites));
    if (cut_short_.empty()) return;
    file_.warnings.push_back(
        {fmt::format("{}: {} can end with a jump to another file, and beam:callback then ends at "
                     "that jump",
                     path, joined(cut_short_, ", ")),
         "build the driver with -fno-optimize-sibling-calls"});
  }

 private:
  static Site named(Site site, const Site& marker) {
    site.provider = marker.provider;
    site.name = marker.name;
    return site;
  }

  void skip(const Site& marker, const Callback& callback, const Error& why) {
    add_skipped(file_, marker.provider, marker.name,
                fmt::format("{} cannot be probed: {}", title_of(callback), why.cause));
  }

  void add_stand_in(const Callback& callback, const Result<Site>& entry) {
    const Site marker{kErlangProvider,
                      fmt::format("{}{}", kDriverMarkerPrefix, callback.kind->name)};
    if (!entry) return skip(marker, callback, entry.error());
    Site site = named(*entry, marker);
    site.operands = Values(image_.code().arch(), callback, site).of_marker();
    site.beam->stands_in = true;
    add_entry(callback, std::move(site));
  }

  void add_entry(const Callback& callback, Site entry) {
    const auto add_pass = [&](CallStep::Kind kind, const Instruction& from, std::uint64_t address) {
      BeamSite beam{.stands_in = entry.beam->stands_in, .is_hidden = true, .step = {kind}};
      const int pushed = functions::pushed_by_call(image_.code().arch());
      beam.step.frame_offset = from.flow == Flow::call ? -pushed : 0;
      beam.step.distance = static_cast<std::int32_t>(entry.address - address);
      passes_.push_back(named(image_.site_at(address, beam), entry));
    };
    for (const Instruction& each : transfers_[callback.function]) {
      entry.beam->step.can_be_passed = true;
      add_pass(CallStep::Kind::pass, each, each.address);
      if (each.flow == Flow::branch) add_pass(CallStep::Kind::no_pass, each, each.end());
    }
    entries_.push_back(std::move(entry));
  }

  // Callbacks that end in the same function share its exits.
  void add_exit(const Site& marker, const Callback& callback, const functions::Exit& exit) {
    const Instruction& last = exit.instruction;
    Site site = named(
        image_.site_at(last.address, {.is_hidden = true, .step = {CallStep::Kind::exit, true}}),
        marker);
    if (last.destination) {
      site.operands.push_back(*last.destination);
      site.beam->step.distance = static_cast<std::int32_t>(exit.within.start - last.address);
      site.beam->step.extent = static_cast<std::uint32_t>(exit.within.size);
    }
    exits_.try_emplace(last.address, std::move(site));
    const std::string title = title_of(callback);
    if (last.flow != Flow::ret && !callback.drivers.front()->is_built_in &&
        std::ranges::count(cut_short_, title) == 0) {
      cut_short_.push_back(title);
    }
  }

  const Image& image_;
  FileSites& file_;
  Transfers transfers_;
  std::map<std::uint64_t, Site> exits_;  // by their addresses
  std::vector<Site> passes_, entries_;
  std::vector<std::string> cut_short_;
};

}  // namespace

Result<Site> entry_site(const Image& image, const Callback& callback) {
  const auto body = body_of(image, callback);
  PROCTAP_TRY(body);
  return entry_in(image, callback, *body);
}

void add_callback_sites(const Image& image, std::span<const Callback> callbacks,
                        const PossibleUses& uses, const BeamQuery& query, const std::string& path,
                        FileSites& file) {
  if (!query.drivers && !query.callbacks) return;
  CallbackSites sites(image, find_transfers(image, uses, functions_of(callbacks)), file);
  for (const Callback& each : callbacks) sites.add(each, query);
  sites.finish(path);
}

}  // namespace proctap::beam
