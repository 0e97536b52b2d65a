// Takes a program through the compiler's passes and scheduler, for a cluster that need not be at hand.
#pragma once

#include "compiler/pipeline.h"
#include "plan/setting.h"

namespace stretto::plan {

class Planner {
 public:
  // `module` is partitioned and prepared, and must outlive this.
  Planner(const Module& module, Setting setting, const Request& request);

  const Flags& flags() const { return setting_.flags; }
  int64_t device_count() const { return distribution_.device_count; }
  bool is_gpu() const { return setting_.cluster.device.is_gpu; }
  // Whether the program has such an operation.
  bool has(Opcode opcode) const;

  // `flags` are `flags()`, with any change but to those of the cost model.
  Plan plan(const Flags& flags, bool with_timeline) const;

 private:
  Plan plan_for(const PassTarget& target, const Flags& flags, bool with_timeline) const;

  const Module& module_;
  Setting setting_;
  Distribution distribution_;
  std::unique_ptr<CostModel> model_, structure_model_;  // the second, for the passes, has no profile
  std::map<std::string, int64_t> trips_;                // by the loop's name; the empty name stands for all others
};

}  // namespace stretto::plan
