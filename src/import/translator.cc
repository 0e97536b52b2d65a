#include "import/translator.h"

#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/input_limits.h"
#include "import/rules.h"
#include "ir/describe.h"
#include "ir/graph_budget.h"

namespace stretto::bytecode {
namespace {

// Whether a copy inside a region costs no more than a parameter.
bool is_constant(const Instruction& value) {
  if (value.is(Opcode::kBroadcast)) return value.operands[0]->is(Opcode::kConstant);
  return value.is(Opcode::kConstant);
}

Value copy_constant(Computation& computation, const Instruction& value) {
  Values operands;
  for (const Instruction* operand : value.operands) operands.push_back(copy_constant(computation, *operand));
  return computation.add(value.with_operands(std::move(operands)));
}

// `jit(f)/sin` gives `sin`, and `params['w']` gives `params_w`.
std::string short_name(std::string_view op_name) {
  std::string name;
  for (char letter : op_name.substr(op_name.rfind('/') + 1)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      name += letter;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

std::string full_name(const OperationName& name) {
  return fmt::format("{}.{}", name.dialect == "vhlo" ? "stablehlo" : name.dialect, name.stem);
}

}  // namespace

Site::Site(Translator& translator, const Operation& operation, Computation& computation, const Instruction& source)
    : Builder(computation, &source), translator(translator), operation(operation), source(source) {
  for (ValueId result : operation.results) shapes = joined(std::move(shapes), translator.file().type_of(result).arrays);
}

Values Site::operands_from(size_t first) const {
  return {operands.begin() + static_cast<ptrdiff_t>(std::min(first, operands.size())), operands.end()};
}

std::optional<Attribute> Site::find_attribute(std::string_view name) const {
  return translator.file().find_attribute(operation, name);
}

Attribute Site::attribute(std::string_view name) const { return translator.file().attribute(operation, name); }

Translator::Translator(File& file, DeviceGrid devices)
    : file_(file),
      devices_(devices),
      shardy_(file, devices.partitions),
      gspmd_(file),
      bindings_(file.value_types.size()),
      origins_(file.tables.attributes.size()) {
  for (const OperationName& name : file.names) rules_.push_back(rule_for(name));
  for (const Operation& operation : file.module.regions[0].operations) {
    const OperationName& name = file.names[operation.name];
    if (name.stem != "func") continue;
    if (name.dialect != "vhlo") {
      fail(ErrorCode::kUnimplemented, "only portable StableHLO can be read; make it with serialize_portable_artifact");
    }
    if (operation.regions.size() != 1 || !operation.is_isolated) fail_damaged("a function has no body of its own");
    functions_[file.attribute(operation, "sym_name").text()] = &operation;
  }
}

const Operation& Translator::function(std::string_view name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) fail(ErrorCode::kInvalidArgument, "the program has no function named {}", name);
  return *found->second;
}

void Translator::enter(const Operation& function) {
  if (contains(call_stack_, &function)) fail(ErrorCode::kUnimplemented, "recursive functions are not supported");
  call_stack_.push_back(&function);
}

std::unique_ptr<Computation> Translator::translate_function(const Operation& function) {
  enter(function);
  auto computation = std::make_unique<Computation>();
  computation->name = file_.attribute(function, "sym_name").text();
  Scope scope{*computation};
  translate_body(function.regions[0], scope);
  call_stack_.pop_back();
  return computation;
}

Values Translator::inline_call(const Site& site, std::string_view callee) {
  const Operation& called = function(callee);
  enter(called);
  std::shared_ptr<const Origin> outer_caller = std::exchange(caller_, origin_of(site.operation));
  Values results = inline_region(called.regions[0], site.operands);
  caller_ = std::move(outer_caller);
  call_stack_.pop_back();
  return results;
}

Values Translator::inline_region(const Region& region, const Values& arguments) {
  if (region.operations.empty() || file_.names[region.operations.back().name].stem != "return") {
    fail(ErrorCode::kInvalidArgument, "a function or region does not end in a return");
  }
  limits::kCallDepth.check(++depth_);
  bind(region.arguments, arguments);
  for (size_t i = 0; i + 1 < region.operations.size(); ++i) translate(region.operations[i]);
  --depth_;
  return operands_of(region.operations.back());
}

void Translator::translate_body(const Region& region, Scope& scope) {
  Computation& computation = scope.computation;
  for (size_t i = 0; i < region.arguments.size(); ++i) {
    const std::optional<uint64_t> location = region.argument_locations[i];
    const std::string name = location ? short_name(Attribute(file_.tables, *location).origin().op_name) : "";
    for (const Shape& shape : file_.type_of(region.arguments[i]).arrays) computation.add_parameter(shape)->name = name;
  }
  const Values arguments = computation.parameters;
  if (scope.captures != nullptr) {
    for (Value captured : *scope.captures) scope.stand_ins[captured] = computation.add_parameter(captured->shape);
  }
  translate_in(scope, region, arguments);
}

void Translator::translate_in(Scope& scope, const Region& region, const Values& arguments) {
  Scope* const previous = std::exchange(scope_, &scope);
  scope.computation.results = inline_region(region, arguments);
  scope_ = previous;
  finish_transfers(scope.computation, scope.unmatched);
  scope.computation.remove_dead();
}

std::unique_ptr<Computation> Translator::translate_manual_region(const Region& region,
                                                                 const std::vector<Shape>& shapes) {
  auto body = std::make_unique<Computation>();
  for (const Shape& shape : shapes) body->add_parameter(shape);
  Values captures;
  Scope scope{*body, scope_, &captures};
  ++manual_depth_;
  translate_in(scope, region, Values(body->parameters));
  --manual_depth_;
  if (!captures.empty()) fail(ErrorCode::kInvalidArgument, "its body uses a value that is computed outside it");
  return body;
}

Closure Translator::translate_regions(const Site& site) {
  Closure closure;
  std::vector<size_t> known_captures;  // by body
  for (const Region& region : site.operation.regions) {
    Scope scope{*closure.bodies.emplace_back(std::make_unique<Computation>()), scope_, &closure.captures};
    translate_body(region, scope);
    known_captures.push_back(closure.captures.size());
  }
  for (size_t body = 0; body < closure.bodies.size(); ++body) {
    for (size_t i = known_captures[body]; i < closure.captures.size(); ++i) {
      closure.bodies[body]->add_parameter(closure.captures[i]->shape);
    }
  }
  return closure;
}

Builder::Bodies Translator::translate_closed_regions(const Site& site) {
  Closure closure = translate_regions(site);
  if (!closure.captures.empty()) {
    fail(ErrorCode::kUnimplemented, "its body may not use {}, which is computed outside it",
         describe(*closure.captures[0]));
  }
  return std::move(closure.bodies);
}

const Literal& Translator::constant(const Attribute& attribute) {
  const auto [entry, is_new] = constants_.try_emplace(attribute.index());
  if (is_new) entry->second = attribute.compact_literal();
  return entry->second;
}

void Translator::translate(const Operation& operation) {
  const Instruction source{.origin = origin_of(operation)};
  try {
    if (rules_[operation.name] == nullptr) fail(ErrorCode::kUnimplemented, "the operation is not supported");
    const int first_new = scope_->computation.size();
    Site site(*this, operation, scope_->computation, source);
    site.operands = operands_of(operation);
    // Even an operation that makes no instruction takes time, and has an origin of its own.
    GraphBudget::spend(static_cast<int64_t>(sizeof(Origin) + source.origin->op_name.size() +
                                            source.origin->file.size() +
                                            (site.operands.size() + site.shapes.size()) * sizeof(Shape)));
    const Values results = rules_[operation.name](site);
    bind(operation.results, with_stated_shardings(site, results));
    for (Value result : results) {
      Value named = result->is(Opcode::kGetTupleElement) ? result->operands[0] : result;
      if (named->id < first_new || named->is(Opcode::kConstant) || !named->name.empty()) continue;
      named->name = short_name(source.origin->op_name);
    }
  } catch (const Error& error) {
    if (std::exchange(error_is_located_, true)) throw;
    fail(error.code(), "{}: {}", describe(full_name(file_.names[operation.name]), source.origin.get()), error.what());
  }
}

void Translator::bind(const std::vector<ValueId>& ids, const Values& values) {
  size_t next = 0;
  for (ValueId id : ids) {
    const Type& type = file_.type_of(id);
    const bool is_foreign = type.kind == Type::Kind::kForeign;
    Binding& binding = bindings_[id];
    binding.scope = scope_;
    binding.values.clear();
    for (size_t i = 0; i < (is_foreign ? 1 : type.arrays.size()); ++i) {
      const Shape& shape = binding.values.emplace_back(entry_of(values, next++, "argument or result"))->shape;
      if (is_foreign || shape == type.arrays[i]) continue;
      fail(ErrorCode::kInvalidArgument, "{} is declared as {}", to_string(shape), to_string(type.arrays[i]));
    }
  }
  if (next != values.size()) fail(ErrorCode::kInvalidArgument, "{} values are declared as {}", values.size(), next);
}

Values Translator::operands_of(const Operation& operation) {
  Values operands;
  operands.reserve(operation.operands.size());
  for (ValueId id : operation.operands) {
    for (Value value : bindings_[id].values) operands.push_back(capture(value, bindings_[id].scope, *scope_));
  }
  return operands;
}

// What stands in `scope` for a value of `owner`, which is that scope or one around it.
Value Translator::capture(Value value, const Scope* owner, Scope& scope) {
  if (owner == &scope) return value;
  Value outside = capture(value, owner, *scope.outer);
  Value& inside = scope.stand_ins[outside];
  if (inside != nullptr) return inside;
  if (is_constant(*outside)) {
    inside = copy_constant(scope.computation, *outside);
  } else {
    inside = scope.computation.add_parameter(outside->shape);
    scope.captures->push_back(outside);
  }
  return inside;
}

// In a function, JAX gives names relative to the call's, and no frames if the function is its own.
std::shared_ptr<const Origin> Translator::origin_of(const Operation& operation) {
  std::shared_ptr<const Origin>& own = entry_of(origins_, operation.location, "location");
  if (own == nullptr) own = std::make_shared<Origin>(Attribute(file_.tables, operation.location).origin());
  if (caller_ == nullptr) return own;
  if (own->op_name.empty() && own->file.empty()) return caller_;
  auto origin = std::make_shared<Origin>(own->file.empty() ? *caller_ : *own);
  const bool has_both = !caller_->op_name.empty() && !own->op_name.empty();
  origin->op_name = caller_->op_name + (has_both ? "/" : "") + own->op_name;
  return origin;
}

}  // namespace stretto::bytecode
