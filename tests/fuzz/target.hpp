// What the fuzz targets share. They are in one program, and FUZZ_TARGET chooses among them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace testbay::fuzz {

// A parser may refuse its input with a testbay::Error. Any other exception is a failure.
struct Target {
  using Function = void (*)(std::string_view);
  Target(const char* name, Function function);
};

// Aborts, naming the property, unless it holds.
void require(bool holds, const char* property);

// Removes the first byte, and returns it as one of `count` choices.
unsigned take_choice(std::string_view& input, unsigned count);
// Removes and returns what comes before the first separator.
std::string take_until(std::string_view& input, char separator);

// Whether it is UTF-8 of characters that XML allows, with no control character but newline and tab.
bool is_clean_text(std::string_view text);

// A folder that lasts as long as the process.
const std::filesystem::path& scratch();

}  // namespace testbay::fuzz
