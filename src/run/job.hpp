// A job, and an order to run some.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "model/result.hpp"
#include "model/suite.hpp"

namespace testbay {

struct Job {
  JobId id = 0;
  LaneId lane = 0;
  JobId first_of_file = 0;  // names its file; a file's jobs are numbered in order
  Isolation isolation = Isolation::reuse;
  Test test;
};

// By id. A deque, so that references stay good while it grows.
using Jobs = std::deque<Job>;

// Jobs for one worker, in order.
struct Order {
  Purpose purpose = Purpose::ordinary;
  // The worker that it needs: `ordinary` for any, `alone` for a clean one, `fresh`, `forked` or `traced`.
  Purpose worker = Purpose::ordinary;
  std::vector<JobId> jobs;
  unsigned trial = 0;  // the judge's number for it; 0 if it is not a trial
};

}  // namespace testbay
