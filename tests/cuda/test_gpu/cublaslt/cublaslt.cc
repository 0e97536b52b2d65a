// A double of cuBLASLt. It suggests three algorithms, of which the last is the quickest, and each takes all the
// alignment and workspace that it is offered.
#include <algorithm>
#include <map>
#include <vector>

#include "cuda/libraries/cublas_api.h"
#include "cuda/test_gpu/library_double.h"

struct cublasLtContext : stretto::test_gpu::LibraryHandle {};

using namespace stretto;
using namespace stretto::cuda::cublas;
using namespace stretto::test_gpu;

namespace {

constexpr double kAlgorithmSeconds[] = {3e-4, 4e-4, 1e-4};

struct Matrix : Layout {
  ElementType type = ElementType::kF32;
  int64_t rows = 0, columns = 0, leading = 0, batch_stride = 0;
  int32_t batches = 1;

  int64_t column_at(int64_t batch, int64_t column) const {
    return (batch * batch_stride + column * leading) * byte_width(type);
  }
};

struct Multiplication : Product {
  ComputeType compute = ComputeType::kF32;
  Operation a = Operation::kNone, b = Operation::kNone;
};

struct Limits : Preference {
  uint64_t workspace_bytes = 0;
  uint32_t reductions = kAnyReduction;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

struct Choice {
  uint64_t number, shape, workspace_bytes;
  uint32_t alignments[4];
};

template <typename T>
void take(T& field, const void* value, size_t bytes) {
  STRETTO_DEMAND(bytes == sizeof field);
  std::memcpy(&field, value, bytes);
}

struct Problem {
  Problem(Product* product, Layout* left, Layout* right, Layout* addend, Layout* result)
      : how(*static_cast<Multiplication*>(product)),
        a(*static_cast<Matrix*>(left)),
        b(*static_cast<Matrix*>(right)),
        d(*static_cast<Matrix*>(result)),
        terms(how.a == Operation::kNone ? a.columns : a.rows) {
    STRETTO_DEMAND(addend == result && a.batches == d.batches && b.batches == d.batches);
    STRETTO_DEMAND(a.rows * a.columns == d.rows * terms && b.rows * b.columns == d.columns * terms);
    STRETTO_DEMAND((how.b == Operation::kNone ? b.rows : b.columns) == terms);
    STRETTO_DEMAND(a.type == b.type && (d.type == a.type || (is_narrow_float(a.type) && d.type == ElementType::kF32)));
    STRETTO_DEMAND((how.compute == ComputeType::kF64) == (a.type == ElementType::kF64));
    STRETTO_DEMAND(how.compute != ComputeType::kTF32 || a.type == ElementType::kF32);
  }

  uint64_t shape() const { return ((d.rows * 65599 + d.columns) * 65599 + terms) * 65599 + a.leading + 3 * b.leading; }

  // By the result's row or column, and then by term.
  std::vector<double> lines(Turn& turn, const Matrix& matrix, const void* array, int64_t batch, bool are_rows) const {
    std::vector<double> values(matrix.rows * matrix.columns);
    for (int64_t j = 0; j < matrix.columns; ++j) {
      const std::byte* column = turn.read(static_cast<const std::byte*>(array) + matrix.column_at(batch, j),
                                          matrix.rows * byte_width(matrix.type));
      for (int64_t i = 0; i < matrix.rows; ++i) {
        const double value = load_float(column, i, matrix.type);
        values[are_rows ? i * terms + j : j * terms + i] =
            how.compute == ComputeType::kTF32 ? cut_to_tf32(value) : value;
      }
    }
    return values;
  }

  void multiply(Turn& turn, const void* left, const void* right, void* result) const {
    for (int64_t batch = 0; batch < d.batches; ++batch) {
      const std::vector<double> x = lines(turn, a, left, batch, how.a == Operation::kNone);
      const std::vector<double> y = lines(turn, b, right, batch, how.b != Operation::kNone);
      for (int64_t j = 0; j < d.columns; ++j) {
        std::byte* column =
            turn.write(static_cast<std::byte*>(result) + d.column_at(batch, j), d.rows * byte_width(d.type));
        for (int64_t i = 0; i < d.rows; ++i) {
          double sum = 0;
          for (int64_t k = 0; k < terms; ++k) sum += x[i * terms + k] * y[j * terms + k];
          store_float(sum, column, i, d.type);
        }
      }
    }
  }

  Multiplication how;
  Matrix a, b, d;
  int64_t terms;
};

namespace played {

void cublasLtCreate(cublasLtContext** handle) { *handle = new cublasLtContext(); }
const char* cublasLtGetStatusName(Status /*status*/) { return "CUBLAS_STATUS_INVALID_VALUE"; }

void cublasLtMatrixLayoutCreate(Layout** layout, DataType type, int64_t rows, int64_t columns, int64_t leading) {
  const std::map<DataType, ElementType> types = {{DataType::kF16, ElementType::kF16},
                                                 {DataType::kBF16, ElementType::kBF16},
                                                 {DataType::kF32, ElementType::kF32},
                                                 {DataType::kF64, ElementType::kF64}};
  STRETTO_DEMAND(types.contains(type) && rows > 0 && columns > 0 && leading >= rows);
  *layout = new Matrix{{}, types.at(type), rows, columns, leading};
}

void cublasLtMatrixLayoutSetAttribute(Layout* layout, LayoutAttribute attribute, const void* value, size_t bytes) {
  auto& matrix = *static_cast<Matrix*>(layout);
  attribute == LayoutAttribute::kBatches ? take(matrix.batches, value, bytes) : take(matrix.batch_stride, value, bytes);
}

void cublasLtMatmulDescCreate(Product** product, ComputeType compute, DataType scale) {
  STRETTO_DEMAND(scale == (compute == ComputeType::kF64 ? DataType::kF64 : DataType::kF32));
  *product = new Multiplication{{}, compute};
}

void cublasLtMatmulDescSetAttribute(Product* product, ProductAttribute attribute, const void* value, size_t bytes) {
  auto& how = *static_cast<Multiplication*>(product);
  take(attribute == ProductAttribute::kOperationA ? how.a : how.b, value, bytes);
}

void cublasLtMatmulPreferenceCreate(Preference** preference) { *preference = new Limits(); }

void cublasLtMatmulPreferenceSetAttribute(Preference* preference, PreferenceAttribute attribute, const void* value,
                                          size_t bytes) {
  auto& limits = *static_cast<Limits*>(preference);
  if (attribute == PreferenceAttribute::kWorkspaceBytes) return take(limits.workspace_bytes, value, bytes);
  if (attribute == PreferenceAttribute::kReductions) return take(limits.reductions, value, bytes);
  take(limits.alignments[static_cast<int>(attribute) - static_cast<int>(PreferenceAttribute::kAlignmentA)], value,
       bytes);
}

void cublasLtMatrixLayoutDestroy(Layout* layout) { delete static_cast<Matrix*>(layout); }
void cublasLtMatmulDescDestroy(Product* product) { delete static_cast<Multiplication*>(product); }
void cublasLtMatmulPreferenceDestroy(Preference* preference) { delete static_cast<Limits*>(preference); }

void cublasLtMatmulAlgoGetHeuristic(cublasLtContext* handle, Product* product, Layout* a, Layout* b, Layout* c,
                                    Layout* d, Preference* preference, int most, Suggestion* suggestions, int* count) {
  handle->use();
  const Problem problem(product, a, b, c, d);
  const auto& limits = *static_cast<Limits*>(preference);
  // Otherwise parts of a sum may be rounded to the result's type.
  STRETTO_DEMAND(!is_narrow_float(problem.d.type) || limits.reductions == kReductionInComputeType);
  *count = std::min<int>(most, std::size(kAlgorithmSeconds));
  for (int i = 0; i < *count; ++i) {
    Choice choice{static_cast<uint64_t>(i), problem.shape(), limits.workspace_bytes};
    std::ranges::copy(limits.alignments, choice.alignments);
    suggestions[i] = {.workspace_bytes = limits.workspace_bytes, .status = Status::kSuccess};
    std::memcpy(&suggestions[i].algorithm, &choice, sizeof choice);
  }
}

void cublasLtMatmul(cublasLtContext* handle, Product* product, const void* alpha, const void* a, Layout* a_layout,
                    const void* b, Layout* b_layout, const void* beta, const void* c, Layout* c_layout, void* d,
                    Layout* d_layout, const Algorithm* algorithm, void* workspace, size_t workspace_bytes,
                    CUstream_st* stream) {
  handle->use();
  const Problem problem(product, a_layout, b_layout, c_layout, d_layout);
  Choice choice{};
  std::memcpy(&choice, algorithm, sizeof choice);
  const ElementType scale = problem.how.compute == ComputeType::kF64 ? ElementType::kF64 : ElementType::kF32;
  STRETTO_DEMAND(load_float(static_cast<const std::byte*>(alpha), 0, scale) == 1);
  STRETTO_DEMAND(load_float(static_cast<const std::byte*>(beta), 0, scale) == 0);
  STRETTO_DEMAND(choice.shape == problem.shape() && gpu_of_stream(stream) == handle->gpu);
  STRETTO_DEMAND(is_aligned(workspace, 256) && workspace_bytes >= choice.workspace_bytes);
  const std::pair<const void*, const Matrix*> arrays[] = {
      {a, &problem.a}, {b, &problem.b}, {c, &problem.d}, {d, &problem.d}};
  for (int i = 0; const auto& [address, matrix] : arrays) {
    const uint32_t alignment = choice.alignments[i++];
    STRETTO_DEMAND(is_aligned(address, alignment) && matrix->column_at(1, 0) % alignment == 0);
  }
  queue(stream, "cublasLtMatmul", [=](Turn& turn) {
    turn.write(workspace, static_cast<int64_t>(choice.workspace_bytes));
    problem.multiply(turn, a, b, d);
    turn.seconds += kAlgorithmSeconds[choice.number];
    return true;
  });
}

}  // namespace played
}  // namespace

STRETTO_CUBLASLT_FUNCTIONS(STRETTO_EXPORT_PLAYED)
