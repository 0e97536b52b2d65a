// NumPy's .npy files. A type that NumPy lacks, such as bf16, is stored as raw bytes, as `numpy.save` stores it.
#pragma once

#include <string>

#include "ir/literal.h"

namespace stretto::cli {

// Throws unless the file holds an array of just that shape and type.
Literal read_npy(const std::string& path, const Shape& shape);
void write_npy(const std::string& path, const Literal& array);

}  // namespace stretto::cli
