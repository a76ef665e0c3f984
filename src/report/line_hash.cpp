#include "report/line_hash.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <filesystem>
#include <map>

#include "text/strings.hpp"

namespace testbay {

// A polynomial over the 100 UTF-16 units from the line's start, less blanks. Equal hashes are numbered.
std::vector<std::string> line_hashes(const std::string& text) {
  constexpr std::size_t window = 100;
  constexpr std::uint64_t base = 37;
  constexpr char16_t end_of_file = 0xFFFF;
  std::u16string units;
  try {
    units = std::filesystem::path(replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n")).u16string();
  } catch (const std::filesystem::filesystem_error&) {
    return {};
  }
  std::erase_if(units, [](char16_t unit) { return unit == u' ' || unit == u'\t'; });
  units += end_of_file;
  const std::size_t size = units.size();
  units.resize(size + window);

  std::vector<std::string> hashes;
  std::map<std::uint64_t, unsigned> times_seen;
  for (std::size_t start = 0; start < size; ++start) {
    if (start > 0 && units[start - 1] != u'\n') continue;
    std::uint64_t hash = 0;
    for (std::size_t i = start; i < start + window; ++i) hash = hash * base + units[i];
    hashes.push_back(fmt::format("{:x}:{}", hash, ++times_seen[hash]));
  }
  return hashes;
}

}  // namespace testbay
