// testbay.toml. See docs/config.md.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/filter.hpp"
#include "config/options.hpp"
#include "config/settings.hpp"
#include "model/device.hpp"

namespace testbay {

// What the top level and a suite can both say.
struct Scope {
  Settings settings;
  std::optional<Each> each;
  std::optional<std::string> arch;
  std::map<std::string, std::string> env;
};

struct SuiteConfig {
  Suite suite;
  Scope scope;
  std::vector<std::string> list_archs;  // a command that prints the architectures that its build supports
};

struct Override {
  Filter where;
  Settings settings;
  std::optional<std::string> skip;
};

struct Config {
  std::filesystem::path base;  // its folder, or the current one if there is no config
  Scope scope;
  std::vector<SuiteConfig> suites;
  std::vector<Override> overrides;
  std::vector<Device> devices;
};

// `given`, or else the nearest testbay.toml from the current folder upward. Empty if there is none.
std::optional<std::filesystem::path> find_config(const std::string& given);

// Throws a UsageError that names the file, the line and the cause.
Config load_config(const std::string& given);

}  // namespace testbay
