#pragma once

#include <functional>

#include "schedule/task_graph.h"

namespace stretto {

// Whether the tasks, in this order, should run as one group.
using GroupTest = std::function<bool(const std::vector<int>& tasks)>;

// Keeps the program's order, with three exceptions. A group takes in whichever of its neighbours `forms_group` accepts.
// A task that frees more memory than it takes runs as soon as it can. And the readers of a value come before the task
// that wants to overwrite it.
TaskOrder order_tasks(const TaskGraph& graph, const GroupTest& forms_group);

}  // namespace stretto
