#include "tools/frames.hpp"

#include <algorithm>
#include <array>

#include "text/strings.hpp"

namespace testbay {

Frame frame_at(std::string_view function, std::string_view place) {
  const auto [file, line] = cut_last(place, ":");
  const auto number = to_number<int>(line);
  return {std::string(function), std::string(number ? file : place), number.value_or(0)};
}

bool is_users_code(const Frame& frame) {
  constexpr auto foreign = std::to_array<std::string_view>(
      {"/usr/include/", "/usr/lib/", "/usr/local/cuda", "-linux/include/", "/site-packages/",
       "/dist-packages/", "/lib/python3", "/googletest/", "/sysdeps/", "_testbay_worker", "_intrinsics.h",
       "_functions.h", "vg_replace_", "<frozen "});
  return frame.line > 0 &&
         std::ranges::none_of(foreign, [&](auto part) { return contains(frame.file, part); });
}

const Frame* frame_at_fault(const std::vector<Frame>& stack) {
  auto found = std::ranges::find_if(stack, is_users_code);
  if (found == stack.end()) found = std::ranges::find_if(stack, [](const Frame& f) { return f.line > 0; });
  return found == stack.end() ? nullptr : &*found;
}

const Frame* users_caller(const Finding& finding) {
  const auto found = std::ranges::find_if(finding.host_stack, [&](const Frame& frame) {
    return is_users_code(frame) && (frame.file != finding.file || frame.line != finding.line);
  });
  return found == finding.host_stack.end() ? nullptr : &*found;
}

std::string short_function_name(std::string_view signature) {
  std::string name = replace_all(cut(signature, " [with ").first, "(anonymous namespace)::", "");
  name = replace_all(replace_all(name, "<unnamed>::", ""), "{anonymous}::", "");
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (std::string_view(name).substr(i).starts_with("operator")) break;
    if (name[i] == '<') ++depth;
    if (name[i] == '>') --depth;
    if (depth == 0 && name[i] == ' ') start = i + 1;  // after the return type
    if (depth == 0 && name[i] == '(' && i > start) return name.substr(start, i - start);
  }
  return name.substr(start);
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace testbay
