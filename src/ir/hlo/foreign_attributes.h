// A custom call's attributes as XLA writes them, in a dictionary of MLIR: {uplo = 76 : ui8, name = "x"}.
#pragma once

#include "ir/attributes.h"
#include "ir/hlo/scanner.h"

namespace stretto::hlo {

std::string print_foreign_attributes(const std::vector<ForeignAttribute>& attributes);
std::vector<ForeignAttribute> read_foreign_attributes(Scanner& scanner, int depth = 0);

}  // namespace stretto::hlo
