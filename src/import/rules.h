// What each operation becomes in the graph. A rule returns the operation's results, with tuples flattened.
#pragma once

#include "import/translator.h"

namespace stretto::bytecode {

struct NamedRule {
  std::string_view name;
  Values (*rule)(Site&);
};

// These give null if there is no such rule.
Rule find_rule(std::span<const NamedRule> rules, std::string_view name);
Rule rule_for(const OperationName& name);

// By VHLO's names, without their versions.
std::span<const NamedRule> array_rules();
std::span<const NamedRule> collective_rules();
std::span<const NamedRule> control_rules();
std::span<const NamedRule> contraction_rules();
std::span<const NamedRule> dynamic_rules();
std::span<const NamedRule> expansion_rules();
std::span<const NamedRule> transfer_rules();

std::span<const NamedRule> shardy_rules();

Values pass_operands(Site& site);
Values zeros(Site& site);
Values translate_composite(Site& site);
Values translate_custom_call(Site& site);
// Sends each source's `operand` to its target.
Value permute(Site& site, Value operand, const std::vector<Dims>& pairs);
// Once a computation is whole, checks that each receive from a device has met its send.
void finish_transfers(Computation& computation, const Unmatched& unmatched);
// Nothing unless `target` is a custom call that stands for a collective, or for half of one.
std::optional<Values> translate_collective_call(Site& site, std::string_view target);
// `values`, constrained to the shardings that the operation gives its results, if it gives any.
Values with_stated_shardings(Site& site, Values values);

// The attribute `padding`, and those with the other names, of a windowed operation. An empty name stands for all ones.
struct WindowAttributes {
  std::string_view sizes, strides, base_dilations, window_dilations;
};
std::vector<WindowDim> read_window(const Site& site, size_t rank, const WindowAttributes& names);
Convolution read_convolution(const Site& site);

}  // namespace stretto::bytecode
