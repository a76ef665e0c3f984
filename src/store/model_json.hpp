// The model as JSON. The journal and the JSON report write results the same way.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "model/event.hpp"

namespace testbay {

using Json = nlohmann::ordered_json;

void to_json(Json& json, const Frame& frame);
void from_json(const Json& json, Frame& frame);
void to_json(Json& json, const Finding& finding);
void from_json(const Json& json, Finding& finding);
void to_json(Json& json, const RankResult& rank);
void from_json(const Json& json, RankResult& rank);
void to_json(Json& json, const Attempt& attempt);
void from_json(const Json& json, Attempt& attempt);
void to_json(Json& json, const LaneKey& lane);
void from_json(const Json& json, LaneKey& lane);
void to_json(Json& json, const Result& result);
void from_json(const Json& json, Result& result);
void to_json(Json& json, const event::Span& span);
event::Span span_from(const Json& json);
void to_json(Json& json, const Device& device);
void from_json(const Json& json, Device& device);
void to_json(Json& json, const Shard& shard);
void to_json(Json& json, const Reproduction& command);
void from_json(const Json& json, Reproduction& command);
void to_json(Json& json, const Remainder& remainder);
void from_json(const Json& json, Remainder& remainder);

// On one line, with any bytes that are not UTF-8 replaced.
std::string dump(const Json& json);

}  // namespace testbay
