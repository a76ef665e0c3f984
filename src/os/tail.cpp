#include "os/tail.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "os/files.hpp"

namespace testbay {

void Tail::read(const ByteSink& sink) {
  // The file is opened for each read, because NFS checks for changes only on opening.
  const Fd file = open_to_read(path_);
  const off_t size = file ? ::lseek(file.get(), 0, SEEK_END) : -1;
  if (size < 0 || std::cmp_equal(size, offset_)) return;
  // A shell's `> /dev/stderr` empties the file.
  if (std::cmp_less(size, offset_)) offset_ = released_ = 0;
  ::lseek(file.get(), static_cast<off_t>(offset_), SEEK_SET);
  const auto pass_on = [&](std::string_view bytes) {
    offset_ += bytes.size();
    sink(bytes);
  };
  read_available(file.get(), pass_on, size - offset_);
}

void Tail::release() {
  constexpr std::uint64_t worth_releasing = 16U << 20U;
  if (offset_ - released_ < worth_releasing) return;
  const Fd file(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  released_ = offset_;
  ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(released_));
}

}  // namespace testbay
