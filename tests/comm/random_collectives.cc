#include "comm/random_collectives.h"

#include "ir/collectives.h"
#include "reference/array_function.h"

namespace stretto::pretend {
namespace {

using enum Opcode;
using random::Random;

std::vector<Dims> random_groups(Random& random, Opcode opcode, int64_t devices) {
  const Dims order = random.percent(50) ? count_to(devices) : random.shuffled(count_to(devices));
  std::vector<Dims> groups;
  if (opcode == kCollectivePermute) {
    for (int64_t source : random.shuffled(order)) groups.push_back({source, order[groups.size()]});
  } else {
    const int64_t size = random.percent(50) ? devices : random.divisor_of(devices);
    for (auto first = order.begin(); first != order.end(); first += size) groups.emplace_back(first, first + size);
  }
  if (opcode == kCollectivePermute || opcode == kCollectiveBroadcast)
    groups.resize(random.between(1, std::ssize(groups)));
  return groups;
}

ElementType random_type(Random& random, Opcode combiner) {
  const bool is_bitwise = combiner == kAnd || combiner == kOr || combiner == kXor;
  while (true) {
    const auto type = random.percent(50)
                          ? random.one_of({ElementType::kF32, ElementType::kBF16})
                          : static_cast<ElementType>(random.below(static_cast<int>(ElementType::kToken)));
    if (!is_bitwise || !is_inexact(type)) return type;
  }
}

struct Sample {
  Module module{"sample", std::make_unique<Computation>()};
  // For each ragged-all-to-all: its first parameter.
  std::vector<size_t> ragged;
};

void add_collective(Random& random, int64_t devices, int64_t elements, Sample& sample) {
  Computation& entry = *sample.module.entry;
  const Opcode opcode = random.one_of({kAllGather, kAllReduce, kAllReduce, kAllToAll, kCollectiveBroadcast,
                                       kCollectivePermute, kRaggedAllToAll, kReduceScatter});
  Collective attributes{random_groups(random, opcode, devices)};
  if (has_combiner(opcode) && random.percent(40)) attributes.combiner = kCombiners[random.below(std::size(kCombiners))];
  attributes.algorithm = random.percent(30) ? Collective::Algorithm::kLatencyBound : Collective::Algorithm::kBandwidth;
  Builder::Values operands;
  if (opcode == kRaggedAllToAll) {
    sample.ragged.push_back(entry.parameters.size());
    const ElementType type = random_type(random, kAdd);
    const Shape list{random.one_of({ElementType::kS32, ElementType::kS64}),
                     {attributes.group_size() * random.between(1, 3)}};
    const int64_t width = random.between(1, elements / 20);
    for (int i = 0; i < 6; ++i)
      operands.push_back(entry.add_parameter(i < 2 ? Shape{type, {random.between(1, 20), width}} : list));
  }
  for (int64_t count = opcode == kRaggedAllToAll ? 0 : random.one_of({1, 1, 2, 4}); count > 0; --count) {
    Dims dims = {random.between(1, 5), random.between(1, 3), random.between(random.percent(3) ? 0 : 1, elements / 8)};
    dims = random.shuffled(dims);
    if (has_collective_dims(opcode)) {
      int64_t& size = dims[attributes.dims.emplace_back(random.below(3))];
      if (opcode != kAllGather) size = round_up(size, attributes.group_size());
    }
    operands.push_back(entry.add_parameter({random_type(random, attributes.combiner), dims}));
  }
  Builder builder(entry);
  entry.results = joined(entry.results, builder.results(builder.make(opcode, operands, attributes)));
}

// Slices may overlap where they land.
void choose_slices(Random& random, std::span<Literal> operands) {
  const int64_t source_rows = operands[0].shape().dims[0];
  const int64_t target_rows = operands[1].shape().dims[0];
  std::vector<Dims> lists(3);
  for (int64_t i = 0; i < operands[2].shape().elements(); ++i) {
    const int64_t rows = lists[1].emplace_back(random.between(0, std::min({source_rows, target_rows, int64_t{4}})));
    lists[0].push_back(random.between(0, source_rows - rows));
    lists[2].push_back(random.between(0, target_rows - rows));
  }
  for (int i = 0; i < 3; ++i) {
    const Shape shape = operands[2 + i].shape();
    operands[2 + i] = reference::converted(Literal(shape.with_type(ElementType::kS64), lists[i].data()), shape.type);
  }
}

}  // namespace

RandomCollectives random_collectives(Random& random, const Dims& processes, int64_t elements) {
  const int64_t devices = std::ssize(processes);
  Sample sample;
  sample.module.distribution = {devices, processes, true};
  for (int64_t count = random.between(1, 4); count > 0; --count) add_collective(random, devices, elements, sample);
  std::vector<Arrays> arguments = random_arguments(random, sample.module, devices);
  for (Arrays& own : arguments) {
    for (size_t first : sample.ragged) choose_slices(random, std::span(own).subspan(first));
  }

  Flags flags;
  const auto size = [&] { return random.percent(30) ? INT64_MAX : random.between(elements / 8, elements * 4); };
  flags.target_dma_bytes = size();
  flags.max_reduction_shard_bytes = size();
  flags.sparse_reduction_bytes = random.percent(30) ? 0 : std::min(size(), flags.max_reduction_shard_bytes - 1);
  flags.chunk_bytes = random.percent(20) ? 0 : size();
  return {std::move(sample.module), std::move(arguments), flags};
}

}  // namespace stretto::pretend
