#include "ir/graph_budget.h"

#include <utility>

#include "base/input_limits.h"

namespace stretto {
namespace {

thread_local GraphBudget* current = nullptr;

// What each holds beyond its own fields.
int64_t bytes_in(const Shape& shape) {
  size_t bytes = shape.dims.size() * sizeof(int64_t);
  for (const Shape& part : shape.parts) bytes += sizeof part + bytes_in(part);
  return static_cast<int64_t>(bytes);
}

int64_t bytes_in(const std::vector<ForeignAttribute>& attributes) {
  size_t bytes = 0;
  for (const ForeignAttribute& each : attributes)
    bytes += sizeof each + each.name.size() + each.text.size() + bytes_in(each.entries);
  return static_cast<int64_t>(bytes);
}

}  // namespace

GraphBudget::GraphBudget() : outer_(std::exchange(current, this)) {}

GraphBudget::~GraphBudget() { current = outer_; }

void GraphBudget::spend(int64_t bytes) {
  if (current != nullptr) limits::kInstructions.check((current->bytes_ += bytes) / kInstructionBytes);
}

void GraphBudget::spend(const Shape& shape) { spend(bytes_in(shape)); }

void GraphBudget::spend(const std::vector<Dims>& groups) {
  for (const Dims& group : groups) spend(static_cast<int64_t>(sizeof(Dims) + group.size() * sizeof(int64_t)));
}

void GraphBudget::spend(const Instruction& instruction) {
  if (current == nullptr) return;
  int64_t bytes = bytes_in(instruction.shape) + std::ssize(instruction.name) +
                  std::ssize(instruction.operands) * static_cast<int64_t>(sizeof(void*));
  for (const auto& body : instruction.bodies) bytes += body ? std::ssize(body->name) : 0;
  if (const auto* call = std::get_if<CustomCall>(&instruction.attributes))
    bytes += std::ssize(call->target) + std::ssize(call->sharding_rule) + bytes_in(call->attributes);
  spend(std::max(bytes, kInstructionBytes));
}

int body_depth(const Computation& computation) {
  int depth = 0;
  for (const auto& instruction : computation.instructions()) {
    for (const auto& body : instruction->bodies) depth = std::max(depth, body_depth(*body) + 1);
  }
  return depth;
}

Literal repeated(const Literal& scalar, const Shape& shape) {
  constexpr int64_t kElementBytes = 64;  // Far more than it takes, as no program has a use for millions.
  GraphBudget::spend(shape.elements() * kElementBytes);
  Literal array(shape);
  const int width = byte_width(shape.type);
  for (int64_t offset = 0, end = shape.bytes(); offset < end; offset += width) {
    std::memcpy(array.data() + offset, scalar.data(), width);
  }
  return array;
}

}  // namespace stretto
