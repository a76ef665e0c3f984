// Puts what has gone wrong into words.
#pragma once

#include <optional>
#include <string>

#include "core/log.hpp"
#include "core/sweeper.hpp"

namespace testbay::guard {

// An access that has killed the context, as the driver has recorded it.
struct PageFault {
  Address page = 0;              // of 4 KiB
  std::optional<bool> is_write;  // AMD's driver does not tell
};

enum class Access { copy_from, copy_to_host, copy_to, fill };

Finding describe(const StrayWrite& write);
// `nearest` is null if the page is far from any allocation.
Finding describe(const PageFault& fault, const Allocation* nearest);
// These two return nothing if the call is valid.
std::optional<Finding> check_free(Address address, const Allocation& nearest);
std::optional<Finding> check_range(Access access, Address start, std::uint64_t bytes,
                                   const Allocation& nearest);

}  // namespace testbay::guard
