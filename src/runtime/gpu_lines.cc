#include "runtime/gpu_lines.h"

#include <charconv>

#include <fmt/core.h>

namespace stretto {
namespace {

constexpr std::string_view kPrefix = "GPU ";

}  // namespace

std::string GpuLine::full_name() const { return fmt::format("{}{} {}", kPrefix, gpu, name); }

std::optional<GpuLine> GpuLine::named(std::string_view full_name) {
  if (!full_name.starts_with(kPrefix)) return std::nullopt;
  GpuLine line;
  std::from_chars(full_name.data() + kPrefix.size(), full_name.data() + full_name.size(), line.gpu);
  for (std::string_view name : {kWaits, kCompute, kCommunication}) {
    line.name = name;
    if (line.full_name() == full_name) return line;
  }
  return std::nullopt;
}

}  // namespace stretto
