// Loads libcuda for good, and calls its functions by name. Use it only in a child process, because the runner
// itself must never start CUDA.
#pragma once

namespace testbay {

// Throws a SetupError if the driver or a function of it is missing.
class CudaDriver {
 public:
  CudaDriver();

  // Returns CUDA's status. The arguments must have the types that the function takes.
  template <class... Args>
  int attempt(const char* function, Args... args) const {
    return reinterpret_cast<int (*)(Args...)>(find(function))(args...);
  }

  // Also throws if the function fails.
  template <class... Args>
  void call(const char* function, Args... args) const {
    check(function, attempt(function, args...));
  }

 private:
  void* find(const char* function) const;
  void check(const char* function, int status) const;

  void* library_;
};

}  // namespace testbay
