// What the user asks of `stretto plan`, and the answer.
#pragma once

#include <map>

#include "base/flags.h"
#include "plan/plan.h"

namespace stretto::plan {

struct Request {
  std::string cluster = "h100";       // a built-in one, local, or a file
  int64_t hosts = 0;                  // 0 is as many as the module needs
  std::string tables;                 // a file or directory of measured tables
  std::vector<std::string> trips;     // each N, or LOOP=N
  std::vector<std::string> costs;     // each TARGET=TIME, as in my_kernel=2.5ms
  std::vector<std::string> what_ifs;  // each a list of network=, gpu= and memory=, between commas
  bool search = false;
  bool with_timeline = false;
  bool lacks_constants = false;  // the dump left the large ones out
  Flags flags;
  // Told of each setting that the search has tried. It may throw, to stop the search.
  std::function<void(int64_t tried, int64_t most, double best_seconds)> progress;
};

// `module` may be partitioned or not. Bad input throws an error that names the cause.
Report make_report(Module module, const Request& request);

}  // namespace stretto::plan
