// Custom calls that Stretto serves itself.
#pragma once

#include <string_view>

namespace stretto {

// () -> u64[2], with a side effect: a state for rng-bit-generator. The nth call in a process always gives the same.
constexpr std::string_view kNextRandomState = "stretto.next_random_state";

// Does nothing. Its side effect keeps its operand's computation in the program.
constexpr std::string_view kSink = "dce_sink";

// Has its operands sharded alike. It has no results, and a side effect that keeps it until partitioning.
constexpr std::string_view kShardAlike = "stretto.shard_alike";

}  // namespace stretto
