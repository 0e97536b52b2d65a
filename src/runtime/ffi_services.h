// What a foreign handler can ask of its caller: errors, state, scratch memory, threads and futures.
#pragma once

#include <array>
#include <memory>

#include "runtime/event.h"
#include "runtime/ffi_abi.h"

namespace stretto::ffi {

// What the stages of one call share.
struct Context {
  int threads = 1;
  std::array<std::shared_ptr<void>, kStageCount> states;
};

// Calls `handler` with Stretto's services, and waits for it to finish.
Outcome invoke(Handler handler, CallFrame frame, Context& context);

// Says how to free a handler's state of that type.
void register_state_type(int64_t type_id, void (*deleter)(void*));

}  // namespace stretto::ffi
