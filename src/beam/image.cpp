#include "beam/image.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace proctap::beam {
namespace {

constexpr std::size_t kLongestText = 256;
constexpr std::size_t kMostFinds = 1024;

std::vector<std::uint64_t> find_in_segments(const Image& image, std::string_view bytes,
                                            bool writable) {
  std::vector<std::uint64_t> found;
  for (const GElf_Phdr& segment : image.file.loads()) {
    if (((segment.p_flags & PF_W) != 0) != writable) continue;
    const std::string content = image.content_of(segment);
    for (std::size_t at = 0; found.size() < kMostFinds; ++at) {
      const auto* place = static_cast<const char*>(
          ::memmem(content.data() + at, content.size() - at, bytes.data(), bytes.size()));
      if (place == nullptr) break;
      at = static_cast<std::size_t>(place - content.data());
      found.push_back(segment.p_vaddr + at);
    }
  }
  return found;
}

}  // namespace

std::optional<functions::Extent> Image::function(std::string_view name) const {
  const auto symbol = std::ranges::find(symbols, name, &functions::Symbol::raw);
  return symbol != symbols.end() ? code.extent_at(symbol->address) : std::nullopt;
}

std::string Image::text_at(std::uint64_t address) const {
  const GElf_Phdr* load = address != 0 ? file.load_holding(address, 1, PF_R) : nullptr;
  if (load == nullptr) return {};
  std::array<char, kLongestText> buffer{};
  const std::string_view text = file.read(address - load->p_vaddr + load->p_offset, buffer);
  return std::string(text.substr(0, text.find('\0')));
}

std::string Image::content_of(const GElf_Phdr& segment) const {
  std::string content(segment.p_filesz, '\0');
  content.resize(file.read(segment.p_offset, content).size());
  return content;
}

std::vector<std::uint64_t> Image::data_holding(std::string_view bytes) const {
  return find_in_segments(*this, bytes, true);
}

std::vector<std::uint64_t> Image::constants_holding(std::string_view bytes) const {
  return find_in_segments(*this, bytes, false);
}

}  // namespace proctap::beam
