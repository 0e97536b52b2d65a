#include "numerics/scalar_evaluator.h"

#include <cstring>

#include "base/error.h"
#include "base/integers.h"

namespace stretto {
namespace {

constexpr int64_t kBlockLanes = 256;

template <int kWidth>
void copy_values(OutputColumn to, InputColumn from, int64_t count) {
  if (count > 1 && to.stride == kWidth && from.stride == kWidth) {
    std::memcpy(to.data, from.data, count * kWidth);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<char*>(to.data) + i * to.stride, static_cast<const char*>(from.data) + i * from.stride,
                kWidth);
  }
}

void copy_values(OutputColumn to, InputColumn from, int width, int64_t count) {
  switch (width) {
    case 1:
      return copy_values<1>(to, from, count);
    case 2:
      return copy_values<2>(to, from, count);
    case 4:
      return copy_values<4>(to, from, count);
    default:
      return copy_values<8>(to, from, count);
  }
}

std::vector<int32_t> ids_of(std::span<const Scalar> values) {
  std::vector<int32_t> ids;
  ids.reserve(values.size());
  for (const Scalar& value : values) ids.push_back(value.id);
  return ids;
}

// Visits what the step for `node` reads. A call runs as a part of the select that reads it.
template <typename Visit>
void for_each_read(const std::vector<ScalarNode>& nodes, const ScalarNode& node, Visit visit) {
  for (int32_t operand : node.operands) {
    if (operand < 0) break;
    if (nodes[operand].op == ScalarOp::kCall) {
      for_each_read(nodes, nodes[operand], visit);
    } else {
      visit(operand);
    }
  }
}

// By node, the last node that reads it: -1 if none is needed, and past the end for a result.
std::vector<int32_t> last_readers(const std::vector<ScalarNode>& nodes, std::span<const int32_t> results) {
  const auto count = static_cast<int32_t>(nodes.size());
  std::vector<int32_t> last(count, -1);
  for (int32_t result : results) last[result] = count;
  for (int32_t id = count - 1; id >= 0; --id) {
    if (last[id] < 0) continue;
    for_each_read(nodes, nodes[id], [&](int32_t operand) { last[operand] = std::max(last[operand], id); });
  }
  return last;
}

}  // namespace

ScalarEvaluator::ScalarEvaluator(const ScalarGraph& graph, std::span<const Scalar> results)
    : ScalarEvaluator(graph, ids_of(results)) {}

ScalarEvaluator::ScalarEvaluator(const ScalarGraph& graph, std::span<const int32_t> results) {
  const std::vector<ScalarNode>& nodes = graph.nodes();
  std::vector<int32_t> last_reader = last_readers(nodes, results);
  std::vector<Register> places(nodes.size());
  std::vector<int32_t> spare;
  const auto places_of = [&](const ScalarNode& node) {
    std::array<Register, 3> operands;
    for (int i = 0; i < 3 && node.operands[i] >= 0; ++i) operands[i] = places[node.operands[i]];
    return operands;
  };

  for (int32_t id = 0; id < std::ssize(nodes); ++id) {
    if (last_reader[id] < 0) continue;
    const ScalarNode& node = nodes[id];
    const bool is_source = node.operands[0] < 0;
    if (is_source || spare.empty()) spare.push_back(registers_++);
    places[id] = {spare.back(), byte_width(node.type)};
    spare.pop_back();
    if (is_source) {
      (node.op == ScalarOp::kConstant ? constants_ : inputs_).push_back({places[id], node.immediate});
      continue;
    }

    Step step{.op = node.op, .result = places[id], .operands = places_of(node), .immediate = node.immediate};
    if (node.op != ScalarOp::kLookup) step.loop = scalar_loop(node.op, node.type, nodes[node.operands[0]].type);
    if (node.op == ScalarOp::kSelectRare) {
      const ScalarNode& call = nodes[node.operands[1]];
      step.call_arguments = places_of(call);
      step.immediate = call.immediate;
      if (spare.empty()) spare.push_back(registers_++);
      step.operands[1] = {spare.back(), step.result.width};
    }
    steps_.push_back(step);
    for_each_read(nodes, node, [&](int32_t operand) {
      if (last_reader[operand] != id || nodes[operand].op == ScalarOp::kConstant) return;
      spare.push_back(places[operand].index);
      last_reader[operand] = -1;
    });
  }
  for (int32_t result : results) results_.push_back(places[result]);
}

void ScalarEvaluator::run(std::span<const InputColumn> inputs, std::span<const OutputColumn> outputs, int64_t count) {
  STRETTO_CHECK(outputs.size() == results_.size());
  reserve_lanes(std::min(count, kBlockLanes));
  for (int64_t start = 0; start < count; start += kBlockLanes) {
    const int64_t lanes = std::min(count - start, kBlockLanes);
    for (const auto& [target, number] : inputs_) {
      STRETTO_CHECK(number < inputs.size());
      const auto [data, stride] = inputs[number];
      copy_values({address(target), target.width}, {static_cast<const char*>(data) + start * stride, stride},
                  target.width, lanes);
    }
    for (const Step& step : steps_) {
      if (step.op == ScalarOp::kLookup) {
        look_up(step, lanes);
        continue;
      }
      if (step.op == ScalarOp::kSelectRare) call_if_needed(step, lanes);
      step.loop(address(step.result), address(step.operands[0]), address(step.operands[1]), address(step.operands[2]),
                lanes);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto [data, stride] = outputs[i];
      const Register result = results_[i];
      copy_values({static_cast<char*>(data) + start * stride, stride}, {address(result), result.width}, result.width,
                  lanes);
    }
  }
}

void ScalarEvaluator::reserve_lanes(int64_t lanes) {
  if (lanes <= lanes_) return;
  lanes_ = lanes;
  scratch_.resize(registers_ * lanes_);
  for (const auto& [target, bits] : constants_) {
    copy_values({address(target), target.width}, {&bits, 0}, target.width, lanes_);
  }
}

void ScalarEvaluator::look_up(const Step& step, int64_t lanes) {
  const std::span<const uint64_t> table = scalar_table(step.immediate);
  const int width = step.result.width;
  for (int64_t i = 0; i < lanes; ++i) {
    uint32_t index = 0;
    std::memcpy(&index, static_cast<char*>(address(step.operands[0])) + i * sizeof(index), sizeof(index));
    STRETTO_CHECK(index < table.size());
    std::memcpy(static_cast<char*>(address(step.result)) + i * width, &table[index], width);
  }
}

void ScalarEvaluator::call_if_needed(const Step& step, int64_t lanes) {
  if (std::memchr(address(step.operands[0]), 1, lanes) == nullptr) return;
  if (!contains(routine_numbers_, step.immediate)) {
    const ScalarRoutine& routine = scalar_routine(step.immediate);
    routines_.emplace_back(routine.graph, std::span(&routine.result, 1));
    routine_numbers_.push_back(step.immediate);
  }
  std::array<InputColumn, 3> arguments;
  for (int i = 0; i < 3; ++i) arguments[i] = {address(step.call_arguments[i]), step.call_arguments[i].width};
  const OutputColumn result = {address(step.operands[1]), step.result.width};
  routines_[position_of(routine_numbers_, step.immediate)].run(arguments, {&result, 1}, lanes);
}

}  // namespace stretto
