#include "passes/views.h"

#include "passes/fusibility.h"

namespace stretto {
namespace {

std::optional<Strides> reshaped(const Strides& before, const Dims& from, const Dims& to) {
  Strides after{Dims(to.size(), 1), before.offset};
  bool contiguous = true;
  for_each_reshape_group(from, to, [&](size_t first_from, size_t last_from, size_t first_to, size_t last_to) {
    int64_t stride = before.strides[last_from - 1];
    for (size_t j = last_to; j-- > first_to; stride *= to[j]) after.strides[j] = stride;
    stride = before.strides[last_from - 1];
    for (size_t i = last_from; i-- > first_from; stride *= from[i])
      contiguous &= from[i] == 1 || before.strides[i] == stride;
  });
  return contiguous ? std::optional(after) : std::nullopt;
}

bool has_unit_stride(const Strides& view, const Dims& dims) {
  for (size_t i = 0; i < dims.size(); ++i) {
    if (view.strides[i] == 1 && dims[i] > 1) return true;
  }
  return product(dims) == 1;
}

}  // namespace

bool is_view(const Instruction& instruction) {
  return instruction.is(Opcode::kTranspose) || instruction.is(Opcode::kSlice) || instruction.is(Opcode::kReshape);
}

std::optional<Strides> strides_in(const Instruction& source, const Instruction& value) {
  if (&source == &value) return Strides{row_major_strides(value.shape.dims)};
  std::optional<Strides> view = strides_in(source, *value.operands[0]);
  if (!view) return view;
  if (value.is(Opcode::kReshape)) return reshaped(*view, value.operands[0]->shape.dims, value.shape.dims);
  if (value.is(Opcode::kTranspose)) return Strides{pick(view->strides, value.dimensions()), view->offset};
  const auto& slice = value.get<Slice>();
  for (size_t i = 0; i < slice.starts.size(); ++i) {
    view->offset += slice.starts[i] * view->strides[i];
    view->strides[i] *= slice.strides[i];
  }
  return view;
}

Instruction* view_source(Instruction* value) {
  constexpr int kLongestChain = 8;
  Instruction* best = value;
  Instruction* source = value;
  for (int length = 0; length < kLongestChain && is_view(*source); ++length) {
    source = source->operands[0];
    const std::optional<Strides> view = strides_in(*source, *value);
    if (view && has_unit_stride(*view, value->shape.dims)) best = source;
  }
  return best;
}

}  // namespace stretto
