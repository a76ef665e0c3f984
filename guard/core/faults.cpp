#include "core/faults.hpp"

#include <array>
#include <cstdio>

namespace testbay::guard {
namespace {

constexpr std::uint64_t fault_page = 4 * kib;

std::string roughly(std::uint64_t bytes) {
  const std::uint64_t unit = bytes >= gib ? gib : (bytes >= mib ? mib : kib);
  const char* name = unit == gib ? " GiB" : (unit == mib ? " MiB" : " KiB");
  return "about " + std::to_string((bytes + unit / 2) / unit) + name;
}

}  // namespace

Finding describe(const StrayWrite& write) {
  // Canaries are checked after the free, but the write came before it.
  const Allocation was_live{.size = write.allocation.size};
  const Address start = write.allocation.address;
  const Address end = start + was_live.size;
  std::string where = " to " + write.allocation.describe();
  if (write.first < start)
    where = ", " + count_of_bytes(start - write.first) + " before " + was_live.describe();
  if (write.first == end) where = ", just past " + was_live.describe();
  if (write.first > end) where = ", " + count_of_bytes(write.first - end) + " past " + was_live.describe();
  return {"invalid-write", "invalid write" + where, &write.allocation};
}

Finding describe(const PageFault& fault, const Allocation* nearest) {
  const std::string access = fault.is_write ? (*fault.is_write ? "write" : "read") : "access";
  Finding finding{"invalid-" + access, "invalid " + access, nearest};
  if (nearest == nullptr) {
    std::array<char, 64> place{};
    std::snprintf(place.data(), place.size(), " near address %#zx, which is in no allocation", fault.page);
    finding.message += place.data();
    return finding;
  }
  // The program may have freed it after the launch, and before it heard of the fault.
  const std::string allocation = Allocation{.size = nearest->size}.describe();
  const Address end = nearest->address + nearest->size;
  if (fault.page + fault_page <= nearest->address) {
    finding.message += ", " + roughly(nearest->address - fault.page) + " before " + allocation;
  } else if (fault.page < end) {
    finding.message += (access == "read" ? " of " : " to ") + nearest->describe();
  } else {
    finding.message +=
        ", " + (fault.page - end < fault_page ? "just" : roughly(fault.page - end)) + " past " + allocation;
  }
  return finding;
}

std::optional<Finding> check_free(Address address, const Allocation& nearest) {
  if (address == nearest.address && !nearest.is_freed) return std::nullopt;
  std::string message = "double free of " + Allocation{.size = nearest.size}.describe();
  if (address != nearest.address) {
    const bool is_before = address < nearest.address;
    message = "invalid free, " +
              count_of_bytes(is_before ? nearest.address - address : address - nearest.address) +
              (is_before ? " before" : " after") + " the start of " + nearest.describe();
  }
  return Finding{"invalid-free", message, &nearest};
}

std::optional<Finding> check_range(Access access, Address start, std::uint64_t bytes,
                                   const Allocation& nearest) {
  const Address end = nearest.address + nearest.size;
  const bool is_inside = start >= nearest.address && start <= end && bytes <= end - start;
  if (is_inside && !nearest.is_freed) return std::nullopt;
  constexpr std::array names = {"copy from ", "copy from ", "copy to ", "fill of "};
  std::string message =
      std::string("invalid ") + names.at(static_cast<std::size_t>(access)) + nearest.describe();
  if (start < nearest.address) {
    message += ": it starts " + count_of_bytes(nearest.address - start) + " too early";
  } else if (!is_inside) {
    message += ": it ends " + count_of_bytes(start - end + bytes) + " too late";
  }
  return Finding{"invalid-copy", message, &nearest};
}

}  // namespace testbay::guard
