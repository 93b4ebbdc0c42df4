#include <capstone/capstone.h>

#include <algorithm>
#include <span>

#include "functions/instruction.h"

namespace proctap::functions {
namespace {

std::optional<Register> register_of(unsigned name) {
  using namespace x86;
  struct Names {
    Register whole;
    std::array<x86_reg, 5> parts;
  };
  static constexpr std::array<Names, 8> kOld{{
      {rax, {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH}},
      {rbx, {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH}},
      {rcx, {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH}},
      {rdx, {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH}},
      {rsi, {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL}},
      {rdi, {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL}},
      {rbp, {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL}},
      {rsp, {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL}},
  }};
  if (name == X86_REG_INVALID) return {};
  for (const unsigned first : {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B}) {
    if (name - first < 8) return from_dwarf_number(Arch::x86_64, 8 + name - first);
  }
  for (const auto& [whole, parts] : kOld) {
    if (std::ranges::count(parts, static_cast<x86_reg>(name)) != 0) return whole;
  }
  return {};
}

constexpr std::string_view kPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
constexpr std::size_t kLongestInstruction = 15;

unsigned byte_at(std::string_view code, std::size_t at) {
  return at < code.size() ? static_cast<std::uint8_t>(code[at]) : 0;
}

// Where the opcode begins, after any prefixes and a REX byte.
std::size_t opcode_position(std::string_view code) {
  const std::size_t at = std::min(code.find_first_not_of(kPrefixes), code.size());
  return (byte_at(code, at) & 0xf0U) == 0x40 ? at + 1 : at;
}

// The position after the ModRM byte at `at`, with its SIB byte and its displacement.
std::size_t after_modrm(std::string_view code, std::size_t at) {
  const unsigned mode = byte_at(code, at) >> 6U;
  unsigned base = byte_at(code, at++) & 7U;
  if (mode != 3 && base == 4) base = byte_at(code, at++) & 7U;
  if (mode == 1) return at + 1;
  return mode == 2 || (mode == 0 && base == 5) ? at + 4 : at;
}

// The length of ud0 or ud1, whose operands Capstone 4 leaves out. 0 for any other instruction.
std::size_t undefined_length(std::string_view code) {
  const std::size_t at = opcode_position(code);
  const unsigned second = byte_at(code, at + 1);
  const bool is_undefined = byte_at(code, at) == 0x0f && (second == 0xb9 || second == 0xff);
  return is_undefined ? after_modrm(code, at + 2) : 0;
}

// An instruction with a VEX or an EVEX prefix. Their encoding is regular, and Capstone 4 does not
// know all of them.
struct Vector {
  std::size_t length = 0;   // 0 for any other instruction
  bool only_fills = false;  // it clears a vector register, or fills one from another register
};

Vector read_vector(std::string_view code) {
  const std::size_t prefixes = opcode_position(code);
  code.remove_prefix(prefixes);
  const auto byte = [&](std::size_t at) { return byte_at(code, at); };
  if (byte(0) != 0xc5 && byte(0) != 0xc4 && byte(0) != 0x62) return {};
  std::size_t length = 2;
  unsigned map = 1;
  if (byte(0) != 0xc5) {
    length = byte(0) == 0xc4 ? 3 : 4;
    map = byte(1) & (byte(0) == 0xc4 ? 0x1fU : 0x7U);
  }
  if (map < 1 || map > 3) return {};
  const unsigned opcode = byte(length++);
  if (map == 1 && opcode == 0x77) return {prefixes + length};  // vzeroupper
  const unsigned mode = byte(length) >> 6U;
  length = prefixes + after_modrm(code, length);
  const bool has_immediate =
      map == 3 || (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 ||
                                (opcode >= 0xc4 && opcode <= 0xc6)));
  const bool fills = map == 1 ? opcode == 0x57 || opcode == 0x6e || opcode == 0xef
                              : map == 2 && opcode >= 0x78 && opcode <= 0x7c;
  return {length + (has_immediate ? 1 : 0), fills && mode == 3};
}

class Decoder {
 public:
  Decoder() {
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle_) != CS_ERR_OK) return;
    cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    raw_ = cs_malloc(handle_);
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() {
    if (raw_ != nullptr) cs_free(raw_, 1);
    cs_close(&handle_);
  }

  std::optional<Instruction> decode(std::string_view code, std::uint64_t address) {
    code = code.substr(0, kLongestInstruction);
    if (const std::size_t length = undefined_length(code); length != 0) {
      if (length > code.size()) return {};
      after_add_ = 0;
      return Instruction{address, static_cast<std::uint8_t>(length), Flow::trap, Probing::refused};
    }
    Instruction result{address};
    const auto [vector, only_fills] = read_vector(code);
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(code.data());
    std::size_t left = code.size();
    const bool is_known = raw_ != nullptr && cs_disasm_iter(handle_, &bytes, &left, &address, raw_);
    if (vector > code.size() || (!is_known && vector == 0)) return {};
    result.size = static_cast<std::uint8_t>(vector != 0 ? vector : raw_->size);
    if (is_known && raw_->size == result.size) {
      read_flow(result);
      read_reference(result);
      if (result.flow == Flow::next) read_effect(result);
      result.probing = probing(result);
      after_add_ = raw_->id == X86_INS_ADD && operands()[1].type == X86_OP_REG
                       ? after_add_ | result.writes
                       : after_add_ & ~result.writes;
      if (result.flow != Flow::next) after_add_ = 0;
    }
    // The kernel takes some of these for the jump that has the same opcode byte.
    if (vector != 0) result.probing = Probing::refused;
    // Older kernels take an exchange with %r8 for the nop that has the same opcode byte.
    if (const std::size_t at = opcode_position(code);
        at > 0 && byte_at(code, at) == 0x90 && (byte_at(code, at - 1) & 0xf1U) == 0x41) {
      result.probing = Probing::refused;
      result.effect = Effect::unknown;
    }
    if (only_fills) result.effect = Effect::registers;
    return result;
  }

 private:
  [[nodiscard]] std::span<const cs_x86_op> operands() const {
    return {raw_->detail->x86.operands, raw_->detail->x86.op_count};
  }
  [[nodiscard]] bool is_any_of(std::initializer_list<x86_insn> ids) const {
    return std::ranges::count(ids, static_cast<x86_insn>(raw_->id)) != 0;
  }
  [[nodiscard]] bool is_in(x86_insn_group group) const {
    return cs_insn_group(handle_, raw_, group);
  }
  [[nodiscard]] bool has_prefix(std::string_view wanted) const {
    const std::string_view bytes(reinterpret_cast<const char*>(raw_->bytes), raw_->size);
    return bytes.find_first_of(wanted) < bytes.find_first_not_of(kPrefixes);
  }

  void read_flow(Instruction& result) const {
    const bool is_direct = operands().size() == 1 && operands()[0].type == X86_OP_IMM;
    if (raw_->id == X86_INS_RET) {
      result.flow = Flow::ret;
    } else if (raw_->id == X86_INS_CALL) {
      result.flow = Flow::call;
    } else if (raw_->id == X86_INS_JMP && !is_direct) {
      return read_indirect_jump(result);
    } else if (raw_->id == X86_INS_JMP) {
      result.flow = Flow::jump;
    } else if (is_direct && (is_in(X86_GRP_JUMP) || is_in(X86_GRP_BRANCH_RELATIVE))) {
      result.flow = Flow::branch;
    } else if (is_any_of({X86_INS_UD2, X86_INS_HLT, X86_INS_INT3})) {
      result.flow = Flow::trap;
    }
    if (is_direct && result.flow != Flow::next && result.flow != Flow::ret) {
      result.target = static_cast<std::uint64_t>(operands()[0].imm);
    }
  }

  // Compilers mark a switch's jump `notrack`, or add the table's entry to its address just before.
  void read_indirect_jump(Instruction& result) const {
    const cs_x86_op& where = operands()[0];
    const auto direct = register_of(where.type == X86_OP_REG ? where.reg : X86_REG_INVALID);
    const RegisterSet used = direct ? bit_of(*direct) : 0;
    const bool is_table = has_prefix("\x3e") || (after_add_ & used) != 0;
    result.flow = is_table ? Flow::table_jump : Flow::indirect_jump;
    if (direct) {
      result.destination = in_register(Arch::x86_64, *direct);
    } else if (where.type == X86_OP_MEM && where.mem.base != X86_REG_RIP &&
               where.mem.segment == X86_REG_INVALID) {
      result.destination = {
          .kind = Operand::Kind::memory,
          .base = register_of(where.mem.base),
          .index = register_of(where.mem.index),
          .scale_shift = static_cast<std::uint8_t>(__builtin_ctz(where.mem.scale)),
          .displacement = where.mem.disp,
          .text = raw_->op_str};
    }
  }

  void read_reference(Instruction& result) const {
    for (const cs_x86_op& each : operands()) {
      if (each.type == X86_OP_MEM && each.mem.base == X86_REG_RIP) {
        result.reference = result.end() + each.mem.disp;
        result.loads_reference = raw_->id != X86_INS_LEA;
      } else if (each.type == X86_OP_MEM && each.mem.base != X86_REG_INVALID &&
                 each.mem.base != X86_REG_RSP) {
        result.base = register_of(each.mem.base);
        result.offset = static_cast<std::uint64_t>(each.mem.disp);
      } else if (each.type == X86_OP_IMM && raw_->id == X86_INS_MOV && result.reference == 0) {
        result.reference = static_cast<std::uint64_t>(each.imm);
      }
    }
  }

  // Only the instructions that prologues are made of have a known effect. Each of those writes
  // nothing but its first operand and the flags.
  void read_effect(Instruction& result) const {
    if (is_any_of({X86_INS_ENDBR64, X86_INS_NOP})) {
      result.effect = Effect::flags;
      return;
    }
    if (operands().empty()) return;
    const cs_x86_op& first = operands()[0];
    result.is_push = raw_->id == X86_INS_PUSH && first.type == X86_OP_REG && first.size == 8;
    const bool compares = is_any_of({X86_INS_CMP, X86_INS_TEST});
    if (const auto written = register_of(first.type == X86_OP_REG ? first.reg : X86_REG_INVALID);
        written && !compares && !result.is_push) {
      result.writes = bit_of(*written);
    }
    const bool moves =
        is_any_of({X86_INS_MOV, X86_INS_MOVABS, X86_INS_MOVZX, X86_INS_MOVSX, X86_INS_MOVSXD});
    const bool computes =
        is_any_of({X86_INS_LEA, X86_INS_ADD, X86_INS_SUB, X86_INS_AND, X86_INS_OR, X86_INS_XOR,
                   X86_INS_SHL, X86_INS_SHR, X86_INS_SAR, X86_INS_PXOR});
    if (!(compares || moves || computes) || std::ranges::any_of(operands(), [&](const auto& each) {
          return each.type == X86_OP_MEM && raw_->id != X86_INS_LEA && may_fault(each.mem);
        })) {
      return;
    }
    if (first.type == X86_OP_MEM && !compares) {
      if (first.mem.base != X86_REG_RSP) return;
      result.stack_store = first.mem.disp + first.size;
    }
    if (result.writes == bit_of(x86::rsp)) {
      if (raw_->id != X86_INS_SUB || operands()[1].type != X86_OP_IMM) return;
      result.stack_growth = static_cast<std::int32_t>(operands()[1].imm);
      result.writes = 0;
    }
    result.effect = compares ? Effect::flags : Effect::registers;
  }

  static bool may_fault(const x86_op_mem& memory) {
    return memory.index != X86_REG_INVALID ||
           !(memory.base == X86_REG_RSP || memory.base == X86_REG_RIP ||
             (memory.base == X86_REG_INVALID && memory.segment == X86_REG_FS));
  }

  [[nodiscard]] Probing probing(const Instruction& result) const {
    if (has_prefix("\x26\x2e\x36\x3e\xf0") || is_in(X86_GRP_PRIVILEGE) || is_in(X86_GRP_INT) ||
        is_in(X86_GRP_IRET) || result.flow == Flow::trap ||
        is_any_of({X86_INS_IN, X86_INS_OUT, X86_INS_INSB, X86_INS_INSW, X86_INS_INSD, X86_INS_OUTSB,
                   X86_INS_OUTSW, X86_INS_OUTSD, X86_INS_XBEGIN}) ||
        (result.target != 0 && has_prefix("\x66"))) {
      return Probing::refused;
    }
    const bool is_nop = raw_->id == X86_INS_NOP && raw_->size == 1;
    return is_nop || result.is_push || result.target != 0 ? Probing::emulated : Probing::stepped;
  }

  csh handle_ = 0;
  cs_insn* raw_ = nullptr;
  RegisterSet after_add_ = 0;  // those last written by adding a register, since the last jump
};

}  // namespace

std::vector<Instruction> decode_x86(std::string_view code, std::uint64_t address) {
  Decoder decoder;
  std::vector<Instruction> instructions;
  while (!code.empty()) {
    auto next = decoder.decode(code, address);
    if (!next) break;
    code.remove_prefix(next->size);
    address = next->end();
    instructions.push_back(std::move(*next));
  }
  return instructions;
}

}  // namespace proctap::functions
