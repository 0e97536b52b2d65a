// Changes how much work lies between starts and their dones, and nothing else about an order.
#pragma once

#include "schedule/list_schedule.h"

namespace stretto {

// Moves each done past as much work as `reach` times its transfer takes, or up to the first node that needs it.
NodeOrder defer_dones(const Workload& workload, const NodeOrder& order, double reach);

// Moves each done up to where its transfer has arrived even on a network that is `slowdown` times slower.
NodeOrder advance_dones(const Workload& workload, const NodeOrder& order, double slowdown);

}  // namespace stretto
