#pragma once

#include <cstdint>

namespace stretto {

// How far the latency-hiding scheduler searches. Each has a fixed budget of simulated steps, never of seconds.
enum class Effort : uint8_t {
  kList,   // the list schedules alone, in time linear in the program
  kQuick,  // a short search, for comparing many forms of a program
  kFull,   // what a compilation spends
};

}  // namespace stretto
