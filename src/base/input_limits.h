// How large an input may be. docs/limits.md lists the same for users.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stretto {

struct Limit {
  int64_t most;
  std::string_view things;

  // Throws RESOURCE_EXHAUSTED with the complaint.
  void check(int64_t count) const {
    if (count > most) refuse();
  }
  [[noreturn]] void refuse() const;
  std::string complaint() const;
};

namespace limits {

inline constexpr Limit kProgramFileBytes{int64_t{4} << 30, "bytes in a program or a recorded run"};
inline constexpr Limit kFileBytes{256 << 20, "bytes in a file of settings"};
inline constexpr Limit kProtoFields{4'000'000, "fields in a file of settings"};

// As ir/graph_budget.h counts them.
inline constexpr Limit kInstructions{4'000'000, "instructions once calls are inlined"};
inline constexpr Limit kBodyDepth{128, "levels of nesting of loops and branches"};
inline constexpr Limit kCallDepth{512, "levels of nesting of calls, loops and branches"};
// Tuples, dictionaries and messages.
inline constexpr Limit kValueDepth{100, "levels of nesting in a value"};

inline constexpr Limit kRank{256, "dimensions in an array"};
// Sizes in bytes can then be added up and rounded without overflow.
inline constexpr Limit kElements{int64_t{1} << 56, "elements in an array"};
inline constexpr Limit kDevices{1 << 17, "devices"};

}  // namespace limits
}  // namespace stretto
