#include "cuda/tuned_fusion.h"

#include <fmt/core.h>

#include "cuda/driver/gpu.h"
#include "cuda/rig.h"
#include "ir/hlo_printer.h"
#include "passes/fuse_routines.h"

namespace stretto::cuda {
namespace {

// With less to read and write, a kernel takes about as long as its launch.
constexpr int64_t kLeastHeavyBytes = 4 << 20;

std::string device_of_architecture(int architecture) { return fmt::format("CUDA: sm_{},", architecture); }

bool has_work_to_tune(const Instruction& fusion) {
  if (!fusion.is(Opcode::kFusion)) return false;
  if (fusion.get<Fusion>().kind == Fusion::Kind::kRoutine && is_contraction(routine_operation(fusion.body())))
    return true;
  int64_t bytes = 0;
  for (const Instruction* operand : fusion.operands) bytes += operand->shape.bytes();
  for (int i = 0; i < fusion.shape.result_count(); ++i) bytes += fusion.shape.result(i).bytes();
  return bytes >= kLeastHeavyBytes;
}

class TunableFusion final : public Tunable {
 public:
  TunableFusion(const Instruction& fusion, const Dims& planes, const FusionPlanner& planner, const TuningSite& site,
                const FusionPlan& usual)
      : fusion_(fusion), planes_(planes), planner_(planner), site_(site), usual_(usual) {}

  bool is_heavy() const override {
    if (!has_work_to_tune(fusion_)) return false;
    KnobPanel panel{.lists = true};
    plan(panel);
    return !panel.knobs.empty();
  }

  bool has_fixed_bits() const override { return !usual_.library_call; }
  const Instruction& instruction() const override { return fusion_; }
  bool has_device() const override { return site_.gpu != nullptr; }

  std::string device() const override {
    return has_device() ? tuning_device(site_.gpu->description()) : device_of_architecture(site_.target.architecture);
  }

  // A fusion's text does not say who runs it, or how its arrays are laid out.
  std::string text() const override {
    std::string text = "// " + (usual_.library_call ? usual_.library_call->text : "generated");
    if (!planes_.empty()) text += ", planes";
    for (int64_t count : planes_) text += fmt::format(" {}", count);
    return text + "\n" + print_hlo(fusion_.body(), {.metadata = false, .names = false});
  }

  void plan(KnobPanel& panel) const override { planner_(Knobs(&panel)); }

  std::unique_ptr<Rig> rig(const std::function<Literal(const Shape&)>& contents) const override {
    return make_rig(fusion_, planner_, site_, contents);
  }

 private:
  const Instruction& fusion_;
  const Dims& planes_;
  const FusionPlanner& planner_;
  const TuningSite& site_;
  const FusionPlan& usual_;
};

}  // namespace

std::string tuning_device(const GpuDescription& gpu) {
  return fmt::format("{} {}, Multiprocessors: {}", device_of_architecture(gpu.architecture), gpu.name,
                     gpu.multiprocessors);
}

TunedPlan plan_tuned(const Instruction& fusion, const Dims& planes, const FusionPlanner& planner,
                     const TuningSite& site) {
  TunedPlan tuned{planner({})};
  if (!tuned.plan || site.tuner == nullptr) return tuned;
  KnobPanel panel{site.tuner->pick(TunableFusion(fusion, planes, planner, site, *tuned.plan))};
  if (panel.settings.empty()) return tuned;
  return {planner(Knobs(&panel)), panel.settings};
}

}  // namespace stretto::cuda
