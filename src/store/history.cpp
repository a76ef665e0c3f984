#include "store/history.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "model/error.hpp"
#include "os/files.hpp"
#include "store/model_json.hpp"
#include "text/json_limits.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr int history_format = 1;
constexpr std::int64_t days_kept = 90;
constexpr unsigned most_passed_over = 10;
constexpr double most_seconds = 1e8;
constexpr std::uint64_t most_bytes = 1ULL << 50U;
constexpr std::uintmax_t largest_history = 1U << 30U;

std::int64_t today() {
  return std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()).time_since_epoch().count();
}

Json encode(const std::string& key, const Past& past) {
  const auto parts = split(key, '\n');
  Json json;
  json["arch"] = parts.at(0);
  json["tool"] = parts.at(1);
  json["suite"] = parts.at(2);
  json["id"] = parts.at(3);
  json["day"] = past.day;
  if (past.seconds) json["seconds"] = std::round(std::clamp(*past.seconds, 0.0, most_seconds) * 1e5) / 1e5;
  if (past.gpu_memory > 0) json["gpu_memory"] = std::min(past.gpu_memory, most_bytes);
  if (past.alone) json["alone"] = true;
  if (past.failed) json["failed"] = true;
  if (past.skipped) json["skipped"] = true;
  if (past.needs_order) json["needs_order"] = true;
  if (past.needs_own_process) json["needs_own_process"] = true;
  if (past.passed_over) json["passed_over"] = *past.passed_over;
  return json;
}

Past decode_past(const Json& json) {
  Past past;
  if (json.contains("seconds")) past.seconds = std::max(0.0, json["seconds"].get<double>());
  past.gpu_memory = json.value("gpu_memory", past.gpu_memory);
  past.alone = json.value("alone", false);
  past.failed = json.value("failed", false);
  past.skipped = json.value("skipped", false);
  past.needs_order = json.value("needs_order", false);
  past.needs_own_process = json.value("needs_own_process", false);
  past.day = std::min(json.at("day").get<std::int64_t>(), today());  // or it would never expire
  if (json.contains("passed_over")) past.passed_over = json["passed_over"].get<unsigned>();
  // The scheduler adds these up and multiplies them.
  if (past.seconds > most_seconds || past.gpu_memory > most_bytes)
    throw std::out_of_range("no test is so large");
  return past;
}

// The key without its id. The totals of selections count as a lane of their own.
std::string_view lane_in(std::string_view key) {
  constexpr std::string_view total = "all of:";
  const auto id = cut_last(key, "\n").second;
  return key.substr(0, key.size() - id.size() + (id.starts_with(total) ? total.size() : 0));
}

}  // namespace

std::string_view arch_of(const Result& result, const std::vector<Device>& devices) {
  if (result.devices.empty()) return cpu_arch;
  const auto device = std::ranges::find(devices, result.devices[0], &Device::id);
  return device == devices.end() ? cpu_arch : std::string_view(device->arch);
}

History::History(fs::path file) : path_(std::move(file)) { load(); }

std::string History::key(std::string_view arch, std::string_view tool, std::string_view suite,
                         std::string_view id) {
  return std::string(arch).append("\n").append(tool).append("\n").append(suite).append("\n").append(id);
}

bool History::load() {
  if (std::error_code error; fs::file_size(path_, error) > largest_history && !error) {
    warning_ = path_.string() + " has more than 1 GiB, so it is started afresh";
    return true;
  }
  const auto content = read_file(path_).value_or("");
  for (const auto line : split(content, '\n')) {
    if (line.empty()) continue;
    try {
      check_json_shape(line, most_ordered_keys);
      const auto json = Json::parse(line);
      check_whole_numbers(json, {"day", "gpu_memory", "passed_over"});
      const auto text = [&](const char* name) -> const std::string& {
        return json.at(name).get_ref<const std::string&>();
      };
      if (!json.contains("format")) {
        entries_[key(text("arch"), text("tool"), text("suite"), text("id"))] = decode_past(json);
      } else if (json["format"] != history_format) {
        warning_ = path_.string() + " is from a later testbay, so it is neither used nor changed";
        return false;
      }
    } catch (const std::exception&) {
      warning_ = path_.string() + " has damaged lines, which are dropped";
    }
  }
  return true;
}

const Past* History::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

Past& History::revise(const std::string& key) {
  const Past* before = find(key);
  Past& past = revised_.try_emplace(key, before != nullptr ? *before : Past{}).first->second;
  past.day = today();
  return past;
}

History::Entries History::on_any_arch() const {
  Entries all;
  for (const auto& [key, past] : entries_) {
    Past& joint = all[key.substr(key.find('\n'))];
    joint.seconds = std::max(joint.seconds, past.seconds);
    joint.needs_order = joint.needs_order || past.needs_order;
  }
  return all;
}

// Ids that hold a time or a random number never come again, and would fill the file long before they expire.
void History::age_unrepeated_ids() {
  std::set<std::string_view> lanes_with_new_ids;
  for (auto& [key, past] : revised_) {
    past.passed_over = entries_.contains(key) ? std::nullopt : std::optional(0U);
    if (past.passed_over) lanes_with_new_ids.insert(lane_in(key));
  }
  for (auto& [key, past] : entries_) {
    if (past.passed_over && lanes_with_new_ids.contains(lane_in(key))) ++*past.passed_over;
  }
}

void History::save() {
  if (revised_.empty()) return;
  const Fd lock = lock_file(path_.string() + ".lock");
  entries_.clear();
  if (!load()) return;
  age_unrepeated_ids();
  revised_.merge(entries_);  // which keeps ours
  // Readers take no lock, so the file is replaced whole.
  const auto draft = path_.string() + ".new";
  OutputFile file(draft);
  file.write(dump({{"format", history_format}}) + '\n');
  const auto oldest = today() - days_kept;
  for (const auto& [key, past] : revised_) {
    if (past.day >= oldest && past.passed_over < most_passed_over) file.write(dump(encode(key, past)) + '\n');
  }
  file.flush();
  std::error_code error;
  fs::rename(draft, path_, error);
  if (error) throw SetupError("cannot write to " + path_.string() + ": " + error.message());
}

}  // namespace testbay
