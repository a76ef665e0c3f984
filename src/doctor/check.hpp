// The result of one check of `testbay doctor`.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "model/names.hpp"

namespace testbay {

// A note is information, such as that something optional is absent.
enum class Health { ok, note, problem };

template <>
inline constexpr auto names_of<Health> = std::to_array<std::string_view>({"ok", "note", "problem"});

struct Check {
  Health health = Health::ok;
  std::string name;
  std::string message;
  std::string fix = {};  // every problem has one
};

using CheckSink = std::function<void(const Check&)>;

}  // namespace testbay
