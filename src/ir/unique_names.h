#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace stretto {

// Gives out each name once, by numbering repeats, and none that HLO text keeps for itself.
class UniqueNames {
 public:
  std::string take(const std::string& wanted);

 private:
  std::unordered_map<std::string, int> repeats_;
};

// Names the steps of a program, and of its loops and branches, as no other of them is named. Dumps, traces and
// recorded profiles then all know an instruction by one name.
void name_uniquely(Computation& entry);

}  // namespace stretto
