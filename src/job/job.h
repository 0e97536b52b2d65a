// Start-up under jax.distributed: the processes check that they agree, connect, and settle on one description of their
// machines, so that each compiles a program to the same order of collectives without asking the others.
#pragma once

#include "base/flags.h"
#include "base/integers.h"
#include "comm/fabric.h"
#include "comm/network/rendezvous.h"

namespace stretto::job {

struct JobOptions {
  int process = 0;
  int process_count = 1;
  std::string coordinator;  // as host:port
  network::KeyValueStore* store = nullptr;
};

struct Job {
  Flags flags;         // with the job's threads
  Dims device_counts;  // of each process
  std::shared_ptr<Fabric> fabric;
};

// For the kind of device that the flags choose. `transport` is null in a job of one process.
std::shared_ptr<Fabric> make_fabric(const Flags& flags, std::shared_ptr<Transport> transport);

// What fails in one process, `read_flags` included, is thrown in all.
Job join_job(const JobOptions& options, const std::function<Flags()>& read_flags);

// Of the job of several processes that this one joined last. Null if there is none, or it has ended.
std::shared_ptr<Fabric> latest_fabric();

}  // namespace stretto::job
