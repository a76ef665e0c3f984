#include "tools/compute_sanitizer.hpp"

#include <algorithm>
#include <map>

#include "model/error.hpp"
#include "os/files.hpp"
#include "os/query.hpp"
#include "tools/arguments.hpp"
#include "tools/guard_library.hpp"
#include "tools/pools.hpp"
#include "tools/sanitizer_log.hpp"
#include "tools/sanitizer_options.hpp"

namespace testbay {
namespace {

fs::path find_sanitizer(const Environment& environment) {
  if (auto on_path = find_program("compute-sanitizer", environment)) return *on_path;
  std::vector<fs::path> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"}) {
    if (const auto folder = lookup(environment, variable)) folders.emplace_back(*folder);
  }
  // The usual folders are searched only if the user names none, since they may hold another version of CUDA.
  if (folders.empty()) folders = {"/usr/local/cuda", "/opt/cuda"};
  std::vector<std::string> searched;
  for (const auto& folder : folders) {
    for (const char* inside : {"bin", "compute-sanitizer"}) {
      const auto program = folder / inside / "compute-sanitizer";
      if (is_executable(program)) return fs::absolute(program);
    }
    searched.push_back(folder);
  }
  throw SetupError("compute-sanitizer is not on PATH or in " + join(searched, " or ") +
                   "; install the CUDA toolkit, or set CUDA_HOME to its folder");
}

// The answers are cached by program, because every lane has a Tool of its own.
const std::string& answer_of(const std::string& program, const std::string& flag,
                             const Environment& environment) {
  constexpr double timeout = 60;
  static std::map<std::string, std::string> known;
  const std::string question = program + " " + flag;
  if (const auto found = known.find(question); found != known.end()) return found->second;
  return known.emplace(question, query({{program, flag}, environment, ""}, question, timeout)).first->second;
}

SanitizerOptions options_offered_by(const std::string& program, const Environment& environment) {
  SanitizerOptions offered(answer_of(program, "--help", environment));
  if (!offered.offers("--tool")) {
    throw SetupError(program + " --help does not list the options of compute-sanitizer; a script in its " +
                     "place has to pass its arguments on");
  }
  return offered;
}

std::uint64_t padding_in(const Names& args) {
  const std::string line = join(args, "=");  // its value may be the next argument
  return leading_count(cut(line, "--padding=").second);
}

class ComputeSanitizer : public Tool {
 public:
  ComputeSanitizer(std::string_view name, ToolOptions options, const Environment& environment)
      : name_(name),
        options_(std::move(options)),
        program_(options_.program.empty() ? find_sanitizer(environment).string() : options_.program),
        environment_(environment),
        offered_(options_offered_by(program_, environment)) {}

  std::string_view name() const override { return name_; }

  ToolTraits traits() const override {
    return {
        .timeout_factor = name_ == "racecheck" ? 20.0 : 10.0,
        // A pool hides overruns inside its one big allocation, and reuses memory that has been written.
        .pools_hide_faults = name_ == "memcheck" || name_ == "initcheck",
        .keeps_pools = options_.keep_pools,
        .is_parent = true,
        .follows_children = true,
        .need = name_ == "racecheck" ? ToolNeed::shared_memory
                                     : (name_ == "synccheck" ? ToolNeed::kernel : ToolNeed::gpu),
        // initcheck has to see every write, and it is often a vendor's kernel that reads what is unwritten.
        .can_leave_kernels_out = name_ != "initcheck",
        // Its kernels keep the GPU while they wait for the host.
        .workers_to_fill_gpu = name_ == "racecheck" ? 4U : 0U};
  }

  std::string fingerprint() const override {
    const auto needs_more_than_launches = [](const std::string& arg) {
      return starts_with_any(arg, {"--leak", "--track-"});
    };
    if (std::ranges::any_of(options_.args, needs_more_than_launches)) return "";
    // A file of suppressions can change under the same name.
    Names parts = Names{name_, answer_of(program_, "--version", environment_)} + options_.args;
    for (const std::string& arg : options_.args)
      parts.push_back(read_file(cut_last(arg, "=").second).value_or(""));
    return join(parts + defaults({}), "\n");
  }

  std::string leaves_out(const ToolUse& use) const override {
    if (traits().pools_hide_faults && use.keep_pools) return pools_were_on;
    const auto is_filter = [](const std::string& arg) { return arg.starts_with("--kernel-"); };
    return std::ranges::any_of(options_.args, is_filter) ? "the tool's arguments leave some kernels out" : "";
  }

  std::string likely_effect(std::string_view failure) const override {
    if (contains(failure, "CUPTI") || contains(lower(failure), "profil"))
      return "it reads a profiler, which records no kernel under compute-sanitizer";
    return "";
  }

  Command wrap(Command command, const ToolUse& use) const override {
    Names argv = {program_, "--tool=" + name_, log_file_option(use.log),
                  "--print-limit=" + std::to_string(use.print_limit), "--target-processes=all"};
    const std::string exclude =
        offered_.offers("--kernel-name-exclude") ? "--kernel-name-exclude" : "--kernel-regex-exclude";
    for (const std::string& kernel : use.kernels_left_out) argv.push_back(exclude + "=kne=" + kernel);
    const Names args = offered_.with_switch_values(with_defaults(defaults(use), options_.args));
    command.argv = argv + args + command.argv;
    const bool has_pools_off = traits().pools_hide_faults && !use.keep_pools;
    if (has_pools_off) turn_pools_off(command.environment);
    if (traits().pools_hide_faults || use.records) {
      preload_guard(command.environment, use,
                    {.log = use.log.empty() ? "" : use.notes_file(),
                     .is_beside_sanitizer = true,
                     .padding = name_ == "memcheck" ? padding_in(args) : 0,
                     .is_traced = use.is_traced,
                     .pools_are_off = has_pools_off});
    }
    if (name_ == "initcheck" && !use.log.empty())
      command.environment["TESTBAY_BLIND_SPOTS"] = use.notes_file();
    return command;
  }

  std::unique_ptr<LogParser> new_parser(const ToolUse& use) const override {
    return new_sanitizer_parser(use.print_limit);
  }

 private:
  std::vector<std::string> defaults(const ToolUse& use) const {
    std::vector<std::string> args = {
        "--strip-paths=no",
        // Host backtraces halve the speed of a clean suite.
        use.host_backtraces ? "--show-backtrace=yes" : "--show-backtrace=device",
        // Otherwise it gives up on tests that take a while to make their first CUDA call.
        "--launch-timeout=0",
        // Otherwise it skips the instructions that use a tensor map (TMA) or a tensor core.
        "--check-tensor-ops=yes",
    };
    // Without a gap, a write just past one allocation lands in the next and is taken for valid.
    if (name_ == "memcheck") args.emplace_back("--padding=32");
    // From CUDA 13.2 it would also report errors that the driver has only logged, and the program never sees.
    if (name_ == "memcheck") args.emplace_back("--report-api-errors=explicit");
    if (name_ == "racecheck") args.push_back("--racecheck-num-workers=" + std::to_string(use.cores));
    if (name_ == "racecheck" && use.traces_races) args.emplace_back("--racecheck-report=hazard");
    // racecheck says nothing of a kernel that the program never waits for.
    if (!use.worker_synchronises) {
      const std::string limit = "--force-synchronization-limit=1";
      args.push_back(offered_.offers(limit) ? limit : "--force-blocking-launches");
    }
    std::erase_if(args, [&](const std::string& arg) { return !offered_.offers(arg); });
    return args;
  }

  std::string name_;
  ToolOptions options_;
  std::string program_;
  Environment environment_;
  SanitizerOptions offered_;
};

}  // namespace

std::unique_ptr<Tool> make_compute_sanitizer(std::string_view name, const ToolOptions& options,
                                             const Environment& environment) {
  return std::make_unique<ComputeSanitizer>(name, options, environment);
}

}  // namespace testbay
