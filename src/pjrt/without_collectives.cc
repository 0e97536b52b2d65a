// Stands in for the collectives in a build that lacks them.
#include "comm/fabric.h"

#ifndef STRETTO_HAS_COLLECTIVES
namespace stretto {

Fabric::Fabric(std::shared_ptr<Transport>, const Flags&) {}
uint64_t program_fingerprint(const Module&) { return 0; }

std::shared_ptr<const Ensemble> Fabric::connect(const Module&, Placement, uint64_t) const {
  fail(ErrorCode::kUnimplemented, "this build has no collectives");
}

[[gnu::weak]] std::vector<Launched> Device::launch_together(const Ensemble&, std::span<Device* const>,
                                                            std::vector<LaunchRequest>) {
  fail(ErrorCode::kUnimplemented, "this build has no collectives");
}

}  // namespace stretto
#endif
