#include "overlap/policy.h"

#include "schedule/pricing.h"

namespace stretto::overlap {

int64_t Policy::ask(Question question, int64_t usual) {
  const auto found = answers.find(question.key);
  const int64_t answer = found == answers.end() ? usual : found->second;
  std::erase(question.alternatives, answer);
  if (!question.alternatives.empty()) questions.push_back(std::move(question));
  return answer;
}

bool Policy::may_overlap(const Instruction& collective) const {
  return timing_of(collective, flags) != Collective::Timing::kSynchronous;
}

}  // namespace stretto::overlap
