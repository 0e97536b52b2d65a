#pragma once

#include "ir/hlo_printer.h"
#include "schedule/task_tree.h"

namespace stretto {

// Puts the instructions of the scheduled computation, and of its bodies, in the order in which they run, and gives each
// collective its timing. A collective stands where it is waited for; the result tells the printer where each starts.
std::vector<Flight> write_back(const TaskTree& tree, Computation& computation);

}  // namespace stretto
