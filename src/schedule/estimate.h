#pragma once

#include "schedule/forecast.h"
#include "schedule/task_tree.h"

namespace stretto {

// Of a priced tree, in the order that it has. With `most_spans` above 0 it includes the timeline.
Estimate estimate_of(const TaskTree& tree, int64_t most_spans = 0);

}  // namespace stretto
