#include "ir/hlo/manual_calls.h"

#include <algorithm>

#include "ir/shape_inference.h"

namespace stretto::hlo {
namespace {

constexpr std::string_view kToLocal = "xla.sdy.GlobalToLocalShape", kToGlobal = "xla.sdy.LocalToGlobalShape";
constexpr std::string_view kBody = "xla.sdy.manual_computation_body";

}  // namespace

bool ManualCalls::has_stand_in(const Leaves& leaves) const {
  return std::ranges::any_of(leaves, [&](const Leaf& leaf) { return sources_.contains(leaf.instruction); });
}

std::optional<Leaves> ManualCalls::append(const Line& line, const FindCallee& find_callee) {
  if (line.opcode == "get-tuple-element") return std::nullopt;
  if (line.opcode == "custom-call") {
    const std::string target = line.fields.get("custom_call_target").quoted();
    if (target == kToLocal) return enter(line);
    if (target == kToGlobal) return leave(line);
  } else if (line.opcode == "call") {
    Scanner name = line.fields.get("to_apply");
    if (name.value_text().find(kBody) != std::string_view::npos) return call(line, *find_callee(name).computation);
  }
  if (std::ranges::any_of(line.operands, [&](const NamedValue* operand) { return has_stand_in(operand->leaves); }))
    fail(ErrorCode::kInvalidArgument, "expected shards to go only to a call of {} or to {}", kBody, kToGlobal);
  return std::nullopt;
}

Leaves ManualCalls::enter(const Line& line) {
  Pending pending{values_of(builder_, line.operands)};
  if (has_stand_in(as_leaves(pending.wholes)))
    fail(ErrorCode::kInvalidArgument, "expected whole arrays as operands of {}, not shards", kToLocal);
  pending.entrance = shardy_.boundary(line, "xla.sdy.in_shardings", shapes_of(pending.wholes));
  return hold(std::move(pending), leaves_of(written_shape(line).shape));
}

Leaves ManualCalls::call(const Line& line, const Computation& body) {
  Pending pending;
  if (!line.operands.empty()) {
    const Pending& source = source_of(line, false);
    pending = {source.wholes, source.entrance};
  }
  const std::vector<Shape> given = shapes_of(values_of(builder_, line.operands));
  if (given != shapes_of(body.parameters)) {
    fail(ErrorCode::kInvalidArgument, "expected operands {} for '{}', not {}",
         to_string(tuple_of(shapes_of(body.parameters))), body.name, to_string(tuple_of(given)));
  }
  pending.body = body.clone();
  if (!body.results.empty()) return hold(std::move(pending), shapes_of(body.results));
  Axes axes = pending.entrance.manual_axes;
  // With neither operands nor results nothing names the mesh, and nothing is left to partition.
  if (line.operands.empty()) {
    axes = {{line.devices->count(), 1}};
    line.devices->has_used_count = true;
  }
  return finish(pending, {axes}, {}, *line.devices);
}

Leaves ManualCalls::leave(const Line& line) {
  Pending& pending = source_of(line, true);
  std::vector<Shape> results = leaves_of(written_shape(line).shape);
  ShardyText::Boundary exit = shardy_.boundary(line, "xla.sdy.out_shardings", results);
  if (!pending.wholes.empty() && exit.manual_axes != pending.entrance.manual_axes)
    fail(ErrorCode::kInvalidArgument, "expected the same manual axes as {} has", kToLocal);
  return finish(pending, std::move(exit), std::move(results), *line.devices);
}

Leaves ManualCalls::hold(Pending pending, const std::vector<Shape>& shapes) {
  Pending& held = pending_.emplace_back(std::move(pending));
  for (const Shape& shape : shapes) sources_[held.stand_ins.emplace_back(stand_ins_.add_parameter(shape))] = &held;
  return as_leaves(held.stand_ins);
}

ManualCalls::Pending& ManualCalls::source_of(const Line& line, bool is_called) {
  const Builder::Values operands = values_of(builder_, line.operands);
  const auto first = std::ranges::find_if(operands, [&](const Instruction* value) { return sources_.contains(value); });
  Pending* source = first != operands.end() ? sources_[*first] : nullptr;
  // XLA may have put a constant in place of an empty array.
  const auto is_same = [](const Instruction* given, const Instruction* wanted) {
    return given == wanted || (given->shape == wanted->shape && contains(given->shape.dims, 0));
  };
  if (source == nullptr || (source->body != nullptr) != is_called ||
      !std::ranges::equal(operands, source->stand_ins, is_same)) {
    fail(ErrorCode::kInvalidArgument, "expected as operands all the results of one call of {}, in order",
         is_called ? kBody : kToLocal);
  }
  return *source;
}

Leaves ManualCalls::finish(Pending& pending, ShardyText::Boundary exit, std::vector<Shape> results,
                           const TextDevices& devices) {
  std::unique_ptr<Computation> body = std::move(pending.body);
  if (devices.count() == 1 && shapes_of(pending.wholes) == shapes_of(body->parameters))
    return as_leaves(builder_.computation().inline_copy(*body, pending.wholes));
  Manual manual{std::move(exit.manual_axes), pending.entrance.shardings, std::move(exit.shardings)};
  return results_of(builder_.make(Opcode::kManual, Shape::of_results(std::move(results)), pending.wholes,
                                  std::move(manual), only_body(std::move(body))));
}

}  // namespace stretto::hlo
