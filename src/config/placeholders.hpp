// {name} in a config's strings. {{ and }} are braces.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace testbay {

// What replaces a placeholder is not looked at again, so it stays text whatever it holds.
std::string expand_placeholders(std::string_view text,
                                const std::function<std::string(std::string_view)>& value_of);

// Throws a UsageError unless every placeholder is one of these.
void check_placeholders(std::string_view text, const std::vector<std::string>& known);

}  // namespace testbay
