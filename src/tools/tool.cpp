#include "tools/tool.hpp"

#include <algorithm>
#include <array>

#include "model/error.hpp"
#include "tools/compute_sanitizer.hpp"
#include "tools/guard.hpp"
#include "tools/valgrind.hpp"

namespace testbay {
namespace {

struct Adapter {
  std::string_view name;
  std::unique_ptr<Tool> (*make)(std::string_view, const ToolOptions&, const Environment&);
};

constexpr std::array adapters = {
    Adapter{"memcheck", make_compute_sanitizer},
    Adapter{"racecheck", make_compute_sanitizer},
    Adapter{"synccheck", make_compute_sanitizer},
    Adapter{"initcheck", make_compute_sanitizer},
    Adapter{"guard", make_guard},
    Adapter{"valgrind", make_valgrind},
};
static_assert(std::ranges::equal(adapters, known_tools, {}, &Adapter::name, &KnownTool::name),
              "list the same tools, in the same order, as config/known_tools.hpp");

}  // namespace

std::unique_ptr<Tool> make_tool(std::string_view name, const ToolOptions& options,
                                const Environment& environment) {
  const Adapter& adapter = *std::ranges::find(adapters, known_tool(name).name, &Adapter::name);
  check_tool_args(name, options.args);
  ToolOptions located = options;
  if (!options.program.empty()) {
    located.program = find_program(options.program, environment).value_or("");
    if (located.program.empty())
      throw SetupError(std::string(name) + ": cannot find the program " + options.program);
  }
  return adapter.make(adapter.name, located, environment);
}

}  // namespace testbay
