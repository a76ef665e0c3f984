#include "exec/capture.hpp"

#include <algorithm>

#include "model/log_format.hpp"
#include "os/files.hpp"

namespace testbay {
namespace {

constexpr std::uint64_t head_size = 1U << 20U;
constexpr std::uint64_t tail_size = 1U << 20U;

}  // namespace

Capture Capture::of_rank(unsigned rank) const {
  const auto extension = ".rank" + std::to_string(rank) + ".log";
  Capture log(path_.parent_path(), fs::path(path_).replace_extension(extension).filename());
  log.name_ = fs::path(name_).replace_extension(extension);
  return log;
}

// The file is not kept open, since a batch can have thousands of tests that await their verdict.
void Capture::append(std::string_view bytes) const { append_to_file(path_, bytes); }

void Capture::write(std::string_view bytes) {
  if (size_ < head_size && !bytes.empty()) {
    const auto head = bytes.substr(0, head_size - size_);
    append(head);
    written_ += head.size();
  }
  size_ += bytes.size();
  tail_ += bytes;
  if (tail_.size() > 2 * tail_size) tail_.erase(0, tail_.size() - tail_size);
}

std::string_view Capture::recent() const {
  return std::string_view(tail_).substr(tail_.size() - std::min<std::size_t>(tail_.size(), 16'000));
}

std::string Capture::finish(std::string_view remarks) {
  if (size_ == 0 && remarks.empty()) return "";
  const auto kept = std::min(size_ - written_, tail_size);
  std::string rest;
  if (const auto omitted = size_ - written_ - kept; omitted > 0) {
    rest = "\n[testbay: output truncated, " + std::to_string(omitted) + " bytes omitted]\n";
  }
  rest += std::string_view(tail_).substr(tail_.size() - kept);
  written_ = size_;
  if (!remarks.empty()) rest.append(log_remarks_marker).append(remarks) += '\n';
  if (!rest.empty()) append(rest);
  return name_;
}

}  // namespace testbay
