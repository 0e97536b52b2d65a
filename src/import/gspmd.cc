#include "import/gspmd.h"

#include <set>
#include <utility>

#include "base/error.h"
#include "base/protobuf_reader.h"
#include "base/text.h"
#include "import/rules.h"
#include "ir/hlo/devices.h"
#include "ir/shape_inference.h"

namespace stretto::bytecode {
namespace {

constexpr std::string_view kToShard = "SPMDFullToShardShape", kToWhole = "SPMDShardToFullShape";

// JAX serialises only those tiled shardings that list over a hundred devices.
std::string as_text(std::string_view stated) {
  if (stated.starts_with('{')) return std::string(stated);
  enum : uint8_t { kTileCounts = 3, kDevices = 4, kReplicatesLast = 6, kLastKinds = 8, kManual = 4 };
  std::vector<std::string> counts, devices, last;
  try {
    for (protozero::pbf_reader proto(stated.data(), stated.size()); proto.next();) {
      const uint32_t field = proto.tag();
      const bool is_packed = proto.wire_type() == protozero::pbf_wire_type::length_delimited;
      if (is_packed && (field == kTileCounts || field == kDevices || field == kLastKinds)) {
        for (int64_t value : proto.get_packed_int64()) {
          if (field == kLastKinds) last.emplace_back(value == kManual ? "manual" : "replicated");
          if (field != kLastKinds) (field == kDevices ? devices : counts).push_back(std::to_string(value));
        }
      } else {
        if (field == kReplicatesLast) last = {"replicated"};
        proto.skip();
      }
    }
  } catch (const protozero::exception& error) {
    fail_damaged(fmt::format("a sharding cannot be read: {}", error.what()));
  }
  return fmt::format("{{devices=[{}]{} last_tile_dims={{{}}}}}", join(counts, ","), join(devices, ","),
                     join(last, ","));
}

// Manual axes are written as unreduced ones are, and no sharding has both, so they are read in their place.
hlo::Shardings read_manual_as_unreduced(std::string text, const std::vector<Shape>& shapes) {
  constexpr std::string_view kManual = "manual";
  for (size_t start = 0; (start = text.find(kManual, start + 1)) != std::string::npos;) {
    if (text.compare(start - 1, kManual.size() + 2, "{manual}") != 0 || text[start > 1 ? start - 2 : 0] == '=') {
      text.replace(start, kManual.size(), "unreduced");
    }
  }
  hlo::TextDevices devices;
  return hlo::read_shardings(hlo::Scanner(text, "mhlo.sharding"), shapes, devices);
}

Axes manual_axes_in(std::string_view stated, const Shape& shape, int64_t device_count) {
  const std::optional<Sharding> sharding = read_manual_as_unreduced(as_text(stated), {shape})[0];
  return sharding ? sharding->unreduced : Axes{{device_count, 1}};
}

Instruction* stand_in(Site& site, const Shape& shape) { return site.full(shape, 0); }

}  // namespace

Axes axes_without(const Axes& axes, const Axes& others) {
  std::set<int64_t> cuts;
  for (const Axis& axis : joined(axes, others)) cuts.insert({axis.stride, axis.stride * axis.size});
  const auto covers = [](const Axes& list, int64_t stride) {
    return std::any_of(list.begin(), list.end(),
                       [&](const Axis& axis) { return axis.stride <= stride && stride < axis.stride * axis.size; });
  };
  Axes rest;
  int64_t stride = 0;
  for (int64_t next : cuts) {
    if (covers(axes, stride) && !covers(others, stride)) rest.insert(rest.begin(), {next / stride, stride});
    stride = next;
  }
  return rest;
}

std::vector<std::optional<Sharding>> read_xla_shardings(std::string_view stated, const std::vector<Shape>& shapes) {
  const std::string text = as_text(stated);
  hlo::Shardings shardings = read_manual_as_unreduced(text, shapes);
  for (std::optional<Sharding>& sharding : shardings) {
    if (sharding && text.find("manual") != std::string::npos) sharding->unreduced.clear();
  }
  return shardings;
}

std::vector<std::optional<Sharding>> Gspmd::shardings(const Operation& operation,
                                                      const std::vector<Shape>& shapes) const {
  const std::optional<Attribute> stated = file_.find_attribute(operation, "mhlo.sharding");
  if (!stated) return {};
  std::vector<std::optional<Sharding>> shardings = read_xla_shardings(stated->text(), shapes);
  const std::optional<Attribute> config = file_.find_attribute(operation, "backend_config");
  if (!config || config->kind() != Attribute::Kind::kText || shardings.size() != 1 || !shardings[0]) return shardings;
  hlo::Scanner open_dims(config->text(), "backend_config");
  if (open_dims.accept("unspecified_dims=")) {
    open_dims.list("[", "]", [&] { entry_of(shardings[0]->dims, open_dims.integer(), "dimension").is_open = true; });
  }
  return shardings;
}

std::optional<int64_t> Gspmd::group_of(const Operation& operation) const {
  const std::optional<Attribute> stated = file_.find_attribute(operation, "mhlo.sharding");
  hlo::Scanner text(stated ? stated->text() : "", "mhlo.sharding");
  return text.accept("{unknown shard_as") ? std::optional(text.integer()) : std::nullopt;
}

bool Gspmd::calls(const Operation& operation, std::string_view target) const {
  return file_.names[operation.name].stem == "custom_call" && operation.operands.size() == 1 &&
         operation.results.size() == 1 && file_.attribute(operation, "call_target_name").text() == target;
}

void Gspmd::find_boundaries(const Operation& parent) {
  for (const Region& region : parent.regions) {
    std::unordered_map<ValueId, const Operation*> constraints;  // by result
    for (const Operation& operation : region.operations) {
      find_boundaries(operation);
      if (calls(operation, "Sharding")) constraints[operation.results[0]] = &operation;
      const bool enters = calls(operation, kToShard);
      if ((!enters && !calls(operation, kToWhole)) || !constraints.contains(operation.operands[0])) continue;
      const Operation* constraint = constraints[operation.operands[0]];
      if (enters) {
        boundaries_[operation.results[0]] = {&operation, constraint, &operation};
      } else {
        boundaries_[constraint->operands[0]] = {&operation, &operation, constraint};
      }
    }
  }
}

const Gspmd::Boundary* Gspmd::boundary_at(ValueId value) {
  if (!std::exchange(has_searched_, true)) find_boundaries(file_.module);
  const auto found = boundaries_.find(value);
  return found == boundaries_.end() ? nullptr : &found->second;
}

// What crosses without a conversion, such as a token, is the same on every device.
Sharding Gspmd::cut_of(const Boundary* boundary, const Shape& whole) const {
  const auto stated = boundary != nullptr ? shardings(*boundary->outside, {whole}) : hlo::Shardings();
  return !stated.empty() && stated[0] ? *stated[0] : Sharding{std::vector<Sharding::Dim>(whole.rank())};
}

Values Gspmd::to_shard(Site& site) {
  if (!site.translator.devices().needs_partitioning()) return site.operands;
  wholes_[&site.operation] = site.operand(0);
  return {stand_in(site, site.shape())};
}

Values Gspmd::to_whole(Site& site) {
  if (!site.translator.devices().needs_partitioning()) return site.operands;
  Value whole = std::exchange(wholes_[&site.operation], nullptr);
  if (whole == nullptr) fail(ErrorCode::kUnimplemented, "shards must come straight from a call, as in shard_map");
  return {whole};
}

std::optional<Values> Gspmd::manual_call(Site& site) {
  const Operation& call = site.operation;
  if (!site.translator.devices().needs_partitioning()) return std::nullopt;
  const std::vector<ValueId> values = joined(call.operands, call.results);
  const auto crossing =
      std::find_if(values.begin(), values.end(), [&](ValueId id) { return boundary_at(id) != nullptr; });
  if (crossing == values.end()) return std::nullopt;
  if (call.operands.size() != site.operands.size() || call.results.size() != site.shapes.size()) {
    fail(ErrorCode::kUnimplemented, "a manual computation may not take or give tuples");
  }
  const Axes all_axes = manual_axes_in(file_.attribute(*boundary_at(*crossing)->inside, "mhlo.sharding").text(),
                                       file_.type_of(*crossing).as_array(), site.translator.devices().count());
  Manual manual{axes_without(all_axes, manual_axes_)};

  Values operands = site.operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Boundary* boundary = boundary_at(call.operands[i]);
    if (boundary != nullptr) operands[i] = wholes_[boundary->conversion];
    if (operands[i] == nullptr) fail(ErrorCode::kUnimplemented, "a shard is used outside its manual computation");
    manual.operand_shardings.push_back(cut_of(boundary, operands[i]->shape));
  }
  std::vector<Shape> shapes = site.shapes;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Boundary* boundary = boundary_at(call.results[i]);
    if (boundary != nullptr) shapes[i] = file_.type_of(boundary->conversion->results[0]).as_array();
    manual.result_shardings.push_back(cut_of(boundary, shapes[i]));
  }

  const Axes outer_axes = std::exchange(manual_axes_, all_axes);
  const Region& body = site.translator.function(site.attribute("callee").text()).regions[0];
  Builder::Bodies bodies = only_body(site.translator.translate_manual_region(body, shapes_of(site.operands)));
  manual_axes_ = outer_axes;
  Values results = site.results(site.make(Opcode::kManual, Shape::of_results(std::move(shapes)), std::move(operands),
                                          std::move(manual), std::move(bodies)));
  for (size_t i = 0; i < results.size(); ++i) {
    const Boundary* boundary = boundary_at(call.results[i]);
    if (boundary != nullptr) wholes_[boundary->conversion] = std::exchange(results[i], stand_in(site, site.shapes[i]));
  }
  return results;
}

}  // namespace stretto::bytecode
