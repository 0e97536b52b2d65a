#include "passes/fuse.h"

#include "passes/features_last.h"
#include "passes/fuse_epilogues.h"
#include "passes/fuse_loops.h"
#include "passes/fuse_routines.h"
#include "passes/in_place.h"
#include "passes/trip_count.h"

namespace stretto {

bool FusionLimits::isolates(const Instruction& instruction) const {
  if (fuses_reduces && fuses_dots) return false;
  if (instruction.is(Opcode::kFusion))
    return std::ranges::any_of(instruction.body().instructions(), [&](const auto& inner) { return isolates(*inner); });
  return (!fuses_reduces && instruction.is(Opcode::kReduce)) || (!fuses_dots && instruction.is(Opcode::kDot));
}

void fuse(Computation& entry, const std::function<bool(const Instruction&)>& has_routine, FusionNotes& notes) {
  for_each_sequence(entry, [&](Computation& computation) {
    for (const auto& instruction : computation.instructions()) {
      if (!instruction->is(Opcode::kWhile)) continue;
      const auto& steps = instruction->body(0).instructions();
      if (std::ranges::any_of(steps, [](const auto& step) { return step->has_side_effect(); })) continue;
      if (const std::optional<int64_t> trips = trip_count(*instruction))
        notes.trip_counts[&instruction->body(1)] = *trips;
    }
  });
  for_each_sequence(entry, [&](Computation& computation) {
    separate_fills(computation);
    if (notes.limits.has_epilogues && notes.limits.fuses_dots) store_features_last(computation);
    fuse_routines(computation, has_routine, notes.limits.has_epilogues);
    if (notes.limits.has_epilogues) absorb_conversions(computation);
    fuse_loops(computation, notes.limits);
    if (notes.limits.has_epilogues && notes.limits.fuses_dots) fuse_epilogues(computation);
    choose_planes(computation, notes.planes);
  });
}

}  // namespace stretto
