// The suppression that applies to every run under compute-sanitizer, beside those of the config.
#pragma once

#include "config/suppression.hpp"

namespace testbay {

// NVIDIA's Python bindings ask the driver for every function that they know, and expect some calls to fail.
inline const Suppression& driver_probes() {
  static const Suppression rule{.kind = std::string(finding_kind::api_error),
                                .message = "cuGetProcAddress",
                                .reason = "a library has asked which functions the driver has"};
  return rule;
}

}  // namespace testbay
