// How the chunks of a collective fusion are known in dumps and traces: their op_name ends in
// fused_step_N/chunk_I_of_K.
#pragma once

#include <string_view>

namespace stretto {

inline constexpr std::string_view kFusedStepPrefix = "fused_step_";

// The fused_step_N in an op_name. Empty if there is none.
inline std::string_view fused_step_in(std::string_view op_name) {
  const size_t start = op_name.rfind(kFusedStepPrefix), end = op_name.rfind("/chunk_");
  return start < end && end != std::string_view::npos ? op_name.substr(start, end - start) : std::string_view();
}

}  // namespace stretto
