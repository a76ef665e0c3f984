// Suites, and the tests that their listings yield.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/names.hpp"
#include "model/outcome.hpp"

namespace testbay {

// How many tests may share a process.
enum class Isolation { reuse, file, test };

template <>
inline constexpr auto names_of<Isolation> = std::to_array<std::string_view>({"reuse", "file", "test"});

struct Suite {
  std::string name;
  std::string framework;
  std::vector<std::string> paths;    // the binary, or the files, folders and ids given to Python
  std::vector<std::string> only;     // for other frameworks, the tests asked for by name; empty for all
  std::vector<std::string> args;     // for the framework
  std::vector<std::string> command;  // for commands, with {test} in it
  std::vector<std::string> tests;
  std::string folder;  // in which its tests run; empty for the current one
};

struct Test {
  std::string id;
  std::string name;  // what its framework calls it, where that is not the id
  std::string file;  // tests with the same value keep their order: a source file or a GoogleTest suite
  std::vector<std::string> tags;
  std::vector<std::pair<std::string, std::string>> settings;  // from its own mark, as names and values
  // Known without running it: a disabled test, or a module that cannot be imported.
  std::optional<Outcome> outcome;
  std::string message;
};

}  // namespace testbay
