// The one place where a hit's record becomes typed values.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "hits/spec.h"
#include "kernel/record.h"
#include "proctap/event.h"

namespace proctap::hits {

class HitDecoder {
 public:
  // `record` is a marker, or a span's start or end, and `spec` is the one that it names. It has
  // no stack any more. The result is valid until the next call, and while those are.
  event::Marker decode(std::string_view record, const Spec& spec) {
    take_values(record, spec);
    const auto& header = kernel::record_as<wire_header>(record);
    return {kernel::process_in(header),
            header.tid,
            spec.info,
            std::span(values_).first(spec.info->parameters.size()),
            {}};
  }

 private:
  void take_values(std::string_view record, const Spec& spec);

  std::array<Value, kMaxArguments> values_{};
  std::array<std::string, kMaxArguments> masked_;
};

}  // namespace proctap::hits
