// What a JAX profile holds about a run on Stretto.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stretto::plan {

// What an event lacks is empty or 0.
struct RecordedEvent {
  std::string name, module, operation, cause;
  bool is_transport = false;
  double start = 0, seconds = 0;
  int64_t run = 0;  // one device's run of a program
  int64_t bytes = 0, reducers = 0, arena_bytes = 0;
  double send_gap_seconds = 0;
};

// `path` is an .xplane.pb file, or a directory that was given to jax.profiler.trace, whose latest profile is read.
// Events that are not Stretto's are left out.
std::vector<RecordedEvent> read_recorded_run(const std::string& path);

}  // namespace stretto::plan
