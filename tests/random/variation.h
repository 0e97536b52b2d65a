// Random settings of all that the promise says cannot change a result.
#pragma once

#include "base/flags.h"
#include "random/random.h"
#include "runtime/tunable.h"

namespace stretto::random {

// Sets flags for kernels, memory, overlap, costs and transport, the instruction set and the subnormal mode, from the
// flag table. Those that were given keep their values.
void vary_flags(Flags& flags, uint64_t seed);

// Turns each kernel's knobs at random, whatever their predicted cost.
class RandomTuner final : public Tuner {
 public:
  explicit RandomTuner(uint64_t seed) : random_(seed), chance_(random_.one_of({0, 30, 60, 100})) {}

  Settings pick(const Tunable& kernel) override;
  std::string stored_picks() const override { return {}; }
  std::string finish() override { return {}; }

 private:
  Random random_;
  int chance_;
};

}  // namespace stretto::random
