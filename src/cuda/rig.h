// Runs and times plans of one fusion on a GPU, with arrays of their own.
#pragma once

#include "cuda/tuned_fusion.h"

namespace stretto::cuda {

// The site has a GPU. It keeps references to all but `contents`, which is as for Tunable::rig.
std::unique_ptr<Rig> make_rig(const Instruction& fusion, const FusionPlanner& planner, const TuningSite& site,
                              std::function<Literal(const Shape&)> contents);

}  // namespace stretto::cuda
