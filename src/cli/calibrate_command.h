#pragma once

#include "base/flags.h"

namespace CLI {
class App;
}

namespace stretto::cli {

// Has JAX join a job and make Stretto's client, with `flags` as STRETTO_FLAGS. An empty address or a negative
// number is left for JAX to detect. It reports its own errors, and returns false after one.
using JobStarter = bool (*)(const char* coordinator, int processes, int process, const char* flags);
void set_job_starter(JobStarter starter);

void add_calibrate_command(CLI::App& app, Flags& flags);

}  // namespace stretto::cli
