// Plans all of a computation's memory ahead of time.
#pragma once

#include "schedule/arena.h"
#include "schedule/task_graph.h"

namespace stretto {

// A running computation has a table of addresses: its arena, its parameters, its results that have no donor, its spare
// buffers, and its constants, in that order.
struct Location {
  int slot = -1;
  int64_t offset = 0;
  int64_t bytes = 0;
};

constexpr int kArenaSlot = 0;
constexpr int parameter_slot(int parameter) { return 1 + parameter; }

struct Copy {
  Location from, to;
};

// Memory that the computation itself must find: in its arena, or as a spare, which is held throughout.
struct Temporary {
  int value = -1;  // the first that it holds
  Lifetime life;   // in groups
};

struct BufferPlan {
  std::vector<Location> locations;               // by value
  std::vector<std::vector<Copy>> copies_before;  // by group
  std::vector<Copy> final_copies;
  std::vector<int> result_slots;
  int first_spare_slot = 0;
  Dims spare_bytes;
  // Between a loop's iterations, all at once: slot `first` takes the address that was in slot `second`.
  std::vector<std::pair<int, int>> rotation;
  int64_t arena_bytes = 0;
  std::vector<Temporary> temporaries;

  // The arena and the spares.
  int64_t temporary_bytes() const;
};

// In a loop's body, where each result's donor is the state it replaces, large results are not copied into place:
// they stay where they were made, and the buffers change roles.
BufferPlan assign_buffers(const TaskGraph& graph, const TaskOrder& order, bool is_loop_body);

}  // namespace stretto
