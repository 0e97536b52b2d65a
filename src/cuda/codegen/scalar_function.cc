#include "cuda/codegen/scalar_function.h"

#include "kernel/emit/value_emitter.h"
#include "numerics/elementwise.h"

namespace stretto::cuda {

Value* emit_body(GpuEmitter& emitter, const Computation& body, const std::vector<Value*>& arguments) {
  Nest nest;
  std::vector<Scalar> scalars;
  const auto add_input = [&](ElementType type) {
    nest.leaves.push_back({Leaf::Kind::kCarried});
    return scalars.emplace_back(nest.graph.input(scalar_type(type), scalars.size()));
  };
  std::vector<Element> inputs;
  for (const Instruction* parameter : body.parameters) {
    const ElementType type = parameter->shape.type;
    inputs.push_back({add_input(type), is_complex(type) ? add_input(type) : Scalar{}});
  }
  const int32_t result = apply_body(nest.graph, body, inputs)[0].value.id;
  ValueEmitter values(emitter, nest, {});
  for (size_t i = 0; i < scalars.size(); ++i) {
    const bool is_pred = scalars[i].type() == ScalarType::kBool;
    values.assign(scalars[i].id, is_pred ? emitter.CreateIsNotNull(arguments[i]) : arguments[i]);
  }
  return values.value(result);
}

llvm::Type* stored_type(GpuEmitter& emitter, ElementType type) {
  return type == ElementType::kPred ? emitter.getInt8Ty() : emitter.type_of(scalar_type(type));
}

}  // namespace stretto::cuda
