#include "import/rules.h"

#include "ir/canonical.h"

namespace stretto::bytecode {
namespace {

// HLO spells them as StableHLO does, but for the underscores.
std::optional<Opcode> elementwise_opcode(std::string_view stem) {
  std::string name(stem);
  std::replace(name.begin(), name.end(), '_', '-');
  const std::optional<Opcode> opcode = opcode_named(name);
  return opcode && is_elementwise(*opcode) ? opcode : std::nullopt;
}

Rule elementwise_rule(Opcode opcode) {
  return [opcode](Site& site) { return Values{canonical::elementwise(site, opcode, site.operands)}; };
}

}  // namespace

Values pass_operands(Site& site) { return site.operands; }
Values zeros(Site& site) { return {site.full(site.shape(), 0)}; }

Rule find_rule(std::span<const NamedRule> rules, std::string_view name) {
  for (const NamedRule& named : rules) {
    if (named.name == name) return named.rule;
  }
  return nullptr;
}

Rule rule_for(const OperationName& name) {
  if (name.dialect == "builtin" && name.stem == "unrealized_conversion_cast") return pass_operands;
  if (name.dialect == "sdy") return find_rule(shardy_rules(), name.stem);
  if (name.dialect != "vhlo") return nullptr;
  for (auto rules : {array_rules(), collective_rules(), control_rules(), contraction_rules(), dynamic_rules(),
                     expansion_rules(), transfer_rules()}) {
    if (Rule rule = find_rule(rules, name.stem)) return rule;
  }
  const std::optional<Opcode> opcode = elementwise_opcode(name.stem);
  return opcode ? elementwise_rule(*opcode) : nullptr;
}

}  // namespace stretto::bytecode
