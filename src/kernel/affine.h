#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace stretto {

// An unknown in an index: a loop variable, or an integer node of the nest's graph that is never negative.
struct Atom {
  int32_t code = 0;

  static Atom variable(int number) { return {~number}; }
  static Atom node(int32_t id) { return {id}; }
  bool is_variable() const { return code < 0; }
  int variable_number() const { return ~code; }
  auto operator<=>(const Atom&) const = default;
};

// A constant plus multiples of atoms.
struct Affine {
  struct Term {
    Atom atom;
    int64_t scale = 0;
    auto operator<=>(const Term&) const = default;
  };

  Affine(int64_t constant = 0) : constant(constant) {}  // NOLINT(google-explicit-constructor)
  explicit Affine(Atom atom) : terms{{atom, 1}} {}

  bool is_constant() const { return terms.empty(); }
  int64_t scale_of(int variable) const;
  auto operator<=>(const Affine&) const = default;

  int64_t constant = 0;
  std::vector<Term> terms;  // sorted by atom, with no scale of 0
};

Affine operator+(const Affine& a, const Affine& b);
Affine operator*(Affine a, int64_t factor);
inline Affine operator-(const Affine& a, const Affine& b) { return a + b * -1; }

// Both ends are included.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;

  bool within(int64_t limit) const { return low >= 0 && high < limit; }
  bool fits_32_bits() const { return low >= INT32_MIN && high <= INT32_MAX; }
};

}  // namespace stretto
