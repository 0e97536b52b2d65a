#include "cpu/library/kernels/triangles.h"

#include "cpu/library/kernels/lines.h"

namespace stretto::cpu {
namespace {

using namespace STRETTO_ISA;

template <typename T, int kParts>
struct Triangles {
  using V = Lanes<T>;
  using E = std::conditional_t<kParts == 1, V, Complex<V>>;
  static constexpr int64_t kLanes = kLaneCount<T>;
  static constexpr int kAbreast = 2 / kParts;
  static constexpr int64_t kWidth = kAbreast * kLanes;
  static constexpr int kRows = 4;  // that are carried in registers together

  struct PanelRow {
    E at[kAbreast];
  };

  // Moves a matrix in each lane to or from dense vectors, as one line if it can. Returns their steps there.
  template <typename Move>
  static MatrixSteps move_matrices(Matrices matrices, int64_t rows, int64_t columns, int64_t count, V* vectors,
                                   Move move) {
    const MatrixSteps steps = matrices.steps;
    std::byte* const first = matrices.data + steps.origin;
    if (columns == 1 || steps.row == columns * steps.column) {
      move({first, count, rows * columns, matrices.matrix_step, columns == 1 ? steps.row : steps.column}, vectors,
           kParts);
    } else {
      for (int64_t i = 0; i < rows; ++i) {
        move({first + i * steps.row, count, columns, matrices.matrix_step, steps.column},
             vectors + i * columns * kParts, kParts);
      }
    }
    return {columns, 1};
  }

  static void solve_across(const Substitution& solve, Matrices l, Matrices b, Matrices x, int64_t count,
                           std::byte* scratch) {
    auto* const matrix = reinterpret_cast<V*>(scratch);
    V* const sides = matrix + solve.order * solve.order * kParts;
    const MatrixSteps l_steps = move_matrices(l, solve.order, solve.order, count, matrix, read_lines<T, kParts>);
    const MatrixSteps x_steps = move_matrices(b, solve.order, solve.systems, count, sides, read_lines<T, kParts>);
    substitute(solve, reinterpret_cast<const E*>(matrix), l_steps, reinterpret_cast<E*>(sides), x_steps);
    move_matrices(x, solve.order, solve.systems, count, sides, write_lines<T, kParts>);
  }

  static void factor_across(int64_t order, Matrices a, Matrices l, int64_t count, std::byte* scratch) {
    auto* const matrix = reinterpret_cast<V*>(scratch);
    factor_cholesky(order, reinterpret_cast<E*>(matrix),
                    move_matrices(a, order, order, count, matrix, read_lines<T, kParts>));
    move_matrices(l, order, order, count, matrix, write_lines<T, kParts>);
  }

  // Moves steps [begin, end) of the columns from `first` on, of which there are `columns` in all.
  template <typename Move>
  static void move_panel(Matrices matrix, int64_t begin, int64_t end, int64_t first, int64_t columns, PanelRow* panel,
                         Move move) {
    for (int i = 0; i < kAbreast; ++i, first += kLanes) {
      move({matrix.data + matrix.steps.at(begin, first), greater<int64_t>(0, lesser(kLanes, columns - first)),
            end - begin, matrix.steps.column, matrix.steps.row},
           reinterpret_cast<V*>(panel[begin].at + i), 2);
    }
  }

  // Where the numbers lie that a panel is multiplied by.
  struct Coefficients {
    const std::byte* data;
    MatrixSteps steps;
    int64_t imaginary_offset;
    bool conjugates;

    STRETTO_INLINE E at(int64_t offset) const {
      if constexpr (kParts == 1) {
        return filled(read<T>(data + offset));
      } else {
        const V im = filled(read<T>(data + offset + imaginary_offset));
        return {filled(read<T>(data + offset)), conjugates ? -im : im};
      }
    }
  };

  static STRETTO_INLINE void subtract(PanelRow& total, const PanelRow& known, E coefficient) {
    STRETTO_UNROLL for (int j = 0; j < kAbreast; ++j) total.at[j] =
        minus_product(total.at[j], known.at[j], coefficient);
  }

  // Takes steps [begin, end) of a substitution. finish(i) divides panel[i], which has lost all of its products.
  template <typename Finish>
  static STRETTO_INLINE void substitute_panel(const Coefficients l, int64_t begin, int64_t end, PanelRow* panel,
                                              Finish finish) {
    for (int64_t first = begin; first < end; first += kRows) {
      PanelRow totals[kRows];
      int64_t offsets[kRows];
      STRETTO_UNROLL for (int i = 0; i < kRows; ++i) {
        totals[i] = panel[lesser(first + i, end - 1)];
        offsets[i] = l.steps.at(lesser(first + i, end - 1), 0);
      }
      for (int64_t k = 0; k < first; ++k) {
        STRETTO_UNROLL for (int i = 0; i < kRows; ++i)
            subtract(totals[i], panel[k], l.at(offsets[i] + k * l.steps.column));
      }
      STRETTO_UNROLL for (int i = 0; i < kRows; ++i) {
        if (first + i >= end) break;
        for (int64_t k = first; k < first + i; ++k)
          subtract(totals[i], panel[k], l.at(offsets[i] + k * l.steps.column));
        panel[first + i] = totals[i];
        finish(first + i);
      }
    }
  }

  static void solve_panel(const Substitution& solve, Matrices l, Matrices b, Matrices x, int64_t first,
                          std::byte* scratch) {
    auto* const panel = reinterpret_cast<PanelRow*>(scratch);
    const Coefficients coefficients = {l.data, l.steps, sizeof(T), solve.conjugates};
    move_panel(b, 0, solve.order, first, solve.systems, panel, read_lines<T, kParts>);
    substitute_panel(coefficients, 0, solve.order, panel, [&](int64_t i) {
      if (solve.unit_diagonal) return;
      for (E& value : panel[i].at) value = quotient(value, coefficients.at(l.steps.at(i, i)));
    });
    move_panel(x, 0, solve.order, first, solve.systems, panel, write_lines<T, kParts>);
  }

  static bool factor_block(int64_t order, Matrices a, int64_t number, int64_t block, std::byte* scratch) {
    PanelRow* const panel = reinterpret_cast<PanelRow*>(scratch) + number * order;
    PanelRow* const diagonal = reinterpret_cast<PanelRow*>(scratch) + block * order;
    const int64_t begin = block * kWidth;
    const int64_t end = lesser(begin + kWidth, order);
    const Coefficients coefficients = {reinterpret_cast<const std::byte*>(diagonal),
                                       {sizeof(T), sizeof(PanelRow), -begin * int64_t{sizeof(T)}},
                                       sizeof(V),
                                       true};
    move_panel({a.data, a.steps.transposed()}, begin, end, number * kWidth, order, panel, read_lines<T, kParts>);
    bool is_positive = true;
    substitute_panel(coefficients, begin, end, panel, [&](int64_t j) {
      T* const pivot = reinterpret_cast<T*>(diagonal + j) + (j - begin);
      const T root = number == block ? square_root(read<T>(pivot)) : read<T>(pivot);
      for (E& value : panel[j].at) value = quotient(value, filled(root));
      if (number != block) return;
      is_positive = is_positive && root > 0;
      write(pivot, root);
      if constexpr (kParts == 2) write(pivot + kLanes, T{0});
      for (int64_t above = 0; above < j - begin; ++above) {
        for (int part = 0; part < kParts; ++part) write(pivot - 1 - above + part * kLanes, T{0});
      }
    });
    return is_positive;
  }

  static void write_factor(int64_t order, Matrices l, int64_t number, bool has_failed, std::byte* scratch) {
    PanelRow* const panel = reinterpret_cast<PanelRow*>(scratch) + number * order;
    auto* const vectors = reinterpret_cast<V*>(panel);
    const V filler = filled<T>(has_failed ? __builtin_nanf("") : 0);
    for (int64_t i = has_failed ? 0 : 2 * (number + 1) * kWidth; i < 2 * order; ++i) vectors[i] = filler;
    move_panel({l.data, l.steps.transposed()}, 0, order, number * kWidth, order, panel, write_lines<T, kParts>);
  }

  static TriangleKernels kernels() {
    return {kLanes, kWidth, solve_across, factor_across, solve_panel, factor_block, write_factor};
  }
};

}  // namespace

template <>
TriangleKernels triangle_kernels<kIsa>(ElementType type) {
  if (type == ElementType::kF32) return Triangles<float, 1>::kernels();
  if (type == ElementType::kF64) return Triangles<double, 1>::kernels();
  return type == ElementType::kC64 ? Triangles<float, 2>::kernels() : Triangles<double, 2>::kernels();
}

}  // namespace stretto::cpu
