// Names, overloads and exceptions of C++.
#include <stdexcept>
#include <string>

#define OPAQUE __attribute__((weak))

volatile long sink;

namespace shop {

struct Item {
  long price;
};

struct Till {
  explicit Till(int start);
  virtual ~Till();
  long ring(int amount);
  long ring(const char* code, const Item& item);
  bool operator()(int amount) const;
  long total;
};

OPAQUE Till::Till(int start) : total(start) {}
OPAQUE Till::~Till() { sink = total; }
OPAQUE long Till::ring(int amount) { return total += amount; }
OPAQUE long Till::ring(const char* code, const Item& item) {
  return ring(static_cast<int>(code[0] + item.price));
}
OPAQUE bool Till::operator()(int amount) const { return amount < total; }

// The class is passed, and returned, through a pointer.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
OPAQUE std::string label(std::string prefix, int number) { return prefix + std::to_string(number); }

template <typename T>
T larger(T a, T b) {
  return a < b ? b : a;
}
int (*volatile larger_int)(int, int) = larger;
long (*volatile larger_long)(long, long) = larger;

}  // namespace shop

OPAQUE int risky(int n) {
  if (n % 2 != 0) throw std::runtime_error("odd");
  return n / 2;
}

OPAQUE int guarded(int n) {
  try {
    return risky(n) + 100;
  } catch (const std::runtime_error&) {
    return -1;
  }
}

int main() {
  shop::Till* volatile till = new shop::Till(10);
  till->ring(5);
  till->ring("A", {2});
  sink = (*till)(3);
  delete till;
  sink = shop::label("no. ", 7).size() + shop::larger_int(3, 9) + shop::larger_long(4, -1);
  int sum = 0;
  for (int n = 1; n <= 4; ++n) sum += guarded(n);
  return sum == 201 ? 0 : 1;
}
