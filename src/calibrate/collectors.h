// Each measures one part of the description, and gives a chart of it.
#pragma once

#include "calibrate/session.h"
#include "comm/fabric.h"
#include "cost/cluster.h"

namespace stretto::calibrate {

// The table of GEMMs, and a core's rates for other kernels.
Chart collect_gemms(const Session& session, Cluster& cluster);

// The table of collectives within a process, and the constants of the formula that fills its gaps.
Chart collect_collectives(const Session& session, Cluster& cluster);

// The constants of the S-curve. Every process of the job calls it, and all get the same.
Chart collect_network(const Session& session, const Fabric& fabric, Cluster& cluster);

}  // namespace stretto::calibrate
