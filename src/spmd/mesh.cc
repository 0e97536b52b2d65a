#include "spmd/mesh.h"

#include <utility>

#include "base/error.h"

namespace stretto::spmd {
namespace {

// Appends the axes between two strides, the least significant first.
void append_primes(Axes& primes, int64_t stride, int64_t end) {
  Dims sizes;
  for (int64_t rest = end / stride, size = 2; rest > 1;) {
    if (rest % size != 0) {
      ++size;
      continue;
    }
    sizes.push_back(size);
    rest /= size;
  }
  for (; !sizes.empty(); sizes.pop_back()) {
    primes.push_back({sizes.back(), stride});
    stride *= sizes.back();
  }
}

void require_manual_axes_first(const Mesh& mesh, const Instruction& instruction) {
  const auto& manual = instruction.get<Manual>();
  for (const Sharding& sharding : joined(manual.operand_shardings, manual.result_shardings)) {
    for (const Axes& axes : mesh.placement(sharding).dims) {
      if (is_prefix(among(axes, mesh.primes(manual.axes)), axes)) continue;
      fail(ErrorCode::kInvalidArgument, "{}: a free axis comes before a manual one", describe(instruction));
    }
  }
}

}  // namespace

Mesh::Mesh(const Module& module) : borders_{1, module.distribution.device_count} {
  for (const auto* stated : {&module.distribution.parameters, &module.distribution.results}) {
    for (const std::optional<Sharding>& sharding : *stated) {
      if (sharding) take_in(*sharding);
    }
  }
  std::vector<const Instruction*> manuals;
  for_each_sequence(*module.entry, [&](Computation& computation) {
    for (const auto& instruction : computation.instructions()) {
      if (instruction->is(Opcode::kSharding)) take_in(instruction->get<Sharding>());
      if (!instruction->is(Opcode::kManual)) continue;
      const auto& manual = manuals.emplace_back(instruction.get())->get<Manual>();
      take_in(manual.axes);
      for (const Sharding& sharding : joined(manual.operand_shardings, manual.result_shardings)) take_in(sharding);
    }
  });
  std::ranges::sort(borders_);
  for (const Instruction* manual : manuals) require_manual_axes_first(*this, *manual);
}

void Mesh::take_in(const Axes& axes) {
  for (const Axis& axis : axes) {
    for (int64_t border : {axis.stride, axis.stride * axis.size}) {
      if (axis.size > 1 && !contains(borders_, border)) borders_.push_back(border);
    }
  }
}

void Mesh::take_in(const Sharding& sharding) {
  Axes used = sharding.unreduced;
  for (const Sharding::Dim& dim : sharding.dims) used = joined(std::move(used), dim.axes);
  if (ways(used) > 1 && !std::exchange(has_order_, true)) order_ = sharding.devices;
  take_in(joined(used, sharding.replicated));
}

Axes Mesh::primes(const Axes& axes) const {
  Axes all;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (axis->size == 1) continue;
    const int64_t end = axis->stride * axis->size;
    int64_t stride = axis->stride;
    for (int64_t border : borders_) {
      if (border % stride == 0 && end % border == 0) append_primes(all, std::exchange(stride, border), border);
    }
  }
  std::ranges::reverse(all);
  return all;
}

Placement Mesh::placement(const Sharding& sharding) const {
  Placement placement{{}, primes(sharding.unreduced)};
  for (const Sharding::Dim& dim : sharding.dims) placement.dims.push_back(primes(dim.axes));
  return placement;
}

Axes Mesh::joined_within_mesh_axes(const Axes& primes) const {
  Axes axes;
  for (const Axis& prime : primes) {
    const int64_t end = prime.stride * prime.size;
    if (!axes.empty() && axes.back().stride == end && !contains(borders_, end)) {
      axes.back() = {axes.back().size * prime.size, prime.stride};
    } else {
      axes.push_back(prime);
    }
  }
  return axes;
}

Sharding Mesh::sharding(const Placement& placement) const {
  Sharding sharding{.unreduced = joined_within_mesh_axes(placement.unreduced)};
  for (const Axes& axes : placement.dims) sharding.dims.push_back({joined_within_mesh_axes(axes)});
  if (placement.is_split() || !placement.unreduced.empty()) sharding.devices = order_;
  return sharding;
}

Axes Mesh::nameable(Axes axes) const {
  const auto is_whole = [&](Axis axis) {
    return contains(borders_, axis.stride) && contains(borders_, axis.stride * axis.size);
  };
  while (!std::ranges::all_of(joined_within_mesh_axes(axes), is_whole)) axes.pop_back();
  return axes;
}

}  // namespace stretto::spmd
