// Runs and times the candidates for one launch.
#pragma once

#include "cpu/tunable_launch.h"

namespace stretto::cpu {

// It keeps a reference to the kernel.
std::unique_ptr<Rig> make_rig(const TunableLaunch& kernel, const std::function<Literal(const Shape&)>& contents);

}  // namespace stretto::cpu
