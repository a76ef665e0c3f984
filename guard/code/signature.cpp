#include "code/signature.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace testbay::guard {
namespace {

bool is_struct(std::string_view type) {
  constexpr std::array numbers = {"bool", "char", "short", "int", "long", "float", "double"};
  const std::string_view last_word = type.substr(type.rfind(' ') + 1);
  return !type.ends_with('*') && last_word != "restrict" && std::ranges::count(numbers, last_word) == 0;
}

}  // namespace

std::string demangled(const std::string& name) {
  const std::unique_ptr<char, decltype(&std::free)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr,
      std::free);
  return plain ? plain.get() : name;
}

// It reads from the end, since the function's name can have brackets too.
std::vector<bool> structs_in_signature(const std::string& mangled) {
  const std::string text = demangled(mangled);
  if (text == mangled || !text.ends_with(')') || text.ends_with("()")) return {};
  std::vector<bool> structs;
  int depth = 0;
  for (std::size_t end = text.size() - 1, at = end; at-- > 0;) {
    const char letter = text[at];
    if (depth == 0 && (letter == ',' || letter == '(')) {
      structs.insert(structs.begin(), is_struct(text.substr(at + 1, end - at - 1)));
      if (letter == '(') return structs;
      end = at;
    }
    depth +=
        static_cast<int>(letter == ')' || letter == '>') - static_cast<int>(letter == '(' || letter == '<');
  }
  return {};
}

}  // namespace testbay::guard
