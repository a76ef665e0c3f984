#include "schedule/splitter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "os/explain.hpp"

namespace testbay {
namespace {

constexpr double shortest_part = least_seconds_to_split / 2;
// History has the times of tests whose kernels the earlier ones had loaded. A thief has yet to load them.
constexpr double warmups_to_save = 2;
constexpr std::size_t first_batch = 8;
// Without history, a lane's first piece is probed if it has this many jobs. Later ones are taken to be as
// quick as that, unless they are long.
constexpr std::size_t least_to_probe_first = 8;
constexpr std::size_t least_to_probe = 101;
// A shorter time says more of the machine's load than of the tests.
constexpr double shortest_probe = 0.25;
constexpr double doubt_of_short_probe = 10;
constexpr double longest_batch = 30;

}  // namespace

bool Splitter::steal(SlotId thief, const std::function<bool(const Demand&)>& fits, double now) {
  SlotWork& slot = queues_.slot(thief);
  const Queue& queue = queues_[slot.queue];
  const double lanes_mean = queues_.mean_seconds(queue, now);
  const auto spare = [&](SlotId id) {
    const Piece& piece = queues_.slot(id).own;
    // Without history, a few jobs say too little of many, so the file must already have run for a while.
    const bool may_be_quick =
        piece.load.seconds < least_seconds_to_split && now < piece.began_at.value_or(now) + shortest_part;
    return piece.whole || may_be_quick || piece.jobs.empty() || !fits(piece.demand)
               ? 0
               : queues_.seconds_of_piece(queues_.slot(id), lanes_mean, now);
  };
  const SlotId longest = *std::ranges::max_element(queue.slots, {}, spare);
  if (spare(longest) < least_seconds_to_split) return false;
  Piece& piece = queues_.slot(longest).own;
  const bool is_running = queues_.slot(longest).phase == SlotPhase::running;
  const double mean = queues_.mean_seconds(queues_.slot(longest), lanes_mean, now);
  // Half of what it has left, counting the job that it is running.
  const double share = (spare(longest) + (is_running ? mean : 0)) / 2;
  auto tail = piece.jobs.end();
  double seconds = 0;
  while (tail != piece.jobs.begin()) {
    const auto& known = jobs_[*(tail - 1)].seconds;
    const double more = known ? *known + piece.overrun.each() : mean;
    if (seconds + more > share * 1.001 && !(tail == piece.jobs.end() && is_running)) break;
    seconds += more;
    --tail;
  }
  const double warmup = piece.load.unknown == 0 ? queues_.lane(queue.lane).needs.warmup : 0;
  if (seconds < std::max(shortest_part, warmups_to_save * warmup)) return false;
  explain([&] {
    return fmt::format("slot {} splits a file at {}: it is idle, and slot {} has about {:.1f}s of it left",
                       thief, jobs_[*tail].test.id, longest, spare(longest));
  });
  for (auto job = tail; job != piece.jobs.end(); ++job) {
    slot.own.push(jobs_[*job]);
    piece.load.remove(jobs_[*job]);
  }
  piece.jobs.erase_from(tail);
  slot.own.began_at = piece.began_at;
  slot.own.last_seconds = piece.last_seconds;
  slot.own.overrun = piece.overrun;
  return true;
}

bool Splitter::needs_probe(const SlotWork& slot) const {
  const Queue& queue = queues_[slot.queue];
  if (slot.own.whole || slot.own.seconds_each || queue.most_slots == 1 ||
      queue.shape.isolation == Isolation::test)
    return false;
  return slot.own.load.unknown >=
         (queues_.lane(queue.lane).pace.jobs_seen() == 0 ? least_to_probe_first : least_to_probe);
}

// The rest of the piece stays with the slot until `follow_probe` knows how long it will take.
Assignment Splitter::take_probe(SlotWork& slot, double now) {
  Piece& own = slot.own;
  const std::size_t size = std::min(first_batch, own.load.jobs / (2 * queues_[slot.queue].most_slots) + 1);
  while (own.head.size() < size) own.head.push_back(own.pop(jobs_));
  own.whole = true;
  slot.probing_since = now;
  return {Purpose::ordinary, WorkerNeed::any, own.head};
}

void Splitter::follow_probe(SlotWork& slot, double now, bool has_ended) {
  if (!slot.probing_since) return;
  Piece& own = slot.own;
  const double seconds =
      std::max(0.0, now - *slot.probing_since - queues_.lane(queues_[slot.queue].lane).needs.warmup);
  if (!has_ended && (slot.begun == 0 || seconds < shortest_probe)) return;
  own.seconds_each = seconds / static_cast<double>(std::max<std::size_t>(1, slot.begun));
  const double doubt = seconds < shortest_probe ? doubt_of_short_probe : 1;
  const bool is_slow = own.load.estimate(*own.seconds_each) >= doubt * least_seconds_to_split;
  if (!is_slow && !has_ended) return;
  explain([&] {
    return fmt::format("the tests from {} on take about {:.3f}s each, so their file {}",
                       jobs_[own.head[0]].test.id, own.seconds_each.value_or(0),
                       is_slow ? "may be split" : "runs again whole");
  });
  slot.probing_since.reset();
  // A head that did not get to its end has gone back to the queue.
  if (is_slow || slot.begun < own.head.size()) own.head.clear();
  own.whole = !is_slow;
  if (is_slow) queues_.give_back_piece(slot);
}

// Batches grow with what is known of the tests: from a few, to a share of what is left, to all of it if
// starting another process would take longer.
Assignment Splitter::take_batch(SlotWork& slot, double now) {
  if (needs_probe(slot)) return take_probe(slot, now);
  Queue& queue = queues_[slot.queue];
  const Pace& pace = queues_.lane(queue.lane).pace;
  const double mean = std::max(queues_.mean_seconds(queue, now), 1e-6);
  const double shares = 2.0 * queue.most_slots;
  double seconds =
      std::max(std::min(queue.load.estimate(mean) / shares, longest_batch), 4 * pace.cost_of_process());
  auto unknown = static_cast<std::size_t>(static_cast<double>(queue.load.unknown) / shares) + 1;
  unknown = pace.jobs_seen() == 0 ? std::min(unknown, first_batch) : std::max(unknown, 4 * pace.jobs_seen());
  if (queue.most_slots == 1) {
    seconds = std::numeric_limits<double>::infinity();
    unknown = queue.load.jobs;
  }

  // Later pieces must fit in the memory that the first was promised.
  const Demand promised = slot.own.demand;
  const PieceFilter filter{
      [&](const Demand& more) { return more.alone == promised.alone && more.bytes <= promised.bytes; },
      promised.bytes, promised.bytes, promised.bytes, queues_.critical_seconds()};
  const bool failures_first = slot.own.failed_before;
  Assignment batch;
  Load taken;
  const auto is_full = [&] { return taken.estimate(mean) >= seconds || taken.unknown >= unknown; };
  double seconds_taken = 0;  // by the best estimate for each piece
  for (;;) {
    const double each = slot.own.seconds_each.value_or(mean);
    std::ranges::copy(std::exchange(slot.own.head, {}), std::back_inserter(batch.repeated));
    batch.jobs.push_back(slot.own.pop(jobs_));
    taken.add(jobs_[batch.jobs.back()]);
    seconds_taken += jobs_[batch.jobs.back()].seconds.value_or(each);
    if (queue.shape.isolation == Isolation::test) break;
    if (!slot.own.jobs.empty()) {
      const bool pays =
          seconds_taken >= shortest_part && slot.own.load.estimate(each) >= least_seconds_to_split;
      if (is_full() && !slot.own.whole && pays) break;
      continue;
    }
    if (is_full() || queue.shape.isolation == Isolation::file || queue.backlog.empty()) break;
    // The program runs its tests in its own order, so what failed before gets a batch ahead of the rest.
    if (failures_first && !queue.backlog.first().failed_before) break;
    const auto next = queue.backlog.choose(filter);
    if (!next) break;
    slot.own = queue.backlog.take(*next);
    // A program runs a test once, so a batch has jobs of one round.
    if (jobs_[slot.own.jobs.front()].round != jobs_[batch.jobs[0]].round || needs_probe(slot)) break;
  }
  queues_.give_back_piece(slot);
  std::ranges::sort(batch.repeated);
  return batch;
}

}  // namespace testbay
