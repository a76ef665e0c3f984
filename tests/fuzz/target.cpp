#include "target.hpp"

#include <clocale>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <map>

#include "model/error.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay::fuzz {
namespace {

std::map<std::string, Target::Function>& targets() {
  static std::map<std::string, Target::Function> all;
  return all;
}

Target::Function chosen_target() {
  const char* name = std::getenv("FUZZ_TARGET");
  require(name != nullptr && targets().contains(name), "FUZZ_TARGET names a target");
  return targets().at(name);
}

}  // namespace

Target::Target(const char* name, Function function) { targets()[name] = function; }

void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "this does not hold: %s\n", property);
  std::abort();
}

unsigned take_choice(std::string_view& input, unsigned count) {
  if (input.empty()) return 0;
  const auto byte = static_cast<unsigned char>(input[0]);
  input.remove_prefix(1);
  return byte % count;
}

std::string take_until(std::string_view& input, char separator) {
  const auto [before, after] = cut(input, {&separator, 1});
  input = after;
  return std::string(before);
}

// By the C library's decoder, which shares no mistake with ours.
bool is_clean_text(std::string_view text) {
  static auto* const utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  require(utf8 != nullptr, "the locale C.UTF-8 is installed");
  auto* const usual = ::uselocale(utf8);
  for (std::mbstate_t state{}; !text.empty();) {
    wchar_t c = 0;
    const auto length = std::mbrtowc(&c, text.data(), text.size(), &state);
    const bool is_allowed = c == '\n' || c == '\t' || (c >= 0x20 && c < 0x7F) || (c >= 0xA0 && c < 0xD800) ||
                            (c >= 0xE000 && c < 0xFFFE) || (c >= 0x10000 && c <= 0x10FFFF);
    if (length > text.size() || !is_allowed) break;
    text.remove_prefix(length);
  }
  ::uselocale(usual);
  return text.empty();
}

const fs::path& scratch() {
  static const TemporaryFolder folder;
  return folder.path();
}

}  // namespace testbay::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = testbay::fuzz::chosen_target();
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const testbay::Error& error) {
    testbay::fuzz::require(*error.what() != '\0', "a refusal gives its reason");
  }
  return 0;
}
