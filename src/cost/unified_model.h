// The one model that prices a program: tables for GEMMs and in-host collectives, the S-curve across hosts, and the
// fusion model for every other kernel. A recorded profile overrides them all.
#pragma once

#include "base/flags.h"
#include "cost/cluster.h"
#include "cost/cost_model.h"

namespace stretto {

// The cluster with the tables, network constants and memory size that the flags give. Throws if one of them is bad.
Cluster with_flags(Cluster cluster, const Flags& flags);

// What prices depend on, of a program as a whole.
struct ProgramFacts {
  std::string name;            // picks the profile from a directory of them
  int64_t standing_bytes = 0;  // its arguments, constants and results
};

ProgramFacts facts_of(const Module& module);

// It applies `with_flags` itself, keeps what it needs of its arguments, and may be used from several threads.
std::unique_ptr<CostModel> make_cost_model(const Cluster& cluster, const Distribution& distribution, const Flags& flags,
                                           const ProgramFacts& program = {});

}  // namespace stretto
