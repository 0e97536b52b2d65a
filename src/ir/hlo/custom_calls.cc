// The custom calls of HLO text: annotations, operations in disguise, and real calls.
#include "ir/canonical.h"
#include "ir/hlo/foreign_attributes.h"
#include "ir/hlo/line.h"
#include "ir/shape_inference.h"

namespace stretto::hlo {
namespace {

// These only hand on their operands. The parser sees to the attribute `sharding`, which any line may have.
constexpr std::string_view kAnnotations[] = {"Sharding",
                                             "LayoutConstraint",
                                             "annotate_device_placement",
                                             "xla.sdy.FuncResultSharding",
                                             "SPMDFullToShardShape",
                                             "SPMDShardToFullShape",
                                             "MoveToHost",
                                             "MoveToDevice"};

std::vector<ForeignAttribute> read_configuration(const FieldReader& fields) {
  std::optional<Scanner> value = fields.find("backend_config");
  if (!value) return {};
  // The older interfaces hand over an opaque string or JSON.
  Scanner inside = *value;
  const bool is_dictionary = inside.accept("{") && inside.peek() != '"';
  if (!is_dictionary && !fields.has_word("api_version", "API_VERSION_TYPED_FFI")) return {};
  if (value->peek() != '"') return read_foreign_attributes(*value);
  const std::string text = Scanner(*value).quoted();
  try {
    Scanner scanner(text, "backend_config");
    return scanner.at_end() ? std::vector<ForeignAttribute>{} : read_foreign_attributes(scanner);
  } catch (const Error& error) {
    value->reject(error.what());
  }
}

std::vector<Dims> read_layouts(const FieldReader& fields, std::string_view name) {
  std::vector<Dims> layouts;
  if (auto scanner = fields.find(name)) scanner->list("{", "}", [&] { layouts.push_back(scanner->integers()); });
  return layouts;
}

std::vector<Dims> read_constraints(Scanner scanner, const Builder::Values& operands) {
  Scanner start = scanner;
  WrittenShape all;
  scanner.list("{", "}", [&] {
    const WrittenShape constraint = read_shape(scanner);
    all.shape.parts.push_back(constraint.shape);
    all.layouts = joined(std::move(all.layouts), constraint.layouts);
  });
  if (leaves_of(all.shape) != shapes_of(operands)) start.expected("each operand's shape, with a layout");
  return all.layouts;
}

Dims read_aliased_operands(const Line& line) {
  const std::optional<Scanner> field = line.fields.find("output_to_operand_aliasing");
  if (!field) return {};
  const Shape& result = written_shape(line).shape;
  Shape operands;
  for (const NamedValue* operand : line.operands) operands.parts.push_back(operand->written.shape);
  return flat_aliases(*field, result, operands);
}

}  // namespace

Leaves append_custom_call(Builder& builder, const Line& line) {
  CustomCall call{line.fields.get("custom_call_target").quoted()};
  Builder::Values operands = values_of(builder, line.operands);
  const bool changes_view = call.target == "SPMDFullToShardShape" || call.target == "SPMDShardToFullShape";
  if (changes_view && line.written && leaves_of(line.written->shape) != shapes_of(operands)) {
    fail(ErrorCode::kUnimplemented,
         "expected manual(...) in place of {}, or the module as XLA has it after partitioning", call.target);
  }
  if (contains(std::span(kAnnotations), call.target)) return as_leaves(operands);
  const WrittenShape& written = written_shape(line);
  const std::vector<Shape> results = leaves_of(written.shape);
  if (call.target == "TopK" && results.size() == 2 && results[0].rank() > 0) {
    return results_of(builder.make(Opcode::kTopK, operands, TopK{results[0].dims.back()}));
  }
  call.attributes = read_configuration(line.fields);
  // The cost model reads cuDNN's JSON for the mask of an attention.
  if (auto json = line.fields.find("backend_config");
      json && call.attributes.empty() && call.target.starts_with("__cudnn"))
    call.attributes.push_back({.name = "backend_config", .text = std::string(json->value_text())});
  call.aliased_operands = read_aliased_operands(line);
  call.has_side_effect = line.fields.has_word("custom_call_has_side_effect", "true");
  const std::optional<Scanner> constraints = line.fields.find("operand_layout_constraints");
  if (!constraints) {
    call.operand_layouts = read_layouts(line.fields, "operand_layouts");
    call.result_layouts = read_layouts(line.fields, "result_layouts");
    return results_of(builder.make(Opcode::kCustomCall, Shape::of_results(results), operands, call));
  }
  call.operand_layouts = read_constraints(*constraints, operands);
  call.result_layouts = written.layouts;
  return as_leaves(canonical::custom_call(builder, operands, results, call));
}

}  // namespace stretto::hlo
