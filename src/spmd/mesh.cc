#include "spmd/mesh.h"

#include <utility>

#include "base/error.h"

namespace stretto::spmd {
namespace {

void require(bool condition, const Instruction& owner, std::string_view fault) {
  if (!condition) fail(ErrorCode::kInvalidArgument, "{}: {}", describe(owner), fault);
}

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

void check_edges(const Mesh& mesh, const Instruction& manual) {
  const auto& attributes = manual.get<Manual>();
  const auto check = [&](const Sharding& sharding, const Shape& outer, Shape inner) {
    for (size_t dim = 0; dim < std::min(inner.dims.size(), outer.dims.size()); ++dim) {
      const Axes axes = mesh.primes(sharding.dims[dim].axes);
      const Axes cutting = among(axes, mesh.primes(attributes.axes));
      require(is_prefix(cutting, axes), manual, "a free axis comes before a manual one");
      inner.dims[dim] *= ways(cutting);
    }
    require(inner == outer, manual, "an array of its body is not a shard of the one outside");
  };
  for (size_t i = 0; i < manual.operands.size(); ++i) {
    check(attributes.operand_shardings[i], manual.operands[i]->shape, manual.body().parameters[i]->shape);
  }
  for (int i = 0; i < manual.shape.result_count(); ++i) {
    check(attributes.result_shardings[i], manual.shape.result(i), manual.body().results[i]->shape);
  }
}

}  // namespace

Mesh::Mesh(const Module& module) : device_count_(module.distribution.device_count), borders_{1, device_count_} {
  const auto take_in_all = [&](const std::vector<std::optional<Sharding>>& given,
                               const std::vector<Instruction*>& values) {
    if (!given.empty() && given.size() != values.size()) {
      fail(ErrorCode::kInvalidArgument, "there are {} shardings for {} arrays", given.size(), values.size());
    }
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i]) take_in(*given[i], values[i]->shape, *values[i]);
    }
  };
  take_in_all(module.distribution.parameters, module.entry->parameters);
  take_in_all(module.distribution.results, module.entry->results);
  std::vector<const Instruction*> manuals;
  for_each_sequence(*module.entry, [&](Computation& computation) {
    for (const auto& instruction : computation.instructions()) {
      if (instruction->is(Opcode::kSharding)) take_in(instruction->get<Sharding>(), instruction->shape, *instruction);
      if (instruction->is(Opcode::kManual)) manuals.push_back(instruction.get());
    }
  });
  for (const Instruction* manual : manuals) take_in_manual(*manual);
  std::ranges::sort(borders_);
  for (const Instruction* manual : manuals) check_edges(*this, *manual);
}

void Mesh::take_in(const Axes& axes, Axes& used, const Instruction& owner) {
  for (const Axis& axis : axes) {
    require(axis.size > 0 && axis.stride > 0 && device_count_ % axis.size == 0 &&
                device_count_ / axis.size % axis.stride == 0,
            owner, "an axis of its sharding does not fit the number of devices");
    if (axis.size == 1) continue;
    require(!clashes(used, axis), owner, "its sharding uses an axis twice");
    used.push_back(axis);
    for (int64_t border : {axis.stride, axis.stride * axis.size}) {
      if (!contains(borders_, border)) borders_.push_back(border);
    }
  }
}

void Mesh::take_in(const Sharding& sharding, const Shape& shape, const Instruction& owner) {
  require(std::ssize(sharding.dims) == shape.rank(), owner, "its sharding has another rank than its array");
  require(sharding.devices->empty() || std::ssize(*sharding.devices) == device_count_, owner,
          "its sharding lists another number of devices than the program has");
  require(sharding.only_device < device_count_, owner, "its sharding names a device that the program lacks");
  Axes used;
  for (const Sharding::Dim& dim : sharding.dims) take_in(dim.axes, used, owner);
  take_in(sharding.unreduced, used, owner);
  if (!used.empty() && !std::exchange(has_order_, true)) order_ = sharding.devices;
  take_in(sharding.replicated, used, owner);
}

void Mesh::take_in_manual(const Instruction& manual) {
  const auto& [axes, operands, results] = manual.get<Manual>();
  Axes used;
  take_in(axes, used, manual);
  for (size_t i = 0; i < operands.size(); ++i) take_in(operands[i], manual.operands[i]->shape, manual);
  for (size_t i = 0; i < results.size(); ++i) take_in(results[i], manual.shape.result(i), manual);
}

Axes Mesh::primes(const Axes& axes) const {
  Axes all;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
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
