// What joins the GPUs of a job. NCCL carries the data, and the hosts only hold roll calls.
#pragma once

#include "comm/fabric.h"

namespace stretto::cuda {

struct Interconnect;

// Its communicators serve only a CollectiveSet. It loads NCCL when a program first needs that.
class GpuFabric final : public Fabric {
 public:
  explicit GpuFabric(std::shared_ptr<Transport> transport);

  std::shared_ptr<const Ensemble> connect(const Module& module, const Placement& placement, uint64_t fingerprint,
                                          const Flags& flags) const override;

 private:
  std::shared_ptr<Interconnect> interconnect_;
};

}  // namespace stretto::cuda
