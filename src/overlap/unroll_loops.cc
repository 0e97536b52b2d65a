#include "overlap/unroll_loops.h"

#include "base/error.h"
#include "overlap/counted_loops.h"
#include "overlap/pipelining_flags.h"

namespace stretto::overlap {
namespace {

// A scan is there to keep compiles short, so the search does not grow a loop beyond these.
constexpr int64_t kMostUnrolledTrips = 8;
constexpr int64_t kMostUnrolledInstructions = 1000;

int64_t trips_in_one_body(const Instruction& loop, int64_t trips, int number, Policy& policy) {
  if (policy.flags.double_buffering) return *policy.flags.double_buffering ? 2 : 1;
  const auto can_hide = [&](const auto& step) { return is_collective(step->opcode) && policy.may_overlap(*step); };
  if (has_pipelining_flags(policy.flags) || std::ranges::none_of(loop.body(1).instructions(), can_hide)) return 1;
  Dims factors;
  for (int64_t factor : {int64_t{2}, trips}) {
    if (factor <= kMostUnrolledTrips && factor * count_instructions(loop.body(1)) <= kMostUnrolledInstructions &&
        !contains(factors, factor))
      factors.push_back(factor);
  }
  return policy.ask({fmt::format("trips in the body of loop {}", number), factors}, 1);
}

}  // namespace

void unroll_loops(Computation& entry, Policy& policy) {
  replace_counted_loops(
      entry, [&](Builder& builder, const Instruction& loop, int64_t trips, int number) -> Replacement {
        const int64_t factor = trips > 1 ? trips_in_one_body(loop, trips, number, policy) : 1;
        if (factor == 1) return std::nullopt;
        policy.changes.push_back(fmt::format("{}: {} of {} iterations has {} in one body",
                                             factor == 2 ? "double buffering" : "unrolling", describe(loop), trips,
                                             factor));
        const Computation& body = loop.body(1);
        const std::unique_ptr<Computation> longer = body_taking(loop.operands, body.name);
        longer->results = longer->parameters;
        for (int64_t i = 0; i < factor; ++i) longer->results = longer->inline_copy(body, longer->results);
        return repeat(builder, *longer, repeat(builder, body, loop.operands, trips % factor), trips / factor);
      });
}

}  // namespace stretto::overlap
