#include "kernel/affine.h"

namespace stretto {

int64_t Affine::scale_of(int variable) const {
  for (const Term& term : terms) {
    if (term.atom == Atom::variable(variable)) return term.scale;
  }
  return 0;
}

Affine operator+(const Affine& a, const Affine& b) {
  Affine sum(a.constant + b.constant);
  sum.terms.reserve(a.terms.size() + b.terms.size());
  auto other = b.terms.begin();
  for (Affine::Term term : a.terms) {
    while (other != b.terms.end() && other->atom < term.atom) sum.terms.push_back(*other++);
    if (other != b.terms.end() && other->atom == term.atom) term.scale += (other++)->scale;
    if (term.scale != 0) sum.terms.push_back(term);
  }
  sum.terms.insert(sum.terms.end(), other, b.terms.end());
  return sum;
}

Affine operator*(Affine a, int64_t factor) {
  if (factor == 0) return {};
  a.constant *= factor;
  for (Affine::Term& term : a.terms) term.scale *= factor;
  return a;
}

}  // namespace stretto
