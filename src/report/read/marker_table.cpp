#include "report/read/marker_table.h"

#include <limits>

#include "base/short_text.h"

namespace proctap::report {
namespace {

constexpr std::size_t kMaxBytes = std::size_t{2} << 20U;

ArgType type_of(const Json& value) {
  constexpr std::uint64_t kMaxSigned = std::numeric_limits<std::int64_t>::max();
  switch (value.kind()) {
    case Json::Kind::boolean: return ArgType::boolean;
    case Json::Kind::negative: return ArgType::integer;
    case Json::Kind::natural:
      if (value.is_whole_real()) return ArgType::real;
      return value.natural() <= kMaxSigned ? ArgType::integer : ArgType::unsigned_integer;
    case Json::Kind::real: return ArgType::real;
    default: return ArgType::str;
  }
}

bool has_parameters(const MarkerInfo& info, const Json& args) {
  auto parameter = info.parameters.begin();
  for (const Json& value : args) {
    if (parameter == info.parameters.end() || parameter->type != type_of(value) ||
        !same_text(parameter->name, value.key())) {
      return false;
    }
    ++parameter;
  }
  return parameter == info.parameters.end();
}

}  // namespace

const MarkerInfo& MarkerTable::find_or_add(std::string_view provider, std::string_view name,
                                           std::string_view module, const Json& args) {
  const std::size_t hash =
      name.empty() ? 0 : name.size() * 7 + name[name.size() / 2] * std::size_t{3} + name.back();
  const MarkerInfo*& info = recent_.at(hash % recent_.size());
  if (info == nullptr || !same_text(info->name, name) || !same_text(info->provider, provider) ||
      !same_text(info->module, module) || !has_parameters(*info, args)) {
    info = &by_signature(provider, name, module, args);
  }
  return *info;
}

const MarkerInfo& MarkerTable::by_signature(std::string_view provider, std::string_view name,
                                            std::string_view module, const Json& args) {
  // Parsed JSON is UTF-8, which has no such byte.
  constexpr char kSeparator = '\xff';
  signature_.assign(provider)
      .append(1, kSeparator)
      .append(name)
      .append(1, kSeparator)
      .append(module);
  for (const Json& value : args) {
    signature_ += kSeparator;
    signature_ += static_cast<char>(type_of(value));
    signature_ += value.key();
  }
  if (const auto known = by_signature_.find(signature_); known != by_signature_.end()) {
    return known->second;
  }
  if (bytes_ > kMaxBytes) {
    by_signature_.clear();
    recent_ = {};
    bytes_ = 0;
  }
  MarkerInfo info{next_id_++, std::string(provider), std::string(name)};
  info.module = module;
  for (const Json& value : args) {
    info.parameters.push_back({std::string(value.key()), type_of(value)});
  }
  bytes_ += sizeof info + 2 * signature_.size() + info.parameters.size() * sizeof(Parameter);
  return by_signature_.emplace(signature_, std::move(info)).first->second;
}

}  // namespace proctap::report
