// Composites and custom calls. Those that Stretto knows become ordinary operations; other composites are inlined, and
// other custom calls are left for the FFI.
#include "base/error.h"
#include "base/input_limits.h"
#include "import/householder.h"
#include "import/rules.h"
#include "ir/canonical.h"
#include "ir/graph_budget.h"
#include "ir/hlo/scanner.h"
#include "ir/shape_inference.h"

namespace stretto::bytecode {
namespace {

// Along the last dimension.
Values top_k(Builder& builder, Value operand, int64_t k, bool largest) {
  return builder.results(builder.make(Opcode::kTopK, {operand}, TopK{k, largest}));
}

// `name` is CHLO's, without the dialect.
std::optional<Values> native_form(Site& site, std::string_view name) {
  if (site.operands.size() != 1 || is_complex(site.operand(0)->shape.type)) return std::nullopt;
  if (name == "top_k" && site.shape().rank() > 0) return top_k(site, site.operand(0), site.shape().dims.back(), true);
  for (Opcode opcode : {Opcode::kAcos, Opcode::kAcosh, Opcode::kAsin, Opcode::kAsinh, Opcode::kAtanh, Opcode::kCosh,
                        Opcode::kErf, Opcode::kSinh}) {
    if (name == name_of(opcode)) return Values{site.unary(opcode, site.operand(0))};
  }
  return std::nullopt;
}

// JAX keeps the dictionary beside `backend_config`, and StableHLO's typed FFI keeps it there.
std::optional<Attribute> configuration(const Site& site) {
  if (std::optional<Attribute> beside = site.find_attribute("mhlo.backend_config")) return beside;
  const Attribute own = site.attribute("backend_config");
  return own.kind() == Attribute::Kind::kText && own.text().empty() ? std::nullopt : std::optional(own);
}

// Whether a comparator of (values, indices) puts the largest first.
bool prefers_largest(const Computation& comparator) {
  const Values& parameters = comparator.parameters;
  if (comparator.results.size() == 1 && parameters.size() == 4) {
    const Instruction& root = *comparator.results[0];
    if (root.is(Opcode::kCompare) && root.operands == Values{parameters[0], parameters[1]}) {
      const Direction direction = root.get<Comparison>().direction;
      if (direction == Direction::kGt || direction == Direction::kLt) return direction == Direction::kGt;
    }
  }
  fail(ErrorCode::kUnimplemented, "ApproxTopK supports only < and > as its comparator");
}

// The exact answer meets every recall target.
Values approximate_top_k(Site& site) {
  const std::optional<Attribute> settings = configuration(site);
  const std::optional<Attribute> reduced = settings ? settings->find("reduction_dim") : std::nullopt;
  if (!reduced) fail(ErrorCode::kInvalidArgument, "ApproxTopK has no reduction_dim");
  const int64_t dim = reduced->integer();
  Value positions = site.operand(1);
  while (positions->is(Opcode::kSharding)) positions = positions->operands[0];
  if (!positions->is(Opcode::kIota) || positions->position() != dim) {
    fail(ErrorCode::kUnimplemented, "ApproxTopK supports only positions as its second operand");
  }
  const std::vector<Attribute> called = site.attribute("called_computations").elements();
  const Operation& comparator = site.translator.function(entry_of(called, 0, "called function").text());
  const bool largest = prefers_largest(*site.translator.translate_function(comparator));

  const Dims order = joined(other_dims(site.operand(0)->shape.rank(), {dim}), {dim});
  const int64_t k = entry_of(site.shape().dims, dim, "dimension");
  Values results = top_k(site, site.transpose(site.operand(0), order), k, largest);
  for (Value& result : results) result = site.transpose(result, inverse_permutation(order));
  return results;
}

std::string sharding_rule(const Site& site, const CustomCall& call) {
  if (const std::optional<Attribute> rule = site.find_attribute("sdy.sharding_rule")) {
    return site.translator.shardy().rule_text(*rule, call.operand_layouts, call.result_layouts);
  }
  const std::optional<Attribute> notes = site.find_attribute("mhlo.frontend_attributes");
  const std::optional<Attribute> batch_rank = notes ? notes->find("num_batch_dims") : std::nullopt;
  if (!batch_rank) return "";
  return batch_rule_text(hlo::Scanner(batch_rank->text(), "num_batch_dims").integer(), shapes_of(site.operands),
                         site.shapes, call);
}

Values make_call(Site& site, CustomCall call) {
  if (site.translator.devices().needs_partitioning()) call.sharding_rule = sharding_rule(site, call);
  return canonical::custom_call(site, site.operands, site.shapes, call);
}

Values call_while_partitioning(Site& site) {
  const std::string_view target = site.attribute("call_target_name").text();
  if (target == kInspectSharding && !site.translator.devices().needs_partitioning()) return site.operands;
  const CustomCall call{.target = std::string(target),
                        .attributes = {{.name = "key", .text = std::string(site.attribute("backend_config").text())}},
                        .operand_layouts = std::vector<Dims>(site.operands.size()),
                        .result_layouts = std::vector<Dims>(site.shapes.size()),
                        .has_side_effect = target == kInspectSharding};
  return make_call(site, call);
}

constexpr NamedRule kKnownTargets[] = {
    {"AllocateBuffer", zeros},
    {"ApproxTopK", approximate_top_k},
    {"CreateBuffer", zeros},
    {kCustomPartitioning, call_while_partitioning},
    {kInspectSharding, call_while_partitioning},
    {"LayoutConstraint", pass_operands},
    {"Pin", pass_operands},
    {"ProductOfElementaryHouseholderReflectors",
     [](Site& site) { return Values{householder_product(site, site.operand(0), site.operand(1))}; }},
    {"Qr", [](Site& site) { return householder_qr(site, site.operand(0)); }},
    {"SPMDFullToShardShape", [](Site& site) { return site.translator.gspmd().to_shard(site); }},
    {"SPMDShardToFullShape", [](Site& site) { return site.translator.gspmd().to_whole(site); }},
    {"Sharding", pass_operands},
    {"Unpin", pass_operands},
    {"annotate_device_placement", pass_operands},
};

std::vector<ForeignAttribute> foreign_attributes(const Attribute& dictionary, int depth) {
  using Kind = Attribute::Kind;
  limits::kValueDepth.check(depth);
  std::vector<ForeignAttribute> attributes;
  for (const auto& [name, value] : dictionary.entries()) {
    ForeignAttribute& attribute = attributes.emplace_back(ForeignAttribute{std::string(name)});
    if (value.kind() == Kind::kText) {
      attribute.text = value.text();
    } else if (value.kind() == Kind::kDictionary) {
      attribute.kind = ForeignAttribute::Kind::kDictionary;
      attribute.entries = foreign_attributes(value, depth + 1);
    } else if (value.kind() == Kind::kBoolean || value.kind() == Kind::kNumber || value.kind() == Kind::kTensor) {
      attribute.kind = ForeignAttribute::Kind::kNumbers;
      attribute.numbers = value.literal();
    } else {
      fail(ErrorCode::kUnimplemented, "the attribute {} is not a number, an array, a string or a dictionary", name);
    }
    // Dictionaries that share their parts can be vast.
    GraphBudget::spend(GraphBudget::kInstructionBytes + std::ssize(name) + std::ssize(attribute.text));
  }
  std::sort(attributes.begin(), attributes.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
  return attributes;
}

// One for each array: minor to major, or empty for row-major.
std::vector<Dims> read_layouts(const Attribute& attribute, const std::vector<Shape>& shapes) {
  const std::vector<Attribute> given = attribute.elements();
  std::vector<Dims> layouts(shapes.size());
  for (size_t i = 0; i < shapes.size() && !given.empty(); ++i) {
    const Dims layout = entry_of(given, i, "layout").integers();
    const Dims dims = count_to(shapes[i].rank());
    if (!std::is_permutation(layout.begin(), layout.end(), dims.begin(), dims.end())) {
      fail(ErrorCode::kInvalidArgument, "a layout does not fit {}", to_string(shapes[i]));
    }
    if (!std::equal(layout.rbegin(), layout.rend(), dims.begin())) layouts[i] = layout;
  }
  return layouts;
}

// Where the array that `path` leads to, in the value `index` of `values`, is among all their arrays.
size_t flat_position(File& file, const std::vector<ValueId>& values, int64_t index, std::span<const int64_t> path) {
  const Type* type = &file.type_of(entry_of(values, index, "aliased value"));
  size_t position = 0;
  for (int64_t i = 0; i < index; ++i) position += file.type_of(values[i]).arrays.size();
  for (int64_t part : path) {
    position += type->offset_of(part);
    type = type->parts[part];
  }
  return position;
}

Dims read_aliases(const Site& site) {
  File& file = site.translator.file();
  Dims aliased;
  for (const Attribute& attribute : site.attribute("output_operand_aliases").elements()) {
    Attribute::Alias alias = attribute.alias();
    // Several results count as one tuple.
    if (site.operation.results.size() == 1) alias.result_path.insert(alias.result_path.begin(), 0);
    const int64_t index = entry_of(alias.result_path, 0, "aliased result");
    const size_t result = flat_position(file, site.operation.results, index, std::span(alias.result_path).subspan(1));
    aliased.resize(site.shapes.size(), -1);
    entry_of(aliased, result, "aliased result") =
        static_cast<int64_t>(flat_position(file, site.operation.operands, alias.operand, alias.operand_path));
  }
  return aliased;
}

Values call_foreign(Site& site, std::string_view target) {
  const std::optional<Attribute> settings = configuration(site);
  if (settings && settings->kind() != Attribute::Kind::kDictionary) {
    fail(ErrorCode::kUnimplemented, "{} has an opaque backend_config; only the typed FFI of jax.ffi is supported",
         target);
  }
  const CustomCall call{
      .target = std::string(target),
      .attributes = settings ? foreign_attributes(*settings, 0) : std::vector<ForeignAttribute>{},
      .operand_layouts = read_layouts(site.attribute("operand_layouts"), shapes_of(site.operands)),
      .result_layouts = read_layouts(site.attribute("result_layouts"), site.shapes),
      .aliased_operands = read_aliases(site),
      .has_side_effect = site.integer("has_side_effect") != 0,
  };
  return make_call(site, call);
}

}  // namespace

Values translate_composite(Site& site) {
  constexpr std::string_view kChlo = "chlo.";
  const std::string_view name = site.attribute("name").text();
  if (name.starts_with(kChlo)) {
    if (std::optional<Values> results = native_form(site, name.substr(kChlo.size()))) return *results;
  }
  return site.translator.inline_call(site, site.attribute("decomposition").text());
}

Values translate_custom_call(Site& site) {
  const std::string_view target = site.attribute("call_target_name").text();
  if (std::optional<Values> results = translate_collective_call(site, target)) return *results;
  const Rule rule = find_rule(kKnownTargets, target);
  return rule ? rule(site) : call_foreign(site, target);
}

}  // namespace stretto::bytecode
