#include "cuda/libraries/solver.h"

#include "base/error.h"
#include "cuda/driver/recovery.h"

namespace stretto::cuda {
namespace {

using namespace cusolver;

constexpr ElementType kTypes[] = {ElementType::kF32, ElementType::kF64, ElementType::kC64, ElementType::kC128};
constexpr const char* kRelease = "CUDA 12";

Routines routines_of(const SharedLibrary& solver, const SharedLibrary& blas, ElementType type) {
  const auto symbol = [&](const char* prefix, const char* name, const char* complex_name) {
    return fmt::format("{}{}{}", prefix, "SDCZ"[position_of(std::span(kTypes), type)],
                       is_complex(type) ? complex_name : name);
  };
#define STRETTO_OF_SOLVER(name, complex_name, ...) \
  solver.function<__VA_ARGS__>(symbol("cusolverDn", #name, #complex_name).c_str(), kRelease),
#define STRETTO_OF_BLAS(name, complex_name, ...) \
  blas.function<__VA_ARGS__>(symbol("cublas", #name, #complex_name).c_str(), kRelease),
  return {STRETTO_CUSOLVER_ROUTINES(STRETTO_OF_SOLVER) STRETTO_CUBLAS_ROUTINES(STRETTO_OF_BLAS)};
#undef STRETTO_OF_SOLVER
#undef STRETTO_OF_BLAS
}

cublas::Functions blas_functions(const SharedLibrary& library, const char* release) {
  using cublas::Status;
  return {STRETTO_CUBLAS_FUNCTIONS(STRETTO_TABLE_VALUE)};
}

struct Libraries {
  Functions solver;
  cublas::Functions blas;
  std::map<ElementType, Routines> routines;
};

const Libraries& libraries() {
  static const Libraries& loaded = *[release = kRelease] {
    const SharedLibrary library = load_cusolver(), blas = load_cublas();
    Libraries all{{STRETTO_CUSOLVER_FUNCTIONS(STRETTO_TABLE_VALUE)}, blas_functions(blas, release)};
    for (const ElementType type : kTypes) all.routines[type] = routines_of(library, blas, type);
    return new Libraries(std::move(all));
  }();
  return loaded;
}

// cuSOLVER has no function for this.
std::string status_name(Status status) {
  constexpr std::pair<Status, const char*> kNames[] = {
      {Status::kNotInitialized, "NOT_INITIALIZED"},   {Status::kAllocFailed, "ALLOC_FAILED"},
      {Status::kInvalidValue, "INVALID_VALUE"},       {Status::kArchMismatch, "ARCH_MISMATCH"},
      {Status::kExecutionFailed, "EXECUTION_FAILED"}, {Status::kInternalError, "INTERNAL_ERROR"},
      {Status::kNotSupported, "NOT_SUPPORTED"}};
  for (const auto& [known, name] : kNames) {
    if (known == status) return std::string("CUSOLVER_STATUS_") + name;
  }
  return fmt::format("status {}", static_cast<unsigned>(status));
}

std::string status_name(cublas::Status status) { return libraries().blas.cublasGetStatusName(status); }

template <typename AnyStatus>
void require_success(AnyStatus status, std::string_view action) {
  if (status == AnyStatus::kSuccess) return;
  fail(status == AnyStatus::kAllocFailed ? ErrorCode::kResourceExhausted : ErrorCode::kInternal, "{} failed: {}",
       action, status_name(status));
}

std::string text_of(const Solver::Call& call) {
  return fmt::format("{} of {} x {}[{},{}]", call.routine, call.batches, name_of(call.type), call.rows, call.columns);
}

}  // namespace

// A GPU has as many sets of handles as it has had calls at once.
class Solver::SpareHandles {
 public:
  explicit SpareHandles(Gpu& gpu) : gpu_(gpu) { give_back(take()); }

  SolverHandles take() {
    if (const std::lock_guard lock(mutex_); !spare_.empty()) {
      const SolverHandles handles = spare_.back();
      spare_.pop_back();
      return handles;
    }
    constexpr std::string_view kAction = "starting cuSOLVER";
    const Functions& solver = libraries().solver;
    SolverHandles handles;
    require_success(create_handle(gpu_, solver.cusolverDnCreate, &handles.solver), kAction);
    require_success(create_handle(gpu_, libraries().blas.cublasCreate_v2, &handles.blas), kAction);
    require_success(solver.cusolverDnCreateParams(&handles.settings), kAction);
    require_success(solver.cusolverDnCreateSyevjInfo(&handles.jacobi_eigh), kAction);
    require_success(solver.cusolverDnCreateGesvdjInfo(&handles.jacobi_svd), kAction);
    return handles;
  }

  void give_back(const SolverHandles& handles) {
    const std::lock_guard lock(mutex_);
    spare_.push_back(handles);
  }

 private:
  Gpu& gpu_;
  std::mutex mutex_;
  std::vector<SolverHandles> spare_;
};

LibraryCall Solver::library_call(const Call& call) {
  const auto queue = [call](Stream& stream, std::span<std::byte* const> arrays) {
    Solver solver(call, stream, arrays);
    solver.check(libraries().solver.cusolverDnSetStream(solver.handles_.solver, stream.handle()));
    solver.check(libraries().blas.cublasSetStream_v2(solver.handles_.blas, stream.handle()));
    for (; solver.first_ < call.batches; solver.first_ += call.most_at_once) call.step(solver);
    stream.finish();
  };
  const auto bind = [queue, is_geev = call.routine.ends_with("geev")](Gpu& gpu) -> LibraryCall::Queue {
    one_for<SpareHandles>(gpu);
    if (is_geev) geev();
    return queue;
  };
  return {text_of(call), {}, bind};
}

const GeevFunctions& Solver::geev() {
  static const GeevFunctions functions = [library = load_cusolver(), release = "cuSOLVER 11.7.1"] {
    return GeevFunctions{STRETTO_CUSOLVER_GEEV_FUNCTIONS(STRETTO_TABLE_VALUE)};
  }();
  return functions;
}

Solver::Solver(const Call& call, Stream& stream, std::span<std::byte* const> arrays)
    : call_(call),
      stream_(stream),
      arrays_(arrays),
      routines_(libraries().routines.at(call.type)),
      scope_(stream.gpu()),
      spare_(one_for<SpareHandles>(stream.gpu())),
      handles_(spare_.take()) {}

Solver::~Solver() {
  quietly(stream_.gpu(), [&] {
    // After a failed step, earlier ones may still be using the scratch memory.
    if (first_ < call_.batches) stream_.finish();
    spare_.give_back(handles_);
  });
}

std::byte* Solver::at(const BatchArray& array) const {
  return array.array < 0 ? nullptr : arrays_[array.array] + first_ * array.bytes_each;
}

std::byte* const* Solver::addresses_of(const BatchArray& array) {
  std::vector<std::byte*> addresses(count());
  for (int i = 0; i < count(); ++i) addresses[i] = at(array) + i * array.bytes_each;
  const std::span<const std::byte> bytes = std::as_bytes(std::span(addresses));
  std::byte* table = scratch(std::ssize(bytes));
  stream_.upload(table, bytes.data(), std::ssize(bytes));
  return reinterpret_cast<std::byte* const*>(table);
}

std::byte* Solver::scratch(int64_t bytes) {
  if (scratch_.data() != nullptr) {
    if (bytes <= scratch_bytes_) return scratch_.data();
    stream_.finish();
  }
  scratch_bytes_ = std::max<int64_t>(bytes, 1);
  scratch_ = DeviceBlock(stream_.gpu(), scratch_bytes_);
  return scratch_.data();
}

// The stream does not order the host's own use of it.
std::byte* Solver::host_scratch(size_t bytes) {
  if (!host_scratch_.empty()) stream_.finish();
  host_scratch_.resize(bytes);
  return host_scratch_.data();
}

void Solver::check(Status status) const {
  if (status != Status::kSuccess) require_success(status, text_of(call_));
}

void Solver::check(cublas::Status status) const {
  if (status != cublas::Status::kSuccess) require_success(status, text_of(call_));
}

}  // namespace stretto::cuda
