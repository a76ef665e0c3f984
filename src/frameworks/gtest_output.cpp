#include "frameworks/gtest_output.hpp"

#include <algorithm>

#include "text/strings.hpp"

namespace testbay {

GtestOutput::GtestOutput(const std::vector<const Test*>& tests) : tests_(tests), seen_(tests.size()) {
  for (std::size_t i = 0; i < tests.size(); ++i) by_name_.emplace(tests[i]->name, i);
}

std::optional<std::size_t> GtestOutput::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

void GtestOutput::route(std::string_view bytes, const OutputSink& sink) {
  partial_ += bytes;
  std::string_view rest = partial_;
  // Whole runs of lines without a bracket go on together: a test may print gigabytes.
  for (;;) {
    const auto bracket = rest.find('[');
    const auto plain = rest.rfind('\n', bracket) + 1;
    if (plain > 0) sink(owner_, rest.substr(0, plain));
    rest.remove_prefix(plain);
    const auto end = rest.find('\n');
    if (end == std::string_view::npos) break;
    route_line(rest.substr(0, end + 1), sink);
    rest.remove_prefix(end + 1);
  }
  partial_.erase(0, partial_.size() - rest.size());
  if (partial_.size() > 65536) flush(sink);
}

void GtestOutput::flush(const OutputSink& sink) {
  if (!partial_.empty()) sink(owner_, std::exchange(partial_, {}));
}

void GtestOutput::route_line(std::string_view line, const OutputSink& sink) {
  // A marker follows on the same line if what came before it had no newline.
  const auto pass_text_before = [&](std::string_view marker) {
    if (const auto text = cut(line, marker).first; !text.empty()) sink(owner_, text);
  };
  constexpr std::string_view start = "[ RUN      ] ";
  if (const auto name = cut(line, start).second; !name.empty()) {
    const auto test = find(name.substr(0, name.size() - 1));
    if (test && seen_[*test] == Seen::nothing) {
      pass_text_before(start);
      owner_ = test;
      seen_[*test] = Seen::start;
      return;
    }
  }
  if (line.starts_with("[----------] ")) owner_.reset();
  for (const std::string_view end : {"[       OK ] ", "[  FAILED  ] ", "[  SKIPPED ] "}) {
    if (!owner_ || !cut(line, end).second.starts_with(tests_[*owner_]->name)) continue;
    pass_text_before(end);
    seen_[*owner_] = std::max(seen_[*owner_], contains(end, "FAILED") ? Seen::failure : Seen::end);
    return;
  }
  sink(owner_, line);
}

}  // namespace testbay
