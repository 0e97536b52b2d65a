#pragma once

#include "schedule/order.h"
#include "schedule/task_tree.h"

namespace stretto {

// Gives one computation its first order, that of `order.h`, with every collective synchronous. Kernels are not joined
// where that would lose more overlap than it saves in memory traffic: a group waits for all that any member needs, and
// holds back all that any member feeds.
void group_tasks(TaskTree& tree, const GroupTest& forms_group);

}  // namespace stretto
