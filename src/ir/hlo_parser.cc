#include "ir/hlo_parser.h"

#include <map>
#include <unordered_map>

#include "ir/graph_budget.h"
#include "ir/hlo/line.h"
#include "ir/hlo/literals.h"
#include "ir/hlo/manual_calls.h"
#include "ir/hlo/origins.h"
#include "ir/verifier.h"

namespace stretto {
namespace {

using namespace hlo;

// Errors from below know nothing of the text, so they are given the place of what was being read.
template <typename Work>
void at_place(Scanner place, const Work& work) {
  try {
    work();
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    place.reject(error.what(), error.code());
  }
}

// What the computations of one text share.
struct Context {
  Scanner scanner;
  std::vector<std::string>* warnings;
  TextDevices devices;
  // XLA's attribute `sharding` constrains a value only in a module that is still to be partitioned.
  bool applies_shardings = false;
  bool has_shardings = false;
  OriginReader origins;
  ShardyText shardy;
  std::unordered_map<std::string_view, Callee> callees;

  const Callee& find_callee(Scanner& at) {
    Scanner start = at;
    const auto found = callees.find(at.name("a computation's name"));
    if (found == callees.end()) start.expected("the name of a computation that is defined earlier");
    return found->second;
  }

  // Each kind of lack is reported once.
  void warn(Scanner place, std::string_view lack, std::string_view remedy) {
    if (warnings == nullptr) place.reject(lack);
    const std::string message = fmt::format(": {}, so {}, here and wherever else it happens", lack, remedy);
    const auto is_same = [&](const std::string& earlier) { return earlier.ends_with(message); };
    if (std::none_of(warnings->begin(), warnings->end(), is_same)) warnings->push_back(place.place() + message);
  }
};

class ComputationParser {
 public:
  ComputationParser(Context& context, bool is_entry)
      : context_(context), scanner_(context.scanner), is_entry_(is_entry) {}

  Callee parse(std::string_view name) {
    computation_->name = name;
    skip_signature();
    scanner_.expect("{");
    const NamedValue* root = nullptr;
    const NamedValue* last = nullptr;
    Shardings root_shardings;
    do {
      Scanner start = scanner_;
      const bool is_root = scanner_.accept_word("ROOT");
      if (is_root && root != nullptr) start.expected("only one ROOT in a computation");
      at_place(start, [&] { last = &read_instruction(); });
      if (root == nullptr) root_shardings = line_shardings_;
      if (is_root) root = last;
    } while (scanner_.peek() != '}');
    if (root == nullptr) root = last;
    scanner_.check(limits::kBodyDepth, body_depth(*computation_));
    if (manual_calls_.has_stand_in(root->leaves)) scanner_.expected("whole arrays as the result, not shards");
    computation_->results = values_of(builder_, {&root, 1});
    std::vector<Shape> parameters = number_parameters();
    scanner_.expect("}");
    FieldReader::after_commas(scanner_);
    Shardings parameter_shardings;
    for (const Instruction* parameter : computation_->parameters) parameter_shardings.push_back(stated_[parameter]);
    return {std::move(computation_), std::move(parameters), root->written.shape, if_any(parameter_shardings),
            if_any(root_shardings)};
  }

 private:
  static Shardings if_any(const Shardings& shardings) {
    return std::ranges::any_of(shardings, [](const auto& one) { return one.has_value(); }) ? shardings : Shardings{};
  }

  // The dimensions that a Sharding custom call leaves open.
  static Dims unspecified_dims(const Line& line) {
    std::optional<Scanner> field = line.fields.find("backend_config");
    Dims dims;
    if (field && field->accept("\"unspecified_dims=")) field->list("[", "]", [&] { dims.push_back(field->integer()); });
    return dims;
  }

  void read_line_shardings(const Line& line, Leaves& leaves) {
    line_shardings_.clear();
    const std::optional<Scanner> field = line.fields.find("sharding");
    if (!field && !line.fields.find("frontend_attributes")) return;
    if (line.opcode == "sharding" || !gives_written_shape(line) || manual_calls_.has_stand_in(leaves)) return;
    const std::vector<Shape> shapes = leaf_shapes(leaves);
    line_shardings_ = context_.shardy.stated_shardings(line, shapes);
    if (line_shardings_.empty() && field) line_shardings_ = read_shardings(*field, shapes, context_.devices);
    for (size_t i = 0; i < line_shardings_.size(); ++i) {
      std::optional<Sharding> sharding = line_shardings_[i];
      if (line.opcode == "parameter") stated_[leaves[i].instruction] = sharding;
      if (!sharding || sharding->dims.empty()) continue;
      context_.has_shardings = true;
      if (!context_.applies_shardings || (line.opcode == "parameter" && is_entry_)) continue;
      for (int64_t dim : unspecified_dims(line)) {
        if (dim >= 0 && dim < std::ssize(sharding->dims)) sharding->dims[dim].is_open = true;
      }
      leaves[i] = {
          builder_.make(Opcode::kSharding, {builder_.result(leaves[i].instruction, leaves[i].result)}, *sharding)};
    }
  }

  // It only repeats what the instructions say.
  void skip_signature() {
    if (scanner_.peek() != '(') return;
    scanner_.list("(", ")", [&] {
      scanner_.name("a parameter's name");
      scanner_.expect(":");
      read_shape(scanner_);
    });
    if (scanner_.accept("->")) read_shape(scanner_);
  }

  std::vector<Shape> number_parameters() {
    std::vector<Shape> shapes;
    computation_->parameters.clear();
    for (const auto& [number, value] : parameters_) {
      if (number != std::ssize(shapes))
        scanner_.expected(fmt::format("parameter({}) in this computation", shapes.size()));
      shapes.push_back(value.written.shape);
      for (const Leaf& leaf : value.leaves) {
        leaf.instruction->attributes = Position{std::ssize(computation_->parameters)};
        computation_->parameters.push_back(leaf.instruction);
      }
    }
    return shapes;
  }

  Leaves read_parameter(const WrittenShape& written) {
    Scanner start = scanner_;
    const int64_t number = scanner_.integer();
    if (number < 0 || parameters_.contains(number)) start.expected("a parameter number that is not negative or taken");
    Leaves leaves;
    for (const Shape& shape : leaves_of(written.shape)) leaves.push_back({computation_->add_parameter(shape)});
    parameters_[number] = {written, leaves};
    return leaves;
  }

  Leaves read_constant(const Shape& shape) {
    if (shape.is_tuple()) {
      Leaves leaves;
      scanner_.expect("(");
      for (const Shape& part : shape.parts) {
        if (&part != shape.parts.data()) scanner_.expect(",");
        if (!part.is_tuple() && at_shape(scanner_)) read_shape(scanner_);
        leaves = joined(std::move(leaves), read_constant(part));
      }
      scanner_.expect(")");
      return leaves;
    }
    Scanner start = scanner_;
    if (!scanner_.accept("{...}")) return {{builder_.constant(read_literal(scanner_, shape))}};
    context_.warn(start, "the dump left out this constant's values", "ones stand in for them");
    return {{builder_.full(shape, 1)}};
  }

  const NamedValue* read_operand() {
    Scanner start = scanner_;
    const std::optional<Shape> stated = at_shape(scanner_) ? std::optional(read_shape(scanner_).shape) : std::nullopt;
    Scanner at_name = scanner_;
    const auto found = values_.find(scanner_.name("an operand's name"));
    if (found == values_.end()) at_name.expected("the name of an earlier instruction of this computation");
    const NamedValue* value = &found->second;
    // Newer dumps write t#0 in place of a get-tuple-element.
    while (scanner_.accept("#")) {
      const std::pair key(value, scanner_.integer());
      if (!elements_.contains(key))
        at_place(at_name, [&] { elements_[key] = element_of(builder_, *value, key.second); });
      value = &elements_[key];
    }
    if (stated && *stated != value->written.shape)
      start.expected("this operand's shape, " + to_string(value->written.shape));
    return value;
  }

  // Shape inference knows only flat tuples.
  static void infer_nesting(Line& line) {
    WrittenShape tuple;
    for (const NamedValue* operand : line.operands) {
      if (!operand->has_flat_shape) written_shape(line);
      if (line.opcode != "tuple") continue;
      tuple.shape.parts.push_back(operand->written.shape);
      tuple.layouts = joined(std::move(tuple.layouts), operand->written.layouts);
    }
    if (line.opcode == "tuple") line.written = std::move(tuple);
  }

  // From the opening parenthesis to the end of the line.
  Leaves read_operation(Line& line) {
    if (line.opcode != "parameter" && line.opcode != "constant") {
      scanner_.list("(", ")", [&] {
        const Shape& shape = line.operands.emplace_back(read_operand())->written.shape;
        if (shape.is_tuple() && line.opcode != "get-tuple-element") GraphBudget::spend(shape);
      });
      if (!line.written) infer_nesting(line);
      line.fields = FieldReader::after_commas(scanner_);
      const FindCallee find_callee = [&](Scanner& at) -> const Callee& { return context_.find_callee(at); };
      if (std::optional<Leaves> leaves = manual_calls_.append(line, find_callee)) return *std::move(leaves);
      return append_line(builder_, line, find_callee);
    }
    scanner_.expect("(");
    const WrittenShape& written = written_shape(line);
    Leaves leaves = line.opcode == "parameter" ? read_parameter(written) : read_constant(written.shape);
    scanner_.expect(")");
    line.fields = FieldReader::after_commas(scanner_);
    return leaves;
  }

  static std::vector<Shape> leaf_shapes(const Leaves& leaves) {
    std::vector<Shape> shapes;
    for (const Leaf& leaf : leaves) shapes.push_back(leaf.instruction->shape.result(leaf.result));
    return shapes;
  }

  // What XLA writes for an operation that is under way includes its own bookkeeping.
  static bool gives_written_shape(const Line& line) {
    return line.opcode != "send" && line.opcode != "recv" && !line.opcode.ends_with("-start") &&
           !line.opcode.ends_with("-update");
  }

  static WrittenShape checked_shape(const Line& line, const Leaves& leaves, Scanner at_shape) {
    std::vector<Shape> shapes = leaf_shapes(leaves);
    const bool is_checked = line.written && gives_written_shape(line);
    if (is_checked && leaves_of(line.written->shape) == shapes) return *line.written;
    WrittenShape inferred{Shape::of_results(std::move(shapes)), std::vector<Dims>(leaves.size())};
    if (is_checked)
      at_shape.expected(fmt::format("the shape that this {} gives, {}", line.opcode, to_string(inferred.shape)));
    return inferred;
  }

  // Verifies the instructions from `first` on, and gives them the line's name and origin where they have none.
  void finish_line(const Line& line, std::string_view name, const Leaves& leaves, int first) {
    const std::optional<Scanner> metadata = line.fields.find("metadata");
    const auto origin = metadata ? context_.origins.read_metadata(*metadata) : nullptr;
    for (int id = first; id < computation_->size(); ++id) {
      Instruction& instruction = *computation_->instructions()[id];
      verify_shape(instruction);
      if (instruction.origin == nullptr) instruction.origin = origin;
    }
    if (line.opcode == "tuple" || (line.opcode == "parameter" && line.written->shape.is_tuple())) return;
    if (leaves.empty() && first == computation_->size()) return;
    Instruction& named = leaves.empty() ? *computation_->instructions().back() : *leaves[0].instruction;
    const bool is_all = named.shape.result_count() == std::ssize(leaves);
    if (!is_all || (named.id < first && !named.name.empty())) return;
    named.name = name;
    if (named.origin == nullptr) named.origin = origin;
  }

  const NamedValue& read_instruction() {
    Scanner at_name = scanner_;
    const std::string_view name = scanner_.name(values_.empty() ? "an instruction" : "an instruction or '}'");
    scanner_.expect("=");
    if (values_.contains(name)) at_name.expected("a name that no other instruction of this computation has");
    Line line{.devices = &context_.devices};
    const Scanner shape_start = scanner_;
    if (at_shape(scanner_)) line.written = read_shape(scanner_);
    Scanner at_opcode = scanner_;
    line.opcode = scanner_.word("an operation");
    if (!is_supported_opcode(line.opcode)) {
      at_opcode.reject(fmt::format("expected an operation that Stretto supports, not '{}'", line.opcode),
                       ErrorCode::kUnimplemented);
    }
    if (line.opcode == "fma")
      context_.warn(at_opcode, "Stretto has no fused multiply-add", "the product is rounded too");
    const int first = computation_->size();
    Leaves leaves;
    at_place(at_opcode, [&] { leaves = read_operation(line); });
    finish_line(line, name, leaves, first);
    WrittenShape written = checked_shape(line, leaves, shape_start);
    read_line_shardings(line, leaves);
    return values_[name] = {std::move(written), std::move(leaves)};
  }

  Context& context_;
  Scanner& scanner_;
  bool is_entry_;
  Shardings line_shardings_;                                                // of the line that was read last
  std::unordered_map<const Instruction*, std::optional<Sharding>> stated_;  // of parameters
  std::unique_ptr<Computation> computation_ = std::make_unique<Computation>();
  Builder builder_{*computation_};
  ManualCalls manual_calls_{builder_, context_.shardy};
  std::unordered_map<std::string_view, NamedValue> values_;
  std::map<int64_t, NamedValue> parameters_;
  std::map<std::pair<const NamedValue*, int64_t>, NamedValue> elements_;
};

// Reads to the end of the text, and returns the entry computation.
Callee& read_computations(Context& context) {
  Scanner& scanner = context.scanner;
  Callee* entry = nullptr;
  Callee* last = nullptr;
  while (last == nullptr || !scanner.at_end()) {
    if (context.origins.read_table(scanner)) continue;
    Scanner start = scanner;
    const bool is_entry = scanner.accept_word("ENTRY");
    if (is_entry && entry != nullptr) start.expected("only one ENTRY");
    const std::string_view name = scanner.name("a computation");
    if (context.callees.contains(name)) start.expected("a name that no other computation has");
    Callee callee = ComputationParser(context, is_entry).parse(name);
    last = &(context.callees[name] = std::move(callee));
    if (is_entry) entry = last;
  }
  return entry != nullptr ? *entry : *last;
}

bool has_collective_outside_manual(const Computation& computation) {
  return std::ranges::any_of(computation.instructions(), [](const auto& instruction) {
    if (is_collective(instruction->opcode) || instruction->is(Opcode::kPartitionId)) return true;
    return !instruction->is(Opcode::kManual) && std::ranges::any_of(instruction->bodies, [](const auto& body) {
      return has_collective_outside_manual(*body);
    });
  });
}

bool is_partitioned(const FieldReader& heading, const TextDevices& devices, const Computation& entry) {
  if (heading.find("is_partitioned")) return heading.has_word("is_partitioned", "true");
  if (devices.count() == 1) return false;
  return devices.partitions() == 1 || heading.find("spmd_output_sharding") ||
         heading.has_word("is_scheduled", "true") || entry.name.ends_with("_spmd") ||
         has_collective_outside_manual(entry);
}

// All that follows the heading.
Module read_module(Context& context, const FieldReader& heading, Scanner start) {
  const GraphBudget budget;
  context.shardy.read_meshes(heading, context.devices);
  Callee& entry = read_computations(context);
  Module module{.entry = std::move(entry.computation)};
  module.distribution.parameters = std::move(entry.parameter_shardings);
  module.distribution.results = std::move(entry.result_shardings);
  at_place(start, [&] { read_distribution(heading, context.devices, module); });
  module.distribution.is_partitioned = is_partitioned(heading, context.devices, *module.entry);
  if (context.devices.count() == 1 && !heading.find("parameter_shardings") && !heading.find("result_shardings"))
    module.distribution.parameters = module.distribution.results = {};
  if (const std::optional<Scanner> aliases = heading.find("input_output_alias")) {
    at_place(*aliases,
             [&] { module.donated_parameters = flat_aliases(*aliases, entry.result, tuple_of(entry.parameters)); });
  }
  return module;
}

}  // namespace

Module parse_hlo(std::string_view text, std::string_view file_name, std::vector<std::string>* warnings) {
  const Scanner start(text, file_name);
  Scanner scanner = start;
  std::string name;
  FieldReader heading;
  if (scanner.accept_word("HloModule")) {
    name = scanner.name("the module's name");
    heading = FieldReader::after_commas(scanner);
  }
  Context context{scanner, warnings, TextDevices(heading)};
  Module module = read_module(context, heading, start);
  // Only the whole text tells how many devices there are and whether it is partitioned.
  const TextDevices& devices = context.devices;
  const bool applies_shardings = context.has_shardings && !module.distribution.is_partitioned;
  if (devices.count() > 1 && (applies_shardings || (devices.has_used_count && !devices.is_stated()))) {
    Context again{scanner, warnings, devices, applies_shardings};
    module = read_module(again, heading, start);
  }
  module.name = name;
  at_place(start, [&] { verify(module); });
  return module;
}

}  // namespace stretto
