#include "tools/guard_library.hpp"

#include <fmt/format.h>

#include "os/files.hpp"

asm(".pushsection .rodata\n"
    ".local testbay_guard_start, testbay_guard_end\n"
    "testbay_guard_start:\n"
    ".incbin \"" TESTBAY_GUARD_FILE
    "\"\n"
    "testbay_guard_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char testbay_guard_start[], testbay_guard_end[];

namespace testbay {
namespace {

// Under its hash, and put there whole, since other runs and other releases may be using the folder.
fs::path install_guard(const fs::path& folder) {
  const std::string_view image(testbay_guard_start, testbay_guard_end);
  static const std::string version = fmt::format("guard-{:016x}", stable_hash(image));
  fs::path library = folder / version / "libtestbay_guard.so";
  if (std::error_code ignored; fs::file_size(library, ignored) == image.size()) return library;
  make_folders(library.parent_path());
  const fs::path draft = make_temporary_folder(library.parent_path());
  write_file(draft / "library", image);
  fs::rename(draft / "library", library);
  remove_folder(draft);
  return library;
}

}  // namespace

void preload_guard(Environment& environment, const ToolUse& use, const GuardSettings& settings) {
  using Action = EnvChange::Action;
  const fs::path library = install_guard(use.own_folder);
  std::vector<EnvChange> changes = {{"LD_PRELOAD", Action::prepend, library}};
  if (contains(library.native(), " ")) {  // which would end a path in LD_PRELOAD
    changes = {{"LD_PRELOAD", Action::prepend, library.filename()},
               {"LD_LIBRARY_PATH", Action::append, library.parent_path()}};
  }
  // Otherwise a program that is linked to AddressSanitizer's shared library refuses to start.
  changes.push_back({"ASAN_OPTIONS", Action::prepend, "verify_asan_link_order=0"});
  const auto set = [&](const char* name, bool is_given, std::string value = "1") {
    changes.push_back(
        {std::string("TESTBAY_GUARD_") + name, is_given ? Action::set : Action::unset, std::move(value)});
  };
  set("LOG", !settings.log.empty(), settings.log);
  set("RECORD", use.records, use.record_file());
  set("PROJECT", use.records, use.own_folder.parent_path());
  set("MARKS_TESTS", use.records && use.marks_tests);
  set("BESIDE_SANITIZER", settings.is_beside_sanitizer);
  set("PADDING", settings.padding > 0, std::to_string(settings.padding));
  set("TRACED", settings.is_traced);
  set("ZEROES", settings.zeroes);
  set("POOLS_OFF", settings.pools_are_off);
  set("ALIGNMENT", settings.alignment.has_value(), std::to_string(settings.alignment.value_or(0)));
  set("BUDGET", settings.budget.has_value(), std::to_string(settings.budget.value_or(0)));
  environment = changed(std::move(environment), changes);
}

}  // namespace testbay
