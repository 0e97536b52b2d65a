#include "ir/hlo_parser.h"

#include <map>
#include <unordered_map>

#include "ir/hlo/line.h"
#include "ir/hlo/literals.h"
#include "ir/hlo/origins.h"
#include "ir/verifier.h"

namespace stretto {
namespace {

using namespace hlo;

// Calls are inlined and tuples flattened, so a few lines could otherwise ask for any amount of memory.
constexpr int64_t kMaxCopies = int64_t{1} << 21;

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

struct Extent {
  int64_t instructions = 0;
  int depth = 1;
};

Extent measure(const Computation& computation) {
  Extent extent{computation.size()};
  for (const auto& instruction : computation.instructions()) {
    extent.instructions += std::ssize(instruction->operands) / 16;
    for (const auto& body : instruction->bodies) {
      const Extent inner = measure(*body);
      extent.instructions += inner.instructions;
      extent.depth = std::max(extent.depth, inner.depth + 1);
    }
  }
  return extent;
}

// What the computations of one text share.
struct Context {
  Scanner scanner;
  std::vector<std::string>* warnings;
  OriginReader origins;
  std::unordered_map<std::string_view, Callee> callees;
  int64_t copies = 0;

  const Callee& find_callee(Scanner& at) {
    Scanner start = at;
    const auto found = callees.find(at.name("a computation's name"));
    if (found == callees.end()) start.expected("the name of a computation that is defined earlier");
    const Extent extent = measure(*found->second.computation);
    start.check_depth(extent.depth);
    count_copies(extent.instructions, start);
    return found->second;
  }

  // Each kind of lack is reported once.
  void warn(Scanner place, std::string_view lack, std::string_view remedy) {
    if (warnings == nullptr) place.reject(lack);
    const std::string message = fmt::format(": {}, so {}, here and wherever else it happens", lack, remedy);
    const auto is_same = [&](const std::string& earlier) { return earlier.ends_with(message); };
    if (std::none_of(warnings->begin(), warnings->end(), is_same)) warnings->push_back(place.place() + message);
  }

  void count_copies(int64_t count, Scanner place) {
    copies += count;
    if (copies <= kMaxCopies) return;
    place.reject(fmt::format("expected no more than {} instructions once calls and tuples are flattened", kMaxCopies),
                 ErrorCode::kResourceExhausted);
  }
};

class ComputationParser {
 public:
  explicit ComputationParser(Context& context) : context_(context), scanner_(context.scanner) {}

  Callee parse(std::string_view name) {
    computation_->name = name;
    skip_signature();
    scanner_.expect("{");
    const NamedValue* root = nullptr;
    const NamedValue* last = nullptr;
    do {
      Scanner start = scanner_;
      const bool is_root = scanner_.accept_word("ROOT");
      if (is_root && root != nullptr) start.expected("only one ROOT in a computation");
      at_place(start, [&] { last = &read_instruction(); });
      if (is_root) root = last;
    } while (scanner_.peek() != '}');
    if (root == nullptr) root = last;
    computation_->results = values_of(builder_, {&root, 1});
    std::vector<Shape> parameters = number_parameters();
    scanner_.expect("}");
    FieldReader::after_commas(scanner_);
    return {std::move(computation_), std::move(parameters), root->written.shape};
  }

 private:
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
      const std::vector<Shape>& parts = operand->written.shape.parts;
      if (std::any_of(parts.begin(), parts.end(), [](const Shape& part) { return part.is_tuple(); }))
        written_shape(line);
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
        if (shape.is_tuple() && line.opcode != "get-tuple-element") context_.count_copies(leaf_count(shape), scanner_);
      });
      if (!line.written) infer_nesting(line);
      line.fields = FieldReader::after_commas(scanner_);
      return append_line(builder_, line, [&](Scanner& at) -> const Callee& { return context_.find_callee(at); });
    }
    scanner_.expect("(");
    const WrittenShape& written = written_shape(line);
    Leaves leaves = line.opcode == "parameter" ? read_parameter(written) : read_constant(written.shape);
    scanner_.expect(")");
    line.fields = FieldReader::after_commas(scanner_);
    return leaves;
  }

  static WrittenShape checked_shape(const Line& line, const Leaves& leaves, Scanner at_shape) {
    std::vector<Shape> shapes;
    for (const Leaf& leaf : leaves) shapes.push_back(leaf.instruction->shape.result(leaf.result));
    // What XLA writes for the start of a transfer includes its own bookkeeping.
    const bool is_checked = line.written && line.opcode != "send" && line.opcode != "recv";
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
    Line line;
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
    return values_[name] = {checked_shape(line, leaves, shape_start), std::move(leaves)};
  }

  Context& context_;
  Scanner& scanner_;
  std::unique_ptr<Computation> computation_ = std::make_unique<Computation>();
  Builder builder_{*computation_};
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
    Callee callee = ComputationParser(context).parse(name);
    last = &(context.callees[name] = std::move(callee));
    if (is_entry) entry = last;
  }
  return entry != nullptr ? *entry : *last;
}

}  // namespace

Module parse_hlo(std::string_view text, std::string_view file_name, std::vector<std::string>* warnings) {
  Context context{Scanner(text, file_name), warnings};
  const Scanner start = context.scanner;
  Module module;
  FieldReader heading;
  if (context.scanner.accept_word("HloModule")) {
    module.name = context.scanner.name("the module's name");
    heading = FieldReader::after_commas(context.scanner);
  }
  Callee& entry = read_computations(context);
  module.entry = std::move(entry.computation);
  const std::optional<Scanner> aliases = heading.find("input_output_alias");
  at_place(aliases.value_or(start), [&] {
    if (aliases) module.donated_parameters = flat_aliases(*aliases, entry.result, tuple_of(entry.parameters));
    verify(module);
  });
  return module;
}

}  // namespace stretto
