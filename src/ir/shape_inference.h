// The shape that an instruction must have. Input is untrusted: operands, attributes and the signatures of bodies are
// all checked, without overflow, and a fault throws INVALID_ARGUMENT that names the instruction.
#pragma once

#include "ir/graph.h"

namespace stretto {

// Whatever does not follow from the rest is read from `instruction.shape`:
//   all of it   parameter, iota, custom-call, manual, recv, rng-bit-generator
//   the sizes   broadcast, reshape, dynamic-slice
//   the type    convert, bitcast-convert; dot and convolution, which take their operands' if the shape is unset
Shape infer_shape(const Instruction& instruction);

// Throws unless `shape` is an array whose size can be counted, a token, or a flat tuple of those.
void check_shape(const Shape& shape);

// How many places a window takes along a dimension of `extent` elements.
int64_t window_positions(int64_t extent, const WindowDim& window);

std::vector<Shape> shapes_of(std::span<Instruction* const> values);

}  // namespace stretto
