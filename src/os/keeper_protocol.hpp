// The messages between the runner and a keeper, which are the same binary. A request is a 32-bit size, a
// letter and an encoded command. The keeper answers `run` with a ProcessEnd.
#pragma once

#include <string>
#include <string_view>

#include "os/process.hpp"
#include "text/strings.hpp"

namespace testbay::keeper_protocol {

constexpr int control_fd = 3;

enum class Request : char { run = 'r', add_cleanup = 'a', clear_cleanup = 'c', discard = 'd' };

// The keeper's last message, once its tree is gone. It then removes its folder, which can take long.
constexpr ProcessEnd tree_gone = {ProcessEnd::How::lost, 1};

// Seconds for each clean-up command.
constexpr double cleanup_timeout = 60;

// Fields end in NUL, and their first letter says what they are.
inline std::string encode(const Command& command) {
  std::string bytes = "f" + command.folder + '\0' + "o" + command.output_file + '\0';
  bytes += {'s', static_cast<char>(command.strays), '\0'};
  for (const auto& argument : command.argv) bytes.append("a").append(argument) += '\0';
  for (const auto& [name, value] : command.environment) {
    bytes.append("e").append(name).append("=").append(value) += '\0';
  }
  return bytes;
}

inline Command decode(std::string_view bytes) {
  Command command;
  for (auto field : split(bytes, '\0')) {
    if (consume(field, "f")) {
      command.folder = field;
    } else if (consume(field, "o")) {
      command.output_file = field;
    } else if (consume(field, "s")) {
      command.strays = static_cast<Strays>(field.at(0));
    } else if (consume(field, "a")) {
      command.argv.emplace_back(field);
    } else if (consume(field, "e")) {
      command.environment.emplace(cut(field, "="));
    }
  }
  return command;
}

}  // namespace testbay::keeper_protocol
