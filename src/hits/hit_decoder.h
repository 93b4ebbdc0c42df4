// The one place where a hit's record becomes typed values.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "hits/code_map.h"
#include "hits/spec.h"
#include "proctap/event.h"

namespace proctap::hits {

class HitDecoder {
 public:
  // `record` is a marker, or a span's start or end, and `spec` is the one that it names. `code` is
  // for its stack, and may be null. The result is valid until the next call, and while those are.
  event::Marker decode(std::string_view record, const Spec& spec, const CodeMap* code);

 private:
  std::array<Value, kMaxArguments> values_{};
  std::vector<Frame> frames_;
};

}  // namespace proctap::hits
