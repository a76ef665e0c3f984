#include "plan/shards.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <set>

namespace testbay {
namespace {

class Shards : public testing::TestWithParam<unsigned> {
 protected:
  Shards() {
    for (unsigned test = 0; test < 3000; ++test) ids_.push_back(std::to_string(test));
    std::lognormal_distribution<double> seconds(0, 1.5);
    for (const auto& id : ids_) {
      const auto file = random_() % 80;
      items_.push_back({std::to_string(file), id, file < 3, seconds(random_)});
    }
  }

  std::map<std::string_view, unsigned> assigned() const {
    const auto shards = assign_shards(items_, 16, 5);
    std::map<std::string_view, unsigned> by_id;
    for (std::size_t item = 0; item < items_.size(); ++item) by_id[items_[item].id] = shards[item];
    return by_id;
  }

  std::mt19937 random_{GetParam()};
  std::vector<std::string> ids_;
  std::vector<ShardItem> items_;
};

TEST_P(Shards, DoNotDependOnTheOrderOfTheTests) {
  const auto before = assigned();
  std::ranges::shuffle(items_, random_);
  EXPECT_EQ(assigned(), before);
}

TEST_P(Shards, AreEvenAndKeepAWholeFileTogether) {
  const auto shards = assigned();
  std::vector<double> seconds(16);
  std::map<std::string, std::set<unsigned>> of_whole_files;
  for (const ShardItem& item : items_) {
    seconds.at(shards.at(item.id)) += item.seconds.value_or(0);
    if (item.keeps_group_whole) of_whole_files[item.group].insert(shards.at(item.id));
  }
  EXPECT_LT(std::ranges::max(seconds), 1.05 * std::reduce(seconds.begin(), seconds.end()) / 16);
  for (const auto& [file, its_shards] : of_whole_files) EXPECT_EQ(its_shards.size(), 1U);
}

INSTANTIATE_TEST_SUITE_P(Seeded, Shards, testing::Range(0U, 4U));

}  // namespace
}  // namespace testbay
