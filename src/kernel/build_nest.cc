#include "kernel/build_nest.h"

#include "base/error.h"

namespace stretto {

std::unique_ptr<Nest> build_nest(const Instruction& fusion, const Dims& planes, const std::vector<Variable>& domain,
                                 const std::function<void(NestDraft&)>& fill) {
  constexpr size_t kVariableLimit = 64;
  std::vector<Variable> variables;
  Dims owners;
  for (int64_t dim = 0; dim < domain.size(); ++dim) {
    if (domain[dim].extent == 1) continue;
    variables.push_back(domain[dim]);
    owners.push_back(dim);
  }
  while (true) {
    STRETTO_CHECK(variables.size() <= kVariableLimit);
    auto nest = std::make_unique<Nest>();
    nest->variables = variables;
    NestBuilder builder(*nest);
    ElementLowering elements(fusion, planes, builder);
    NestDraft draft{builder, elements, *nest, Index(domain.size())};
    for (int i = 0; i < variables.size(); ++i) {
      Affine& coordinate = draft.index[owners[i]];
      coordinate = coordinate * variables[i].extent + Affine(Atom::variable(i));
    }
    fill(draft);
    const auto& split = builder.wanted_split();
    if (!split) {
      nest->prune();
      return nest;
    }
    Variable& outer = variables[split->variable];
    outer.extent /= split->inner_extent;
    variables.insert(variables.begin() + split->variable + 1, Variable{split->inner_extent, outer.role});
    owners.insert(owners.begin() + split->variable, int64_t{owners[split->variable]});
  }
}

}  // namespace stretto
