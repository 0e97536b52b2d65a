// Custom calls that Stretto serves itself.
#pragma once

#include <string_view>

namespace stretto {

// () -> u64[2], with a side effect: a state for rng-bit-generator. The nth call in a process always gives the same.
constexpr std::string_view kNextRandomState = "stretto.next_random_state";

// Does nothing. Its side effect keeps its operand's computation in the program.
constexpr std::string_view kSink = "dce_sink";

// Gives its operands, and has them sharded alike. Nothing reads its results, so it has a side effect.
constexpr std::string_view kShardAlike = "stretto.shard_alike";

}  // namespace stretto
