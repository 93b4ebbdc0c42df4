#include "functions/call_sites.h"

#include <fmt/core.h>

#include <algorithm>

#include "functions/arguments.h"
#include "functions/body.h"

namespace proctap::functions {
namespace {

// So many functions of one name are searched for calls of each other.
constexpr std::size_t kMostVariants = 64;

// A chosen function that has a place for its entry's probe.
struct Function {
  const Chosen& chosen;
  Body body;
  CallValues values;
  Entry entry;
  CallStep step;  // of the entry
};

RegisterSet registers_in(std::span<const Operand> operands) {
  RegisterSet all = 0;
  for (const Operand& each : operands) {
    if (each.base) all |= bit_of(*each.base);
  }
  return all;
}

// Whether a direct transfer from one to the other goes on with a call, rather than making another.
// Among versions, constructors and implementations, one often passes the call to the next.
bool continues(const Chosen& from, const Chosen& to, Flow flow) {
  if (&from == &to) return flow != Flow::call;
  const Variant first = from.symbol->name.variant;
  const Variant second = to.symbol->name.variant;
  const bool fits = second == Variant::part ? first != Variant::part
                                            : first == Variant::whole && second == Variant::whole;
  return fits && identity_of(from.symbol->raw) == identity_of(to.symbol->raw);
}

class Builder {
 public:
  Builder(const Context& context, FileSites& file, std::vector<Caveat>& caveats)
      : context_(context), arch_(context.code.arch()), file_(file), caveats_(caveats) {}

  void add(const Chosen& chosen) {
    const Symbol& symbol = *chosen.symbol;
    if (symbol.is_ifunc && chosen.extent.start == symbol.address) {
      return skip(chosen, "it is an IFUNC whose implementations cannot be found");
    }
    std::vector<std::uint64_t> cold_parts;
    for (auto [at, end] = context_.cold_parts.equal_range(symbol.raw); at != end; ++at) {
      cold_parts.push_back(at->second);
    }
    if (cold_parts.size() > 1) cold_parts.clear();  // static functions share the name
    const bool is_go = symbol.language == Language::go || symbol.language == Language::go_on_stack;
    Body body(context_.code, chosen.extent, cold_parts, is_go);
    if (context_.code.is_over_limit()) {
      return skip(
          chosen,
          "the functions chosen in its file have over 4 million instructions; choose fewer");
    }
    if (symbol.is_ifunc && calls_through_pointer(symbol.address)) {
      note(chosen, {"an IFUNC that may choose code outside its file, such as the vDSO's, and calls "
                    "of that code are not seen",
                    "trace a caller instead"});
    }

    const auto declared = context_.debug_info != nullptr
                              ? context_.debug_info->declaration_at(chosen.extent.start, symbol.raw)
                              : std::nullopt;
    CallValues values = values_of(arch_, symbol, *chosen.pattern, declared ? &*declared : nullptr);
    const auto entry = body.entry(registers_in(values.arguments.operands) |
                                  (is_go && arch_ == Arch::x86_64 ? bit_of(x86::r14) : 0));
    if (!entry) return skip(chosen, entry.error().cause);
    for (Operand& each : values.arguments.operands) {
      if (each.base == stack_pointer(arch_)) each.displacement += entry->stack_growth;
    }
    if ((declared && declared->is_also_inlined) || symbol.name.variant == Variant::part) {
      note(chosen, {"also inlined, and the calls that were inlined are not seen",
                    "trace a caller instead, or build with -fno-inline"});
    }
    if (chosen.pattern->arguments) note_unsupported(chosen, values.arguments);
    const CallStep step{.in_goroutine = symbol.language == Language::go,
                        .variant = static_cast<std::uint8_t>(functions_.size()),
                        .frame_offset = entry->stack_growth};
    functions_.push_back({chosen, std::move(body), std::move(values), *entry, step});
  }

  // The kernel runs the latest of an instruction's probes first. So where an entry's probe is on a
  // jump or a `ret`, it runs before the one that ends the call or passes it on.
  void finish() {
    for (Function& each : functions_) {
      if (each.chosen.pattern->has_arrow || context_.all_returns) add_exits(each);
    }
    for (Function& from : functions_) {
      for (Function& to :
           functions_.size() <= kMostVariants ? std::span(functions_) : std::span(&from, 1)) {
        add_passes(from, to);
      }
    }
    for (Function& each : functions_) {
      add_site(each.chosen, each.entry.address, std::move(each.values.arguments), each.step);
    }
  }

 private:
  // As a resolver does to have the loader look up a symbol.
  [[nodiscard]] bool calls_through_pointer(std::uint64_t address) const {
    const auto extent = context_.code.extent_at(address);
    return extent &&
           std::ranges::any_of(context_.code.decode(*extent), [](const Instruction& each) {
             return each.flow == Flow::call && each.target == 0;
           });
  }

  [[nodiscard]] Site site_of(const Chosen& chosen, std::uint64_t address) const {
    return {.provider = kFunctionProvider,
            .name = chosen.symbol->name.text,
            .address = address,
            .offset = context_.code.offset_of(address).value_or(0),
            .function = FunctionSite{context_.module, chosen.patterns}};
  }

  void add_site(const Chosen& chosen, std::uint64_t address, Values values, const CallStep& step) {
    Site site = site_of(chosen, address);
    site.operands = std::move(values.operands);
    site.function->parameters = std::move(values.parameters);
    site.function->step = step;
    file_.sites.push_back(std::move(site));
  }

  void skip(const Chosen& chosen, std::string why) {
    file_.skipped.push_back(site_of(chosen, chosen.extent.start));
    file_.skipped.back().flaw = std::move(why);
  }

  void note(const Chosen& chosen, Error what) {
    caveats_.push_back({chosen.symbol->name.text, std::move(what)});
  }

  void note_unsupported(const Chosen& chosen, const Values& values) {
    for (std::size_t i = 0; i < values.parameters.size(); ++i) {
      const Operand& operand = values.operands[i];
      if (operand.kind != Operand::Kind::unsupported) continue;
      note(chosen,
           {fmt::format("{} is unsupported: {}", values.parameters[i].name, operand.problem),
            "proctap list -F shows what is known of a function"});
    }
  }

  void add_exits(Function& function) {
    const Chosen& chosen = function.chosen;
    const auto exits = chosen.symbol->language == Language::go_on_stack
                           ? Error{"it does not use Go's register ABI"}
                           : function.body.exits();
    if (!exits) {
      return note(chosen, {"the returns cannot be probed safely: " + exits.error().cause,
                           "each call is written as a marker, with no duration"});
    }
    if (chosen.pattern->has_arrow) note_unsupported(chosen, function.values.result);
    function.step.in_span = true;
    function.step.can_be_repeated = function.body.is_in_tail_cycle();
    for (const auto& [instruction, within] : *exits) {
      CallStep step{CallStep::Kind::exit, true, function.step.in_goroutine};
      step.variant = function.step.variant;
      Values values = function.values.result;
      if (instruction.flow != Flow::ret) {
        for (Operand& each : values.operands) {
          each = unsupported_operand("the function ends with a jump to code that is not followed");
        }
        if (!instruction.destination || !is_switch(*instruction.destination, within)) {
          note(chosen, {"can end with a jump through a pointer or to another file; such a span "
                        "ends at the jump, and has no result",
                        "trace the function that is jumped to as well"});
        }
      }
      if (instruction.destination) {
        values.operands.push_back(*instruction.destination);
        step.distance = static_cast<std::int32_t>(within.start - instruction.address);
        step.extent = static_cast<std::uint32_t>(within.size);
      }
      add_site(chosen, instruction.address, std::move(values), step);
    }
  }

  // In code that is not position-independent, only its entries tell it from a table of functions.
  [[nodiscard]] bool is_switch(const Operand& destination, const Extent& within) const {
    if (!destination.index || destination.base) return false;
    const std::uint64_t first = context_.code.pointer_at(destination.displacement);
    return within.holds(first) && first != within.start;
  }

  void add_passes(const Function& from, Function& to) {
    // From the last, so that a branch's `no_pass` runs before a `pass` on the next instruction.
    std::vector<Instruction> transfers = from.body.transfers_to(to.chosen.extent.start);
    std::ranges::reverse(transfers);
    for (const Instruction& each : transfers) {
      if (!continues(from.chosen, to.chosen, each.flow)) continue;
      to.step.can_be_passed = true;
      const auto add_pass = [&](CallStep::Kind kind, std::uint64_t address) {
        CallStep step{kind, false, from.step.in_goroutine};
        step.frame_offset = each.flow == Flow::call ? -pushed_by_call(arch_) : 0;
        step.distance = static_cast<std::int32_t>(to.entry.address - address);
        add_site(from.chosen, address, {}, step);
      };
      add_pass(CallStep::Kind::pass, each.address);
      if (each.flow == Flow::branch) add_pass(CallStep::Kind::no_pass, each.end());
    }
  }

  const Context& context_;
  const Arch arch_;
  FileSites& file_;
  std::vector<Caveat>& caveats_;
  std::vector<Function> functions_;
};

}  // namespace

void add_call_sites(std::span<const Chosen> namesakes, const Context& context, FileSites& file,
                    std::vector<Caveat>& caveats) {
  Builder builder(context, file, caveats);
  for (const Chosen& each : namesakes) builder.add(each);
  builder.finish();
}

}  // namespace proctap::functions
