#include "core/settings.hpp"

#include <cstdlib>

namespace testbay::guard {
namespace {

std::uint64_t number_in(const char* variable, std::uint64_t usual) {
  const char* text = std::getenv(variable);
  return text == nullptr ? usual : std::strtoull(text, nullptr, 10);
}

}  // namespace

Settings settings_from_environment() {
  Settings settings;
  if (const char* log = std::getenv("TESTBAY_GUARD_LOG")) settings.log = log;
  if (const char* record = std::getenv("TESTBAY_GUARD_RECORD")) settings.record = record;
  if (const char* project = std::getenv("TESTBAY_GUARD_PROJECT")) settings.project = project;
  settings.marks_tests = number_in("TESTBAY_GUARD_MARKS_TESTS", 0) != 0;
  settings.is_beside_sanitizer = number_in("TESTBAY_GUARD_BESIDE_SANITIZER", 0) != 0;
  settings.padding = number_in("TESTBAY_GUARD_PADDING", 0);
  settings.is_traced = number_in("TESTBAY_GUARD_TRACED", 0) != 0;
  settings.zeroes = number_in("TESTBAY_GUARD_ZEROES", 0) != 0;
  settings.pools_are_off = number_in("TESTBAY_GUARD_POOLS_OFF", 0) != 0;
  settings.alignment = number_in("TESTBAY_GUARD_ALIGNMENT", settings.alignment);
  settings.budget = number_in("TESTBAY_GUARD_BUDGET", settings.budget);
  return settings;
}

}  // namespace testbay::guard
