// Exit statuses, and the exception that ends a command with one.
#pragma once

#include <stdexcept>
#include <string>

namespace testbay {

namespace exit_status {
constexpr int ok = 0;
constexpr int failed = 1;
constexpr int usage = 2;
constexpr int setup = 3;
constexpr int no_tests = 5;
constexpr int signal_base = 128;
}  // namespace exit_status

class Error : public std::runtime_error {
 public:
  Error(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// The command line or the config is wrong.
struct UsageError : Error {
  explicit UsageError(const std::string& message) : Error(exit_status::usage, message) {}
};

// The request makes sense, but this machine cannot serve it.
struct SetupError : Error {
  explicit SetupError(const std::string& message) : Error(exit_status::setup, message) {}
};

}  // namespace testbay
