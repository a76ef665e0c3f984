#include "verdict/death.hpp"

#include <algorithm>

#include "text/strings.hpp"

namespace testbay {

Death::Kind kind_of_death(const std::optional<ProcessEnd>& program) {
  if (!program) return Death::Kind::tool_ended;
  return program->how == ProcessEnd::How::exited ? Death::Kind::exited : Death::Kind::killed;
}

DeathVerdict classify_death(Death death) {
  if (death.cause == StopCause::timeout) return {Outcome::timeout, std::move(death.account)};
  if (death.cause) return {Outcome::not_run, std::string(was_running_message)};
  switch (death.kind) {
    // Even with status 0: the rest of the test has not run.
    case Death::Kind::exited:
      return {Outcome::crashed, "exited early: " + death.account + " during the test"};
    case Death::Kind::tool_ended: return {Outcome::error, death.account + " during the test"};
    case Death::Kind::wrong_launch: return {Outcome::error, std::move(death.account)};
    case Death::Kind::killed: break;
  }
  return {Outcome::crashed, std::move(death.account)};
}

bool was_terminated(Outcome outcome, std::string_view message) {
  return fails_run(outcome) && contains_any(message, {"SIGTERM", "status 143"});
}

bool was_never_judged(const Result& result) {
  const auto is_from_outside = [](const auto& failure) {
    const auto line = first_line(failure.message);
    const bool lost_its_tool = failure.outcome == Outcome::error && line.ends_with(" during the test");
    return (failure.outcome == Outcome::crashed || failure.outcome == Outcome::error) &&
           (starts_with_any(line, {"never started", "has no verdict", "not proven clean"}) ||
            contains_any(line, {"killed by SIGKILL", "was lost"}) || lost_its_tool);
  };
  const auto is_own = [&](const Attempt& attempt) {
    return fails_run(attempt.outcome) && !is_from_outside(attempt);
  };
  const bool is_flaky =
      result.outcome == Outcome::flaky && std::ranges::any_of(result.attempts, is_from_outside);
  return (is_flaky || is_from_outside(result)) && std::ranges::none_of(result.attempts, is_own);
}

}  // namespace testbay
