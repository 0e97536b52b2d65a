// The events on the transport's track. docs/distributed.md says how to read them.
#pragma once

#include "comm/route.h"
#include "runtime/trace.h"

namespace stretto::comm {

// An event ends as it is recorded.
struct Occasion {
  std::string_view module;
  int64_t collective;  // the same in all events of one operation
  int64_t start_ns;
};

// The occasion starts when the last local member did. `first_send_ns` is 0 if nothing was sent.
void trace_collective(const Party& party, const Route& route, const Occasion& occasion, int64_t first_start_ns,
                      int64_t first_send_ns);
void trace_task(const Party& party, const Task& task, const Occasion& occasion, bool is_outside_arena);

}  // namespace stretto::comm
