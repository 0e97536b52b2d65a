// Programs and prices for the schedulers' tests.
#pragma once

#include <random>

#include "base/error.h"
#include "cost/cost_model.h"

namespace stretto {

// A kernel takes a second for each element of its result, and a transfer `wire` times that. Permutes stay in the host.
class ElementPrices final : public CostModel {
 public:
  explicit ElementPrices(double wire = 1, double core_share = 0, double latency = 0)
      : wire_(wire), core_share_(core_share), latency_(latency) {}

  KernelCost kernel(const Instruction& instruction) const override { return {elements(instruction)}; }

  TransferCost transfer(const Instruction& collective) const override {
    const Link link = collective.is(Opcode::kCollectivePermute) ? Link::kInHost : Link::kCrossHost;
    return {link, latency_, wire_ * elements(collective), core_share_ * elements(collective)};
  }

  int64_t device_memory_bytes() const override { return int64_t{1} << 40; }

 private:
  static double elements(const Instruction& instruction) {
    const Shape& shape = instruction.shape.result(0);
    return shape.rank() == 0 ? 0 : static_cast<double>(shape.elements());
  }

  double wire_, core_share_, latency_;
};

// The lines of a computation on `f32[100] x` whose last line is `v{count - 1}`, of the same shape. Each value reads
// some of the `reach` before it. Sizes run up to 100 times `scale`.
inline std::string random_lines(std::mt19937& random, int count, int reach = 6, int scale = 1) {
  std::string text = "v0 = f32[100] negate(x)\n";
  std::vector<bool> is_read(count);
  const auto recent = [&](int value) {
    const auto chosen = value - 1 - random() % std::min(value, reach);
    is_read[chosen] = true;
    return fmt::format("v{}", chosen);
  };
  const auto kernel = [&](int value, int64_t size, const std::string& operands) {
    text += fmt::format("v{} = f32[{}] custom-call({}), custom_call_target=\"k\"\n", value, size, operands);
  };
  for (int value = 1; value < count - 1; ++value) {
    const auto kind = random() % 10;
    const std::string operand = recent(value);
    if (kind == 0) {
      text += fmt::format("v{} = collective-permute({}), source_target_pairs={{{{0,1}},{{1,0}}}}\n", value, operand);
    } else if (kind < 4) {
      text += fmt::format("v{} = all-reduce({}), replica_groups={{{{0,1}}}}\n", value, operand);
    } else {
      const auto size = static_cast<int64_t>(scale * (5 + random() % 96));
      kernel(value, size, kind < 7 ? operand : operand + ", " + recent(value));
    }
  }
  std::string unread = recent(count - 1);
  for (int value = 0; value < count - 1; ++value) unread += is_read[value] ? "" : fmt::format(", v{}", value);
  kernel(count - 1, 100, unread);
  return text;
}

inline std::string entry_of(const std::string& lines) { return "main {\nx = f32[100] parameter(0)\n" + lines + "}\n"; }

// `f32[100] looped`: the computation `body` of (s32[] i, f32[100] x), run on `start`.
inline std::string loop_on(std::string_view start) {
  return fmt::format(
      "zero = s32[] constant(0)\nloop = while(zero, {}), condition=test, body=body\n"
      "looped = get-tuple-element(loop), index=1\n",
      start);
}

inline std::string loop_computations(const std::string& lines, std::string_view result, int trips) {
  constexpr std::string_view kState = "i = s32[] parameter(0)\nx = f32[100] parameter(1)\n";
  return fmt::format(
      "test {{\n{0}n = s32[] constant({1})\nless = compare(i, n), direction=LT\n}}\n"
      "body {{\n{0}{2}one = s32[] constant(1)\nnext = add(i, one)\nstate = tuple(next, {3})\n}}\n",
      kState, trips, lines, result);
}

}  // namespace stretto
