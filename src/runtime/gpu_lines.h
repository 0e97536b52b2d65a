// A trace shows each GPU as a device of its own, with these lines.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stretto {

struct GpuLine {
  // JAX's tools average all spans of one instruction into its cost, except those on a line of this name.
  static constexpr std::string_view kWaits = "Async XLA Ops";
  static constexpr std::string_view kCompute = "Compute", kCommunication = "Communication";

  // As the name of a Trace::Track or a Trace::Thread: "GPU 0 Compute".
  std::string full_name() const;
  static std::optional<GpuLine> named(std::string_view full_name);

  int gpu = 0;
  std::string_view name;
};

// Until the end of the scope, the steps that this thread reports to a trace go on that line, and not on its own.
class StepsOnGpuLine {
 public:
  explicit StepsOnGpuLine(const GpuLine& line) { current_ = line; }
  StepsOnGpuLine(const StepsOnGpuLine&) = delete;
  ~StepsOnGpuLine() { current_.reset(); }

  static const std::optional<GpuLine>& current() { return current_; }

 private:
  static inline thread_local std::optional<GpuLine> current_;
};

}  // namespace stretto
