// What each framework says when it is asked for its tests.
#include <set>

#include "frameworks/catch2.hpp"
#include "frameworks/command.hpp"
#include "frameworks/ctest.hpp"
#include "frameworks/gtest.hpp"
#include "frameworks/python_batch.hpp"
#include "launchers/rank_files.hpp"
#include "os/files.hpp"
#include "target.hpp"
#include "text/strings.hpp"

namespace testbay::fuzz {
namespace {

enum class Lister { gtest, catch2_v2, catch2_v3, ctest, command, python, count };

// No program is run. The adapters only look at them.
Suite suite_to_list(const std::string& path) {
  static const bool prepared = [] {
    write_file(scratch() / "catch2_v2", "--list-test-names-only");
    write_file(scratch() / "CMakeCache.txt", "\nCMAKE_CTEST_COMMAND:INTERNAL=" + own_program());
    return true;
  }();
  require(prepared, "the programs are there");
  Suite suite;
  suite.name = "suite";
  suite.paths = {path};
  suite.command = suite.list = {own_program()};
  return suite;
}

std::vector<Test> list_with(Lister lister, std::string_view listing) {
  const auto read = [&](BatchFramework&& framework, std::string_view file) {
    write_file(scratch() / file, listing);
    return framework.read_listing(scratch());
  };
  const auto made_by = [&](auto make, const std::string& path, std::string_view file) {
    return read(std::move(*make(suite_to_list(path), scratch(), {})), file);
  };
  switch (lister) {
    case Lister::gtest: return made_by(make_gtest, "gtest", "list.xml");
    case Lister::catch2_v2: return made_by(make_catch2, "catch2_v2", "list");
    case Lister::catch2_v3: return made_by(make_catch2, "catch2_v3", "list");
    case Lister::ctest: return made_by(make_ctest, ".", "list.json");
    case Lister::command: return made_by(make_commands, "", "list");
    default: return read(PythonBatches(suite_to_list("a.py"), {}), rank_file::progress);
  }
}

void check_listing(std::string_view input) {
  const auto lister = static_cast<Lister>(take_choice(input, static_cast<unsigned>(Lister::count)));
  std::set<std::string> ids;
  for (const Test& test : list_with(lister, input)) {
    require(is_clean_text(test.id) && !contains(test.id, "\n"), "an id is one clean line");
    // The Python worker makes its own ids, and a name can imitate another's escape.
    if (lister != Lister::python && !contains(test.id, "\\x"))
      require(ids.insert(test.id).second, "no two tests have one id");
  }
}

const Target listing_target("listing", check_listing);

}  // namespace
}  // namespace testbay::fuzz
