#include <doctest/doctest.h>
#include <fmt/core.h>

#include <array>
#include <bit>

#include "catalog/function_pattern.h"
#include "functions/abi.h"
#include "functions/body.h"
#include "invariants.h"
#include "mutations.h"

namespace proctap::functions {
namespace {

using namespace std::string_literals;
using Addresses = std::vector<std::uint64_t>;
using Words = std::vector<std::uint32_t>;

constexpr std::uint64_t kStart = 0x1000;

// One function, at kStart.
class Bytes final : public Code {
 public:
  explicit Bytes(std::string x86) : arch_(Arch::x86_64), bytes_(std::move(x86)) {}
  explicit Bytes(const Words& arm64)
      : arch_(Arch::arm64), bytes_(reinterpret_cast<const char*>(arm64.data()), arm64.size() * 4) {}

  [[nodiscard]] Arch arch() const override { return arch_; }
  [[nodiscard]] std::vector<Instruction> decode(const Extent& /*extent*/) const override {
    return arch_ == Arch::x86_64 ? decode_x86(bytes_, kStart) : decode_arm64(bytes_, kStart);
  }
  [[nodiscard]] std::optional<Extent> extent_at(std::uint64_t /*address*/) const override {
    return {};
  }
  [[nodiscard]] bool is_stub(std::uint64_t /*address*/) const override { return false; }
  [[nodiscard]] std::uint64_t behind_stub(std::uint64_t /*address*/) const override { return 0; }
  [[nodiscard]] bool has_frame_at(std::uint64_t /*address*/) const override { return false; }

  [[nodiscard]] Body body(bool is_go = false) const {
    return {*this, {kStart, bytes_.size()}, {}, is_go};
  }
  [[nodiscard]] std::uint64_t entry(RegisterSet needed = 0) const {
    return body().entry(needed)->address - kStart;
  }
  [[nodiscard]] Addresses exits() const {
    Addresses all;
    const auto found = body().exits();
    for (const Exit& each : *found) all.push_back(each.instruction.address - kStart);
    return all;
  }

 private:
  Arch arch_;
  std::string bytes_;
};

std::string places(Arch arch, Language language, const std::vector<Shape>& shapes) {
  std::string text;
  for (const Place& place : place_arguments(arch, language, shapes, {})) {
    text += place.read(0, 1).text + ' ';
  }
  return text;
}

}  // namespace

TEST_CASE("x86-64: the entry's probe moves to an instruction that the kernel emulates") {
  CHECK(Bytes("\xf3\x0f\x1e\xfa\x53\x5b\xc3"s).entry() == 4);  // endbr64; push; pop; ret
  // sub $24,%rsp; xor %edi,%edi; call; add $24,%rsp; ret
  const Bytes framed("\x48\x83\xec\x18\x31\xff\xe8\x00\x10\x00\x00\x48\x83\xc4\x18\xc3"s);
  CHECK(framed.entry(bit_of(x86::rsi)) == 6);
  CHECK(framed.body().entry(0)->stack_growth == 24);
  CHECK(framed.entry(bit_of(x86::rdi)) == 0);
}

TEST_CASE("x86-64: it stays before a loop and before a load, and leaves a vector instruction") {
  CHECK(Bytes("\xf3\x0f\x1e\xfa\x85\xff\x75\xfc\xc3"s).entry() == 0);  // endbr64; 1: test; jne 1b
  CHECK(Bytes("\x8b\x07\x53\x5b\xc3"s).entry() == 0);                  // mov (%rdi),%eax; push
  CHECK(Bytes("\xc5\xf9\xef\xc0\x8b\x07\xc3"s).entry() == 4);          // vpxor; mov (%rdi),%eax
  CHECK(Bytes("\x62\xe2\x7d\x28\x7a\xc6\xc3"s).entry() == 6);          // vpbroadcastb %esi,%ymm16
  CHECK(!Bytes("\xf0\xff\x07\xc3"s).body().entry(0));                  // lock incl (%rdi)
}

TEST_CASE("x86-64: a byte that only looks like a ret is none") {
  CHECK(Bytes("\xb8\xc3\xc3\xc3\xc3\xc3"s).exits() == Addresses{5});  // mov $0xc3c3c3c3,%eax; ret
  CHECK(Bytes("\xeb\x01\xc3\xc3"s).exits() == Addresses{3});          // a jump over data
  CHECK(Bytes("\xc5\xfb\x93\xc3\xc3"s).exits() == Addresses{4});      // kmovd %k3,%eax; ret
  CHECK(!Bytes("\xeb\x01\xb8\xc3\x90\x90\x90"s).body().exits());      // a jump into an instruction
}

TEST_CASE("x86-64: what the kernel would take for a jump or a nop is not probed") {
  for (const char prefix : "\x26\x2e\x36\x3e\x64\x65\x67"s) {
    const auto all = decode_x86(prefix + "\xc5\xf9\x7f\x07\xc3"s, kStart);  // vmovdqa; ret
    REQUIRE(all.size() == 2);
    CHECK(all[0].size == 5);
    CHECK(all[0].probing == Probing::refused);
  }
  CHECK(!Bytes("\x41\x90\xc3"s).body().entry(0));  // xchg %eax,%r8d
  CHECK(!Bytes("\x49\x90\xc3"s).body().entry(0));  // xchg %rax,%r8
  CHECK(decode_x86("\x90"s, kStart).at(0).probing == Probing::emulated);
}

TEST_CASE("x86-64: ud0 and ud1 have operands") {
  CHECK(Bytes("\x74\x05\x67\x0f\xb9\x40\x02\xc3"s).exits() == Addresses{7});  // je 1f; ud1; 1: ret
  CHECK(Bytes("\x74\x03\x0f\xff\xc3\xc3"s).exits() == Addresses{5});
  CHECK(decode_x86("\x0f\xb9\x40"s, kStart).empty());
}

TEST_CASE("arm64: returns, tail calls and tables") {
  // cbz x0,1f; ret; 1: b elsewhere
  CHECK(Bytes(Words{0xb4000040, 0xd65f03c0, 0x14001000}).exits() == Addresses{4, 8});
  // add x1,x1,x0; br x1; ret
  CHECK(Bytes(Words{0x8b000021, 0xd61f0020, 0xd65f03c0}).exits() == Addresses{8});
  // paciasp; retaa
  const Bytes signs(Words{0xd503233f, 0xd65f0bff});
  CHECK(signs.entry() == 0);
  CHECK(!signs.body().exits());
}

TEST_CASE("arm64: an address in the first page, and a store to a member") {
  // adrp x1,0; add x1,x1,0x7f0; str x1,[x0,104]
  const auto words = std::bit_cast<std::array<char, 12>>(
      std::array<std::uint32_t, 3>{0x90000001, 0x911fc021, 0xf9003401});
  const auto code = decode_arm64({words.data(), words.size()}, 0x800);
  REQUIRE(code.size() == 3);
  CHECK(code[1].reference == 0x7f0);
  CHECK(code[2].base == Register{0});
  CHECK(code[2].offset == 104);
}

TEST_CASE("arm64: Go's entry is after its stack check, which can be tried again") {
  // 0: ldr x16,[x28,16]; cmp sp,x16; b.ls 1f; str x30,[sp,-32]!; ret; 1: bl morestack; b 0b
  const Bytes code(
      Words{0xf9400b90, 0xeb3063ff, 0x54000069, 0xf81e0ffe, 0xd65f03c0, 0x94001000, 0x17fffffa});
  CHECK(code.body(true).entry(0)->address == kStart + 12);
  CHECK(code.body(true).transfers_to(kStart).empty());
}

TEST_CASE("the ABIs") {
  const Shape word = Shape::of_scalar(8);
  const Shape real = Shape::of_scalar(8, true);
  const Shape two{Shape::Kind::aggregate, 16, 8, {{0, 8}, {8, 8}}};
  const Shape three{Shape::Kind::aggregate, 24, 8, {{0, 8}, {8, 8}, {16, 8}}};
  const std::vector all{word, real, three, two, two, two, two, word};
  CHECK(places(Arch::x86_64, Language::c, all) ==
        "%rdi ? *(%rsp+8) %rsi %rcx *(%rsp+32) *(%rsp+48) %r9 ");
  CHECK(places(Arch::arm64, Language::c, all) == "x0 ? *(x1) x2 x4 x6 *(sp) *(sp+16) ");
  CHECK(places(Arch::x86_64, Language::go, all) ==
        "%rax ? %rbx %rsi %r9 *(%rsp+8) *(%rsp+24) %r11 ");
  CHECK(places(Arch::arm64, Language::go, all) == "x0 ? x1 x4 x6 x8 x10 x12 ");
  const Shape empty{Shape::Kind::aggregate, 1, 1};
  CHECK(places(Arch::x86_64, Language::c, {empty, word}) == "? %rdi ");
  CHECK(places(Arch::arm64, Language::c, {empty, word}) == "x0 x1 ");
}

TEST_CASE("names") {
  CHECK(name_of("_ZN4shop4Till4ringEi.constprop.0").text == "shop::Till::ring");
  CHECK(name_of("_Z5labelB5cxx11i").text == "label");
  CHECK(name_of("_ZN4shop4ring17h0123456789abcdefE.llvm.42").text == "shop::ring");
  CHECK(name_of("work.part.0.cold").variant == Variant::cold);
  CHECK(name_of("work.resolver").text == "work.resolver");
}

TEST_CASE("a name that would demangle to gigabytes is left as it is") {
  // Each template argument is a pair of the one before it.
  std::string symbol = "_Z1fI1pIiiE";
  for (const char last : "123456789ABCDEFGHIJKLMNOPQRSTU"s) {
    symbol += "S0_IS"s + last + "_S" + last + "_E";
    if (last == '1')
      CHECK(name_of(symbol + "Evv").text == "f<p<int, int>, p<p<int, int>, p<int, int> > >");
  }
  symbol += "Evv";
  CHECK(name_of(symbol).text == symbol);
  CHECK(identity_of(symbol) == symbol);
}

TEST_CASE("so is one whose pack would take hours to find") {
  std::string type = "iiE";
  for (const char last : "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"s)
    type = fmt::format("S0_I{}S{}_E", type, last);
  const std::string symbol = "_Z1fIDp1pI" + type + "Evv";
  CHECK(name_of(symbol).text == symbol);
  CHECK(identity_of(symbol) == symbol);
  CHECK(name_of("_Z1fIiEvDp1pI" + type).text == "f<int>");
}

TEST_CASE("the star of a Go receiver is no wildcard") {
  const std::vector<Symbol> symbols{{"a", {"main.(*Conn).Read"}}, {"b", {"main.(*TLSConn).Read"}}};
  CHECK(symbols_matching("main.(*Conn).*", symbols) == std::vector{symbols.data()});
  CHECK(symbols_matching("main.(**Conn).*", symbols).size() == 2);
}

TEST_CASE("patterns") {
  const auto parts = [](std::string_view text) {
    const auto pattern = catalog::parse_function_pattern(text);
    if (!pattern) return "refused"s;
    return pattern->file + '|' + pattern->name + (pattern->arguments ? "|()" : "") +
           (pattern->has_arrow ? "|->" : "");
  };
  CHECK(parts("lib*:shop::Till::ring(a:int = p->q) -> void") == "lib*|shop::Till::ring|()|->");
  CHECK(parts("main.(*Server).Handle") == "|main.(*Server).Handle");
  CHECK(parts("Till::operator()") == "|Till::operator()");
  CHECK(parts("Till::operator->() -> ptr") == "|Till::operator->|()|->");
  for (const char* bad : {"", "f(", "f(int)", "f ->", "f -> bytes", "/bin/sh:f", "f(a:int = b +)",
                          "f(result:int)", "f(a:int = b + 99999999999)"}) {
    CHECK(parts(bad) == "refused");
  }
  CHECK(parts("f(a:int = " + std::string(1000, '*') + "b)") == "refused");
}

TEST_CASE("damaged patterns and expressions are refused with a hint, or give sound operands") {
  check_mutations("a:f(s:str, d:bytes[n] = *(*arg1 + 0x10), n:uint16 = (*s).b->c - 8) -> str", 1500,
                  invariants::of_function_pattern);
  check_mutations("**(p->next + 16)", 1500, invariants::of_function_pattern);
}

}  // namespace proctap::functions
