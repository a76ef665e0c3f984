#include "verdict/rules.hpp"

#include <algorithm>
#include <optional>

#include "text/strings.hpp"

namespace testbay {
namespace {

using Attempts = std::vector<Attempt>;

bool failed(const Attempt& attempt) { return fails_run(attempt.outcome); }
bool was_alone(const Attempt& attempt) { return attempt.position == 0; }
bool failed_alone(const Attempt& attempt) { return failed(attempt) && was_alone(attempt); }
// A test that skips itself for want of its predecessors has not thereby passed. A pass after arbitrary other
// tests does not say what the test needs, so it only earns the test a proper trial.
bool is_no_evidence(const Attempt& attempt) {
  if (attempt.purpose == Purpose::elsewhere) return !failed(attempt);
  return attempt.outcome == Outcome::skipped && attempt.purpose != Purpose::in_order;
}
bool has_findings(const Attempt& attempt) { return attempt.outcome == Outcome::findings; }

Result result_of(const Attempt& attempt) {
  Result result;
  result.adopt(attempt);
  return result;
}

Result result_with_note(const Attempt& attempt, const std::string& note) {
  Result result = result_of(attempt);
  result.message = result.message.empty() ? note : note + '\n' + result.message;
  return result;
}

void append_line(std::string& message, const std::string& line) {
  message += (message.empty() ? "" : "\n") + line;
}

class Rules {
 public:
  Rules(const Attempts& attempts, const Circumstances& circumstances)
      : attempts_(attempts), known_(circumstances) {}

  Step decide() const {
    if (std::ranges::any_of(attempts_, &Attempt::crowded_out)) {
      if (const auto step = after_crowding()) return *step;
    }
    if (std::ranges::any_of(attempts_, failed) && std::ranges::any_of(attempts_, is_no_evidence))
      return without(is_no_evidence);
    if (std::ranges::any_of(attempts_, has_findings)) return after_findings();
    if (std::ranges::none_of(attempts_, failed)) return after_no_failure();
    return std::ranges::all_of(attempts_, failed) ? after_failures() : after_both();
  }

 private:
  bool can_try(Purpose purpose) const {
    return !known_.refused.contains(purpose) &&
           std::ranges::count(attempts_, purpose, &Attempt::purpose) == 0;
  }

  // Decides on the other attempts, and does not try these again.
  template <class Unwanted>
  Step without(const Unwanted& unwanted) const {
    Attempts rest;
    Circumstances known = known_;
    for (const auto& attempt : attempts_) {
      if (unwanted(attempt)) {
        known.refused.insert(attempt.purpose);
      } else {
        rest.push_back(attempt);
      }
    }
    return Rules(rest, known).decide();
  }

  // Running out of memory beside others says nothing of the test until it has had the device to itself.
  std::optional<Step> after_crowding() const {
    if (std::ranges::all_of(attempts_, &Attempt::crowded_out)) {
      return can_try(Purpose::exclusive) ? std::optional<Step>(step::Try{Purpose::exclusive}) : std::nullopt;
    }
    Step next = without([](const Attempt& attempt) { return attempt.crowded_out; });
    if (auto* settled = std::get_if<step::Settle>(&next);
        settled != nullptr && settled->result.outcome == Outcome::passed) {
      settled->result.message = "ran out of GPU memory beside other tests, and passed when run again";
    }
    return next;
  }

  // A finding stands whether or not it recurs. More attempts only say more about it.
  Step after_findings() const {
    if (known_.wants_trace && can_try(Purpose::traced)) return step::Try{Purpose::traced};
    if (std::ranges::none_of(attempts_, was_alone) && can_try(Purpose::alone))
      return step::Try{Purpose::alone};
    const auto& last = *std::find_if(attempts_.rbegin(), attempts_.rend(), has_findings);
    Result result = result_of(last);
    result.confirmed =
        std::ranges::any_of(attempts_, [](const Attempt& a) { return has_findings(a) && was_alone(a); });
    for (const auto& attempt : attempts_) {
      for (const auto& finding : attempt.findings) {
        if (std::ranges::count(result.findings, finding.key(), &Finding::key) == 0)
          result.findings.push_back(finding);
      }
    }
    // A traced attempt has seen the same fault, and knows its kernel.
    if (last.purpose == Purpose::traced)
      std::erase_if(result.findings, [](const Finding& f) { return f.lacks_places && f.kernel.empty(); });
    return step::Settle{std::move(result)};
  }

  Step after_no_failure() const {
    const Attempt& last = attempts_.back();
    if (known_.owes_replay && attempts_.size() == 1 && last.outcome != Outcome::skipped)
      return before_replay();
    if (!known_.split_from_file || attempts_[0].outcome != Outcome::skipped)
      return step::Settle{result_of(last)};
    if (can_try(Purpose::in_order)) return step::Try{Purpose::in_order};
    if (last.purpose == Purpose::in_order && last.outcome == Outcome::skipped)
      return step::Settle{result_of(last)};
    if (last.purpose == Purpose::in_order)
      return step::Settle{result_with_note(last, "runs only after the tests before it in its file"),
                          Lesson::file_needs_order};
    Result result = result_of(last);
    result.message +=
        (result.message.empty() ? "" : " ") + std::string("(without the tests before it in its file)");
    result.confirmed = false;
    return step::Settle{std::move(result)};
  }

  // The test may have passed only because the tests that made it fail did not run before it.
  Step before_replay() const {
    if (can_try(Purpose::replay)) return step::Try{Purpose::replay};
    Result result = result_of(attempts_[0]);
    result.outcome = known_.is_stopped ? Outcome::not_run : Outcome::error;
    result.message = "passed, but could not be run again after the tests that it had failed after";
    return step::Settle{std::move(result)};
  }

  Step after_failures() const {
    const bool timed_out = attempts_.front().outcome == Outcome::timeout;  // too dear to repeat without cause
    // After a failure, a spoiled worker is likelier than anything else, and quicker to show.
    const bool misses_order = known_.split_from_file && known_.file_needs_order;
    const bool suspects_worker =
        known_.follows_failure && !misses_order && !timed_out && attempts_.size() == 1;
    if (suspects_worker && !attempts_[0].forked && can_try(Purpose::alone)) return step::Try{Purpose::alone};
    const bool may_need_order = known_.split_from_file && known_.stands_alone.empty();
    if (!timed_out && may_need_order && can_try(Purpose::in_order)) return step::Try{Purpose::in_order};
    if (all_failures_forked(attempts_) && can_try(Purpose::fresh)) return step::Try{Purpose::fresh};
    const auto alone = std::ranges::find_if(attempts_, was_alone);
    if (!timed_out && alone == attempts_.end()) {
      if (can_try(Purpose::alone)) return step::Try{Purpose::alone};
      if (known_.may_look_elsewhere && can_try(Purpose::elsewhere)) return step::Try{Purpose::elsewhere};
    }
    if (attempts_.size() <= known_.retries && !known_.refused.contains(Purpose::retry))
      return step::Try{Purpose::retry};

    // A test that was split from its file can fail alone for want of its predecessors, so the failure after
    // them is the real one.
    auto clearest = std::ranges::find(attempts_, Purpose::in_order, &Attempt::purpose);
    const bool ran_in_order = clearest != attempts_.end();
    if (!ran_in_order) clearest = alone;
    Result result = result_of(clearest == attempts_.end() ? attempts_.front() : *clearest);
    result.confirmed = alone != attempts_.end() && !alone->crowded_out;
    if (known_.split_from_file && !ran_in_order && !known_.stands_alone.empty()) {
      append_line(result.message, "It was not run again after the tests before it in its file, since " +
                                      known_.stands_alone + ".");
    }
    return step::Settle{std::move(result)};
  }

  // A pass can excuse failures that the runner itself caused, by splitting a file, forking or sharing a
  // process. One failure and one pass could be chance, so the failure has to show twice, once of them alone.
  Step after_both() const {
    const auto failures = static_cast<std::size_t>(std::ranges::count_if(attempts_, failed));
    const Attempt& pass = *std::ranges::find_if_not(attempts_, failed);
    if (known_.usually_apart && std::ranges::none_of(attempts_, failed_alone))
      return after_sharing(pass, failures);
    const bool forked = all_failures_forked(attempts_);
    const bool by_order = pass.purpose == Purpose::in_order && !was_alone(pass);
    const bool by_fork = forked && !pass.forked;
    if (failures + 1 != attempts_.size() || (!by_order && !by_fork)) return step::Unexplained{};

    const bool shown = failures >= 2 && std::ranges::any_of(attempts_, failed_alone);
    if (by_order && (shown || known_.file_needs_order)) {
      return step::Settle{result_with_note(pass, "passes only after the tests before it in its file"),
                          Lesson::file_needs_order};
    }
    if (by_fork && (shown || known_.forks_unsafe)) {
      return step::Settle{result_with_note(pass, "passes only in a worker that was not forked"),
                          Lesson::forks_unsafe};
    }
    const Purpose again = forked ? Purpose::forked : Purpose::alone;
    return can_try(again) ? Step(step::Try{again}) : step::Unexplained{};
  }

  Step after_sharing(const Attempt& pass, std::size_t failures) const {
    if (failures + 1 != attempts_.size()) return step::Unexplained{};
    if (failures >= 2 || known_.worker_spoils) {
      return step::Settle{
          result_with_note(pass, "passes only in a process of its own, which is how CTest runs it"),
          Lesson::needs_own_process};
    }
    return can_try(Purpose::replay) ? Step(step::Try{Purpose::replay}) : step::Unexplained{};
  }

  const Attempts& attempts_;
  const Circumstances& known_;
};

}  // namespace

Step next_step(const Attempts& attempts, const Circumstances& circumstances) {
  return Rules(attempts, circumstances).decide();
}

Result settle_excused(const Attempts& attempts, const std::string& culprit) {
  const auto is_pass = [](const Attempt& attempt) { return !failed(attempt) && !is_no_evidence(attempt); };
  Result result = result_with_note(*std::ranges::find_if(attempts, is_pass),
                                   "failed at first in a worker that had run " + culprit + ", which fails");
  result.excused_by = culprit;
  return result;
}

Result settle_cut_short(const Attempts& attempts) {
  Result result = result_of(*std::ranges::find_if(attempts, failed));
  result.message += "\nIt passed when run again, but the search for the cause was cut short.";
  result.confirmed = false;
  return result;
}

Result settle_flaky(const Attempts& attempts) {
  const Attempt& failure = *std::ranges::find_if(attempts, failed);
  Result result = result_with_note(
      failure, was_alone(failure) ? "failed, then passed when run again"
                                  : "failed after other tests in its worker, then passed when run again");
  result.outcome = Outcome::flaky;
  return result;
}

Result settle_unsearched(const Attempts& attempts) {
  Result result = settle_flaky(attempts);
  append_line(result.message, "`--confirm full` would look for an earlier test that makes it fail.");
  result.confirmed = false;
  return result;
}

Result settle_order_dependent(const Attempts& attempts, const std::string& id,
                              std::vector<std::string> culprits) {
  constexpr std::size_t most_named = 3;
  const auto named = culprits.size() <= most_named ? join(culprits, " and ")
                                                   : plural(culprits.size(), "test") + ", from " +
                                                         culprits.front() + " to " + culprits.back();
  Result result =
      result_with_note(*std::ranges::find_if(attempts, failed),
                       culprits == std::vector{id} ? "passes once, and fails when run again in one process"
                                                   : "passes alone, and fails after " + named);
  result.outcome = Outcome::order_dependent;
  result.culprits = std::move(culprits);
  return result;
}

bool all_failures_forked(const Attempts& attempts) {
  return std::ranges::all_of(attempts,
                             [](const Attempt& attempt) { return attempt.forked || !failed(attempt); });
}

}  // namespace testbay
