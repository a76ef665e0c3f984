// What earlier runs have shown, per architecture and tool: .testbay/history.jsonl. See docs/formats.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/device.hpp"
#include "model/result.hpp"

namespace testbay {

// Stands for the architecture of a test that has no GPU.
constexpr std::string_view cpu_arch = "cpu";

// That of its first device, among those of its run.
std::string_view arch_of(const Result& result, const std::vector<Device>& devices);

struct Past {
  std::optional<double> seconds;
  std::uint64_t gpu_memory = 0;  // the peak for its whole process; 0 if never measured
  bool alone = false;            // it ran out of memory beside others, and could not be measured
  bool failed = false;
  bool skipped = false;  // with the earlier tests of its file in its worker
  bool needs_order = false;
  bool needs_own_process = false;
  std::int64_t day = 0;  // on which it last ran, from 1970
  // For an id that only one run has had: how many later runs have brought its lane other new ids.
  std::optional<unsigned> passed_over;

  // The latest run counts for most.
  void add_time(double latest) { seconds = seconds ? (*seconds + 3 * latest) / 4 : latest; }
};

class History {
 public:
  using Entries = std::unordered_map<std::string, Past>;

  // Never fails: a history that cannot be read only costs time. `warning` then says why.
  explicit History(std::filesystem::path file);
  // A project's own.
  static std::filesystem::path file_in(const std::filesystem::path& base) {
    return base / ".testbay/history.jsonl";
  }

  static std::string key(std::string_view arch, std::string_view tool, std::string_view suite,
                         std::string_view id);

  bool empty() const { return entries_.empty(); }
  // Null if there is none.
  const Past* find(const std::string& key) const;
  // The entry, to be changed and later saved.
  Past& revise(const std::string& key);

  // Takes the other's entries where it has none of its own.
  void fall_back_on(const History& other) { entries_.insert(other.entries_.begin(), other.entries_.end()); }
  // With the longest of each test's times, under keys whose architecture is empty.
  Entries on_any_arch() const;

  // Merges the revised entries into the file as it is now, since other runs may have saved meanwhile.
  void save();

  const std::string& warning() const { return warning_; }

 private:
  // Returns false if the file is of a later format, and must be left as it is.
  bool load();
  // Call when `entries_` has the file's entries, and `revised_` only this run's.
  void age_unrepeated_ids();

  std::filesystem::path path_;
  Entries entries_;
  Entries revised_;
  std::string warning_;
};

}  // namespace testbay
