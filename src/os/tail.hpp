// Reads a file as it grows, also when it is written on another machine.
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
  // Gives the disk back that the part already read takes, where the file system can.
  void release();

 private:
  std::filesystem::path path_;
  std::uint64_t offset_ = 0;
  std::uint64_t released_ = 0;
};

}  // namespace testbay
