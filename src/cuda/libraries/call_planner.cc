#include "cuda/libraries/call_planner.h"

#include "base/error.h"
#include "passes/views.h"

namespace stretto::cuda {
namespace {

Builder::Value source_of(Builder::Value value) {
  while (is_view(*value)) value = value->operands[0];
  return value;
}

}  // namespace

CallPlanner::CallPlanner(std::unique_ptr<Computation> arrays, const Target& target)
    : Builder(*arrays), arrays_(std::move(arrays)), target_(target) {}

CallPlanner::CallPlanner(const Instruction& instruction, const Target& target)
    : CallPlanner(std::make_unique<Computation>(), target) {
  for (const Instruction* operand : instruction.operands) arrays_->add_parameter(operand->shape);
  for (int i = 0; i < instruction.shape.result_count(); ++i) arrays_->add_parameter(instruction.shape.result(i));
}

Builder::Value CallPlanner::temporary(const Shape& shape) {
  plan_.temporary_bytes.push_back(shape.bytes());
  return arrays_->add_parameter(shape);
}

Workspace CallPlanner::workspace(int64_t bytes) {
  return {static_cast<int>(temporary({ElementType::kU8, {bytes + Workspace::kAlignment}})->position()), bytes};
}

void CallPlanner::assign(Value array, Value value) {
  STRETTO_CHECK(array->shape.type == value->shape.type && array->shape.elements() == value->shape.elements());
  arrays_->results = {value->is(Opcode::kParameter) ? unary(Opcode::kCopy, value) : value};
  std::unique_ptr<Computation> body = arrays_->clone();
  body->remove_dead();
  const auto home = std::make_shared<Computation>();
  Values operands;
  std::vector<int> numbers;  // of the fusion's arrays, in the plan
  for (Value parameter : arrays_->parameters) {
    operands.push_back(home->add_parameter(parameter->shape));
    numbers.push_back(static_cast<int>(parameter->position()));
  }
  numbers.push_back(static_cast<int>(source_of(array)->position()));
  Value fusion = Builder(*home).make(Opcode::kFusion, value->shape, operands, Fusion{}, only_body(std::move(body)));
  FusionPlan part = plan_fusion(*fusion, {}, target_).value();
  for (int64_t bytes : part.temporary_bytes)
    numbers.push_back(static_cast<int>(temporary({ElementType::kU8, {bytes}})->position()));
  for (KernelLaunch& launch : part.launches) {
    for (ArrayReference& reference : launch.arrays) reference.array = numbers[reference.array];
    launch.code.emit = [home, emit = std::move(launch.code.emit)](GpuEmitter& e) { emit(e); };
    plan_.launches.push_back(std::move(launch));
  }
}

Builder::Value CallPlanner::stored(Value value) {
  Value array = temporary(value->shape);
  assign(array, value);
  return array;
}

std::optional<Place> CallPlanner::place_of(Value value) {
  Value source = source_of(value);
  const std::optional<Strides> view = source->is(Opcode::kParameter) ? strides_in(*source, *value) : std::nullopt;
  if (!view) return std::nullopt;
  return Place{{static_cast<int>(source->position()), view->offset * byte_width(value->shape.type)}, view->strides};
}

void CallPlanner::call(LibraryCall call) {
  plan_.library_call = std::move(call);
  earlier_launches_ = plan_.launches.size();
}

FusionPlan CallPlanner::finish() {
  plan_.library_call.value().later_launches = plan_.launches.size() - earlier_launches_;
  return std::move(plan_);
}

}  // namespace stretto::cuda
