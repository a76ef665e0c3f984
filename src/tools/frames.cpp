#include "tools/frames.hpp"

#include <algorithm>

#include "text/strings.hpp"

namespace testbay {
namespace {

bool is_foreign_path(std::string_view path) {
  return is_installed_package(path) ||
         contains_any(path,
                      {"/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/local/cuda", "-linux/include/",
                       "/lib/python3", "/googletest/", "/sysdeps/", "_testbay_worker", "_intrinsics.h",
                       "_functions.h", "vg_replace_", "<frozen ", ".cudafe1.stub.c"});
}

// Code that was compiled without -g has only its function's and its library's names to go by.
bool may_be_users(const Frame& frame) {
  if (frame.line > 0) return is_users_code(frame);
  return !frame.function.empty() && !is_runtime_frame(frame) && !is_foreign_path(frame.library) &&
         !starts_with_any(base_name(frame.library), {"python", "libpython", "__triton_launcher", "libffi"}) &&
         !starts_with_any(short_function_name(frame.function), {"testing::", "Catch::", "_start", "__libc_",
                                                                "libcudart_", "__cuda", "__device_stub"});
}

}  // namespace

Frame frame_at(std::string_view function, std::string_view place) {
  const auto [file, line] = cut_last(place, ":");
  const auto number = to_number<int>(line);
  return {std::string(function), std::string(number ? file : place), number.value_or(0)};
}

bool is_users_code(const Frame& frame) { return frame.line > 0 && !is_foreign_path(frame.file); }

bool is_installed_package(std::string_view path) {
  return contains(path, "/site-packages/") || contains(path, "/dist-packages/");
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

std::vector<Frame> users_frames(std::vector<Frame> host_stack) {
  constexpr std::size_t innermost = 5;
  if (std::ranges::any_of(host_stack, may_be_users)) {
    std::erase_if(host_stack, [](const Frame& frame) { return !may_be_users(frame); });
  } else if (host_stack.size() > innermost) {
    host_stack.resize(innermost);
  }
  return host_stack;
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

}  // namespace testbay
