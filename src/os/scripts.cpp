#include "os/scripts.hpp"

#include <fstream>

#include "os/files.hpp"

namespace testbay {

std::string line_ends_hint(const fs::path& program) {
  std::string line;
  if (file_starts_with(program, "#!")) std::getline(std::ifstream(program), line);
  if (!line.ends_with('\r')) return "";
  return "; " + program.filename().string() +
         " has Windows line ends (CRLF), so convert it, as with dos2unix";
}

}  // namespace testbay
