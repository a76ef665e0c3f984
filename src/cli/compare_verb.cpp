// `testbay compare`: compares the tensors of two files.
#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "model/error.hpp"
#include "os/mapped_file.hpp"
#include "tensors/tensor_file.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using Tensors = std::map<std::string, compare::View>;

Tensors tensors_in(const MappedFile& file, const std::string& name) {
  try {
    return parse_tensor_file(file.bytes());
  } catch (const SetupError& error) {
    throw SetupError("cannot read " + name + ": " + error.what());
  }
}

// A .npy file's tensor has no name, and takes that of the other file's only one.
void name_unnamed_tensor(Tensors& tensors, const Tensors& others) {
  if (!tensors.contains("") || others.contains("")) return;
  if (others.size() != 1)
    throw UsageError("a .npy file has one tensor, and the other file has " + std::to_string(others.size()));
  tensors = {{others.begin()->first, tensors.at("")}};
}

}  // namespace

int compare_verb(const Options& options) {
  if (options.paths.size() != 2)
    throw UsageError("compare takes two files: the reference, and then the actual");
  const MappedFile reference_file(options.paths[0]);
  const MappedFile actual_file(options.paths[1]);
  Tensors references = tensors_in(reference_file, options.paths[0]);
  Tensors actuals = tensors_in(actual_file, options.paths[1]);
  name_unnamed_tensor(references, actuals);
  name_unnamed_tensor(actuals, references);

  Console console = open_console(options.reports);
  std::size_t failures = 0;
  const auto show = [&](const std::string& name, bool passed, const std::string& text) {
    failures += passed ? 0 : 1;
    if (passed && text.empty() && options.reports.quiet) return;
    console.line(console.paint(passed ? Style::good : Style::bad, passed ? "PASS" : "FAIL") + "  " +
                 printable_name(name.empty() ? options.paths[1] : name) +
                 (text.empty() ? "" : "\n  " + replace_all(text, "\n", "\n  ")));
    console.flush();
  };
  for (const auto& [name, reference] : references) {
    const auto actual = actuals.extract(name);
    if (!actual) show(name, false, "only the reference has it");
    if (!actual) continue;
    const auto result = compare::check(reference, actual.mapped(), options.rule);
    show(name, result.passed, result.warning.empty() ? result.report : "warning: " + result.warning);
  }
  for (const auto& [name, actual] : actuals) show(name, false, "only the actual has it");
  const auto total = references.size() + actuals.size();
  if (total != 1)
    console.line(std::to_string(total - failures) + " of " + plural(total, "tensor") + " match");
  console.flush();
  if (total == 0) return exit_status::no_tests;
  return failures > 0 ? exit_status::failed : exit_status::ok;
}

}  // namespace testbay
