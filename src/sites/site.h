// The places in a file's code at which a probe can be armed, whatever source found them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proctap/error.h"
#include "sites/beam.h"
#include "sites/call.h"
#include "sites/operand.h"
#include "sites/statement.h"

namespace proctap {

// The start of an instruction in an executable segment, such as a marker's nop or a function's
// entry. Its source has checked that it is safe to arm.
struct Site {
  std::string provider;
  std::string name;
  std::uint64_t address = 0;           // link-time address of the instruction
  std::uint64_t offset = 0;            // of the instruction, in the file
  std::uint64_t semaphore_offset = 0;  // in the file; 0 if there is no semaphore
  // An earlier writable segment maps the semaphore's file page too. Until relocation makes that
  // segment read-only, the kernel would count in the wrong copy.
  bool semaphore_shadowed = false;
  // x86-64: the instruction is a 1-byte nop, and a 10-byte nop that is not padding follows it.
  bool long_nop_follows = false;
  std::vector<Operand> operands{};  // one for each argument
  // Why the kernel will not raise its semaphore or, if it is skipped, why it cannot be armed.
  std::string flaw{};
  std::optional<FunctionSite> function{};  // none for a marker
  std::optional<BeamSite> beam{};          // none for a marker or a function
  // If a skipped site has one, a pattern that chooses no other site is told its flaw, and this.
  const char* remedy = nullptr;
  StatementStep statement_step = StatementStep::none;

  // Whether it serves a marker that its program was built without.
  [[nodiscard]] bool stands_in() const { return beam && beam->stands_in; }
  // Whether its operands are for the kernel alone, and no arguments of its marker.
  [[nodiscard]] bool is_hidden() const { return beam && beam->is_hidden; }
  // Null for a marker.
  [[nodiscard]] const CallStep* step() const {
    if (function) return &function->step;
    return beam ? &beam->step : nullptr;
  }
  // Whether it is a part of a span that has its name, with or without --spans.
  [[nodiscard]] bool is_in_own_span() const {
    return statement_step != StatementStep::none || (step() != nullptr && step()->in_span);
  }
};

// A program that is built with or without markers, and whose plugins can have sites that stand in.
struct PluginHost {
  bool has_markers = false;         // so its processes need no stand-ins
  bool plugins_have_sites = false;  // of a kind that was looked for
  // For the warning about a pattern that stand-ins serve only in part: a marker that none serves,
  // words for those that are served, and how to get the rest.
  std::string unserved_provider{}, unserved_name{}, served{}, remedy{};
};

struct FileSites {
  Arch arch = Arch::x86_64;
  std::string build_id{};  // hexadecimal; empty if there is none
  std::vector<Site> sites{};
  std::vector<Error> warnings{};
  std::vector<Site> skipped{};  // choosing one of these is a gap

  // These are known only of a file in which functions were looked for.
  bool is_library = false;
  bool is_stripped = false;  // and has no debug file
  std::vector<FunctionMiss> misses{};
  std::optional<Error> excess{};  // a glob chose too many, and so none

  // These are known only if the sites of Erlang VMs were looked for.
  std::optional<PluginHost> plugin_host{};
  std::optional<BeamVm> beam_vm{};
};

}  // namespace proctap
