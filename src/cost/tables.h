// Measured rates of GEMMs and of in-host collectives on one kind of device, and XLA's text formats for them.
#pragma once

#include <string>
#include <vector>

#include "base/integers.h"
#include "ir/element_type.h"
#include "ir/opcode.h"

namespace stretto {

struct TextProto;

struct GemmSize {
  int64_t b = 1, m = 1, n = 1, k = 1;

  double flops() const { return 2.0 * b * m * n * k; }
  bool operator==(const GemmSize&) const = default;
};

struct GemmRow {
  GemmSize size;
  std::string types;  // as `gemm_types` spells them
  double flops_per_second = 0;
  bool operator==(const GemmRow&) const = default;
};
using GemmTable = std::vector<GemmRow>;

// As in bf16xbf16->f32.
std::string gemm_types(ElementType lhs, ElementType rhs, ElementType result);

struct CollectiveRow {
  Opcode opcode = Opcode::kAllReduce;
  int64_t group_count = 1, group_size = 1;  // of anything but a permute
  std::vector<Dims> pairs;                  // of a permute
  int64_t bytes = 0;                        // of the result, but of a reduce-scatter's operand
  double bytes_per_second = 0;
  bool is_strided = false;  // a group takes every group_count-th device, and not neighbours
  bool operator==(const CollectiveRow&) const = default;
};
using CollectiveTable = std::vector<CollectiveRow>;

enum class Interpolation : uint8_t {
  kMultilinear,      // in time, along each axis
  kWeighted,         // of rates, by 1 / (distance² + 1), as in XLA
  kInverseDistance,  // of rates, by 1 / distance
  kNearest,
};

// Throws INVALID_ARGUMENT unless it is multilinear, weighted, inverse_distance or nearest.
Interpolation interpolation_named(std::string_view name);
std::string_view name_of(Interpolation method);

// Each reads the rows of one device from a GemmPerfTable or a DeviceHloInstructionProfiles. Rows without a positive
// rate are dropped with a warning, and a table that has none for the device is empty, with a warning.
GemmTable read_gemm_table(const TextProto& file, std::string_view device);
CollectiveTable read_collective_table(const TextProto& file, std::string_view device);

// For a table that the user gave. `source` names it.
void warn_of_missing_rows(const GemmTable& table, std::string_view source);
void warn_of_missing_rows(const CollectiveTable& table, std::string_view source);

// Rates are rounded to integers, as the formats have them.
TextProto to_proto(const GemmTable& table, std::string_view device);
TextProto to_proto(const CollectiveTable& table, std::string_view device);

}  // namespace stretto
