#include "spmd/sequence.h"

#include "base/log.h"
#include "ir/own_targets.h"
#include "ir/shape_inference.h"
#include "passes/patterns.h"
#include "spmd/operations.h"

namespace stretto::spmd {
namespace {

using enum Opcode;

// A larger array that a loop reads is moved on every trip, since the user has cut it to save memory.
constexpr int64_t kMostHoistedBytes = 1 << 20;

bool calls(const Instruction& op, std::string_view target) {
  return op.is(kCustomCall) && op.get<CustomCall>().target == target;
}

// The order of devices that a manual computation's shardings, and so its collectives, count in.
Shared<Dims> order_of(const Manual& manual) {
  for (const auto* shardings : {&manual.operand_shardings, &manual.result_shardings}) {
    for (const Sharding& sharding : *shardings) {
      if (!sharding.devices->empty()) return sharding.devices;
    }
  }
  return {};
}

class Sequence {
 public:
  Sequence(Setting& setting, const Computation& source, Target& target, const Invariants* invariants = nullptr)
      : setting_(setting), source_(source), target_(target), arrays_(source, invariants) {}

  Values run(const Shards& arguments, const std::vector<Placement>& wanted) {
    for (const auto& op : source_.instructions()) {
      arrays_.define(*op, op->is(kParameter) ? Shards{arguments[op->position()]} : partition(*op));
    }
    Values results;
    for (size_t i = 0; i < wanted.size(); ++i) {
      results.push_back(arrays_.get(target_, *source_.results[i], wanted[i], *source_.results[i]).value);
    }
    return results;
  }

 private:
  const Placement& home(const Instruction& op, int64_t result = 0) const { return setting_.placements.of(op, result); }

  std::vector<Placement> homes(const Instruction& op) const {
    std::vector<Placement> placements;
    for (int i = 0; i < op.shape.result_count(); ++i) placements.push_back(home(op, i));
    return placements;
  }

  Shard operand(const Instruction& op, int64_t index, const Placement& placement) {
    return arrays_.get(target_, *op.operands[index], placement, op);
  }

  Shards operands(const Instruction& op, const std::vector<Placement>& placements) {
    Shards shards;
    for (size_t i = 0; i < placements.size(); ++i) shards.push_back(operand(op, i, placements[i]));
    return shards;
  }

  std::vector<Placement> operand_homes(const Instruction& op) const {
    std::vector<Placement> placements;
    for (const Instruction* operand : op.operands) placements.push_back(home(*operand));
    return placements;
  }

  Shards partition(const Instruction& op) {
    if (Arrays::is_made_on_demand(op)) return {};
    if (calls(op, kShardAlike)) return operands(op, operand_homes(op));
    if (op.is(kGetTupleElement)) return {arrays_.part(*op.operands[0], op.position())};
    if (op.is(kSharding)) return {operand(op, 0, home(op))};
    if (op.is(kManual)) return partition_manual(op);
    if (op.is(kOptimizationBarrier)) return pass_on(op, operands(op, homes(op)), {});
    if (op.is(kWhile)) return partition_loop(op);
    if (op.is(kConditional)) return partition_branches(op);
    if (calls(op, kSink)) return pass_on(op, operands(op, operand_homes(op)), {});
    Shards results = partition_by_factors(op);
    if (calls(op, kNextRandomState) && target_.manual.empty()) {
      // Each call gives another state, and all devices must go on with the same one.
      const Collective all{std::vector<Dims>{count_to(setting_.device_count)}};
      results[0].value = Builder(target_.computation, &op).make(kCollectiveBroadcast, {results[0].value}, all);
    }
    return results;
  }

  // For an operation that takes its arrays as they lie, and gives its results where they belong.
  Shards pass_on(const Instruction& op, const Shards& inputs, Builder::Bodies bodies) {
    Instruction local{op.opcode, {}, {}, op.attributes, std::move(bodies), op.name, op.origin};
    for (const Shard& input : inputs) local.operands.push_back(input.value);
    std::vector<Shape> shapes;
    for (int i = 0; i < op.shape.result_count(); ++i) {
      shapes.push_back({op.shape.result(i).type, home(op, i).shard_dims(op.shape.result(i).dims)});
    }
    local.shape = Shape::of_results(op.is(kWhile) ? shapes_of(local.operands) : shapes);
    Value added = target_.computation.add(std::move(local));
    Shards results;
    for (int i = 0; i < op.shape.result_count(); ++i) {
      results.push_back({Builder(target_.computation, &op).result(added, i), op.shape.result(i).dims, home(op, i)});
    }
    return results;
  }

  void partition_body(const Computation& body, Computation& local, Shards arguments,
                      const std::vector<Placement>& wanted, const Invariants* invariants = nullptr) {
    local.name = body.name;
    for (Shard& argument : arguments) argument.value = local.add_parameter(argument.value->shape);
    Target target{local, target_.devices, target_.manual};
    local.results = Sequence(setting_, body, target, invariants).run(arguments, wanted);
    local.remove_dead();
  }

  Shards partition_loop(const Instruction& loop) {
    Shards state = operands(loop, homes(loop));
    auto body = std::make_unique<Computation>();
    Invariants invariants;
    for (const Instruction* parameter : loop.body(1).parameters) {
      const bool is_invariant = loop.body(1).results[parameter->position()] == parameter;
      invariants.by_position.push_back(is_invariant && parameter->shape.bytes() <= kMostHoistedBytes);
    }
    invariants.get = [&](int64_t position, const Placement& placement) {
      Shard inside = state.emplace_back(operand(loop, position, placement));
      inside.value = body->add_parameter(inside.value->shape);
      return inside;
    };
    partition_body(loop.body(1), *body, state, homes(loop), &invariants);
    body->results.insert(body->results.end(), body->parameters.begin() + std::ssize(loop.operands),
                         body->parameters.end());
    put_parameters_first(*body);
    Builder::Bodies bodies = only_body(std::make_unique<Computation>());
    partition_body(loop.body(0), *bodies[0], state, {Placement{}});
    bodies.push_back(std::move(body));
    return pass_on(loop, state, std::move(bodies));
  }

  Shards partition_branches(const Instruction& conditional) {
    std::vector<Placement> placements = operand_homes(conditional);
    placements[0] = {};
    const Shards inputs = operands(conditional, placements);
    Builder::Bodies bodies;
    for (const auto& branch : conditional.bodies) {
      Computation& local = *bodies.emplace_back(std::make_unique<Computation>());
      partition_body(*branch, local, Shards(inputs.begin() + 1, inputs.end()), homes(conditional));
    }
    return pass_on(conditional, inputs, std::move(bodies));
  }

  // A device's shard of an array is its shard of the part that the body sees, so the body is inlined.
  Shards partition_manual(const Instruction& op) {
    const auto& manual = op.get<Manual>();
    const Axes axes = without(setting_.mesh.primes(manual.axes), target_.manual);
    DeviceLists& devices = target_.manual.empty() ? setting_.devices_in(order_of(manual)) : target_.devices;
    ShardBuilder builder(target_, &op);
    Shards arguments;
    for (size_t i = 0; i < op.operands.size(); ++i) {
      const Instruction& parameter = *op.body().parameters[i];
      const Placement inner = home(parameter).evened(parameter.shape.dims);
      Placement outer = setting_.mesh.placement(manual.operand_shardings[i]).without(target_.manual);
      for (size_t dim = 0; dim < inner.dims.size(); ++dim)
        outer.dims[dim] = joined(among(outer.dims[dim], axes), inner.dims[dim]);
      Value value = reordered(builder, operand(op, i, outer).value, outer, target_.devices, devices);
      arguments.push_back({value, parameter.shape.dims, inner});
    }
    Shards results;
    std::vector<Placement> wanted;
    for (int i = 0; i < op.shape.result_count(); ++i) {
      results.push_back({nullptr, op.shape.result(i).dims, home(op, i).evened(op.shape.result(i).dims)});
      wanted.push_back(results.back().placement.without(axes));
    }
    Target inside{target_.computation, devices, joined(target_.manual, axes)};
    const Values values = partition_sequence(setting_, op.body(), inside, arguments, wanted);
    for (size_t i = 0; i < values.size(); ++i) {
      results[i].value = reordered(builder, values[i], results[i].placement, devices, target_.devices);
    }
    return results;
  }

  Shards partition_by_factors(const Instruction& op) {
    ShardBuilder builder(target_, &op);
    if (gives_only_empty_arrays(op)) {
      Shards results;
      for (int i = 0; i < op.shape.result_count(); ++i) {
        const Shape& shape = op.shape.result(i);
        results.push_back({builder.zeros(shape), shape.dims, Placement::replicated(shape.rank())});
      }
      return results;
    }
    // An operand that any device can make says nothing about how to cut.
    std::list<Placement> wholes;
    std::vector<const Placement*> placements;
    for (const Instruction* operand : op.operands) {
      placements.push_back(Arrays::is_everywhere(*operand)
                               ? &wholes.emplace_back(Placement::replicated(operand->shape.rank()))
                               : &home(*operand));
    }
    for (int i = 0; i < op.shape.result_count(); ++i) placements.push_back(&home(op, i));
    const Factors factors = factors_of(op, setting_.free_random_bits);
    const Cut cut = choose_cut(op, factors, placements, [&](int index, const Placement& placement) {
      return arrays_.cost(*op.operands[index], placement);
    });
    if (cut.gathers_everything && !op.is(kSend)) {
      warn("{} cannot work on the shards of its operands, so every device gathers them whole", describe(op));
    }
    const Placement none;
    const Site site{builder, op, factors, cut, operands(op, cut.operands), cut.results.empty() ? none : home(op)};
    return partition_operation(site, setting_.free_random_bits);
  }

  static bool gives_only_empty_arrays(const Instruction& op) {
    for (int i = 0; i < op.shape.result_count(); ++i) {
      if (op.shape.result(i).elements() > 0) return false;
    }
    return !op.has_side_effect();
  }

  Setting& setting_;
  const Computation& source_;
  Target& target_;
  Arrays arrays_;
};

}  // namespace

DeviceLists& Setting::devices_in(const Shared<Dims>& order) {
  const Shared<Dims> stated = std::ranges::is_sorted(*order) ? Shared<Dims>() : order;
  for (DeviceLists& known : orders) {
    if (known.order() == stated) return known;
  }
  return orders.emplace_back(device_count, stated);
}

Values partition_sequence(Setting& setting, const Computation& source, Target& target,
                          const std::vector<Shard>& arguments, const std::vector<Placement>& wanted) {
  return Sequence(setting, source, target).run(arguments, wanted);
}

Value reordered(ShardBuilder& builder, Value shard, const Placement& placement, const DeviceLists& from,
                const DeviceLists& to) {
  const bool is_alike_everywhere = !placement.is_split() && placement.unreduced.empty();
  return &from == &to || is_alike_everywhere ? shard : builder.permute(shard, from.reordering(to));
}

}  // namespace stretto::spmd
