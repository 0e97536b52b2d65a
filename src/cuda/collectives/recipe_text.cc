#include "cuda/collectives/recipe_text.h"

#include <fmt/core.h>

namespace stretto::cuda {
namespace {

std::string text_of(const Place& place) {
  return place.offset == 0 ? fmt::format("#{}", place.array) : fmt::format("#{}+{}", place.array, place.offset);
}

std::string text_of(const Recipe::Exchange& exchange) {
  std::string text = "exchange:";
  for (const auto& [peer, is_sent, place, bytes] : exchange) {
    text += fmt::format(" {} {} bytes at {} {} device {},", is_sent ? "send" : "receive", bytes, text_of(place),
                        is_sent ? "to" : "from", peer);
  }
  text.pop_back();
  return text;
}

std::string text_of(const Recipe::Launch& launch) {
  const CollectiveKernel& kernel = launch.kernel;
  const bool is_tree = kernel.kind == CollectiveKernel::Kind::kTree;
  return fmt::format("{} of {} at {} to {}", is_tree ? "tree" : "transpose",
                     stretto::to_string(Shape{kernel.from, kernel.dims}), text_of(launch.from), text_of(launch.to));
}

std::string text_of(const Recipe::Copy& copy) {
  return fmt::format("copy {} bytes from {} to {}", copy.bytes, text_of(copy.from), text_of(copy.to));
}

std::string text_of(const Recipe::Zero& zero) {
  return fmt::format("zero {} words at {}", zero.words, text_of(zero.to));
}

}  // namespace

std::string to_string(const Recipe& recipe, const KernelLines& launches_of) {
  std::string text;
  if (recipe.reducers > 0) text += fmt::format("  {} reducers, {} shards\n", recipe.reducers, recipe.shards);
  for (const Recipe::Step& step : recipe.steps) {
    text += fmt::format("  {}\n", std::visit([](const auto& kind) { return text_of(kind); }, step));
    if (const auto* launch = std::get_if<Recipe::Launch>(&step)) {
      for (const std::string& line : launches_of(launch->kernel)) text += fmt::format("    {}\n", line);
    }
  }
  return text;
}

}  // namespace stretto::cuda
