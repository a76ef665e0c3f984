// Reads a growing file, which another machine may be writing. It keeps an offset, and no open descriptor.
#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>

#include "os/fd.hpp"

namespace testbay {

class Tail {
 public:
  explicit Tail(std::filesystem::path path) : path_(std::move(path)) {}

  // Passes on what has been added, if the file is there. What is added meanwhile is left for the next call.
  void read(const ByteSink& sink);
  // Frees the disk space of the part that has been read, if the file system can punch holes.
  void release();

 private:
  std::filesystem::path path_;
  std::uint64_t offset_ = 0;
  std::uint64_t released_ = 0;
};

}  // namespace testbay
