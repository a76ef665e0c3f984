// Writes output to a log, in bounded memory and disk: the head at once, and the tail at the end.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace testbay {

class Capture {
 public:
  // `name` is relative to the run's folder. No file is made until there is something to put in it.
  Capture(const std::filesystem::path& folder, std::string name)
      : path_(folder / name), name_(std::move(name)) {}

  // An empty log beside this one, for one rank.
  Capture of_rank(unsigned rank) const;

  void write(std::string_view bytes);
  // Ends the log, with the runner's own remarks after the output. Returns its name, or "" if it is empty.
  std::string finish(std::string_view remarks = {});

  const std::string& name() const { return name_; }
  // The last of the output.
  std::string_view recent() const;

 private:
  void append(std::string_view bytes) const;

  std::filesystem::path path_;
  std::string name_;
  std::uint64_t size_ = 0;
  std::uint64_t written_ = 0;
  std::string tail_;
};

}  // namespace testbay
