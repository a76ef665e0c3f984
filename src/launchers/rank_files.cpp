#include "launchers/rank_files.hpp"

#include <nlohmann/json.hpp>

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by their arguments' namespace
template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& into, const std::optional<Value>& value) { into = value ? json(*value) : json(); }
  static void from_json(const json& from, std::optional<Value>& value) {
    value = from.is_null() ? std::nullopt : std::optional(from.get<Value>());
  }
};

namespace testbay {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ranks, count, gpus, share_gpus, remote, need_gpus)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankVariables, rank, local_rank, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EnvChange, name, action, value, separator)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Invocation, argv, folder, env)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankGpus, ids, env)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankOrders, ranks, variables, local_rank_variable, mpi, visible_gpus, host,
                                   grace, under_parent_tool, commands, gpus, mask_form)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProcessEnd, how, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankBegan, host, devices)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankEnded, program, outermost, was_stopped, at)
// NOLINTEND(misc-use-internal-linkage)

// As CBOR, since an argument need not be UTF-8.
std::string encode_orders(const RankOrders& orders) {
  std::string bytes;
  nlohmann::json::to_cbor(orders, bytes);
  return bytes;
}

RankOrders decode_orders(std::string_view text) { return nlohmann::json::from_cbor(text).get<RankOrders>(); }

std::string encode_rank_event(const RankEvent& event) {
  const auto json = std::visit([](const auto& what) { return nlohmann::json(what); }, event);
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

std::optional<RankEvent> decode_rank_event(std::string_view line) {
  try {
    const auto json = nlohmann::json::parse(line);
    return json.contains("host") ? RankEvent(json.get<RankBegan>()) : RankEvent(json.get<RankEnded>());
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace testbay
