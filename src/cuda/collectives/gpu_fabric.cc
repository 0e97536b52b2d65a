#include "cuda/collectives/gpu_fabric.h"

#include "cuda/collectives/gpu_member.h"

namespace stretto::cuda {
namespace {

class GpuEnsemble final : public Ensemble {
 public:
  GpuEnsemble(std::shared_ptr<Interconnect> interconnect, std::shared_ptr<const Ensemble> hosts, const Dims& device_ids)
      : interconnect_(std::move(interconnect)),
        hosts_(std::move(hosts)),
        clique_(std::make_shared<Clique>(device_ids)) {}

  bool communicates() const override { return true; }
  bool crosses_processes() const override { return hosts_->crosses_processes(); }

  std::vector<std::unique_ptr<Communicator>> begin_run() const override {
    if (GpuMember::is_thread_in_a_run()) {
      fail(ErrorCode::kFailedPrecondition,
           "a callback of a program with collectives cannot run another such program, since each GPU takes them in "
           "turn");
    }
    std::vector<std::unique_ptr<Communicator>> members = hosts_->begin_run();
    const bool is_first = !has_run_.exchange(true);
    for (std::unique_ptr<Communicator>& member : members) {
      std::unique_ptr<RollCall> roll_call(static_cast<RollCall*>(member.release()));
      member = std::make_unique<GpuMember>(interconnect_, clique_, std::move(roll_call), is_first);
    }
    return members;
  }

 private:
  const std::shared_ptr<Interconnect> interconnect_;
  const std::shared_ptr<const Ensemble> hosts_;
  const std::shared_ptr<const Clique> clique_;
  mutable std::atomic<bool> has_run_ = false;
};

}  // namespace

GpuFabric::GpuFabric(std::shared_ptr<Transport> transport)
    : Fabric(std::move(transport)), interconnect_(std::make_shared<Interconnect>()) {}

std::shared_ptr<const Ensemble> GpuFabric::connect(const Module& module, const Placement& placement,
                                                   uint64_t fingerprint, const Flags& flags) const {
  // A program may ask to run on the host.
  if (!flags.uses_gpus()) return Fabric::connect(module, placement, fingerprint, flags);
  std::shared_ptr<const Ensemble> hosts = wire(module, placement, fingerprint, flags, Cargo::kNone);
  if (!hosts->communicates()) return hosts;
  return std::make_shared<GpuEnsemble>(interconnect_, std::move(hosts), placement.device_ids);
}

}  // namespace stretto::cuda
