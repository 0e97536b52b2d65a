// Shardy's operations. In a program that needs no partitioning they only pass their operands on.
#include <utility>

#include "base/error.h"
#include "import/rules.h"
#include "ir/own_targets.h"
#include "ir/shape_inference.h"

namespace stretto::bytecode {
namespace {

bool ignores_shardings(const Site& site) { return !site.translator.devices().needs_partitioning(); }

Value constrain(Site& site, Value value, Sharding sharding) {
  // A scalar cannot be cut, and a constraint would hide a constant from whatever looks for one.
  if (value->shape.rank() == 0 && sharding.unreduced.empty()) return value;
  // Only transfers to the host need be on one device, and their rule sees to that.
  sharding.only_device = -1;
  return site.make(Opcode::kSharding, {value}, std::move(sharding));
}

Value constrain(Site& site, Value value, const Attribute& attribute) {
  return constrain(site, value, site.translator.shardy().sharding(attribute, value->shape));
}

Values constrain_all(Site& site, Values values, const std::optional<Attribute>& list) {
  if (!list || ignores_shardings(site)) return values;
  const std::vector<Attribute> shardings = site.translator.shardy().shardings_in(*list);
  for (size_t i = 0; i < values.size(); ++i) values[i] = constrain(site, values[i], entry_of(shardings, i, "sharding"));
  return values;
}

Values sharding_constraint(Site& site) {
  return ignores_shardings(site) ? site.operands : Values{constrain(site, site.operand(0), site.attribute("sharding"))};
}

Values named_computation(Site& site) {
  const Values arguments = constrain_all(site, site.operands, site.find_attribute("in_shardings"));
  return constrain_all(site, site.translator.inline_region(site.region(0), arguments),
                       site.find_attribute("out_shardings"));
}

// Ties each member of a group to the one before it.
void join_group(Site& site, int64_t group, Value member) {
  Value previous = std::exchange(site.translator.unmatched().sharding_groups[group], member);
  if (previous == nullptr || previous->shape.dims != member->shape.dims || member->shape.rank() == 0) return;
  CustomCall tie{.target = std::string(kShardAlike), .operand_layouts = {{}, {}}, .has_side_effect = true};
  tie.sharding_rule = batch_rule_text(member->shape.rank(), {previous->shape, member->shape}, {}, tie);
  site.make(Opcode::kCustomCall, Shape::of_results({}), {previous, member}, tie);
}

Values sharding_group(Site& site) {
  if (!ignores_shardings(site)) join_group(site, site.integer("group_id"), site.operand(0));
  return {};
}

// Into how many parts the manual axes cut a dimension.
int64_t manual_parts(const Sharding::Dim& dim, const Axes& manual_axes) {
  int64_t parts = 1;
  for (const Axis& axis : dim.axes) parts *= contains(manual_axes, axis) ? axis.size : 1;
  return parts;
}

Values manual_computation(Site& site) {
  Translator& translator = site.translator;
  if (ignores_shardings(site)) return translator.inline_region(site.region(0), site.operands);
  Shardy& shardy = translator.shardy();
  const std::vector<Attribute> in = shardy.shardings_in(site.attribute("in_shardings"));
  const std::vector<Attribute> out = shardy.shardings_in(site.attribute("out_shardings"));
  // With neither operands nor results nothing names the mesh, and nothing is left to partition.
  Manual manual{in.empty() && out.empty() ? Axes{{translator.devices().count(), 1}}
                                          : shardy.manual_axes(site.attribute("manual_axes"), joined(in, out)[0])};
  std::vector<Shape> parts = shapes_of(site.operands);
  for (size_t i = 0; i < parts.size(); ++i) {
    manual.operand_shardings.push_back(shardy.sharding(entry_of(in, i, "sharding"), parts[i]));
    for (int64_t dim = 0; dim < parts[i].rank(); ++dim) {
      const int64_t count = manual_parts(manual.operand_shardings[i].dims[dim], manual.axes);
      if (parts[i].dims[dim] % count != 0) {
        fail(ErrorCode::kInvalidArgument, "{} elements do not split evenly among {} devices", parts[i].dims[dim],
             count);
      }
      parts[i].dims[dim] /= count;
    }
  }
  std::unique_ptr<Computation> body = translator.translate_manual_region(site.region(0), parts);
  std::vector<Shape> wholes = shapes_of(body->results);
  for (size_t i = 0; i < wholes.size(); ++i) {
    manual.result_shardings.push_back(shardy.sharding(entry_of(out, i, "sharding"), wholes[i]));
    for (int64_t dim = 0; dim < wholes[i].rank(); ++dim) {
      const int64_t count = manual_parts(manual.result_shardings[i].dims[dim], manual.axes);
      if (__builtin_mul_overflow(wholes[i].dims[dim], count, &wholes[i].dims[dim]))
        fail_damaged("a result is too large");
    }
  }
  return site.results(site.make(Opcode::kManual, Shape::of_results(std::move(wholes)), site.operands, std::move(manual),
                                only_body(std::move(body))));
}

constexpr NamedRule kShardyRules[] = {
    {"manual_computation", manual_computation},   {"named_computation", named_computation},
    {"propagation_barrier", pass_operands},       {"reshard", sharding_constraint},
    {"sharding_constraint", sharding_constraint}, {"sharding_group", sharding_group},
};

}  // namespace

std::span<const NamedRule> shardy_rules() { return kShardyRules; }

Values with_stated_shardings(Site& site, Values values) {
  if (ignores_shardings(site) || !site.operation.dictionary) return values;
  // The sharding of a transfer says where it happens, and its rule has read that.
  const std::string_view name = site.translator.file().names[site.operation.name].stem;
  if (name == "send" || name == "recv") return values;
  if (const std::optional<int64_t> group = site.translator.gspmd().group_of(site.operation); group && !values.empty()) {
    join_group(site, *group, values[0]);
  }
  const auto older = site.translator.gspmd().shardings(site.operation, shapes_of(values));
  for (size_t i = 0; i < older.size(); ++i) {
    if (older[i]) values[i] = constrain(site, values[i], *older[i]);
  }
  return constrain_all(site, std::move(values), site.find_attribute("sdy.sharding"));
}

}  // namespace stretto::bytecode
