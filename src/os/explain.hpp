// The log behind --debug, in which the runner gives the reason for each decision.
#pragma once

#include <string>

namespace testbay {

// From now on, explanations go to standard error.
void start_explaining();
bool is_explaining();
void write_explanation(const std::string& text);

// `describe` returns the text. It is called only under --debug, so an explanation is free otherwise.
template <class Describe>
void explain(const Describe& describe) {
  if (is_explaining()) write_explanation(describe());
}

}  // namespace testbay
