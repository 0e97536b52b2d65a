// What each instruction of a partitioned program costs on one of its devices. No price is negative, infinite or NaN.
#pragma once

#include "ir/graph.h"

namespace stretto {

enum class Link : uint8_t { kInHost, kCrossHost };

// Which part of the model gave a price.
enum class PriceSource : uint8_t { kProfile, kTable, kSCurve, kFusionModel, kSpecification, kUser, kUnknown };

// For people: "S-curve".
std::string_view name_of(PriceSource source);

struct KernelCost {
  double seconds = 0;
  double flops = 0;
  PriceSource source = PriceSource::kFusionModel;
};

// Alone, a transfer takes latency + wire. Transfers on one link share it during their wire time.
struct TransferCost {
  Link link = Link::kInHost;
  double latency_seconds = 0;
  double wire_seconds = 0;
  double core_seconds = 0;  // taken from the device's kernels while it is in flight
  PriceSource source = PriceSource::kSpecification;

  double seconds() const { return latency_seconds + wire_seconds; }
};

class CostModel {
 public:
  virtual ~CostModel() = default;
  // Of anything but a collective, a loop or a conditional; fused or not.
  virtual KernelCost kernel(const Instruction& instruction) const = 0;
  // By its algorithm, or by the better one if that is undecided.
  virtual TransferCost transfer(const Instruction& collective) const = 0;
  virtual int64_t device_memory_bytes() const = 0;
};

}  // namespace stretto
