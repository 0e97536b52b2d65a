#include "cuda/libraries/cublaslt.h"

#include <numeric>

#include "base/error.h"

namespace stretto::cuda {
namespace {

using namespace cublas;

const LtFunctions& lt() {
  static const LtFunctions functions = [library = load_cublaslt(), release = "cuBLAS 12"] {
    return LtFunctions{STRETTO_CUBLASLT_FUNCTIONS(STRETTO_TABLE_VALUE)};
  }();
  return functions;
}

void check(Status status, const char* action) {
  if (status == Status::kSuccess) return;
  fail(status == Status::kAllocFailed ? ErrorCode::kResourceExhausted : ErrorCode::kInternal,
       "cuBLASLt could not {}: {}", action, lt().cublasLtGetStatusName(status));
}

// Any thread may use it, on any stream of its GPU.
struct Handle {
  explicit Handle(Gpu& gpu) { check(create_handle(gpu, lt().cublasLtCreate, &value), "start"); }
  cublasLtContext* value = nullptr;
};

template <typename T>
using Owned = std::unique_ptr<T, Status (*)(T*)>;

template <typename T, typename... Arguments>
Owned<T> create(Status (*make)(T**, Arguments...), Status (*destroy)(T*), std::type_identity_t<Arguments>... values) {
  T* descriptor = nullptr;
  check(make(&descriptor, values...), "describe a product");
  return {descriptor, destroy};
}

template <typename Value, typename T, typename Attribute>
void set(Status (*setter)(T*, Attribute, const void*, size_t), const Owned<T>& descriptor, Attribute attribute,
         int64_t number) {
  const auto value = static_cast<Value>(number);
  check(setter(descriptor.get(), attribute, &value, sizeof value), "describe a product");
}

Owned<Layout> layout_of(const BlasMatrix& matrix, int64_t batches) {
  Owned<Layout> layout = create(lt().cublasLtMatrixLayoutCreate, lt().cublasLtMatrixLayoutDestroy,
                                cublas_type(matrix.type), matrix.rows, matrix.columns, matrix.leading);
  set<int32_t>(lt().cublasLtMatrixLayoutSetAttribute, layout, LayoutAttribute::kBatches, batches);
  set<int64_t>(lt().cublasLtMatrixLayoutSetAttribute, layout, LayoutAttribute::kBatchStride, matrix.batch_stride);
  return layout;
}

Owned<Product> operation_of(const BlasProduct& product) {
  const bool is_wide = product.d.type == ElementType::kF64;
  const ComputeType compute = is_wide               ? ComputeType::kF64
                              : product.allows_tf32 ? ComputeType::kTF32
                                                    : ComputeType::kF32;
  Owned<Product> operation = create(lt().cublasLtMatmulDescCreate, lt().cublasLtMatmulDescDestroy, compute,
                                    is_wide ? DataType::kF64 : DataType::kF32);
  for (const auto& [attribute, matrix] :
       {std::pair(ProductAttribute::kOperationA, &product.a), {ProductAttribute::kOperationB, &product.b}}) {
    set<int32_t>(lt().cublasLtMatmulDescSetAttribute, operation, attribute,
                 static_cast<int64_t>(matrix->is_transposed ? Operation::kTranspose : Operation::kNone));
  }
  return operation;
}

Owned<Preference> preference_of(const BlasProduct& product) {
  using enum PreferenceAttribute;
  Owned<Preference> preference = create(lt().cublasLtMatmulPreferenceCreate, lt().cublasLtMatmulPreferenceDestroy);
  const auto setter = lt().cublasLtMatmulPreferenceSetAttribute;
  set<uint64_t>(setter, preference, kWorkspaceBytes, product.workspace.bytes);
  set<uint32_t>(setter, preference, kReductions,
                is_narrow_float(product.d.type) ? kReductionInComputeType : kAnyReduction);
  for (const auto& [attribute, matrix] : {std::pair(kAlignmentA, &product.a),
                                          {kAlignmentB, &product.b},
                                          {kAlignmentC, &product.d},
                                          {kAlignmentD, &product.d}}) {
    const int64_t steps = std::gcd(matrix->start.first_byte, matrix->batch_stride * byte_width(matrix->type));
    set<uint32_t>(setter, preference, attribute, std::gcd(steps, kArrayAlignment));
  }
  return preference;
}

std::string text_of(const BlasProduct& product) {
  const auto matrix_text = [](const BlasMatrix& matrix) {
    return fmt::format("{}[{},{}]{} ld={}", name_of(matrix.type), matrix.rows, matrix.columns,
                       matrix.is_transposed ? "^T" : "", matrix.leading);
  };
  return fmt::format("cuBLASLt {} x ({} times {} to {}){}, algorithm {}", product.batches, matrix_text(product.a),
                     matrix_text(product.b), matrix_text(product.d), product.allows_tf32 ? " in TF32" : "",
                     product.algorithm);
}

class BoundProduct {
 public:
  BoundProduct(Gpu& gpu, const BlasProduct& product)
      : product_(product),
        handle_(one_for<Handle>(gpu).value),
        operation_(operation_of(product)),
        a_(layout_of(product.a, product.batches)),
        b_(layout_of(product.b, product.batches)),
        d_(layout_of(product.d, product.batches)) {
    std::vector<Suggestion> suggestions(kCandidateAlgorithms);
    int count = 0;
    const Status status = lt().cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), a_.get(), b_.get(), d_.get(),
                                                              d_.get(), preference_of(product).get(),
                                                              kCandidateAlgorithms, suggestions.data(), &count);
    if (status != Status::kNotSupported) check(status, "suggest algorithms");
    suggestions.resize(status == Status::kSuccess ? count : 0);
    std::erase_if(suggestions, [](const Suggestion& it) { return it.status != Status::kSuccess; });
    if (suggestions.empty()) {
      fail(ErrorCode::kUnimplemented,
           "no algorithm can run {}. Stretto's own kernels can: leave "
           "xla_gpu_enable_triton_gemm true",
           text_of(product));
    }
    algorithm_ = suggestions[product.algorithm < std::ssize(suggestions) ? product.algorithm : 0].algorithm;
  }

  // With a beta of zero the result's old contents are not read.
  void queue(Stream& stream, std::span<std::byte* const> arrays) const {
    static constexpr float kScales[] = {1, 0};
    static constexpr double kWideScales[] = {1, 0};
    const auto scale = [&](int i) {
      return product_.d.type == ElementType::kF64 ? static_cast<const void*>(&kWideScales[i]) : &kScales[i];
    };
    const auto at = [&](const BlasMatrix& matrix) { return arrays[matrix.start.array] + matrix.start.first_byte; };
    const Gpu::Scope scope(stream.gpu());
    check(lt().cublasLtMatmul(handle_, operation_.get(), scale(0), at(product_.a), a_.get(), at(product_.b), b_.get(),
                              scale(1), at(product_.d), d_.get(), at(product_.d), d_.get(), &algorithm_,
                              product_.workspace.in(arrays), product_.workspace.bytes, stream.handle()),
          "multiply");
  }

 private:
  BlasProduct product_;
  cublasLtContext* handle_;
  Owned<Product> operation_;
  Owned<Layout> a_, b_, d_;
  Algorithm algorithm_{};
};

}  // namespace

LibraryCall cublaslt_call(const BlasProduct& product) {
  const auto bind = [product](Gpu& gpu) -> LibraryCall::Queue {
    const Gpu::Scope scope(gpu);
    return std::bind_front(&BoundProduct::queue, std::make_shared<BoundProduct>(gpu, product));
  };
  return {text_of(product), {"CUBLAS", "CUBLASLT"}, bind};
}

}  // namespace stretto::cuda
