#include "beam/io_sites.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/errors.h"
#include "beam/callback_sites.h"
#include "beam/skipped.h"
#include "functions/abi.h"
#include "functions/body.h"
#include "sites/expression.h"

namespace proctap::beam {
namespace {

using IoRole = BeamSite::IoRole;
using functions::constant;
using functions::integer_argument;
using functions::kWord;

// Offsets in an ErlNifEntry and an ErlNifFunc, which erl_nif.h fixes, and in an ErlNifEnv.
enum NifMember : std::uint8_t {
  kModuleInEntry = 8,
  kCountInEntry = 16,
  kFunctionsInEntry = 24,
  kCodeInFunction = 16,
  kSizeOfFunction = 32,
  kProcessInEnvironment = 8,
};
constexpr std::uint32_t kNifMajorVersion = 2;
// Each possible table, and each row of a real one, costs a read of the file.
constexpr std::size_t kMostNifCandidates = 16384;

constexpr std::array<std::string_view, 3> kIoModules{"prim_file", "prim_socket", "prim_tty"};
constexpr std::array<std::string_view, 4> kIoVerbs{"read", "write", "recv", "send"};
// Below these lies the rest of the VM.
constexpr std::array<std::string_view, 4> kVmApi{"driver_", "erl_", "enif_", "erts_"};
// From a NIF to the function that it wraps, and from that to the one for the operating system.
constexpr int kStepsToGeneralCall = 2;

bool moves_bytes(std::string_view nif) {
  const auto has = [&](std::string_view word) { return nif.find(word) != std::string_view::npos; };
  return std::ranges::any_of(kIoVerbs, has) && !has("_info") && !has("_link");
}

// By their addresses. A module's table is known by its version and its name, without a symbol.
Result<std::map<std::uint64_t, std::string>> find_io_nifs(const Image& vm) {
  std::map<std::uint64_t, std::string> nifs;
  std::size_t candidates = 0;
  const auto pointer_at = [&](std::uint64_t address) { return vm.pointer_at(address).value_or(0); };
  for (const auto& [start, data] : vm.data()) {
    for (std::size_t at = -start % kWord; at + kWord <= data.size(); at += kWord) {
      std::array<std::uint32_t, 2> version{};
      std::memcpy(version.data(), data.data() + at, sizeof version);
      if (version[0] != kNifMajorVersion || version[1] == 0) continue;
      const std::uint64_t entry = start + at;
      const std::string module = vm.text_at(pointer_at(entry + kModuleInEntry));
      const std::size_t count =
          std::ranges::count(kIoModules, module) == 0
              ? 0
              : static_cast<std::uint32_t>(vm.code().pointer_at(entry + kCountInEntry));
      candidates += 1 + count;
      if (candidates > kMostNifCandidates) {
        return Error{fmt::format("over {} places in the VM's data look like NIFs or their tables",
                                 kMostNifCandidates)};
      }
      for (std::size_t i = 0; i < count; ++i) {
        const std::uint64_t row = pointer_at(entry + kFunctionsInEntry) + i * kSizeOfFunction;
        const std::string name = vm.text_at(pointer_at(row));
        if (!moves_bytes(name)) continue;
        nifs.emplace(pointer_at(row + kCodeInFunction), fmt::format("{}:{}", module, name));
      }
    }
  }
  if (nifs.empty()) return Error{"the VM's NIFs for files and sockets are not found"};
  return nifs;
}

class IoSites {
 public:
  IoSites(const Image& vm, FileSites& file) : vm_(vm), arch_(vm.code().arch()), file_(file) {
    for (const functions::Symbol& symbol : vm.symbols()) {
      const auto starts_it = [&](std::string_view start) { return symbol.raw.starts_with(start); };
      if (std::ranges::any_of(kVmApi, starts_it)) api_.insert(symbol.address);
    }
  }

  void add_callback(const Callback& callback) {
    const std::string& driver = callback.drivers.front()->name;
    if (!callback.kind->has_port() || !callback.kind->has_marker || driver == "ram_file_drv")
      return;
    add_port_context(callback);
    if (driver.ends_with("_inet")) return;  // they are large, and use only the calls for sockets
    follow(callback.function, kStepsToGeneralCall);
    // The driver of descriptors hands a job to another thread, which is called with the same data.
    for (const functions::Instruction& each : vm_.instructions_at(callback.function)) {
      if (driver != "fd" || !vm_.function_at(each.reference)) continue;
      if (jobs_.insert(each.reference).second) {
        add_port_context({&kJob, each.reference, callback.drivers});
      }
    }
  }

  void add_nifs(const std::string& path) {
    Operand process = as_id_of_caller();
    if (!has_process_in_environment()) {
      process = constant(0);
      file_.warnings.push_back(
          {path + ": the process of a NIF is not where it usually is, so beam:io gives null for it",
           "use a usual build of the VM"});
    }
    const auto nifs = find_io_nifs(vm_);
    if (!nifs) {
      unknown_ = nifs.error();
      return;
    }
    for (const auto& [address, name] : *nifs) {
      add_context(name, entry_of_nif(address), {process, constant(0), constant(0)});
      if (!name.starts_with("prim_socket")) follow(address, kStepsToGeneralCall);
    }
  }

  // One probe after the other is armed, and each needs those before it.
  void finish(std::span<const IoCall> io_calls) {
    // Without one context, its calls would be put down to another.
    if (unknown_) return skip(unknown_->cause);
    std::vector<Site> results;
    std::vector<Site> calls;
    for (const IoCall& call : io_calls) {
      if (call.function.is_general() && !reached_.contains(call.within)) continue;
      if (!call.result) {
        skip(fmt::format("the call of {} at {:#x} cannot be probed: {}", call.function.name,
                         call.address, call.result.error().cause));
        continue;
      }
      results.push_back(io_site(*call.result, IoRole::result, result_operands(call.function)));
      calls.push_back(io_site(call.address, IoRole::call, call_operands(call.function)));
    }
    if (calls.empty()) return skip("the VM makes no calls of the C library to read and write");
    for (std::vector<Site>* sites : {&contexts_, &results, &calls}) {
      std::ranges::move(*sites, std::back_inserter(file_.sites));
    }
  }

 private:
  static constexpr CallbackKind kJob{"a job", 0, CallbackKind::Form::port, false};

  // Notes the function, and those that it calls or takes the address of.
  void follow(std::uint64_t address, int steps) {
    const auto extent = vm_.code().extent_at(address);
    if (!extent || api_.contains(extent->start)) return;
    const auto [known, is_new] = reached_.try_emplace(extent->start, steps);
    if (steps == 0 || (!is_new && known->second >= steps)) return;
    known->second = steps;
    for (const functions::Instruction& each : vm_.code().decode(*extent)) {
      if (each.target != 0 && !extent->holds(each.target)) follow(each.target, steps - 1);
      if (vm_.function_at(each.reference)) follow(each.reference, steps - 1);
    }
  }

  // A process begins with its id.
  [[nodiscard]] Operand as_id_of_caller() const {
    return load_from(load_from(add_to(integer_argument(arch_, 0), kProcessInEnvironment), kWord),
                     kWord);
  }

  [[nodiscard]] bool has_process_in_environment() const {
    return std::ranges::count(vm_.instructions_of("enif_self"), kProcessInEnvironment,
                              &functions::Instruction::offset) != 0;
  }

  [[nodiscard]] Result<Site> entry_of_nif(std::uint64_t address) const {
    const auto extent = vm_.function_at(address);
    PROCTAP_TRY(extent);
    const auto entry = functions::Body(vm_.code(), *extent, {}, false)
                           .entry(functions::bit_of(integer_argument(arch_, 0).base.value_or(0)));
    PROCTAP_TRY(entry);
    return vm_.site_at(entry->address, {});
  }

  void add_port_context(const Callback& callback) {
    add_context(fmt::format("{} of {}", callback.kind->name, callback.drivers.front()->name),
                entry_site(vm_, callback),
                {in_register(BeamRegister::owner, ""), in_register(BeamRegister::port_id, ""),
                 in_register(BeamRegister::port_name, "")});
  }

  void add_context(const std::string& title, const Result<Site>& entry,
                   std::vector<Operand> operands) {
    if (!entry) {
      unknown_ = Error{fmt::format("{} cannot be probed: {}", title, entry.error().cause)};
      return;
    }
    contexts_.push_back(io_site(entry->address, IoRole::context, std::move(operands),
                                entry->beam.value_or(BeamSite{})));
  }

  [[nodiscard]] std::vector<Operand> call_operands(const IoFunction& function) const {
    Operand address = constant(0);
    if (function.form != IoForm::plain) {
      address = integer_argument(arch_, function.form == IoForm::address ? function.address : 1);
    }
    return {integer_argument(arch_, 0),
            function.flags ? integer_argument(arch_, *function.flags) : constant(0), address,
            constant(static_cast<std::uint64_t>(function.form))};
  }

  [[nodiscard]] std::vector<Operand> result_operands(const IoFunction& function) const {
    const auto spelt = [](IoText which, const char* text) {
      Operand operand = constant(static_cast<std::uint64_t>(which));
      operand.text = text;
      operand.spelling = Operand::Spelling::beam_io;
      return operand;
    };
    return {literal_operand(function.is_input ? "in" : "out"),
            spelt(IoText::kind, "descriptor->kind"),
            functions::in_register(arch_, result_register(arch_)),
            as_beam_id(in_register(BeamRegister::owner, "context->process")),
            as_beam_id(in_register(BeamRegister::port_id, "context->port")),
            spelt(IoText::peer, "descriptor->peer"),
            spelt(IoText::local, "descriptor->local")};
  }

  [[nodiscard]] Site io_site(std::uint64_t address, IoRole role, std::vector<Operand> operands,
                             BeamSite beam = {}) const {
    beam.io = role;
    beam.is_hidden = role != IoRole::result;
    Site site = vm_.site_at(address, beam);
    site.provider = kBeamProvider;
    site.name = kIoMarker;
    site.operands = std::move(operands);
    return site;
  }

  void skip(std::string why) { add_skipped(file_, kBeamProvider, kIoMarker, std::move(why)); }

  const Image& vm_;
  const Arch arch_;
  FileSites& file_;
  std::set<std::uint64_t> api_, jobs_;
  std::map<std::uint64_t, int> reached_;  // by their starts: the steps that were left there
  std::vector<Site> contexts_;
  std::optional<Error> unknown_;  // a context that is missing
};

}  // namespace

void add_io_sites(const Image& vm, std::span<const Callback> callbacks,
                  std::span<const IoCall> calls, const std::string& path, FileSites& file) {
  IoSites sites(vm, file);
  for (const Callback& callback : callbacks) sites.add_callback(callback);
  sites.add_nifs(path);
  sites.finish(calls);
}

}  // namespace proctap::beam
