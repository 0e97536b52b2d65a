// Sends and receives. Those of the host stay, though in a sharded program only one device makes them. Between devices,
// a receive and a send with the same pairs become one collective-permute.
#include <utility>

#include "base/error.h"
#include "import/device_groups.h"
#include "import/rules.h"
#include "ir/collectives.h"
#include "ir/describe.h"
#include "ir/shape_inference.h"

namespace stretto::bytecode {
namespace {

Values transfer(Builder& builder, const Site& site, Opcode opcode, const Values& operands) {
  return builder.results(
      builder.make(opcode, Shape::of_results(site.shapes), operands, Channel{site.integer("channel_id")}));
}

int64_t stated_device(const Site& site) {
  std::optional<Sharding> sharding;
  if (const std::optional<Attribute> list = site.find_attribute("sdy.sharding")) {
    Shardy& shardy = site.translator.shardy();
    const std::vector<Attribute> shardings = shardy.shardings_in(*list);
    sharding = shardy.sharding(entry_of(shardings, site.shapes.size() - 1, "sharding"), Shape::token());
  } else if (const auto older = site.translator.gspmd().shardings(site.operation, site.shapes); !older.empty()) {
    sharding = older[0];
  }
  return sharding ? std::max<int64_t>(sharding->only_device, 0) : 0;
}

// `function` gives its results from a builder and its parameters.
template <typename Function>
std::unique_ptr<Computation> body_on_operands(const Site& site, Function function) {
  auto body = std::make_unique<Computation>();
  for (Value operand : site.operands) body->add_parameter(operand->shape);
  Builder builder(*body, &site.source);
  body->results = function(builder, Values(body->parameters));
  return body;
}

// What each device does when `device` alone talks to the host.
Values transfer_on(int64_t device, Builder& builder, const Site& site, Opcode opcode, const Values& operands) {
  Builder::Bodies branches;
  branches.push_back(body_on_operands(site, [&](Builder& idle, const Values& parameters) {
    Values results;
    for (const Shape& shape : site.shapes) {
      results.push_back(shape.is_token() ? entry_of(parameters, parameters.size() - 1, "operand")
                                         : idle.full(shape, 0));
    }
    return results;
  }));
  branches.push_back(body_on_operands(
      site, [&](Builder& chosen, const Values& parameters) { return transfer(chosen, site, opcode, parameters); }));
  Value number = partition_id(builder);
  Value is_chosen = builder.compare(Direction::kEq, number, builder.full(number->shape, static_cast<double>(device)));
  Values results = builder.results(builder.make(Opcode::kConditional,
                                                joined({builder.convert(is_chosen, ElementType::kS32)}, operands), {},
                                                std::move(branches)));
  const Groups everyone = {joined({device}, other_dims(site.translator.devices().count(), {device}))};
  for (Value& result : results) {
    if (!result->shape.is_token()) result = builder.make(Opcode::kCollectiveBroadcast, {result}, Collective{everyone});
  }
  return results;
}

// Open, so that looking at an array does not decide how it is computed.
std::vector<Sharding> replicated(const std::vector<Shape>& shapes) {
  std::vector<Sharding> shardings;
  for (const Shape& shape : shapes) shardings.push_back({std::vector<Sharding::Dim>(shape.rank(), {.is_open = true})});
  return shardings;
}

Values with_host(Site& site, Opcode opcode) {
  if (site.translator.is_per_device()) return transfer(site, site, opcode, site.operands);
  const Manual manual{
      {{site.translator.devices().count(), 1}}, replicated(shapes_of(site.operands)), replicated(site.shapes)};
  std::unique_ptr<Computation> body = body_on_operands(site, [&](Builder& builder, const Values& parameters) {
    return transfer_on(stated_device(site), builder, site, opcode, parameters);
  });
  return site.results(
      site.make(Opcode::kManual, Shape::of_results(site.shapes), site.operands, manual, only_body(std::move(body))));
}

Groups sorted_pairs(const Site& site) {
  Groups pairs = CollectiveSettings(site).pairs();
  std::sort(pairs.begin(), pairs.end());
  return pairs;
}

// Takes the earliest one with these pairs off the list.
std::optional<Values> take(Unmatched::Transfers& transfers, const Groups& pairs) {
  const auto found =
      std::find_if(transfers.begin(), transfers.end(), [&](const auto& other) { return other.first == pairs; });
  if (found == transfers.end()) return std::nullopt;
  Values data = std::move(found->second);
  transfers.erase(found);
  return data;
}

Values without_token(const Values& values) { return {values.begin(), values.end() - (values.empty() ? 0 : 1)}; }

Values send(Site& site) {
  if (site.integer("is_host_transfer") != 0) return with_host(site, Opcode::kSend);
  Unmatched& unmatched = site.translator.unmatched();
  const Groups pairs = sorted_pairs(site);
  const Values data = without_token(site.operands);
  if (const std::optional<Values> copies = take(unmatched.receives, pairs)) {
    if (shapes_of(*copies) != shapes_of(data)) fail(ErrorCode::kInvalidArgument, "its receive takes another shape");
    for (size_t i = 0; i < data.size(); ++i) (*copies)[i]->operands = {data[i]};
    unmatched.is_out_of_order = true;
  } else {
    unmatched.sends.emplace_back(pairs, data);
  }
  return {site.operand(data.size())};
}

Values receive(Site& site) {
  if (site.integer("is_host_transfer") != 0) return with_host(site, Opcode::kRecv);
  Unmatched& unmatched = site.translator.unmatched();
  const Groups pairs = sorted_pairs(site);
  std::optional<Values> data = take(unmatched.sends, pairs);
  if (!data) {
    data.emplace();
    for (size_t i = 0; i + 1 < site.shapes.size(); ++i)
      data->push_back(site.unary(Opcode::kCopy, site.full(site.shape(i), 0)));
    unmatched.receives.emplace_back(pairs, *data);
  }
  for (Value& array : *data) array = permute(site, array, pairs);
  return joined(std::move(*data), {site.operand(0)});
}

// As near to the present order as has every operand come first.
std::vector<Instruction*> dependency_order(const Computation& computation) {
  enum State : uint8_t { kNew, kOpen, kPlaced };
  std::vector<State> states(computation.size(), kNew);
  std::vector<Instruction*> order, stack;
  for (int id = computation.size(); id-- > 0;) stack.push_back(computation.instructions()[id].get());
  while (!stack.empty()) {
    Instruction* top = stack.back();
    if (states[top->id] != kNew) {
      if (std::exchange(states[top->id], kPlaced) == kOpen) order.push_back(top);
      stack.pop_back();
      continue;
    }
    states[top->id] = kOpen;
    for (Instruction* operand : top->operands) {
      if (states[operand->id] == kOpen) {
        fail(ErrorCode::kUnimplemented, "{}: what is sent may not depend on its own receive", describe(*top));
      }
      if (states[operand->id] == kNew) stack.push_back(operand);
    }
  }
  return order;
}

constexpr NamedRule kTransferRules[] = {{"recv", receive}, {"send", send}};

}  // namespace

std::span<const NamedRule> transfer_rules() { return kTransferRules; }

void finish_transfers(Computation& computation, const Unmatched& unmatched) {
  for (const auto& [pairs, copies] : unmatched.receives) {
    if (copies.empty()) continue;
    fail(ErrorCode::kInvalidArgument, "{}: no send in the same loop or branch has its pairs of devices",
         describe("recv", copies[0]->origin.get()));
  }
  if (unmatched.is_out_of_order) computation.reorder(dependency_order(computation));
}

}  // namespace stretto::bytecode
