// Checks of a pass on short HLO texts.
#pragma once

#include <string>

#include <gtest/gtest.h>

#include "random/program.h"

namespace stretto {

struct Rewrite {
  const char* name;
  const char* before;
  const char* after = nullptr;  // null if the text must stay as it is
};

inline std::string name_of_rewrite(const testing::TestParamInfo<Rewrite>& info) { return info.param.name; }

// Expects the same graph, whatever the names and the order of its instructions.
void expect_same_graph(const Module& actual, const char* expected);
// How the interpreter's results for `after` differ from those of the program that it was made from, if they do.
std::string changed_bits(const random::Program& before, const Module& after);
// Expects the same results from the interpreter, on inputs that hold zeros of both signs, NaN and infinity.
void expect_same_bits(const Module& before, const Module& after);

}  // namespace stretto
