// The doctor's checks, as lines and as JSON.
#pragma once

#include <string>
#include <vector>

#include "doctor/check.hpp"
#include "report/console.hpp"

namespace testbay {

std::size_t count_problems(const std::vector<Check>& checks);
void show_check(Console& console, const Check& check);
void show_check_count(Console& console, const std::vector<Check>& checks);
void write_checks_json(const std::vector<Check>& checks, const std::string& path);

}  // namespace testbay
