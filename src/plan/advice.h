// What a plan suggests changing, from its figures alone. `--search` is what tries the flags.
#pragma once

#include "plan/plan.h"

namespace stretto::plan {

std::vector<Advice> advise(const Plan& plan, const Flags& flags);

}  // namespace stretto::plan
