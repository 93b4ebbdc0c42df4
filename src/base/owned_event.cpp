#include "base/owned_event.h"

#include <memory>
#include <type_traits>

namespace proctap {
namespace {

// Points the views in a value at copies. It finds the members of a struct by itself, so that a
// member which an event gains cannot be forgotten: one of an unknown kind does not compile.
class Copier {
 public:
  // Without `storage` it changes nothing, and only measures.
  explicit Copier(std::byte* storage = nullptr) : storage_(storage) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  void own(std::string_view& text) {
    if (const char* copy = copy_of(std::span(text))) text = {copy, text.size()};
  }

  template <typename T>
  void own(std::span<const T>& items) {
    T* copies = copy_of(items);
    for (std::size_t i = 0; i < items.size(); ++i) {
      T item = items[i];
      own(copies != nullptr ? copies[i] : item);
    }
    if (copies != nullptr) items = {copies, items.size()};
  }

  template <typename T>
  void own(std::optional<T>& value) {
    if (value) own(*value);
  }

  void own(const MarkerInfo*& /*info*/) {}

// Binds these names to the members if T can be made of `VALUES`, which are as many.
#define PROCTAP_OR_MEMBERS(VALUES, ...)                        \
  else if constexpr (requires { T{PROCTAP_UNPACK VALUES}; }) { \
    auto& [__VA_ARGS__] = value;                               \
    own_each(__VA_ARGS__);                                     \
  }
#define PROCTAP_UNPACK(...) __VA_ARGS__
#define PROCTAP_FOUR \
  {}, {}, {}, {}

  template <typename T>
  void own(T& value) {
    // clang-format off
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_empty_v<T>) {}
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, PROCTAP_FOUR, PROCTAP_FOUR, PROCTAP_FOUR), a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, PROCTAP_FOUR, PROCTAP_FOUR, {}, {}, {}), a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, PROCTAP_FOUR, PROCTAP_FOUR, {}, {}), a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, PROCTAP_FOUR, PROCTAP_FOUR, {}), a, b, c, d, e, f, g, h, i, j, k, l, m)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, PROCTAP_FOUR, PROCTAP_FOUR), a, b, c, d, e, f, g, h, i, j, k, l)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, PROCTAP_FOUR, {}, {}, {}), a, b, c, d, e, f, g, h, i, j, k)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, PROCTAP_FOUR, {}, {}), a, b, c, d, e, f, g, h, i, j)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, PROCTAP_FOUR, {}), a, b, c, d, e, f, g, h, i)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, PROCTAP_FOUR), a, b, c, d, e, f, g, h)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, {}, {}, {}), a, b, c, d, e, f, g)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, {}, {}), a, b, c, d, e, f)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR, {}), a, b, c, d, e)
    PROCTAP_OR_MEMBERS((PROCTAP_FOUR), a, b, c, d)
    PROCTAP_OR_MEMBERS(({}, {}, {}), a, b, c)
    PROCTAP_OR_MEMBERS(({}, {}), a, b)
    else { auto& [only] = value; own(only); }
    // clang-format on
  }

 private:
  template <typename... Members>
  void own_each(Members&... members) {
    (own(members), ...);
  }

  // Null while measuring.
  template <typename T>
  T* copy_of(std::span<const T> items) {
    static_assert(std::is_trivially_destructible_v<T>);
    const std::size_t start = (size_ + alignof(T) - 1) / alignof(T) * alignof(T);
    size_ = start + items.size_bytes();
    if (storage_ == nullptr) return nullptr;
    T* copies = reinterpret_cast<T*>(storage_ + start);
    std::uninitialized_copy(items.begin(), items.end(), copies);
    return copies;
  }

  std::byte* storage_;
  std::size_t size_ = 0;
};

}  // namespace

OwnedEvent::OwnedEvent(const Event& event) : event_(event) {
  std::visit(
      [this](auto& body) {
        Copier measure;
        measure.own(body);
        measure.own(event_.job);
        storage_.resize(measure.size());
        Copier copier(storage_.data());
        copier.own(body);
        copier.own(event_.job);
      },
      event_.body);
}

}  // namespace proctap
