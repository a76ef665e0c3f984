// Takes what the slots report to the judge, the scheduler and the tally, and carries out the judge's rulings.
#pragma once

#include <set>
#include <utility>
#include <vector>

#include "run/kernel_index.hpp"
#include "run/listings.hpp"
#include "verdict/tool_proof.hpp"

namespace testbay {

class ReportHandler {
 public:
  ReportHandler(const SlotContext& context, const Lanes& lanes, const LaneControl::Holders& holders,
                LaneControl& control, Listings& listings, MemoryWatch& memory, Sparer& sparer,
                KernelIndex& kernels, Tally& tally, Publisher& publisher)
      : context_(context),
        jobs_(context.jobs),
        lanes_(lanes),
        scheduler_(holders.scheduler),
        pool_(holders.pool),
        judge_(holders.judge),
        control_(control),
        listings_(listings),
        memory_(memory),
        sparer_(sparer),
        kernels_(kernels),
        tally_(tally),
        publisher_(publisher) {}

  void take_reports();
  void take_rulings(HistoryAdvisor& history);
  // Whether an attempt has died of SIGTERM since the last call.
  bool take_termination() { return std::exchange(has_termination_, false); }
  // For devices that have stopped answering, and for work that no device has room for.
  void follow_devices();

 private:
  void handle(OpenSlot& open, report::Listed& listed);
  void handle(const OpenSlot& open, const report::StartFailed& failure);
  void handle(const OpenSlot& open, const report::ForkFailed& failure);
  void handle(const OpenSlot& open, const report::NarrowingFailed& failure);
  void handle(const OpenSlot& open, const report::Allocated& bytes);
  void handle(const OpenSlot& open, const report::Stuck& stuck);
  void handle(OpenSlot& open, const report::Began& began);
  void handle(const OpenSlot& open, const report::Provisional& passed);
  void handle(OpenSlot& open, Tried& tried);
  void handle(const OpenSlot& open, report::Returned& returned);
  void handle(const OpenSlot& open, const report::AssignmentDone& done);
  void handle(const OpenSlot& open, report::Problem& problem);
  void handle(const OpenSlot& open, const said::Stop& stop);
  void handle(const OpenSlot& open, report::Unclaimed& found);
  void handle(const OpenSlot& open, const report::Suppressed& some);
  void handle(const OpenSlot& open, const report::LaunchedNearby& nearby);
  void handle(OpenSlot& open, const report::ToolClosed& closed);

  void count_attempt(OpenSlot& open, Tried& tried);
  void publish_command(JobId job, const Sequence& earlier);
  void retire_device(std::size_t device);

  const SlotContext& context_;
  const Jobs& jobs_;
  const Lanes& lanes_;
  Scheduler& scheduler_;
  SlotPool& pool_;
  Judge& judge_;
  LaneControl& control_;
  Listings& listings_;
  MemoryWatch& memory_;
  Sparer& sparer_;
  KernelIndex& kernels_;
  Tally& tally_;
  Publisher& publisher_;
  ToolProof proof_;
  std::set<std::size_t> retired_devices_;
  std::vector<bool> has_command_;  // by job number
  bool has_termination_ = false;
};

}  // namespace testbay
