// Owns a read-only mapping of a file, so that only the parts in use are read. `bytes` lives as long as it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace testbay {

class MappedFile {
 public:
  // Throws a SetupError that names the file and the cause. A pipe is read whole.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  void* mapping_ = nullptr;
  std::string copy_;
  std::string_view bytes_;
};

}  // namespace testbay
