#include "schedule/backlog.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

namespace testbay {
namespace {

// How far down an index to look for a piece that fits.
constexpr int look_ahead = 8;

bool has_same_needs(const Piece& piece, const Job& job, const Cuts& cuts) {
  const auto [less, more] = std::minmax(piece.demand.bytes, job.demand.bytes);
  return (more <= cuts.large || more - less <= more / 8) && piece.demand.alone == job.demand.alone;
}

void cut_file(const Jobs& all, std::span<const JobId> file, const Cuts& cuts, std::vector<Piece>& pieces) {
  const bool whole = all[file[0]].shape->isolation == Isolation::file ||
                     std::ranges::any_of(file, [&](JobId job) { return all[job].needs_order; });
  pieces.emplace_back().whole = whole;
  Load rest;
  for (const JobId job : file) rest.add(all[job]);
  for (const JobId job : file) {
    const Piece& piece = pieces.back();
    const bool is_too_long = piece.load.seconds + all[job].seconds.value_or(0) > cuts.longest &&
                             std::min(piece.load.seconds, rest.seconds) >= least_seconds_to_split;
    const bool cut = cuts.allowed && !whole && !piece.jobs.empty() &&
                     (is_too_long || !has_same_needs(piece, all[job], cuts));
    rest.remove(all[job]);
    (cut ? pieces.emplace_back() : pieces.back()).push(all[job]);
  }
}

}  // namespace

std::vector<Piece> cut_into_pieces(const Jobs& all, const std::vector<JobId>& jobs, const Cuts& cuts) {
  std::vector<Piece> pieces;
  for (auto start = jobs.begin(); start != jobs.end();) {
    const JobId file = all[*start].first_of_file;
    const auto end =
        std::find_if(start, jobs.end(), [&](JobId job) { return all[job].first_of_file != file; });
    cut_file(all, {start, end}, cuts, pieces);
    start = end;
  }
  return pieces;
}

void Backlog::add(std::vector<Piece> pieces) {
  Load all;
  for (const Piece& piece : pieces) {
    all.jobs += piece.load.jobs - piece.load.unknown;
    all.seconds += piece.load.seconds;
  }
  const double mean = all.seconds / static_cast<double>(std::max<std::size_t>(all.jobs, 1));
  lowest_ -= std::ssize(pieces);
  Id id = lowest_;
  std::vector<std::pair<Urgency, Entry*>> urgencies;
  std::vector<std::pair<Size, Entry*>> sizes;
  for (Piece& piece : pieces) {
    // Exclusive work is cheapest at the start, when no device has to be emptied for it.
    const int rank = (piece.failed_before ? 0 : 2) + (piece.demand.alone ? 0 : 1);
    // In whole tenths, so that noise does not shuffle quick files from run to run.
    const double seconds = std::floor(piece.load.estimate(mean) * 10) / 10;
    const auto bytes = piece.demand.alone ? std::numeric_limits<std::uint64_t>::max() : piece.demand.bytes;
    Entry& entry = pieces_.emplace(id, Entry{std::move(piece), {}, {}}).first->second;
    urgencies.emplace_back(Urgency{rank, -seconds, id}, &entry);
    sizes.emplace_back(Size{bytes, seconds, id++}, &entry);
  }
  // In order, so that neighbours in an index are neighbours in memory. A large run is bound by the cache.
  std::ranges::sort(urgencies);
  std::ranges::sort(sizes);
  for (const auto& [key, entry] : urgencies)
    entry->urgency = by_urgency_.emplace_hint(by_urgency_.end(), key, &entry->piece);
  for (const auto& [key, entry] : sizes)
    entry->size = by_size_.emplace_hint(by_size_.end(), key, &entry->piece);
}

bool Backlog::is_urgent(const Piece& piece, double critical) {
  return piece.failed_before || piece.demand.alone ||
         (piece.load.seconds > 0 && piece.load.seconds >= critical);
}

std::optional<Backlog::Id> Backlog::largest_within(std::uint64_t bytes, const PieceFilter& filter) const {
  auto next = by_size_.upper_bound({bytes, std::numeric_limits<double>::infinity(), 0});
  for (int looked = 0; looked < look_ahead && next != by_size_.begin(); ++looked) {
    if (filter.fits((--next)->second->demand)) return std::get<2>(next->first);
  }
  return std::nullopt;
}

std::optional<Backlog::Id> Backlog::choose(const PieceFilter& filter) const {
  if (empty()) return std::nullopt;
  std::optional<Id> longest;
  auto next = by_urgency_.begin();
  for (int looked = 0; looked < look_ahead && next != by_urgency_.end() && !longest; ++looked, ++next) {
    const Piece& piece = *next->second;
    if (!filter.fits(piece.demand)) continue;
    if (is_urgent(piece, filter.critical)) return std::get<2>(next->first);
    if (piece.demand.bytes <= std::max(filter.preferred, filter.large)) longest = std::get<2>(next->first);
  }
  // Large pieces go first, while there are small ones to fill the gaps beside them.
  const auto large = largest_within(filter.preferred, filter);
  if (large && pieces_.at(*large).piece.demand.bytes > filter.large) return large;
  if (longest) return longest;
  if (large) return large;
  if (const auto any = largest_within(filter.room, filter)) return any;
  for (const Id id : {std::get<2>(by_urgency_.begin()->first), std::get<2>(by_size_.begin()->first)}) {
    if (filter.fits(pieces_.at(id).piece.demand)) return id;
  }
  return std::nullopt;
}

Piece Backlog::take(Id id) {
  Entry entry = std::move(pieces_.extract(id).mapped());
  by_urgency_.erase(entry.urgency);
  by_size_.erase(entry.size);
  return std::move(entry.piece);
}

std::vector<Piece> Backlog::take_all() {
  std::vector<Piece> pieces;
  while (!empty()) pieces.push_back(take(std::get<2>(by_urgency_.begin()->first)));
  return pieces;
}

}  // namespace testbay
