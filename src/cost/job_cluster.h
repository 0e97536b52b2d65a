// The description that the processes of a job agree on. It replaces each one's own in programs that span hosts.
#pragma once

#include "cost/cluster.h"

namespace stretto {

// They call it at start-up, all with the same.
void set_job_cluster(std::optional<Cluster> cluster);

// Nothing, unless the program spans hosts and this process is in a job.
std::optional<Cluster> job_cluster_for(const Distribution& distribution);

}  // namespace stretto
