#include "os/mapped_file.hpp"

#include <sys/mman.h>

#include "os/files.hpp"

namespace testbay {

MappedFile::MappedFile(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error || size == 0) {
    auto content = read_file(path);
    if (!content) throw_errno("read " + path.string());
    bytes_ = copy_ = std::move(*content);
    return;
  }
  const Fd file = open_to_read(path);
  mapping_ = file ? ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0) : MAP_FAILED;
  if (mapping_ == MAP_FAILED) throw_errno("read " + path.string());
  bytes_ = {static_cast<const char*>(mapping_), size};
}

MappedFile::~MappedFile() {
  if (mapping_ != nullptr) ::munmap(mapping_, bytes_.size());
}

}  // namespace testbay
