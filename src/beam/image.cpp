#include "beam/image.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

namespace proctap::beam {
namespace {

constexpr std::size_t kLongestText = 256;
constexpr std::size_t kMostFinds = 1024;
constexpr std::uint64_t kMostInSegments = 256U << 20U;

void find_in(const Image::Segment& segment, std::string_view bytes,
             std::vector<std::uint64_t>& found) {
  const std::string& content = segment.content;
  for (std::size_t at = 0; found.size() < kMostFinds; ++at) {
    const auto* place = static_cast<const char*>(
        ::memmem(content.data() + at, content.size() - at, bytes.data(), bytes.size()));
    if (place == nullptr) break;
    at = static_cast<std::size_t>(place - content.data());
    found.push_back(segment.address + at);
  }
}

}  // namespace

std::optional<functions::Extent> Image::function(std::string_view name) const {
  const auto symbol = std::ranges::find(symbols_, name, &functions::Symbol::raw);
  return symbol != symbols_.end() ? code_.extent_at(symbol->address) : std::nullopt;
}

Result<functions::Extent> Image::function_at(std::uint64_t address) const {
  const auto extent = code_.extent_at(address);
  if (extent && extent->start == address) return *extent;
  return Error{"no function is known to begin at its address"};
}

std::vector<functions::Instruction> Image::instructions_of(std::string_view name) const {
  const auto extent = function(name);
  return extent ? code_.decode(*extent) : std::vector<functions::Instruction>();
}

std::vector<functions::Instruction> Image::instructions_at(std::uint64_t address) const {
  const auto extent = code_.extent_at(address);
  return extent ? code_.decode(*extent) : std::vector<functions::Instruction>();
}

std::set<std::uint64_t> Image::variables_in(
    std::span<const functions::Instruction> instructions) const {
  std::set<std::uint64_t> variables;
  std::map<functions::RegisterSet, std::uint64_t> addresses;  // that registers hold
  for (const functions::Instruction& each : instructions) {
    const auto base = each.base ? addresses.find(functions::bit_of(*each.base)) : addresses.end();
    const bool is_member = base != addresses.end();
    const std::uint64_t variable = is_member ? base->second + each.offset : each.reference;
    addresses.erase(each.writes);
    if (variable == 0) continue;
    variables.insert(variable);
    const std::uint64_t held = each.loads_reference ? pointer_at(variable).value_or(0) : variable;
    if (!is_member && held != 0) addresses[each.writes] = held;
  }
  return variables;
}

Site Image::site_at(std::uint64_t address, const BeamSite& beam) const {
  return {.address = address, .offset = code_.offset_of(address).value_or(0), .beam = beam};
}

std::string Image::text_at(std::uint64_t address) const {
  const GElf_Phdr* load = address != 0 ? file_.load_holding(address, 1, PF_R) : nullptr;
  if (load == nullptr) return {};
  std::array<char, kLongestText> buffer{};
  const std::string_view text = file_.read(address - load->p_vaddr + load->p_offset, buffer);
  return std::string(text.substr(0, text.find('\0')));
}

// Segments can overlap, so the size of the file is no bound for them.
Result<> Image::check_size() const {
  std::uint64_t room = kMostInSegments;
  for (const GElf_Phdr& segment : file_.loads()) {
    if (segment.p_filesz > room) {
      return Error{"its segments have over 256 MiB, more than any VM's or driver's"};
    }
    room -= segment.p_filesz;
  }
  return {};
}

Image::Segment Image::read(const GElf_Phdr& segment) const {
  std::string content(segment.p_filesz, '\0');
  content.resize(file_.read(segment.p_offset, content).size());
  return {segment.p_vaddr, std::move(content)};
}

const std::vector<Image::Segment>& Image::data() const {
  if (data_) return *data_;
  std::vector<Segment>& all = data_.emplace();
  for (const GElf_Phdr& segment : file_.loads()) {
    if ((segment.p_flags & PF_W) != 0) all.push_back(read(segment));
  }
  return all;
}

std::vector<std::uint64_t> Image::data_holding(std::string_view bytes) const {
  std::vector<std::uint64_t> found;
  for (const Segment& segment : data()) find_in(segment, bytes, found);
  return found;
}

std::vector<std::uint64_t> Image::constants_holding(std::string_view bytes) const {
  std::vector<std::uint64_t> found;
  for (const GElf_Phdr& segment : file_.loads()) {
    if ((segment.p_flags & PF_W) == 0) find_in(read(segment), bytes, found);
  }
  return found;
}

}  // namespace proctap::beam
