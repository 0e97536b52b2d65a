// A double of cuSOLVER. Like the real one, it cannot be recorded in a graph, takes no wide matrix in gesvd and no large
// one in Jacobi's routines, and has no left eigenvectors. Its iterating routines fail on NaN, as the real ones may.
#include <cmath>
#include <vector>

#include "cuda/libraries/cusolver_api.h"
#include "cuda/test_gpu/lapack.h"

struct cusolverDnContext : stretto::test_gpu::LibraryHandle {};
struct cusolverDnParams {};
struct gesvdjInfo {};
struct syevjInfo {};

using namespace stretto;
using namespace stretto::cuda::cusolver;
using namespace stretto::test_gpu;

namespace {

constexpr int kLargestJacobi = 32;

int work_for(int m, int n, int count = 1) { return (m + 2 * n) * count; }

// A routine's turn: the host's view of its arrays, and scratch memory for LAPACK.
struct Arrays {
  std::byte* numbers(void* address, int64_t count) const { return turn.write(address, count * byte_width(type)); }
  const std::byte* numbers(const void* address, int64_t count) const {
    return turn.read(address, count * byte_width(type));
  }
  std::byte* parts(void* address, int64_t count) const {
    return turn.write(address, count * byte_width(part_type(type)));
  }
  std::byte* integers(int* address, int64_t count = 1) const { return turn.write(address, count * sizeof(int)); }

  // Unless `uplo` is 'A', only that triangle is read.
  std::byte* finite_matrix(void* address, int m, int n, char uplo = 'A') const {
    std::byte* matrix = numbers(address, int64_t{m} * n);
    const int parts = is_complex(type) ? 2 : 1;
    for (int i = 0; i < m * n * parts; ++i) {
      const int row = i / parts % m, column = i / parts / m;
      if (uplo != (row < column ? 'L' : 'U') || row == column)
        STRETTO_DEMAND(std::isfinite(load_float(matrix, i, part_type(type))));
    }
    return matrix;
  }

  const char* either(const char* real, const char* complex) const { return is_complex(type) ? complex : real; }

  // For routines that end in work, lwork, and for complex numbers rwork.
  template <typename... Arguments>
  void iterate(const char* name, int* info, const Arguments&... values) {
    is_complex(type) ? lapack(type, name, values..., work.data(), lwork, rwork.data(), integers(info))
                     : lapack(type, name, values..., work.data(), lwork, integers(info));
  }

  Turn& turn;
  ElementType type;
  int lwork;
  std::vector<double> work = std::vector<double>(2 * size_t(lwork)), rwork = work;
};

// The routine uses `needed` numbers of scratch memory, and was given `lwork`.
void play(Handle handle, const char* name, ElementType type, void* work, int lwork, int needed,
          const std::function<void(Arrays&)>& routine) {
  handle->use();
  STRETTO_DEMAND(handle->stream != nullptr && !is_capturing(handle->stream));
  STRETTO_DEMAND(lwork >= needed && is_aligned(work, 16));
  queue(handle->stream, name, [=](Turn& turn) {
    Arrays arrays{turn, type, 8 * needed};
    arrays.numbers(work, needed);
    routine(arrays);
    return true;
  });
}

char letter(Triangle triangle) { return triangle == Triangle::kLower ? 'L' : 'U'; }
char letter(Vectors vectors) { return vectors == Vectors::kYes ? 'V' : 'N'; }

void eigh(Arrays& arrays, Vectors vectors, Triangle triangle, int n, Number* a, Part* w, int* info) {
  arrays.iterate(arrays.either("syev", "heev"), info, letter(vectors), letter(triangle), n,
                 arrays.finite_matrix(a, n, n, letter(triangle)), n, arrays.parts(w, n));
}

ElementType type_of(DataType type) {
  if (type == DataType::kF32 || type == DataType::kF64)
    return type == DataType::kF32 ? ElementType::kF32 : ElementType::kF64;
  STRETTO_DEMAND(type == DataType::kC64 || type == DataType::kC128);
  return type == DataType::kC64 ? ElementType::kC64 : ElementType::kC128;
}

namespace played {

void cusolverDnCreate(Handle* handle) { *handle = new cusolverDnContext(); }
void cusolverDnSetStream(Handle handle, CUstream_st* stream) { handle->set_stream(stream); }
void cusolverDnCreateParams(cusolverDnParams** settings) { *settings = new cusolverDnParams(); }
void cusolverDnCreateSyevjInfo(syevjInfo** settings) { *settings = new syevjInfo(); }
void cusolverDnCreateGesvdjInfo(gesvdjInfo** settings) { *settings = new gesvdjInfo(); }

template <ElementType>
void getrf_bufferSize(Handle, int m, int n, Number*, int, int* lwork) {
  *lwork = work_for(m, n);
}

template <ElementType type>
void getrf(Handle handle, int m, int n, Number* a, int lda, Number* work, int* pivots, int* info) {
  STRETTO_DEMAND(lda == m);
  play(handle, "getrf", type, work, work_for(m, n), work_for(m, n), [=](Arrays& x) {
    lapack(type, "getrf", m, n, x.numbers(a, int64_t{m} * n), m, x.integers(pivots, std::min(m, n)), x.integers(info));
  });
}

template <ElementType>
void geqrf_bufferSize(Handle, int m, int n, Number*, int, int* lwork) {
  *lwork = work_for(m, n);
}

template <ElementType type>
void geqrf(Handle handle, int m, int n, Number* a, int lda, Number* tau, Number* work, int lwork, int* info) {
  STRETTO_DEMAND(lda == m);
  play(handle, "geqrf", type, work, lwork, work_for(m, n), [=](Arrays& x) {
    lapack(type, "geqrf", m, n, x.numbers(a, int64_t{m} * n), m, x.numbers(tau, std::min(m, n)), x.work.data(), x.lwork,
           x.integers(info));
  });
}

template <ElementType>
void orgqr_bufferSize(Handle, int m, int n, int, const Number*, int, const Number*, int* lwork) {
  *lwork = work_for(m, n);
}

template <ElementType type>
void orgqr(Handle handle, int m, int n, int k, Number* a, int lda, const Number* tau, Number* work, int lwork,
           int* info) {
  STRETTO_DEMAND(lda == m && m >= n && n >= k);
  play(handle, "orgqr", type, work, lwork, work_for(m, n), [=](Arrays& x) {
    lapack(type, x.either("orgqr", "ungqr"), m, n, k, x.numbers(a, int64_t{m} * n), m, x.numbers(tau, k), x.work.data(),
           x.lwork, x.integers(info));
  });
}

template <ElementType>
void ormqr_bufferSize(Handle, Side, Operation, int m, int n, int, const Number*, int, const Number*, const Number*, int,
                      int* lwork) {
  *lwork = work_for(m, n);
}

template <ElementType type>
void ormqr(Handle handle, Side side, Operation operation, int m, int n, int k, const Number* a, int lda,
           const Number* tau, Number* c, int ldc, Number* work, int lwork, int* info) {
  STRETTO_DEMAND(ldc == m && lda == (side == Side::kLeft ? m : n) && k <= lda);
  STRETTO_DEMAND(operation != (is_complex(type) ? Operation::kTranspose : Operation::kAdjoint));
  play(handle, "ormqr", type, work, lwork, work_for(m, n), [=](Arrays& x) {
    lapack(type, x.either("ormqr", "unmqr"), side == Side::kLeft ? 'L' : 'R', "NTC"[static_cast<int>(operation)], m, n,
           k, x.numbers(a, int64_t{lda} * k), lda, x.numbers(tau, k), x.numbers(c, int64_t{m} * n), m, x.work.data(),
           x.lwork, x.integers(info));
  });
}

template <ElementType>
void sytrd_bufferSize(Handle, Triangle, int n, const Number*, int, const Part*, const Part*, const Number*,
                      int* lwork) {
  *lwork = work_for(n, n);
}

template <ElementType type>
void sytrd(Handle handle, Triangle triangle, int n, Number* a, int lda, Part* d, Part* e, Number* tau, Number* work,
           int lwork, int* info) {
  STRETTO_DEMAND(lda == n);
  play(handle, "sytrd", type, work, lwork, work_for(n, n), [=](Arrays& x) {
    lapack(type, x.either("sytrd", "hetrd"), letter(triangle), n, x.numbers(a, int64_t{n} * n), n, x.parts(d, n),
           x.parts(e, n - 1), x.numbers(tau, n - 1), x.work.data(), x.lwork, x.integers(info));
  });
}

template <ElementType>
void syevd_bufferSize(Handle, Vectors, Triangle, int n, const Number*, int, const Part*, int* lwork) {
  *lwork = work_for(n, n);
}

template <ElementType type>
void syevd(Handle handle, Vectors vectors, Triangle triangle, int n, Number* a, int lda, Part* w, Number* work,
           int lwork, int* info) {
  STRETTO_DEMAND(lda == n);
  play(handle, "syevd", type, work, lwork, work_for(n, n),
       [=](Arrays& x) { eigh(x, vectors, triangle, n, a, w, info); });
}

template <ElementType>
void syevjBatched_bufferSize(Handle, Vectors, Triangle, int n, const Number*, int, const Part*, int* lwork, syevjInfo*,
                             int count) {
  *lwork = work_for(n, n, count);
}

template <ElementType type>
void syevjBatched(Handle handle, Vectors vectors, Triangle triangle, int n, Number* a, int lda, Part* w, Number* work,
                  int lwork, int* info, syevjInfo* settings, int count) {
  STRETTO_DEMAND(lda == n && n <= kLargestJacobi && settings != nullptr);
  play(handle, "syevjBatched", type, work, lwork, work_for(n, n, count), [=](Arrays& x) {
    for (int64_t i = 0; i < count; ++i)
      eigh(x, vectors, triangle, n, a + i * n * n * byte_width(type), w + i * n * byte_width(part_type(type)),
           info + i);
  });
}

template <ElementType>
void gesvd_bufferSize(Handle, int m, int n, int* lwork) {
  *lwork = work_for(m, n);
}

template <ElementType type>
void gesvd(Handle handle, signed char jobu, signed char jobvt, int m, int n, Number* a, int lda, Part* s, Number* u,
           int ldu, Number* vt, int ldvt, Number* work, int lwork, Part* rwork, int* info) {
  STRETTO_DEMAND(m >= n && lda == m && ldu == m && ldvt == n && jobu == jobvt);
  play(handle, "gesvd", type, work, lwork, work_for(m, n), [=](Arrays& x) {
    if (n > 1) x.parts(rwork, n - 1);
    x.iterate("gesvd", info, jobu, jobvt, m, n, x.finite_matrix(a, m, n), m, x.parts(s, n),
              jobu == 'N' ? nullptr : x.numbers(u, int64_t{m} * (jobu == 'A' ? m : n)), m,
              jobu == 'N' ? nullptr : x.numbers(vt, int64_t{n} * n), n);
  });
}

template <ElementType>
void gesvdjBatched_bufferSize(Handle, Vectors, int m, int n, const Number*, int, const Part*, const Number*, int,
                              const Number*, int, int* lwork, gesvdjInfo*, int count) {
  *lwork = work_for(m, n, count);
}

template <ElementType type>
void gesvdjBatched(Handle handle, Vectors /*vectors*/, int m, int n, Number* a, int lda, Part* s, Number* u, int ldu,
                   Number* v, int ldv, Number* work, int lwork, int* info, gesvdjInfo* settings, int count) {
  STRETTO_DEMAND(std::max(m, n) <= kLargestJacobi && lda == m && ldu == m && ldv == n && settings != nullptr);
  play(handle, "gesvdjBatched", type, work, lwork, work_for(m, n, count), [=](Arrays& x) {
    const int64_t width = byte_width(type), parts = is_complex(type) ? 2 : 1, least = std::min(m, n), order = n;
    std::vector<std::byte> vt(order * n * width);
    for (int64_t i = 0; i < count; ++i) {
      x.iterate("gesvd", info + i, 'A', 'A', m, n, x.finite_matrix(a + i * m * n * width, m, n), m,
                x.parts(s + i * least * width / parts, least), x.numbers(u + i * m * m * width, int64_t{m} * m), m,
                vt.data(), n);
      std::byte* right = x.numbers(v + i * n * n * width, order * n);
      for (int64_t j = 0; j < order * n * parts; ++j) {
        const double part =
            load_float(vt.data(), (j / parts % n * n + j / parts / n) * parts + j % parts, part_type(type));
        store_float(j % parts == 0 ? part : -part, right, j, part_type(type));
      }
    }
  });
}

void cusolverDnXgeev_bufferSize(Handle, cusolverDnParams*, Vectors, Vectors, int64_t n, DataType type, const void*,
                                int64_t, DataType, const void*, DataType, const void*, int64_t, DataType, const void*,
                                int64_t, DataType, size_t* device_bytes, size_t* host_bytes) {
  *device_bytes = 3 * n * byte_width(type_of(type));
  *host_bytes = 2 * n * byte_width(type_of(type));
}

// The host's scratch memory is used as late as the stream allows.
void cusolverDnXgeev(Handle handle, cusolverDnParams* settings, Vectors left, Vectors right, int64_t order,
                     DataType a_type, void* a, int64_t lda, DataType w_type, void* w, DataType vl_type, void*,
                     int64_t ldvl, DataType vr_type, void* vr, int64_t ldvr, DataType compute, void* device_work,
                     size_t device_bytes, void* host_work, size_t host_bytes, int* info) {
  const ElementType type = type_of(a_type), part = part_type(type);
  const auto n = static_cast<int>(order);
  const int64_t width = byte_width(type);
  STRETTO_DEMAND(settings != nullptr && left == Vectors::kNo && lda == n && ldvl >= 1 && ldvr == n);
  STRETTO_DEMAND(type_of(w_type) == complex_type(part) && vl_type == a_type && vr_type == a_type && compute == a_type);
  STRETTO_DEMAND(host_bytes >= 2 * order * width);
  play(handle, "geev", type, device_work, static_cast<int>(device_bytes / width), 3 * n, [=](Arrays& x) {
    std::byte *matrix = x.finite_matrix(a, n, n), *values = x.parts(w, 2 * order), *none = nullptr;
    std::byte* vectors = right == Vectors::kYes ? x.numbers(vr, order * n) : none;
    if (is_complex(type)) return x.iterate("geev", info, 'N', letter(right), n, matrix, n, values, none, n, vectors, n);
    auto* parts = static_cast<std::byte*>(host_work);
    x.iterate("geev", info, 'N', letter(right), n, matrix, n, parts, parts + n * width, none, n, vectors, n);
    for (int i = 0; i < 2 * n; ++i) store_float(load_float(parts, i % 2 * n + i / 2, part), values, i, part);
  });
}

}  // namespace played
}  // namespace

#define STRETTO_EXPORT(...) STRETTO_EXPORT_ROUTINE(cusolverDn, __VA_ARGS__)
STRETTO_CUSOLVER_FUNCTIONS(STRETTO_EXPORT_PLAYED)
STRETTO_CUSOLVER_GEEV_FUNCTIONS(STRETTO_EXPORT_PLAYED)
STRETTO_CUSOLVER_ROUTINES(STRETTO_EXPORT)
