// From the operations of HLO text to those of the graph.
#include "ir/canonical.h"
#include "ir/hlo/line.h"
#include "ir/shape_inference.h"
#include "ir/verifier.h"

namespace stretto::hlo {
namespace {

using enum Opcode;
using Value = Builder::Value;
using Values = Builder::Values;

// HLO's operations that the graph does without.
constexpr std::string_view kDissolved[] = {"add-dependency",     "bitcast", "call",      "domain",    "fma",
                                           "get-dimension-size", "map",     "recv-done", "send-done", "tuple"};

// What `opcode` is the start, update or done of, if it ends in `suffix`. Empty otherwise.
std::string_view step_of(std::string_view opcode, std::string_view suffix) {
  if (!opcode.ends_with(suffix)) return {};
  opcode.remove_suffix(suffix.size());
  return opcode == "async" || opcode == "call" || opcode_named(opcode) ? opcode : std::string_view();
}

// Whether the graph can take it just as it was written.
bool is_canonical(const Instruction& instruction) {
  try {
    const Shape shape = infer_shape(instruction);
    if (instruction.shape != Shape{} && instruction.shape != shape) return false;
  } catch (const Error&) {
    return false;
  }
  const auto is_scalar = [](const auto& body) { return first_non_scalar(*body) == nullptr; };
  return !has_scalar_bodies(instruction.opcode) ||
         std::all_of(instruction.bodies.begin(), instruction.bodies.end(), is_scalar);
}

class LineAppender {
 public:
  LineAppender(Builder& builder, const Line& line, const FindCallee& find_callee)
      : builder_(builder), line_(line), find_callee_(find_callee) {}

  Leaves append() {
    if (is_about_devices(line_.opcode)) return append_device_operation(builder_, line_, find_callee_);
    const std::optional<Opcode> opcode = opcode_named(line_.opcode);
    if (!opcode) return dissolve();
    if (opcode == kCustomCall) return append_custom_call(builder_, line_);
    if (opcode == kConditional) return conditional();
    // XLA's kinds begin with a k. Stretto makes its own fusions, so those are undone.
    if (opcode == kFusion && line_.fields.get("kind").peek() == 'k') return inline_call("calls");
    if (opcode == kCopy && operand(0).written.shape.is_tuple()) return operand(0).leaves;
    Instruction instruction{*opcode};
    FieldReader fields = line_.fields;
    visit_fields(*opcode, instruction.attributes, fields);
    if (opcode == kGetTupleElement) return element_of(builder_, operand(0), instruction.position()).leaves;
    instruction.operands = array_operands(*opcode);
    instruction.shape = stated_shape(*opcode);
    for (std::string_view field : body_fields(*opcode))
      instruction.bodies.push_back(callee(field).computation->clone());
    return append(std::move(instruction));
  }

 private:
  const NamedValue& operand(size_t index) const {
    if (index >= line_.operands.size())
      fail(ErrorCode::kInvalidArgument, "expected {} to have more operands", line_.opcode);
    return *line_.operands[index];
  }

  Value array(size_t index) {
    if (operand(index).written.shape.is_tuple()) {
      fail(ErrorCode::kInvalidArgument, "expected operand {} of {} to be an array, not a tuple", index, line_.opcode);
    }
    return builder_.result(operand(index).leaves[0].instruction, operand(index).leaves[0].result);
  }

  Values array_operands(Opcode opcode) {
    if (opcode == kWhile || opcode == kOptimizationBarrier || opcode == kSend)
      return values_of(builder_, line_.operands);
    if (arity_of(opcode) >= 0 && line_.operands.size() != arity_of(opcode)) {
      fail(ErrorCode::kInvalidArgument, "expected {} operands for {}, not {}", arity_of(opcode), line_.opcode,
           line_.operands.size());
    }
    Values values;
    for (size_t i = 0; i < line_.operands.size(); ++i) values.push_back(array(i));
    return values;
  }

  Shape stated_shape(Opcode opcode) const {
    if (!line_.written || opcode == kSend) return {};
    std::vector<Shape> leaves = leaves_of(line_.written->shape);
    const std::vector<Shape>& parts = line_.written->shape.parts;
    // XLA's recv has a context between its data and its token.
    if (opcode == kRecv && parts.size() == 3 && parts[1] == Shape{ElementType::kU32} && parts[2].is_token()) {
      leaves.erase(leaves.end() - 2);
    }
    return Shape::of_results(std::move(leaves));
  }

  const Callee& callee(std::string_view field) const {
    Scanner scanner = line_.fields.get(field);
    return find_callee_(scanner);
  }

  Leaves inline_call(std::string_view field) {
    const Computation& body = *callee(field).computation;
    const Values arguments = values_of(builder_, line_.operands);
    const Shape given = tuple_of(shapes_of(arguments));
    const Shape wanted = tuple_of(shapes_of(body.parameters));
    if (given != wanted) {
      fail(ErrorCode::kInvalidArgument, "expected operands {} for '{}', not {}", to_string(wanted), body.name,
           to_string(given));
    }
    return as_leaves(builder_.computation().inline_copy(body, arguments));
  }

  // The same bytes under another shape and layout.
  Value bitcast() {
    Value source = array(0);
    const WrittenShape& written = written_shape(line_);
    if (written.shape.is_tuple()) fail(ErrorCode::kInvalidArgument, "expected a bitcast to give an array");
    const Shape target = canonical::in_memory_order(written.shape, written.layouts[0]);
    source = canonical::to_memory_order(builder_, source, operand(0).written.layouts[0]);
    const int ratio = bit_width(target.type) / std::max(bit_width(source->shape.type), 1);
    source = builder_.reshape(source, ratio > 1 ? Dims{target.elements(), ratio} : Dims{source->shape.elements()});
    Dims dims = {source->shape.dims[0]};
    if (ratio == 0 && dims[0] > 0) dims.push_back(target.elements() / dims[0]);
    source = canonical::bitcast(builder_, source, {target.type, dims});
    return canonical::from_memory_order(builder_, builder_.reshape(source, target.dims), written.layouts[0]);
  }

  // The start of an asynchronous operation does all of it, and its later steps hand that on.
  Leaves start(std::string_view opcode) {
    if (opcode == "async") return inline_call("calls");
    if (opcode == "parameter" || opcode == "constant") fail(ErrorCode::kInvalidArgument, "a {} has no start", opcode);
    Line whole = line_;
    whole.opcode = opcode;
    if (line_.written && opcode != "all-reduce") {
      const LeafRange range = find_part(line_.written->shape, {opcode == "copy" ? 0 : 1});
      const auto layouts = line_.written->layouts.begin() + range.first;
      whole.written = {line_.written->shape.parts[opcode == "copy" ? 0 : 1], {layouts, layouts + range.count}};
    }
    return append_line(builder_, whole, find_callee_);
  }

  Leaves dissolve() {
    const std::string_view opcode = line_.opcode;
    if (const std::string_view started = step_of(opcode, "-start"); !started.empty()) return start(started);
    if (opcode == "call") return inline_call("to_apply");
    if (opcode == "fma") {
      Value lhs = array(0);
      Value multiplied = builder_.binary(kMultiply, lhs, array(1));
      return {{builder_.binary(kAdd, multiplied, array(2))}};
    }
    if (opcode == "bitcast") return {{bitcast()}};
    if (opcode == "map")
      return as_leaves(canonical::map(builder_, values_of(builder_, line_.operands), *callee("to_apply").computation));
    if (opcode == "get-dimension-size") {
      Scanner field = line_.fields.get("dimensions");
      const Dims dims = Scanner(field).integers();
      const Shape& shape = array(0)->shape;
      if (dims.size() != 1 || dims[0] < 0 || dims[0] >= shape.rank()) field.expected("one dimension of the operand");
      return {{builder_.full({ElementType::kS32}, static_cast<double>(shape.dims[dims[0]]))}};
    }
    if (opcode != "tuple") return operand(0).leaves;
    Leaves leaves;
    for (const NamedValue* part : line_.operands) leaves = joined(std::move(leaves), part->leaves);
    return leaves;
  }

  std::vector<const Callee*> branches() const {
    std::optional<Scanner> list = line_.fields.find("branch_computations");
    if (!list) return {&callee("true_computation"), &callee("false_computation")};
    std::vector<const Callee*> found;
    list->list("{", "}", [&] { found.push_back(&find_callee_(*list)); });
    return found;
  }

  // XLA gives each branch an operand of its own. The graph's branches all take everything.
  Builder::Bodies share_operands(const std::vector<const Callee*>& callees, Values& shared) {
    std::vector<Dims> places;
    for (size_t i = 0; i < callees.size(); ++i) {
      Dims& place = places.emplace_back();
      for (Value value : values_of(builder_, std::span(line_.operands).subspan(i + 1, 1))) {
        if (!contains(shared, value)) shared.push_back(value);
        place.push_back(position_of(shared, value));
      }
    }
    Builder::Bodies bodies;
    for (size_t i = 0; i < callees.size(); ++i) {
      const Computation& branch = *callees[i]->computation;
      if (shapes_of(pick(shared, places[i])) != shapes_of(branch.parameters)) {
        fail(ErrorCode::kInvalidArgument, "expected operand {} to have the shape that '{}' takes", i + 1, branch.name);
      }
      Computation& body = *bodies.emplace_back(std::make_unique<Computation>());
      body.name = branch.name;
      for (Value value : shared) body.add_parameter(value->shape);
      body.results = body.inline_copy(branch, pick(body.parameters, places[i]));
    }
    return bodies;
  }

  Leaves conditional() {
    Value index = array(0);
    const std::vector<const Callee*> callees = branches();
    std::span operands = std::span(line_.operands).subspan(1);
    const bool one_each = !callees.empty() && operands.size() == callees.size() && callees[0]->parameters.size() == 1;
    Values arguments;
    Builder::Bodies bodies;
    if (one_each && std::count(operands.begin(), operands.end(), operands[0]) != std::ssize(operands)) {
      bodies = share_operands(callees, arguments);
    } else {
      arguments = values_of(builder_, one_each ? operands.first(1) : operands);
      for (const Callee* branch : callees) bodies.push_back(branch->computation->clone());
    }
    if (index->shape.type == ElementType::kPred && bodies.size() == 2) {
      index = builder_.convert(index, ElementType::kS32);
      std::swap(bodies[0], bodies[1]);
    }
    return results_of(builder_.make(kConditional, joined({index}, arguments), {}, std::move(bodies)));
  }

  int64_t index_vector_dim() const { return line_.fields.get("index_vector_dim").integer(); }

  // Some forms that the graph could hold mean something else there.
  bool needs_rewriting(const Instruction& instruction) const {
    const Values& operands = instruction.operands;
    switch (instruction.opcode) {
      case kGather:
      case kScatter:
        return operands.empty() || index_vector_dim() != last_dim_of_indices(operands);
      case kDot:
      case kConvolution:
        return line_.written.has_value();
      case kReduceWindow:
        return operands.size() == 2;
      default:
        return false;
    }
  }

  // Gives nothing if there is no other form to try.
  Values rewrite(Instruction& loose) {
    Values& operands = loose.operands;
    switch (loose.opcode) {
      case kBitcastConvert:
        return {canonical::bitcast(builder_, operands[0], written_shape(line_).shape)};
      case kBroadcast:
        return {canonical::broadcast(builder_, operands[0], written_shape(line_).shape.dims, loose.dimensions())};
      case kClamp:
      case kSelect:
        return {canonical::elementwise(builder_, loose.opcode, operands)};
      case kConvolution:
        return {canonical::convolution(builder_, operands[0], operands[1], loose.get<Convolution>(),
                                       written_shape(line_).shape)};
      case kDot:
        return {
            canonical::dot(builder_, operands[0], operands[1], loose.get<DotDims>(), written_shape(line_).shape.type)};
      case kGather:
        return {canonical::gather(builder_, operands[0], operands[1], loose.get<Indexing>(), index_vector_dim())};
      case kReduce:
        return canonical::reduce(builder_, operands, loose.dimensions(), loose.body());
      case kReduceWindow:
        return canonical::reduce_window(builder_, operands, loose.get<Window>(), loose.body());
      case kScatter:
        return canonical::scatter(builder_, operands, loose.get<Indexing>(), index_vector_dim(), loose.body());
      case kSelectAndScatter:
        return {canonical::select_and_scatter(builder_, operands, loose.get<Window>(), loose.body(0), loose.body(1))};
      case kSort:
        return canonical::sort(builder_, operands, loose.position(), loose.body());
      default:
        return {};
    }
  }

  Leaves append(Instruction instruction) {
    if (instruction.is(kReverse)) {
      Dims& dims = std::get<Dimensions>(instruction.attributes).dims;
      std::sort(dims.begin(), dims.end());
    }
    if (instruction.is(kDynamicSlice) && (!line_.written || line_.fields.find("dynamic_slice_sizes"))) {
      instruction.shape = {array(0)->shape.type, line_.fields.get("dynamic_slice_sizes").integers()};
    }
    const bool fits = is_canonical(instruction);
    if (needs_rewriting(instruction) || (!fits && (line_.written || !instruction.is(kDot)))) {
      const Values values = rewrite(instruction);
      // The rewrite makes a body anew, where the one as written would do.
      if (fits && instruction.is(kReduceWindow) && values[0]->is(kReduceWindow))
        values[0]->bodies = std::move(instruction.bodies);
      if (!values.empty()) return as_leaves(values);
    }
    instruction.shape = infer_shape(instruction);
    return results_of(builder_.computation().add(std::move(instruction)));
  }

  Builder& builder_;
  const Line& line_;
  const FindCallee& find_callee_;
};

}  // namespace

bool is_supported_opcode(std::string_view opcode) {
  const auto is_step = [&](std::string_view suffix) { return !step_of(opcode, suffix).empty(); };
  return opcode_named(opcode) || contains(std::span(kDissolved), opcode) || is_about_devices(opcode) ||
         is_step("-start") || is_step("-update") || is_step("-done");
}

Leaves append_line(Builder& builder, const Line& line, const FindCallee& find_callee) {
  return LineAppender(builder, line, find_callee).append();
}

}  // namespace stretto::hlo
