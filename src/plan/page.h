#pragma once

#include "plan/plan.h"

namespace stretto::plan {

// One page that needs no other file. The report must have been made with its timelines.
std::string to_html(const Report& report);

}  // namespace stretto::plan
