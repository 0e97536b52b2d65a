// A program's parameters and results, as JAX sees them on one device.
#pragma once

#include "import/import.h"
#include "pjrt/array_type.h"

namespace stretto::pjrt {

// The parameters, or the results, with the parallel arrays in which PJRT asks about them.
struct Ports {
  Ports() = default;
  // `values` and `shardings` are of the compiled program, whose arrays are as they lie in memory.
  Ports(const std::vector<Instruction*>& values, const std::vector<std::optional<Sharding>>& shardings,
        int64_t device_count, const std::vector<Annotations>& annotations);

  std::vector<std::shared_ptr<const ArrayType>> types;
  std::vector<int> memory_kinds;

  std::vector<const ArrayType*> layouts;
  std::vector<int> type_numbers;
  Dims all_dims;
  std::vector<size_t> ranks;
  std::vector<const char*> kind_names;
  std::vector<size_t> kind_name_sizes;
  std::vector<std::unique_ptr<const std::string>> sharding_protos;
  std::vector<const char*> sharding_starts;
  std::vector<size_t> sharding_sizes;
};

// Gives a transposed result whose layout is `auto` the one in which it need not be moved.
void choose_layouts(const Module& module, Signature& signature);

// Makes the program take and give its arrays as they lie in memory.
void transpose_ports(Module& module, const Signature& signature);

}  // namespace stretto::pjrt
