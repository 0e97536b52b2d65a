#include "pjrt/ports.h"

#include "ir/builder.h"
#include "ir/hlo/sharding_proto.h"
#include "pjrt/abi.h"
#include "pjrt/client.h"
#include "spmd/factors.h"

namespace stretto::pjrt {
namespace {

Dims major_to_minor(const Shape& shape, const Annotations& annotations) {
  return ArrayType::with_layout(shape, annotations.layout_mode).major_to_minor;
}

std::vector<Dims> orders_of(const std::vector<Instruction*>& values, const std::vector<Annotations>& annotations) {
  std::vector<Dims> orders;
  for (size_t i = 0; i < values.size(); ++i) orders.push_back(major_to_minor(values[i]->shape, annotations[i]));
  return orders;
}

bool are_row_major(const std::vector<Dims>& orders) {
  return std::all_of(orders.begin(), orders.end(),
                     [](const Dims& order) { return std::is_sorted(order.begin(), order.end()); });
}

void transpose(std::vector<std::optional<Sharding>>& shardings, const std::vector<Dims>& orders) {
  for (size_t i = 0; i < shardings.size(); ++i) {
    if (shardings[i]) shardings[i]->dims = pick(shardings[i]->dims, orders[i]);
  }
}

int memory_kind_named(std::string_view name) {
  const int64_t kind = name.empty() ? 0 : position_of(kMemoryKinds, name);
  if (kind < 0) fail(ErrorCode::kInvalidArgument, "Stretto has no memory of kind '{}'", name);
  return static_cast<int>(kind);
}

}  // namespace

Ports::Ports(const std::vector<Instruction*>& values, const std::vector<std::optional<Sharding>>& shardings,
             int64_t device_count, const std::vector<Annotations>& annotations) {
  for (size_t i = 0; i < values.size(); ++i) {
    const Shape& in_memory = values[i]->shape;
    const Dims order = major_to_minor(in_memory, annotations[i]);
    const Dims back = inverse_permutation(order);
    const Shape shape{in_memory.type, pick(in_memory.dims, back)};
    layouts.push_back(types.emplace_back(std::make_shared<const ArrayType>(ArrayType{shape, order})).get());
    type_numbers.push_back(pjrt_number_of(shape.type));
    all_dims.insert(all_dims.end(), shape.dims.begin(), shape.dims.end());
    ranks.push_back(shape.dims.size());

    const int kind = memory_kinds.emplace_back(memory_kind_named(annotations[i].memory_kind));
    kind_names.push_back(kMemoryKinds[kind].data());
    kind_name_sizes.push_back(kMemoryKinds[kind].size());

    Sharding sharding;
    if (device_count > 1) {
      sharding = shardings.at(i).value();
      sharding.dims = pick(sharding.dims, back);
    }
    const auto& proto =
        sharding_protos.emplace_back(std::make_unique<std::string>(hlo::sharding_proto(sharding, device_count)));
    sharding_starts.push_back(proto->data());
    sharding_sizes.push_back(proto->size());
  }
}

void choose_layouts(const Module& module, Signature& signature) {
  for (size_t i = 0; i < signature.results.size(); ++i) {
    const Instruction& result = *spmd::behind_shardings(module.entry->results[i]);
    if (signature.results[i].layout_mode != "auto" || !result.is(Opcode::kTranspose)) continue;
    const Instruction& source = *spmd::behind_shardings(result.operands[0]);
    const Dims order = source.is(Opcode::kParameter)
                           ? major_to_minor(source.shape, signature.parameters[source.position()])
                           : count_to(source.shape.rank());
    signature.results[i].layout_mode =
        ArrayType{result.shape, pick(inverse_permutation(result.dimensions()), order)}.layout_text();
  }
}

void transpose_ports(Module& module, const Signature& signature) {
  const std::vector<Dims> parameter_orders = orders_of(module.entry->parameters, signature.parameters);
  const std::vector<Dims> result_orders = orders_of(module.entry->results, signature.results);
  if (are_row_major(parameter_orders) && are_row_major(result_orders)) return;
  auto entry = std::make_unique<Computation>();
  entry->name = module.entry->name;
  Builder builder(*entry);
  Builder::Values arguments;
  for (size_t i = 0; i < parameter_orders.size(); ++i) {
    const ArrayType type{module.entry->parameters[i]->shape, parameter_orders[i]};
    arguments.push_back(
        builder.transpose(entry->add_parameter(type.shape_in_memory()), inverse_permutation(type.major_to_minor)));
  }
  entry->results = entry->inline_copy(*module.entry, arguments);
  for (size_t i = 0; i < entry->results.size(); ++i) {
    entry->results[i] = builder.transpose(entry->results[i], result_orders[i]);
  }
  for (size_t i = 0; i < module.donated_parameters.size(); ++i) {
    int64_t& donor = module.donated_parameters[i];
    if (donor >= 0 && entry->parameters[donor]->shape != entry->results[i]->shape) donor = -1;
  }
  transpose(module.distribution.parameters, parameter_orders);
  transpose(module.distribution.results, result_orders);
  module.entry = std::move(entry);
}

}  // namespace stretto::pjrt
