#include "functions/abi.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "functions/registers.h"
#include "sites/expression.h"

namespace proctap::functions {
namespace {

constexpr const char* kInVectorRegister = "it is in a vector register, which BPF cannot see";

constexpr std::array<Register, 6> kX86C{x86::rdi, x86::rsi, x86::rdx, x86::rcx, x86::r8, x86::r9};
constexpr std::array<Register, 9> kX86Go{x86::rax, x86::rbx, x86::rcx, x86::rdi, x86::rsi,
                                         x86::r8,  x86::r9,  x86::r10, x86::r11};
constexpr std::array<Register, 2> kX86Result{x86::rax, x86::rdx};
constexpr std::array<Register, 16> kArm64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

std::uint64_t round_up(std::uint64_t size, std::uint64_t unit) {
  return (size + unit - 1) / unit * unit;
}

// The System V ABI passes these in memory whatever registers are free.
bool is_memory_class(const Shape& shape) {
  return shape.size > 2 * kWord || std::ranges::any_of(shape.fields, [](const Shape::Field& each) {
           return each.size > kWord ? each.is_float : each.offset % each.size != 0;
         });
}

// The words of a small value. One is a float if all that is in it is.
std::vector<Shape::Field> words_of(const Shape& shape, bool has_float_words) {
  std::vector<Shape::Field> words;
  for (std::uint64_t offset = 0; offset < shape.size; offset += kWord) {
    bool is_used = !has_float_words;  // on arm64, even an empty class takes a register
    bool is_float = has_float_words;
    for (const Shape::Field& each : shape.fields) {
      if (each.offset >= offset + kWord || each.offset + each.size <= offset) continue;
      is_used = true;
      is_float &= each.is_float;
    }
    if (is_used) words.push_back({offset, kWord, is_float});
  }
  return words;
}

// Hands out registers and stack, to one argument after the other.
class Assigner {
 public:
  Assigner(Arch arch, Language language, bool for_result) : arch_(arch), language_(language) {
    const bool is_x86 = arch == Arch::x86_64;
    if (language == Language::go) {
      integers_ = is_x86 ? std::span<const Register>(kX86Go) : kArm64;
      floats_ = is_x86 ? 15 : 16;
    } else if (is_x86) {
      integers_ = for_result ? std::span<const Register>(kX86Result) : kX86C;
    } else {
      integers_ = std::span(kArm64).first(8);
    }
    if (language == Language::go_on_stack) lose("this Go function does not use the register ABI");
  }

  // A large result is written through a pointer, which x86-64 passes as a first argument.
  void reserve_for(const Shape& result) {
    if (language_ == Language::go || result.kind == Shape::Kind::pair) return;
    const bool is_open = language_ == Language::rust && result.kind != Shape::Kind::scalar &&
                         result.size > kWord && result.size <= 2 * kWord;
    if (result.kind == Shape::Kind::unknown || is_open) {
      if (arch_ == Arch::x86_64) lose("it is not known how the function's result is passed");
    } else if (arch_ == Arch::x86_64 && !integers_.empty() &&
               (result.kind == Shape::Kind::by_reference || result.size > 2 * kWord ||
                (is_memory_class(result) && result.fields.size() > 1))) {
      integers_ = integers_.subspan(1);
    }
  }

  Place next(const Shape& shape) {
    const bool is_rust_aggregate = language_ == Language::rust &&
                                   shape.kind != Shape::Kind::scalar &&
                                   shape.kind != Shape::Kind::pair;
    if (shape.kind == Shape::Kind::unknown || (is_rust_aggregate && shape.size != 0)) {
      lose("it is not known how it, or a parameter before it, is passed");
    }
    if (!lost_.empty()) return Place::nowhere(lost_);
    if (language_ == Language::go) return next_for_go(shape);
    if (shape.kind == Shape::Kind::by_reference) return through_pointer();
    if (language_ == Language::rust && shape.kind == Shape::Kind::pair) {
      Operand pointer = word();
      return {.pieces = {{0, kWord, std::move(pointer)}, {kWord, kWord, word()}}};
    }
    return arch_ == Arch::x86_64 ? next_for_x86(shape) : next_for_arm64(shape);
  }

 private:
  void lose(const char* why) {
    if (lost_.empty()) lost_ = why;
  }

  Operand word() {
    const Shape shape = Shape::of_scalar(kWord);
    auto place = in_registers(shape.fields);
    return (place ? *place : on_stack(shape, kWord)).read(0, kWord);
  }

  Place through_pointer() { return {.address = word()}; }

  Place next_for_go(const Shape& shape) {
    const bool fits = shape.kind != Shape::Kind::with_array && !shape.fields.empty();
    auto place = fits ? in_registers(shape.fields) : std::nullopt;
    return place ? *place : on_stack(shape, 1);
  }

  Place next_for_x86(const Shape& shape) {
    auto place = is_memory_class(shape) ? std::nullopt : in_registers(words_of(shape, true));
    // gcc and clang disagree on a 128-bit integer that does not fit the registers.
    if (!place && shape.kind == Shape::Kind::scalar && shape.size > kWord &&
        !shape.fields[0].is_float) {
      lose("compilers differ in how it, or a parameter before it, is passed");
      return Place::nowhere(lost_);
    }
    return place ? *place : on_stack(shape, kWord);
  }

  Place next_for_arm64(const Shape& shape) {
    const std::uint64_t unit = shape.fields.empty() ? 0 : shape.fields[0].size;
    const bool is_all_floats = unit != 0 && shape.size <= 4 * unit &&
                               std::ranges::all_of(shape.fields, [&](const auto& each) {
                                 return each.is_float && each.size == unit;
                               });
    if (is_all_floats) {
      if (auto place = in_registers(std::vector(shape.size / unit, shape.fields[0]))) return *place;
      floats_ = 0;
    } else if (shape.size > 2 * kWord) {
      return through_pointer();
    } else {
      if (shape.alignment > kWord) integers_ = integers_.subspan(integers_.size() % 2);
      if (auto place = in_registers(words_of(shape, false))) return *place;
      integers_ = {};
    }
    return on_stack(shape, kWord);
  }

  // All of them, or none.
  std::optional<Place> in_registers(std::span<const Shape::Field> parts) {
    const auto floats =
        static_cast<std::size_t>(std::ranges::count(parts, true, &Shape::Field::is_float));
    if (floats > floats_ || parts.size() - floats > integers_.size()) return {};
    floats_ -= floats;
    Place place{.problem = floats != 0 ? kInVectorRegister : "it has no value"};
    for (const Shape::Field& part : parts) {
      if (part.is_float) continue;
      place.pieces.push_back({part.offset, part.size, in_register(arch_, integers_.front())});
      integers_ = integers_.subspan(1);
    }
    return place;
  }

  // Go leaves a word for the return address on arm64 too.
  Place on_stack(const Shape& shape, std::uint64_t unit) {
    const std::uint64_t offset = round_up(stack_, std::max(unit, shape.alignment));
    stack_ = offset + round_up(shape.size, unit);
    const std::uint64_t first = language_ == Language::go ? kWord : pushed_by_call(arch_);
    return {.address = add_to(in_register(arch_, stack_pointer(arch_)),
                              static_cast<std::int64_t>(first + offset))};
  }

  Arch arch_;
  Language language_;
  std::span<const Register> integers_;  // those that are left
  std::size_t floats_ = 8;
  std::uint64_t stack_ = 0;
  std::string lost_;  // why nothing more can be placed
};

}  // namespace

Operand Place::read(std::uint64_t offset, std::uint64_t size) const {
  if (size > kWord || !std::has_single_bit(size)) {
    return unsupported_operand(fmt::format("it has {} bytes", size));
  }
  const auto narrow = static_cast<std::uint8_t>(size);
  if (address) return load_from(add_to(*address, static_cast<std::int64_t>(offset)), narrow);
  for (const Piece& piece : pieces) {
    if (offset < piece.offset || offset + size > piece.offset + piece.size) continue;
    Operand operand = piece.operand;
    if (operand.kind == Operand::Kind::memory && offset != piece.offset) break;
    operand.size = narrow;
    operand.right_shift = static_cast<std::uint8_t>(8 * (offset - piece.offset));
    return operand;
  }
  return unsupported_operand(problem.empty() ? "that part of it has no known place" : problem);
}

std::vector<Place> place_arguments(Arch arch, Language language, std::span<const Shape> shapes,
                                   const Shape& result) {
  Assigner assigner(arch, language, false);
  assigner.reserve_for(result);
  std::vector<Place> places;
  for (const Shape& shape : shapes) places.push_back(assigner.next(shape));
  return places;
}

Place place_result(Arch arch, Language language, const Shape& result) {
  Place place = Assigner(arch, language, true).next(result);
  return place.address ? Place::nowhere("it is returned in memory") : place;
}

Operand integer_argument(Arch arch, std::size_t position) {
  return in_register(arch, arch == Arch::x86_64 ? kX86C.at(position) : kArm64.at(position));
}

}  // namespace proctap::functions
