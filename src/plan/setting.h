// Where a program is planned to run: a cluster, with all that the user has said of it, and the module's place on it.
#pragma once

#include "cost/cluster.h"
#include "cpu/library/machine.h"
#include "plan/request.h"

namespace stretto::plan {

struct Setting {
  Cluster cluster;
  int64_t hosts = 1;
  Dims islands;                         // by device: equal for those that an in-host link joins
  std::optional<cpu::Machine> machine;  // of a cluster of CPUs
  Flags flags;                          // less those that `cluster` has taken in
};

// `change` is empty, or one of the request's what-ifs.
Setting make_setting(const Request& request, const Distribution& distribution, std::string_view change = {});

}  // namespace stretto::plan
