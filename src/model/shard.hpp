// A run's tests can be divided between machines, each of which runs one shard.
#pragma once

#include <cstdint>
#include <string>

namespace testbay {

constexpr unsigned most_shards = 10'000;

struct Shard {
  unsigned index = 1;  // from 1
  unsigned count = 1;

  std::string label() const { return std::to_string(index) + "/" + std::to_string(count); }
};

// How a lane's tests were divided. The shards of one run must all agree on it.
struct Division {
  std::uint64_t tests = 0;   // in all the shards together
  std::uint64_t digest = 0;  // of each test's id and shard, added up so that their order does not matter
  bool required = false;     // its suite must run a test, in whichever shard
  bool operator==(const Division&) const = default;
};

}  // namespace testbay
