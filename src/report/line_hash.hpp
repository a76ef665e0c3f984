// The hash by which GitHub's code scanning recognises a line after it has moved.
#pragma once

#include <string>
#include <vector>

namespace testbay {

// One for each line. They equal those of GitHub's upload action, which warns of any that differ.
// Empty if the text is not UTF-8.
std::vector<std::string> line_hashes(const std::string& text);

}  // namespace testbay
