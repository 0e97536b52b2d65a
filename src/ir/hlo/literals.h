// Numbers and arrays of them as text, bit for bit.
#pragma once

#include "ir/hlo/scanner.h"
#include "ir/literal.h"

namespace stretto::hlo {

// HLO writes arrays in braces. MLIR's attributes have square brackets, and take a hexadecimal float to be its bits.
enum class Notation : uint8_t { kHlo, kMlir };

// Whether a constant's values are left out where the text is only for reading.
inline bool is_large(const Shape& shape) { return shape.elements() > 10; }

std::string print_literal(const Literal& literal, Notation notation = Notation::kHlo);
Literal read_literal(Scanner& scanner, const Shape& shape, Notation notation = Notation::kHlo);
void read_element(Scanner& scanner, const Literal& literal, int64_t position);

}  // namespace stretto::hlo
