// Makes one result of the rounds in which --repeat runs a job. No process, no clock.
#pragma once

#include <vector>

#include "model/result.hpp"

namespace testbay {

class Rounds {
 public:
  void add(Result round);
  unsigned ended() const { return ended_; }
  // Whether a round has failed, and was not tolerated.
  bool has_failed() const { return has_failed_; }
  Result take_result();

 private:
  unsigned ended_ = 0;
  Repeats counts_;
  bool has_failed_ = false;
  Result telling_;  // the round that says the most
  std::vector<Attempt> attempts_;
};

}  // namespace testbay
