// The stacks of markers and spans, as flame graphs show them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "proctap/sink.h"
#include "report/model/self_time.h"

namespace proctap::report {

// One box of a flame graph. Its text is the target's own bytes.
struct Level {
  std::string name;
  std::string_view file{}, source{};
  std::uint32_t line = 0;
  bool inlined = false;
};

struct WeighedStack {
  // The outermost first: the job, if any, the thread's name, the marker's unless the hit is a
  // function's, and then the frames.
  std::vector<Level> levels;
  bool is_span = false;
  std::uint64_t self_ns = 0;  // of a finished span
};

// Turns each hit that has a stack into a WeighedStack, and passes that to add().
class StackSink : public Sink {
 public:
  bool write(const Event& event) override;

 protected:
  virtual void add(const WeighedStack& stack) = 0;

 private:
  SelfTime self_time_;
  WeighedStack stack_;
};

// All stacks as one tree, in bounded memory: once it is full, what is new in a stack is put down to
// a node named kNoRoom.
class CallTree final : public StackSink {
 public:
  static constexpr std::size_t kMaxNodes = 100'000;
  static constexpr std::size_t kMaxDepth = 512;
  static constexpr std::size_t kMaxLines = 8;
  static constexpr std::string_view kNoRoom = "[no room]";

  struct Function {
    std::string name, file, source;  // valid UTF-8
    bool inlined = false;
  };
  struct Node {
    std::uint32_t parent = 0;  // always an earlier node
    std::uint32_t function = 0;
    std::uint64_t count = 0, self_ns = 0;  // of the stacks that end here
    std::vector<std::uint32_t> lines{};    // the first few that were seen
  };

  CallTree();

  // The first is the root, which has no parent.
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Function>& functions() const { return functions_; }
  [[nodiscard]] std::uint64_t stacks_cut() const { return stacks_cut_; }

 private:
  void add(const WeighedStack& stack) override;
  std::optional<std::uint32_t> function_for(const Level& level);
  std::optional<std::uint32_t> child_of(std::uint32_t parent, std::uint32_t function);

  std::vector<Function> functions_;
  std::unordered_map<std::string, std::uint32_t> function_by_key_;
  std::size_t function_bytes_ = 0;
  std::string key_;
  std::vector<Node> nodes_;
  std::unordered_map<std::uint64_t, std::uint32_t> node_by_parent_and_function_;
  std::uint64_t stacks_cut_ = 0;
};

}  // namespace proctap::report
