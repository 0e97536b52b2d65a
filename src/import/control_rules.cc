// Control flow, calls, tuples and effects.
#include "base/error.h"
#include "import/rules.h"

namespace stretto::bytecode {
namespace {

Values translate_while(Site& site) {
  Closure closure = site.translator.translate_regions(site);
  Computation& body = *entry_of(closure.bodies, 1, "region");
  body.results.insert(body.results.end(), body.parameters.end() - std::ssize(closure.captures), body.parameters.end());
  Value loop = site.make(Opcode::kWhile, joined(site.operands, closure.captures), {}, std::move(closure.bodies));
  Values results;
  for (int64_t i = 0; i < std::ssize(site.operands); ++i) results.push_back(site.result(loop, i));
  return results;
}

Values branch(Site& site, Value index, Closure closure) {
  return site.results(
      site.make(Opcode::kConditional, joined({index}, closure.captures), {}, std::move(closure.bodies)));
}

Values translate_if(Site& site) {
  Closure closure = site.translator.translate_regions(site);
  std::reverse(closure.bodies.begin(), closure.bodies.end());  // false is branch 0
  return branch(site, site.convert(site.operand(0), ElementType::kS32), std::move(closure));
}

Values get_tuple_element(Site& site) {
  const Type& tuple = site.translator.file().type_of(entry_of(site.operation.operands, 0, "operand"));
  const size_t offset = tuple.offset_of(site.integer("index"));
  Values values;
  for (size_t i = 0; i < site.shapes.size(); ++i) values.push_back(site.operand(offset + i));
  return values;
}

Values call(Site& site) {
  if (std::optional<Values> results = site.translator.gspmd().manual_call(site)) return *results;
  return site.translator.inline_call(site, site.attribute("callee").text());
}

Values inline_only_region(Site& site) { return site.translator.inline_region(site.region(0), site.operands); }

Values after_all(Site& site) { return {site.make(Opcode::kAfterAll, site.operands)}; }

Values optimization_barrier(Site& site) {
  return site.operands.empty() ? Values{} : site.results(site.make(Opcode::kOptimizationBarrier, site.operands));
}

constexpr NamedRule kControlRules[] = {
    {"after_all", after_all},
    {"async_done", pass_operands},
    {"async_start", inline_only_region},
    {"call", call},
    {"case", [](Site& site) { return branch(site, site.operand(0), site.translator.translate_regions(site)); }},
    {"composite", translate_composite},
    {"create_token", after_all},
    {"custom_call", translate_custom_call},
    {"get_tuple_element", get_tuple_element},
    {"if", translate_if},
    {"optimization_barrier", optimization_barrier},
    {"tuple", pass_operands},
    {"while", translate_while},
};

}  // namespace

std::span<const NamedRule> control_rules() { return kControlRules; }

}  // namespace stretto::bytecode
