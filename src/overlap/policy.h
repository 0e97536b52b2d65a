// What the passes of this folder consult: the flags, and the search's answers to what those leave open.
#pragma once

#include <map>

#include "base/flags.h"
#include "cost/cost_model.h"

namespace stretto::overlap {

struct Question {
  std::string key;
  Dims alternatives;       // to the answer that it got
  bool is_detail = false;  // tried only after all others
  int64_t favourite = -1;  // an answer that is taken unless it is slower, where others must be clearly faster
  bool forks = false;      // it changes what the others are worth, so the search also starts from its first alternative
};

using Answers = std::map<std::string, int64_t>;

// For one run of the passes.
struct Policy {
  const Flags& flags;
  const CostModel& model;
  const Answers& answers;
  bool has_tensor_cores = false;  // as in OverlapOptions
  std::vector<Question> questions;
  std::vector<std::string> changes;

  // The search's answer, or `usual` while it has none.
  int64_t ask(Question question, int64_t usual = 0);
  // Whether the flags let it run while kernels do.
  bool may_overlap(const Instruction& collective) const;
  bool crosses_hosts(const Instruction& collective) const {
    return model.transfer(collective).link == Link::kCrossHost;
  }
};

}  // namespace stretto::overlap
