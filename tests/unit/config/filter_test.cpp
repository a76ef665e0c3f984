#include "config/filter.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "model/error.hpp"

namespace testbay {
namespace {

bool matches(std::string_view expression) {
  const std::vector<std::string> tags = {"slow"};
  return Filter(expression, Variables("/"))
      .matches({"tests/a.py::test_Add[f(x)-2]", "unit", "memcheck", "gfx942", "amd", tags});
}

TEST(Filter, Matches) {
  for (const char* expression :
       {"", "add", "'f(x)'", "id(*Add[f(x)-?])", "suite(unit) and tag(slow)", "tool(MemCheck)",
        "arch(gfx94X-dcgpu)", "vendor(AMD)", "exists(proc)", "not (sub or mul)", "add or sub and mul"}) {
    EXPECT_TRUE(matches(expression)) << expression;
  }
  for (const char* expression :
       {"sub", "id(Add)", "not add", "tool(none)", "arch(sm_90)", "(add or sub) and mul"}) {
    EXPECT_FALSE(matches(expression)) << expression;
  }
}

TEST(Filter, Refuses) {
  for (const char* expression : {"a b", "a and", "(a", "a)", "tagg(x)", "id()", "'open", "not"}) {
    EXPECT_THROW(matches(expression), UsageError) << expression;
  }
  EXPECT_THROW(matches(std::string(100'000, '(')), UsageError);
}

}  // namespace
}  // namespace testbay
