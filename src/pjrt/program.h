#pragma once

#include "pjrt/abi.h"
#include "pjrt/array_type.h"
#include "pjrt/client.h"

namespace stretto::pjrt {

// A program's parameters, or its results, with the parallel arrays in which PJRT asks about them.
struct Ports {
  void add(ArrayType type, std::string_view memory_kind);

  std::vector<std::shared_ptr<const ArrayType>> types;
  std::vector<int> memory_kinds;

  std::vector<const ArrayType*> layouts;
  std::vector<int> type_numbers;
  Dims all_dims;
  std::vector<size_t> ranks;
  std::vector<const char*> kind_names;
  std::vector<size_t> kind_name_sizes;
};

struct Program {
  std::string source, options;  // as JAX sent them
  Flags flags;
  std::string fingerprint;
  DeviceHandle* device = nullptr;
  Ports parameters, results;
  Dims donated;  // the parameters that a run consumes
  std::shared_ptr<const LoadedProgram> loaded;

  const Executable& executable() const { return loaded->executable(); }
};

// Both of PJRT's kinds of executable, loaded and not.
struct ProgramHandle {
  std::shared_ptr<const Program> program;
  std::atomic<bool> is_deleted = false;

  // Answers that must last as long as the handle.
  std::once_flag costs_counted;
  std::vector<NamedValue> costs;
  std::once_flag shardings_listed;
  std::vector<const char*> shardings;
  std::vector<size_t> sharding_sizes;
};

}  // namespace stretto::pjrt
