// What a foreign handler can ask of its caller: errors, state, scratch memory, threads and futures.
#pragma once

#include <array>
#include <memory>

#include "runtime/event.h"
#include "runtime/ffi_abi.h"

namespace stretto::ffi {

// Where a call is made.
struct Caller {
  int64_t run = 0;  // the same on all of this process's devices in one run, and in no other run
  int device = 0;   // among this process's
};

struct State {
  std::shared_ptr<void> object;
  int64_t type_id = 0;
};

// What the stages of one call share.
struct Context {
  int threads = 1;
  Caller caller;
  std::array<State, kStageCount> states;
};

// Calls `handler` with Stretto's services, and waits for it to finish.
Outcome invoke(Handler handler, CallFrame frame, Context& context);

// Says how to free a handler's state of that type.
void register_state_type(int64_t type_id, void (*deleter)(void*));

}  // namespace stretto::ffi
