// Decides where a file is split while the run goes on, and so what goes into a batch.
//
// Tests of one file can depend on each other, so a file is split only if seconds of it are left. An idle
// Python worker takes the tail of another's piece. A batch cannot be taken back, so it is sized beforehand.
#pragma once

#include "schedule/queues.hpp"

namespace testbay {

class Splitter {
 public:
  Splitter(const Jobs& jobs, Queues& queues) : jobs_(jobs), queues_(queues) {}

  // Moves half of the longest piece that another slot has left into the thief's own. Returns whether it has.
  bool steal(SlotId thief, const std::function<bool(const Demand&)>& fits, double now);
  // Makes a batch that begins with the slot's own piece.
  Assignment take_batch(SlotWork& slot, double now);
  // A probe is a short batch that times a long piece without history. Once it has shown that the piece is
  // slow, the rest goes back to the backlog, where other slots can share it.
  void follow_probe(SlotWork& slot, double now, bool has_ended);

 private:
  bool needs_probe(const SlotWork& slot) const;
  Assignment take_probe(SlotWork& slot, double now);

  const Jobs& jobs_;
  Queues& queues_;
};

}  // namespace testbay
