// The arrays and attributes of a call of LAPACK. Its matrices are column-major, so as values they have the dimensions
// of the batch, the columns and the rows.
#pragma once

#include "cuda/libraries/call_planner.h"
#include "cuda/libraries/solver.h"

namespace stretto::cuda {

class LapackSite : public CallPlanner {
 public:
  // Thrown where the call is not one for cuSOLVER.
  struct Unsuited {};

  LapackSite(const Instruction& custom_call, ElementType type, const Target& target);

  static void require(bool condition) {
    if (!condition) throw Unsuited();
  }
  void require_arity(size_t operands, int results) const;

  // As the handler would be shown it, counted from the last.
  int extent(size_t operand, int64_t dim) const;
  // An attribute that is a number, a letter or a truth value.
  int64_t setting(std::string_view name) const;
  cusolver::Triangle triangle() const;

  // With the batch as one dimension, and then these.
  Value operand(size_t number, const Dims& dims) { return shaped(number, type, dims); }
  Value result(size_t number, ElementType element, const Dims& dims) {
    return shaped(instruction_.operands.size() + number, element, dims);
  }
  Value matrices() { return operand(0, {columns, rows}); }
  // The first result, which starts as the value.
  Value overwritten(Value start);
  // For a routine's complaints about its arguments, which its status repeats.
  BatchArray unread_info();
  BatchArray parts_of(Value array) const;

  // Iterating routines may fail outright on NaN or infinity. So each goes in as zero. If it lay in the part that is
  // read, `report_screened` then sets its matrix's info, for which JAX gives NaN.
  Value screened_matrices(std::optional<cusolver::Triangle> read = std::nullopt);
  void report_screened(Value info);

  void solve(const char* routine, int64_t most_at_once, std::function<void(Solver&)> step);

  const ElementType type;
  int rows = 0, columns = 0;  // of the first operand
  int64_t batches = 0;

 private:
  Value shaped(size_t number, ElementType element, const Dims& dims);

  const Instruction& instruction_;
  Value is_screened_ = nullptr;
};

}  // namespace stretto::cuda
