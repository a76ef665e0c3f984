#include "frameworks/framework.hpp"

#include <algorithm>
#include <array>

#include "frameworks/catch2.hpp"
#include "frameworks/command.hpp"
#include "frameworks/ctest.hpp"
#include "frameworks/gtest.hpp"

namespace testbay {
namespace {

struct Entry {
  std::string_view name;
  // Null for a framework that python/testbay/worker/NAME_driver.py runs.
  std::unique_ptr<BatchFramework> (*make)(const Suite&, const std::filesystem::path&, const Environment&);
  bool (*recognises)(const std::filesystem::path&) = nullptr;
};

constexpr std::array table = {
    Entry{"gtest", make_gtest, is_gtest_binary},
    Entry{"catch2", make_catch2, is_catch2_binary},
    Entry{"ctest", make_ctest, is_ctest_folder},
    Entry{"command", make_commands},
    Entry{"pytest", nullptr},
    Entry{"functions", nullptr},
};
static_assert(std::ranges::equal(table, known_frameworks, {}, &Entry::name),
              "list the same frameworks, in the same order, as config/known_frameworks.hpp");

const Entry& entry_for(std::string_view name) {
  return *std::ranges::find(table, resolve_framework_name(name), &Entry::name);
}

}  // namespace

bool is_python_framework(std::string_view name) { return entry_for(name).make == nullptr; }

std::string recognise_framework(const std::filesystem::path& path) {
  const auto* found = std::ranges::find_if(
      table, [&](const Entry& entry) { return entry.recognises != nullptr && entry.recognises(path); });
  return found == table.end() ? "" : std::string(found->name);
}

std::unique_ptr<BatchFramework> make_batch_framework(const Suite& suite, const std::filesystem::path& base,
                                                     const Environment& environment) {
  const Entry& entry = entry_for(suite.framework);
  return entry.make == nullptr ? nullptr : entry.make(suite, base, environment);
}

}  // namespace testbay
