#include "ir/hlo_printer.h"

#include <unordered_map>

#include "ir/hlo/devices.h"
#include "ir/hlo/fields.h"
#include "ir/hlo/foreign_attributes.h"
#include "ir/hlo/literals.h"
#include "ir/hlo/nodes.h"
#include "ir/hlo/shapes.h"
#include "ir/shape_inference.h"

namespace stretto {
namespace {

using namespace hlo;
using enum Opcode;

std::string listed(size_t count, std::string_view separator, const std::function<std::string(size_t)>& item) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text.append(i > 0 ? separator : "").append(item(i));
  return text;
}

class FieldPrinter final : public FieldVisitor {
 public:
  explicit FieldPrinter(std::string& text) : text_(text) {}

  void add(std::string_view name, std::string_view value) { text_.append(", ").append(name).append("=").append(value); }

  void integer(std::string_view name, int64_t& value, std::optional<int64_t> usual) override {
    if (value != usual) add(name, std::to_string(value));
  }

  void word(std::string_view name, int& value, const std::vector<std::string_view>& words,
            std::optional<int> usual) override {
    if (value != usual) add(name, words.at(value));
  }

  void dims(std::string_view name, Dims& value, bool usually_empty) override {
    if (!usually_empty || !value.empty()) add(name, braced(value));
  }

  void slice(Slice& value) override {
    const auto range = [&](size_t i) {
      return fmt::format("[{}:{}{}]", value.starts[i], value.limits[i],
                         value.strides[i] == 1 ? "" : fmt::format(":{}", value.strides[i]));
    };
    add("slice", "{" + listed(value.starts.size(), ", ", range) + "}");
  }

  void padding(Padding& value) override {
    const bool has_interior = value.interior != Dims(value.interior.size(), 0);
    const auto amounts = [&](size_t i) {
      return fmt::format("{}_{}{}", value.low[i], value.high[i],
                         has_interior ? fmt::format("_{}", value.interior[i]) : "");
    };
    if (!value.low.empty()) add("padding", listed(value.low.size(), "x", amounts));
  }

  void window(std::vector<WindowDim>& value) override {
    if (value.empty()) return;
    std::string parts;
    const auto add_part = [&](std::string_view name, const std::function<std::string(const WindowDim&)>& spell) {
      const auto is_usual = [&](const WindowDim& dim) { return spell(dim) == spell({}); };
      if (!parts.empty() && std::all_of(value.begin(), value.end(), is_usual)) return;
      parts += fmt::format("{}{}={}", parts.empty() ? "" : " ", name,
                           listed(value.size(), "x", [&](size_t i) { return spell(value[i]); }));
    };
    for (const WindowField& field : kWindowFields) {
      add_part(field.name, [&](const WindowDim& dim) { return std::to_string(dim.*field.member); });
    }
    add_part("pad", [](const WindowDim& dim) { return fmt::format("{}_{}", dim.low, dim.high); });
    add_part("rhs_reversal", [](const WindowDim& dim) { return dim.reversed ? "1" : "0"; });
    add("window", "{" + parts + "}");
  }

  void labels(Convolution& value) override {
    std::string text;
    for (const LabelGroup& group : kLabelGroups) {
      const Dims& spatial = value.*group.spatial;
      std::string labels(spatial.size() + 2, '?');
      for (int i = 0; i < 2; ++i) labels.at(value.*group.lettered[i]) = group.letters[i];
      for (size_t i = 0; i < spatial.size(); ++i) labels.at(spatial[i]) = static_cast<char>('0' + i);
      text.append(group.before).append(labels);
    }
    add("dim_labels", text);
  }

 private:
  std::string& text_;
};

// `sources` holds, for each result, what it takes its memory from or -1.
std::string print_aliases(const Dims& sources, std::string_view suffix) {
  std::string text;
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    if (sources[i] < 0) continue;
    text += fmt::format("{}{}: ({}, {{}}{})", text.empty() ? "" : ", ", braced(result_path(i, sources.size())),
                        sources[i], suffix);
  }
  return text.empty() ? text : "{" + text + "}";
}

void print_custom_call(FieldPrinter& fields, const CustomCall& call) {
  fields.add("custom_call_target", quote(call.target));
  const auto add_layouts = [&](std::string_view name, const std::vector<Dims>& layouts) {
    if (!layouts.empty())
      fields.add(name, "{" + listed(layouts.size(), ",", [&](size_t i) { return braced(layouts[i]); }) + "}");
  };
  add_layouts("operand_layouts", call.operand_layouts);
  add_layouts("result_layouts", call.result_layouts);
  if (call.has_side_effect) fields.add("custom_call_has_side_effect", "true");
  const std::string aliases = print_aliases(call.aliased_operands, "");
  if (!aliases.empty()) fields.add("output_to_operand_aliasing", aliases);
  fields.add("api_version", "API_VERSION_TYPED_FFI");
  if (!call.attributes.empty()) fields.add("backend_config", print_foreign_attributes(call.attributes));
}

void print_collective(FieldPrinter& fields, Opcode opcode, const Collective& collective) {
  // To XLA, the channel and use_global_device_ids say that the numbers are those of devices.
  fields.add("channel_id", "1");
  const bool is_permute = opcode == kCollectivePermute;
  fields.add(is_permute ? "source_target_pairs" : "replica_groups", print_groups(*collective.groups, !is_permute));
  if (has_combiner(opcode) || opcode == kAllGather) fields.add("use_global_device_ids", "true");
  const Dims& dims = collective.dims;
  if (has_collective_dims(opcode) && !dims.empty())
    fields.add("dimensions", braced(dims == Dims(dims.size(), dims[0]) ? Dims{dims[0]} : dims));
}

void print_manual(FieldPrinter& fields, const Manual& manual) {
  fields.add("axes", print_axes(manual.axes));
  fields.add("operand_shardings", print_shardings({manual.operand_shardings.begin(), manual.operand_shardings.end()}));
  fields.add("result_shardings", print_shardings({manual.result_shardings.begin(), manual.result_shardings.end()}));
}

void print_attributes(FieldPrinter& fields, const Instruction& instruction) {
  if (instruction.is(kManual)) return print_manual(fields, instruction.get<Manual>());
  if (instruction.is(kSharding)) return fields.add("sharding", print_sharding(instruction.get<Sharding>()));
  if (is_collective(instruction.opcode)) print_collective(fields, instruction.opcode, instruction.get<Collective>());
  if (instruction.is(kCustomCall)) return print_custom_call(fields, instruction.get<CustomCall>());
  Attributes attributes = instruction.attributes;
  visit_fields(instruction.opcode, attributes, fields);
  // XLA spells out what the graph leaves to shapes or has only one way.
  if (instruction.is(kDynamicSlice)) fields.add("dynamic_slice_sizes", braced(instruction.shape.dims));
  if (instruction.is(kSort)) fields.add("is_stable", "true");
  if (instruction.is(kSend) || instruction.is(kRecv)) fields.add("is_host_transfer", "true");
  if (instruction.is(kGather) || instruction.is(kScatter)) {
    fields.add("index_vector_dim", std::to_string(last_dim_of_indices(instruction.operands)));
  }
}

std::string print_origin(const Origin& origin) {
  std::string text = "{op_name=" + quote(origin.op_name);
  if (!origin.file.empty()) text += " source_file=" + quote(origin.file);
  if (origin.line != 0) text += fmt::format(" source_line={}", origin.line);
  return text + "}";
}

// In XLA's text a start gives its operands as well as its results, unless it is an all-reduce's.
Shape shape_in_flight(const Instruction& collective) {
  if (collective.is(kAllReduce)) return collective.shape;
  return tuple_of({Shape::of_results(shapes_of(collective.operands)), collective.shape});
}

class Printer {
 public:
  Printer(const Computation& entry, PrintOptions options)
      : options_(options),
        computations_(to_nodes(entry, options.names ? Naming::kUniqueInComputation : Naming::kFresh)) {
    for (const Flight& flight : options.flights) {
      flights_[flight.collective] = &flight;
      if (flight.starts_before != nullptr) started_before_[flight.starts_before].push_back(flight.collective);
    }
    for (const NodeComputation& computation : computations_) {
      for (const Node& node : computation.nodes) {
        if (flights_.contains(node.source)) collectives_[node.source] = &node;
      }
    }
  }

  std::string print() {
    for (const NodeComputation& computation : computations_) {
      if (!text_.empty()) text_ += "\n";
      text_ += fmt::format("{}{} {{\n", &computation == &computations_.back() ? "ENTRY " : "", computation.name);
      for (const Node& node : computation.nodes) print_node(computation, node);
      text_ += "}\n";
    }
    return std::move(text_);
  }

 private:
  std::string print_operands(const NodeComputation& computation, const Node& node) const {
    if (node.opcode == "parameter") return std::to_string(node.number);
    if (node.opcode == "constant") {
      const bool is_shown = options_.large_constants || !is_large(node.shape);
      return is_shown ? print_literal(node.source->literal()) : "{...}";
    }
    return listed(node.operands.size(), ", ", [&](size_t i) { return computation.nodes[node.operands[i]].name; });
  }

  void print_callees(FieldPrinter& fields, const Node& node) const {
    const auto callee = [&](size_t i) { return computations_[node.callees[i]].name; };
    const std::vector<std::string_view> names = body_fields(node.source->opcode);
    if (node.source->is(kConditional))
      return fields.add(names[0], "{" + listed(node.callees.size(), ", ", callee) + "}");
    for (size_t i = 0; i < node.callees.size(); ++i) fields.add(names.at(i), callee(i));
  }

  void print_node(const NodeComputation& computation, const Node& node) {
    if (const auto started = started_before_.extract(node.source)) {
      for (const Instruction* collective : started.mapped()) {
        const Node& start = *collectives_.at(collective);
        text_ += fmt::format("  {}-start = {} {}-start({})", start.name, to_string(shape_in_flight(*collective)),
                             start.opcode, print_operands(computation, start));
        print_fields(start);
      }
    }
    text_ += fmt::format("  {}{} = {} {}", &node == &computation.nodes[computation.root] ? "ROOT " : "", node.name,
                         to_string(node.shape), node.opcode);
    if (const auto flight = flights_.find(node.source); flight != flights_.end() && flight->second->starts_before) {
      text_ += fmt::format("-done({}-start)\n", node.name);
      return;
    }
    text_ += fmt::format("({})", print_operands(computation, node));
    print_fields(node);
  }

  void print_fields(const Node& node) {
    FieldPrinter fields(text_);
    if (node.opcode == "get-tuple-element") {
      fields.add("index", std::to_string(node.number));
    } else if (node.source != nullptr) {
      print_attributes(fields, *node.source);
      print_callees(fields, node);
    }
    if (const auto flight = flights_.find(node.source); flight != flights_.end())
      fields.add("frontend_attributes", "{" + flight->second->estimates + "}");
    if (options_.metadata && node.source != nullptr && node.source->origin != nullptr) {
      fields.add("metadata", print_origin(*node.source->origin));
    }
    text_ += "\n";
  }

  PrintOptions options_;
  std::vector<NodeComputation> computations_;
  std::unordered_map<const Instruction*, const Flight*> flights_;
  std::unordered_map<const Instruction*, const Node*> collectives_;
  std::unordered_map<const Instruction*, std::vector<const Instruction*>> started_before_;
  std::string text_;
};

}  // namespace

std::string print_hlo(const Module& module, PrintOptions options) {
  std::string heading = "HloModule " + legal_name(options.names ? module.name : "", "module");
  const std::string aliases = print_aliases(module.donated_parameters, ", may-alias");
  if (!aliases.empty()) heading += ", input_output_alias=" + aliases;
  return heading + print_distribution(module.distribution) + "\n\n" + print_hlo(*module.entry, options);
}

std::string print_hlo(const Computation& computation, PrintOptions options) {
  return Printer(computation, options).print();
}

}  // namespace stretto
