// Gives each collective its algorithm: by its kind's threshold flag if that is set, and otherwise by the cost model.
#pragma once

#include "base/flags.h"
#include "cost/cost_model.h"

namespace stretto {

// It decides afresh, so it can follow passes that combine or cut collectives. The model must be the same in every
// process.
void choose_algorithms(Module& module, const Flags& flags, const CostModel& model);

}  // namespace stretto
