// Reading one line of JSON without building a tree on the heap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace proctap::report {

inline constexpr std::size_t kMaxNesting = 32;
inline constexpr std::size_t kMaxValues = std::size_t{1} << 20U;

// A value in a parsed line, valid until the parser's next line. Its descendants follow it in
// memory, so it is only ever used by reference. Asking for the wrong kind gives an empty answer.
class Json {
 public:
  enum class Kind : std::uint8_t { null, boolean, natural, negative, real, string, array, object };

  class Iterator {
   public:
    explicit Iterator(const Json* at) : at_(at) {}
    const Json& operator*() const { return *at_; }
    Iterator& operator++() {
      // With a branch, the processor need not wait for each scalar's extent.
      if (at_->kind_ > Kind::string) [[unlikely]]
        at_ += at_->extent_ - 1;
      ++at_;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    const Json* at_;
  };

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_null() const { return kind_ == Kind::null; }
  [[nodiscard]] bool is_true() const { return kind_ == Kind::boolean && bits_ != 0; }
  [[nodiscard]] std::uint64_t natural() const { return kind_ == Kind::natural ? bits_ : 0; }
  [[nodiscard]] std::string_view text() const { return kind_ == Kind::string ? text_ : ""; }
  [[nodiscard]] std::optional<std::uint64_t> optional_natural() const {
    return kind_ == Kind::natural ? std::optional(bits_) : std::nullopt;
  }

  // A whole number that was written with a point, as proctap writes a float: "2.0".
  [[nodiscard]] bool is_whole_real() const {
    return kind_ == Kind::natural && text_.ends_with(".0");
  }

  // A boolean or a number as Value::bits holds it.
  [[nodiscard]] std::uint64_t bits() const { return bits_; }

  // A scalar as people read it: numbers in full, and a string without quotes.
  [[nodiscard]] std::string display() const;

  // Its name in the object that holds it.
  [[nodiscard]] std::string_view key() const { return key_; }

  // A null value if there is no such member.
  const Json& operator[](std::string_view key) const {
    for (const Json& member : *this) {
      if (member.key_ == key) return member;
    }
    return kAbsent;
  }

  static const Json kAbsent;

  [[nodiscard]] Iterator begin() const { return Iterator(this + 1); }
  [[nodiscard]] Iterator end() const { return Iterator(this + extent_); }

 private:
  friend class JsonBuilder;

  void set(Kind kind, std::uint64_t bits = 0, std::string_view text = {}) {
    kind_ = kind;
    extent_ = 1;
    bits_ = bits;
    text_ = text;
  }

  Kind kind_ = Kind::null;
  std::uint32_t extent_ = 1;  // itself and its descendants
  std::uint64_t bits_ = 0;
  std::string_view key_;
  std::string_view text_;  // a string, or a real number as it was written
};

inline constexpr Json Json::kAbsent;

struct JsonFault {
  std::string cause;
  bool cut_short = false;  // the text is sound as far as it goes
};

class JsonParser {
 public:
  std::optional<JsonFault> parse(std::string_view line) {
    begin(1, line.size());
    return add(line);
  }

  // To keep several lines at once: forgets all, and makes room for that many, of that size in all.
  void begin(std::size_t lines, std::size_t bytes);
  [[nodiscard]] std::size_t next_root() const { return values_used_; }
  std::optional<JsonFault> add(std::string_view line);

  // The value of a line that had no fault. It moves when another is added.
  [[nodiscard]] const Json& root(std::size_t position = 0) const { return values_[position]; }

 private:
  std::vector<Json> values_;
  std::string text_;
  std::size_t values_used_ = 0, text_used_ = 0;
};

}  // namespace proctap::report
