#include "jobs/job_table.hpp"

#include <gtest/gtest.h>

#include "text/strings.hpp"

namespace testbay {
namespace {

class JobTableTest : public testing::Test {
 protected:
  JobTableTest() {
    plan_.stages.resize(2);
    Lane& lane = lanes_.emplace_back();
    lane.stage = 1;
    lane.key.suite = "suite";
  }

  Remainder::OfLane& rerun() {
    auto remainder = std::make_shared<Remainder>();
    plan_.options.rerun_of = "earlier";
    plan_.options.remainder = remainder;
    return remainder->lanes[lanes_[0].key];
  }

  AddedJobs list(const std::vector<std::string>& ids) {
    LaneListing listing;
    for (const std::string& id : ids) {
      listing.tests.emplace_back().id = id;
      listing.tests.back().file = cut(id, "::").first;
    }
    table_ = std::make_unique<JobTable>(plan_, lanes_, advisor_);
    return table_->add_listing(std::move(listing));
  }

  template <class Member>
  Sequence of_each(Member member) const {
    Sequence values;
    for (const Job& job : table_->jobs()) values.push_back(job.*member);
    return values;
  }

  Plan plan_;
  Lanes lanes_;
  History history_;
  HistoryAdvisor advisor_{plan_, lanes_, history_};
  std::unique_ptr<JobTable> table_;
};

TEST_F(JobTableTest, GroupsJobsByFileAndByFunction) {
  list({"a.py::f[1]", "a.py::f[x::y]", "a.py::g", "a[0].py::f[1]", "a[0].py::g[1]", "t::P/S.F/0",
        "t::P/S.F/1", "t::P/S.G/0"});
  EXPECT_EQ(of_each(&Job::first_of_file), (Sequence{0, 0, 0, 3, 3, 5, 5, 5}));
  EXPECT_EQ(of_each(&Job::first_of_function), (Sequence{0, 0, 2, 3, 4, 5, 5, 7}));
}

TEST_F(JobTableTest, EachRoundOfRepeatIsAFileOfItsOwnWithTheSameNumbers) {
  plan_.options.repeat = 2;
  EXPECT_EQ(list({"a.py::f", "a.py::g"}).to_run, (Sequence{0, 1, 2, 3}));
  EXPECT_EQ(of_each(&Job::number), (Sequence{0, 1, 0, 1}));
  EXPECT_EQ(of_each(&Job::first_of_file), (Sequence{0, 0, 2, 2}));
}

TEST_F(JobTableTest, ASatisfiedJobIsNotListedAndRunsOnlyAsAQuickPredecessor) {
  Remainder::OfLane& left = rerun();
  left.settled = {"quick.py::f", "slow.py::f"};
  left.seconds = {{"quick.py::f", 0.1}, {"slow.py::f", 60}};
  left.failed = {"quick.py::g", "slow.py::g", "gone.py::f"};
  const AddedJobs added = list({"quick.py::f", "quick.py::g", "slow.py::f", "slow.py::g"});
  EXPECT_EQ(added.listed.ids, (std::vector<std::string>{"quick.py::g", "slow.py::g"}));
  EXPECT_EQ(added.to_run, (Sequence{0, 1, 3}));
  EXPECT_TRUE(table_->rerun().describe_vanished().ends_with(":\ngone.py::f"));
}

TEST_F(JobTableTest, AFailureAfterOthersRunsBehindThemOrOwesThatIfTheyAreSlow) {
  for (const double seconds : {0.1, 60.0}) {
    Remainder::OfLane& left = rerun();
    left.settled = {"a.py::f"};
    left.seconds = {{"a.py::f", seconds}};
    left.failed = {"b.py::f"};
    left.failed_as = {{"b.py::f", 7}};
    left.in_order = {{"a.py::f", "b.py::f"}};
    const AddedJobs added = list({"a.py::f", "b.py::f"});
    EXPECT_EQ(added.to_run.empty(), seconds < 1);
    EXPECT_EQ(seconds < 1 ? added.sequences.at(0) : *table_->jobs()[1].failed_in, (Sequence{0, 1}));
  }
}

}  // namespace
}  // namespace testbay
