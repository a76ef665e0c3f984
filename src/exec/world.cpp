#include "exec/world.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "launchers/rank_identity.hpp"
#include "launchers/rank_shim.hpp"
#include "os/event_loop.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Beyond the grace, for a launcher to hear that its ranks have gone.
constexpr double launcher_slack = 2;

bool ended_badly(const World::Rank& rank) {
  return rank.ended && !rank.ended->was_stopped &&
         !(rank.ended->program && rank.ended->program->exited_with(0));
}

}  // namespace

World::World(const WorldSetup& setup, fs::path folder, const Capture& log)
    : setup_(setup), folder_(std::move(folder)), refusals_(folder_ / rank_file::refusals) {
  write_file(folder_ / rank_file::refusals, "");
  for (unsigned number = 0; number < size(); ++number) {
    const auto own = scratch_of(number);
    for (const auto name : {rank_file::events, rank_file::output, rank_file::progress})
      write_file(own / name, "");
    ranks_.push_back({{}, {}, log.of_rank(number)});
    files_.push_back({Tail(own / rank_file::events), Tail(own / rank_file::output)});
  }
}

World::~World() { remove_folder(folder_); }

Command World::launch(const std::vector<Command>& commands) {
  const Launcher& launcher = setup_.launcher;
  RankOrders orders{setup_.ranks,
                    launcher.variables(),
                    launcher.local_rank_variable(),
                    launcher.mpi(),
                    launcher.visible_gpus(),
                    host_name(),
                    setup_.grace,
                    setup_.under_parent_tool,
                    {},
                    {},
                    setup_.machine.mask_form};
  for (const Command& command : commands) {
    // As changes, since a launcher adds variables of its own, and may not pass ours on to another machine.
    auto changes = changes_between(setup_.inherited, command.environment);
    std::erase_if(changes, [&](const EnvChange& change) { return launcher.sets(change.name); });
    changes.push_back({"TESTBAY_RANKS", EnvChange::Action::set, std::to_string(size())});
    orders.commands.push_back({command.argv, command.folder, std::move(changes)});
  }
  for (unsigned local_rank = 0; local_rank < size() && !setup_.lease.empty(); ++local_rank)
    orders.gpus.push_back(pick_gpus(setup_.lease, setup_.machine, orders, local_rank, setup_.environment));
  write_file(folder_ / rank_file::orders, encode_orders(orders));
  return launcher.wrap(
      {{own_program(), std::string(rank_shim_argument), folder_}, setup_.environment, commands.at(0).folder},
      setup_.ranks);
}

void World::follow() {
  for (unsigned number = 0; number < size(); ++number) {
    files_[number].events.read([&](std::string_view bytes) {
      files_[number].lines.feed(bytes, [&](std::string_view line) {
        if (auto event = decode_rank_event(line)) take(number, std::move(*event));
      });
    });
  }
  refusals_.read([&](std::string_view bytes) {
    if (refusal_.empty()) refusal_ = first_line(bytes);
  });
  if (std::ranges::any_of(ranks_, ended_badly)) stop_soon();
  const bool all_have_ended =
      std::ranges::all_of(ranks_, [](const Rank& rank) { return rank.ended.has_value(); });
  if (!refusal_.empty() || (stop_at_ && (all_have_ended || now() >= *stop_at_))) stop();
}

void World::take(unsigned number, RankEvent event) {
  Rank& rank = ranks_[number];
  if (auto* ended = std::get_if<RankEnded>(&event)) {
    rank.ended = *ended;
  } else if (rank.began) {
    refusal_ = fmt::format("the launcher has started rank {} twice", number);
  } else {
    rank.began = std::get<RankBegan>(std::move(event));
    if (setup_.ranks.need_gpus && !setup_.ranks.share_gpus) check_gpus_apart(number);
  }
}

void World::check_gpus_apart(unsigned number) {
  const RankBegan own = ranks_[number].began.value_or(RankBegan{});
  const auto sharing = ranks_where([&](const Rank& other) {
    return other.began && other.began->host == own.host &&
           std::ranges::find_first_of(own.devices, other.began->devices) != own.devices.end();
  });
  if (sharing.size() < 2) return;
  refusal_ = "the launcher has left " + numbered("rank", sharing) + " one GPU between them on " + own.host +
             "; ask it for more, or pass --share-gpus";
}

void World::read_output(unsigned rank, const ByteSink& sink) {
  files_[rank].output.read(sink);
  files_[rank].output.release();
}

void World::stop() {
  if (stopped_at_) return;
  stopped_at_ = now();
  std::error_code ignored;
  fs::remove(folder_ / rank_file::orders, ignored);
}

void World::stop_soon() {
  if (!stop_at_) stop_at_ = now() + setup_.grace;
}

bool World::is_overdue() const { return stopped_at_ && now() > *stopped_at_ + setup_.grace + launcher_slack; }

std::vector<unsigned> World::ranks_where(const std::function<bool(const Rank&)>& holds) const {
  std::vector<unsigned> numbers;
  for (unsigned number = 0; number < size(); ++number) {
    if (holds(ranks_[number])) numbers.push_back(number);
  }
  return numbers;
}

std::optional<unsigned> World::first_to_end(bool badly) const {
  const auto ended =
      ranks_where([&](const Rank& rank) { return badly ? ended_badly(rank) : rank.ended_by_itself(); });
  if (ended.empty()) return std::nullopt;
  return std::ranges::min(ended, {},
                          [&](unsigned number) { return ranks_[number].ended.value_or(RankEnded{}).at; });
}

std::optional<ProcessEnd> World::first_bad_end() const {
  const auto first = first_to_end(true);
  if (!first) return std::nullopt;
  const RankEnded ended = ranks_[*first].ended.value_or(RankEnded{});
  return ended.program.value_or(ended.outermost);
}

std::string World::describe_end(const std::string& how_launcher_ended) const {
  if (!refusal_.empty()) return refusal_;
  const auto absent = ranks_where([](const Rank& rank) { return !rank.began; });
  auto launcher = launcher_name() + " " + how_launcher_ended;
  if (absent.size() == size()) return launcher + ", and had started no rank";
  if (!absent.empty() && !first_bad_end())
    return fmt::format("{}, and had started only {} of {} ranks", launcher, size() - absent.size(), size());
  const auto first = first_bad_end() ? first_to_end(true) : first_to_end(false);
  if (!first) return launcher;
  return fmt::format("rank {} {}", *first, first_bad_end().value_or(ProcessEnd{}).describe());
}

std::string World::last_output() const {
  const auto first = first_bad_end() ? first_to_end(true) : first_to_end(false);
  return abridge(trim(ranks_[first.value_or(0)].log.recent()), 6000);
}

}  // namespace testbay
