#include "devices/nvidia.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "devices/nvml.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

std::vector<NvidiaCard> find_cards(const Environment& environment) {
  if (const auto nvml = Nvml::open()) return nvml->cards();
  const auto control = fs::path(lookup(environment, "TESTBAY_SYSROOT").value_or("/")) / "dev/nvidiactl";
  std::error_code ignored;
  if (!fs::exists(control, ignored)) return {};
  throw SetupError(control.string() + " exists, but the driver's libnvidia-ml.so.1 cannot be loaded; " +
                   "in a container, add `utility` to NVIDIA_DRIVER_CAPABILITIES");
}

// The usual ways to say "no more devices". CUDA ends the list at any entry that it does not know.
bool ends_mask(const std::string& entry) {
  const auto word = lower(entry);
  return word.starts_with('-') || word == "none" || word == "void" || word == "nodevfiles";
}

std::vector<std::size_t> resolve_mask(const std::string& mask, const std::vector<NvidiaCard>& cards) {
  std::vector<std::size_t> chosen;
  for (const auto& entry : split_list(mask)) {
    if (ends_mask(entry)) break;
    const auto named = [&](const NvidiaCard& card) {
      return to_number<int>(entry) == card.device.index ||
             (entry.starts_with("GPU-") && card.device.id.starts_with(entry));
    };
    const auto matches = std::ranges::count_if(cards, named);
    if (matches != 1) {
      throw SetupError(fmt::format("CUDA_VISIBLE_DEVICES={} names '{}', which is {}; this machine has {}",
                                   mask, entry, matches == 0 ? "not there" : "ambiguous",
                                   plural(cards.size(), "NVIDIA GPU")));
    }
    const auto index = static_cast<std::size_t>(std::ranges::find_if(cards, named) - cards.begin());
    if (std::ranges::count(chosen, index) == 0) chosen.push_back(index);
  }
  return chosen;
}

}  // namespace

Inventory discover_nvidia(const Environment& environment) {
  const auto cards = find_cards(environment);
  const auto mask = lookup(environment, "CUDA_VISIBLE_DEVICES");
  std::vector<std::size_t> visible;
  if (mask) visible = resolve_mask(*mask, cards);
  for (std::size_t i = 0; !mask && i < cards.size(); ++i) visible.push_back(i);

  Inventory inventory;
  for (const auto i : visible) {
    if (cards[i].fault.empty()) inventory.usable.push_back(cards[i].device);
  }
  for (std::size_t i = 0; i < cards.size(); ++i) {
    const auto& [device, fault] = cards[i];
    if (std::ranges::count(visible, i) == 0) {
      inventory.hidden.push_back({device, "hidden by CUDA_VISIBLE_DEVICES=" + mask.value_or("")});
    } else if (!fault.empty()) {
      if (mask || inventory.usable.empty()) throw SetupError(describe(device) + " does not answer: " + fault);
      inventory.hidden.push_back({device, "does not answer: " + fault});
    }
  }
  return inventory;
}

}  // namespace testbay
