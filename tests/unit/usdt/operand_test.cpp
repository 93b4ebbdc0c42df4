#include <fmt/core.h>

#include <array>
#include <utility>

#include "invariants.h"
#include "mutations.h"
#include "usdt/operand_parser.h"

namespace proctap::usdt {
namespace {

using Cases = std::initializer_list<std::pair<std::string, std::string>>;

// Such as "s4 *(r4 + r10<<2 -8)", with registers by their position in pt_regs.
std::string show(const Operand& operand) {
  if (operand.kind == Operand::Kind::unsupported) return operand.problem;
  constexpr std::array kWidths{"", ".u32", ".s32"};
  std::string sum = operand.base ? fmt::format("r{} ", *operand.base) : "";
  if (operand.index) {
    sum +=
        fmt::format("+ r{}{}<<{} ", *operand.index,
                    kWidths.at(static_cast<std::size_t>(operand.index_width)), operand.scale_shift);
  }
  sum += fmt::format("{:+}", operand.displacement);
  if (operand.right_shift != 0) sum += fmt::format(" >>{}", operand.right_shift);
  if (operand.kind == Operand::Kind::memory) sum = fmt::format("*({})", sum);
  const char letter = operand.is_signed ? 's' : 'u';
  return fmt::format("{}{} {}", operand.is_float ? 'f' : letter, operand.size, sum);
}

// With the site at 1000 and every symbol at 9000.
std::string read(std::string_view text, Arch arch, bool file_moves = true) {
  const ParsedOperand parsed = parse_operand(text, arch);
  return show(parsed.symbol.empty() ? parsed.operand
                                    : bind_symbol(parsed, {9000, 1000, file_moves}, arch));
}

void check(Arch arch, Cases cases) {
  for (const auto& each : cases) CHECK_MESSAGE(read(each.first, arch) == each.second, each.first);
}

}  // namespace

TEST_CASE("x86-64 registers and constants") {
  check(Arch::x86_64, {{"8@%rax", "u8 r10 +0"},
                       {"-4@%r8d", "s4 r9 +0"},
                       {"2@%r15w", "u2 r0 +0"},
                       {"-1@%sil", "s1 r13 +0"},
                       {"1@%ah", "u1 r10 +0 >>8"},
                       {"8f@%rdx", "f8 r12 +0"},
                       {"%rsp", "s8 r19 +0"},
                       {"-4@$-1", "s4 -1"},
                       {"4@$0x1F", "u4 +31"},
                       {"4@$010", "u4 +8"},
                       {"8@$18446744073709551615", "u8 -1"},
                       {"-8@$-9223372036854775808", "s8 -9223372036854775808"},
                       {"4f@$1.5", "f4 +1069547520"}});
}

TEST_CASE("x86-64 memory and symbols") {
  check(Arch::x86_64, {{"-4@-20(%rbp)", "s4 *(r4 -20)"},
                       {"8@(%r12)", "u8 *(r3 +0)"},
                       {"4@8(%rax,%rbx,4)", "u4 *(r10 + r5<<2 +8)"},
                       {"1@(%rax, %rbx)", "u1 *(r10 + r5<<0 +0)"},
                       {"8@0(,%rdi,8)", "u8 *(+ r14<<3 +0)"},
                       {"-4@NBuffers(%rip)", "s4 *(r16 +8000)"},
                       {"-4@40+stats(%rip)", "s4 *(r16 +8040)"},
                       {"-4@count.0+40(%rip)", "s4 *(r16 +8040)"},
                       {"-4@-8+stats(%rip)", "s4 *(r16 +7992)"},
                       {"8@table(,%rdi,8)", "u8 *(r16 + r14<<3 +8000)"},
                       {"1@table-1(%rdi)", "u1 *(r16 + r14<<0 +7999)"},
                       {"8@$table", "u8 r16 +8000"}});
  CHECK(read("4@table(%rax,%rbx,4)", Arch::x86_64, false) == "u4 *(r10 + r5<<2 +9000)");
  CHECK(read("4@table(%rip)", Arch::x86_64, false) == "u4 *(r16 +8000)");
  CHECK(contains(read("4@table(%rax,%rbx,4)", Arch::x86_64), "two registers"));
}

TEST_CASE("arm64 operands") {
  check(Arch::arm64, {{"8@x0", "u8 r0 +0"},
                      {"-4@w30", "s4 r30 +0"},
                      {"8@sp", "u8 r31 +0"},
                      {"4@wzr", "u4 +0"},
                      {"-4@-7", "s4 -7"},
                      {"4@#0x10", "u4 +16"},
                      {"8f@-2.0e+0", "f8 -4611686018427387904"},
                      {"8@[x1]", "u8 *(r1 +0)"},
                      {"-4@[sp, 28]", "s4 *(r31 +28)"},
                      {"-4@[x29, #-4]", "s4 *(r29 -4)"},
                      {"8@[x0, x1, lsl 3]", "u8 *(r0 + r1<<3 +0)"},
                      {"4@[x2, w3, sxtw #2]", "u4 *(r2 + r3.s32<<2 +0)"},
                      {"1@[x2, w3, uxtw]", "u1 *(r2 + r3.u32<<0 +0)"},
                      {"4@[x1, #:lo12:stats+4]", "u4 *(r1 +812)"}});
}

TEST_CASE("what cannot be evaluated says why") {
  check(Arch::x86_64, {{"8f@%xmm0", "it is in a floating-point or vector register"},
                       {"2f@(%rax)", "it is a float of 2 bytes"},
                       {"256@(%rax)", "it is a value of 256 bytes"},
                       {"12@%rax", "its place cannot hold 12 bytes"},
                       {"16@%r15", "its place cannot hold 16 bytes"},
                       {"16@$0xffffffffffffffff", "its place cannot hold 16 bytes"},
                       {"-4@%fs:depth@tpoff", "it is a thread-local variable"},
                       {"-4@DWORD PTR -4[rbp]", "it is in Intel syntax"},
                       {"-4@edi", "it is in Intel syntax"}});
  check(Arch::arm64, {{"8f@v0", "it is in a floating-point or vector register"},
                      {"4f@s12", "it is in a floating-point or vector register"}});
  for (const char* text : {"8@", "8@%", "8@$", "8@5", "8@16(%rip)", "8@()", "8@(%eax)", "8@(%rax,)",
                           "8@(%rax,%rbx,3)", "8@a+b(%rip)", "8@4-a(%rip)", "8@a@GOTPCREL(%rip)",
                           "8@$18446744073709551616", "8@(%rax", "8@$5+"}) {
    CHECK_MESSAGE(!parse_operand(text, Arch::x86_64).operand.problem.empty(), std::string(text));
  }
  for (const char* text : {"8@[x0, 8]!", "8@[w0]", "8@[x0, w1]", "8@[x31]", "8@[x0, x1, lsl 9]",
                           "8@[x0, name]", "8@[x0, :lo12:8]", "8@[]", "8@[x0, 8, 8]"}) {
    CHECK_MESSAGE(!parse_operand(text, Arch::arm64).operand.problem.empty(), std::string(text));
  }
}

TEST_CASE("spaces inside an operand do not split it") {
  using Texts = std::vector<std::string_view>;
  CHECK(split_operands("", 12).empty());
  CHECK(split_operands("8@[sp, 8]  -4@x1 8f@v0", 12) == Texts{"8@[sp, 8]", "-4@x1", "8f@v0"});
  CHECK(split_operands("-4@DWORD PTR [rbp-4] 8@5", 12) == Texts{"-4@DWORD PTR [rbp-4]", "8@5"});
  CHECK(split_operands("%rax 8(%rsp, %rbx) $5", 2) == Texts{"%rax", "8(%rsp, %rbx)"});
}

TEST_CASE("a random x86-64 address reads back as it was written") {
  // In the order of struct pt_regs.
  constexpr std::array kNames{"r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10",
                              "r9",  "r8",  "rax", "rcx", "rdx", "rsi", "rdi"};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const auto base = random() % kNames.size();
    const auto index = random() % kNames.size();
    const auto shift = random() % 4;
    const auto offset = static_cast<std::int32_t>(random());
    const std::string text =
        fmt::format("-2@{}(%{},%{},{})",
                    round % 2 == 0 ? fmt::format("{}", offset) : fmt::format("{:#x}", offset),
                    kNames.at(base), kNames.at(index), 1 << shift);
    REQUIRE(read(text, Arch::x86_64) ==
            fmt::format("s2 *(r{} + r{}<<{} {:+})", base, index, shift, offset));
  }
}

TEST_CASE("damaged operands stay within what the kernel side accepts") {
  check_mutations("-4@8+t(,%rdi,8) 1@%ah 8f@$1.5 4@[x2, w3, sxtw #2] 4@[x1, :lo12:t+4]", 5000,
                  invariants::of_operands);
}

}  // namespace proctap::usdt
