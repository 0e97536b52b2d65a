#include "cuda/libraries/lapack_calls.h"

#include <fmt/core.h>

#include "cuda/libraries/lapack_site.h"

namespace stretto::cuda {
namespace {

using Value = Builder::Value;
using namespace cusolver;
using enum ElementType;

// Up to these sizes one kernel takes many matrices. Jacobi's limit is cuSOLVER's own.
constexpr int kLargestBatchedLu = 128;
constexpr int kLargestJacobi = 32;
// Few enough that a grid holds them, and that their scratch memory can be counted in 32 bits.
constexpr int64_t kMostMatricesAtOnce = 32768;
// For the same count: these routines ask for a few times a matrix's size.
constexpr int64_t kMostIteratedElements = int64_t{1} << 29;

void getrf(LapackSite& site) {
  site.require_arity(1, 3);
  const int m = site.rows, n = site.columns;
  const BatchArray a = site.parts_of(site.overwritten(site.matrices()));
  const BatchArray pivots = site.parts_of(site.result(1, kS32, {std::min(m, n)}));
  const BatchArray info = site.parts_of(site.result(2, kS32, {}));
  if (m == n && n <= kLargestBatchedLu) {
    return site.solve("cuBLAS getrfBatched", kMostMatricesAtOnce, [=](Solver& s) {
      s.run(s.routines().getrfBatched, n, s.addresses_of(a), n, s.integers_at(pivots), s.integers_at(info), s.count());
    });
  }
  site.solve("cuSOLVER getrf", 1, [=](Solver& s) {
    int size = 0;
    s.run(s.routines().getrf_bufferSize, m, n, s.at(a), m, &size);
    s.run(s.routines().getrf, m, n, s.at(a), m, s.work(size), s.integers_at(pivots), s.integers_at(info));
  });
}

void geqrf(LapackSite& site) {
  site.require_arity(1, 2);
  const int m = site.rows, n = site.columns;
  const BatchArray a = site.parts_of(site.overwritten(site.matrices()));
  const BatchArray tau = site.parts_of(site.result(1, site.type, {std::min(m, n)})), info = site.unread_info();
  site.solve("cuSOLVER geqrf", 1, [=](Solver& s) {
    int size = 0;
    s.run(s.routines().geqrf_bufferSize, m, n, s.at(a), m, &size);
    s.run(s.routines().geqrf, m, n, s.at(a), m, s.at(tau), s.work(size), size, s.integers_at(info));
  });
}

void orgqr(LapackSite& site) {
  site.require_arity(2, 1);
  const int m = site.rows, n = site.columns, k = site.extent(1, 0);
  LapackSite::require(m >= n && n >= k);
  const BatchArray a = site.parts_of(site.overwritten(site.matrices()));
  const BatchArray tau = site.parts_of(site.operand(1, {k})), info = site.unread_info();
  site.solve("cuSOLVER orgqr", 1, [=](Solver& s) {
    int size = 0;
    s.run(s.routines().orgqr_bufferSize, m, n, k, s.at(a), m, s.at(tau), &size);
    s.run(s.routines().orgqr, m, n, k, s.at(a), m, s.at(tau), s.work(size), size, s.integers_at(info));
  });
}

void ormqr(LapackSite& site) {
  site.require_arity(3, 1);
  const int lda = site.rows, k = site.extent(1, 0), m = site.extent(2, 1), n = site.extent(2, 0);
  const Side side = site.setting("left") != 0 ? Side::kLeft : Side::kRight;
  const Operation transposing = is_complex(site.type) ? Operation::kAdjoint : Operation::kTranspose;
  const Operation operation = site.setting("transpose") != 0 ? transposing : Operation::kNone;
  LapackSite::require(lda == (side == Side::kLeft ? m : n) && k <= std::min(lda, site.columns));
  const BatchArray a = site.parts_of(site.matrices()), tau = site.parts_of(site.operand(1, {k}));
  const BatchArray c = site.parts_of(site.overwritten(site.operand(2, {n, m}))), info = site.unread_info();
  site.solve("cuSOLVER ormqr", 1, [=](Solver& s) {
    int size = 0;
    s.run(s.routines().ormqr_bufferSize, side, operation, m, n, k, s.at(a), lda, s.at(tau), s.at(c), m, &size);
    s.run(s.routines().ormqr, side, operation, m, n, k, s.at(a), lda, s.at(tau), s.at(c), m, s.work(size), size,
          s.integers_at(info));
  });
}

void sytrd(LapackSite& site) {
  site.require_arity(1, 5);
  const int n = site.rows;
  const Triangle triangle = site.triangle();
  const BatchArray a = site.parts_of(site.overwritten(site.matrices()));
  const BatchArray d = site.parts_of(site.result(1, part_type(site.type), {n}));
  const BatchArray e = site.parts_of(site.result(2, part_type(site.type), {n - 1}));
  const BatchArray tau = site.parts_of(site.result(3, site.type, {n - 1}));
  const BatchArray info = site.parts_of(site.result(4, kS32, {}));
  site.solve("cuSOLVER sytrd", 1, [=](Solver& s) {
    int size = 0;
    s.run(s.routines().sytrd_bufferSize, triangle, n, s.at(a), n, s.at(d), s.at(e), s.at(tau), &size);
    s.run(s.routines().sytrd, triangle, n, s.at(a), n, s.at(d), s.at(e), s.at(tau), s.work(size), size,
          s.integers_at(info));
  });
}

void syevd(LapackSite& site) {
  site.require_arity(1, 3);
  const int n = site.rows;
  const Triangle triangle = site.triangle();
  LapackSite::require(int64_t{n} * n <= kMostIteratedElements);
  const Vectors vectors = site.setting("mode") == 'V' ? Vectors::kYes : Vectors::kNo;
  Value outcome = site.result(2, kS32, {});
  const BatchArray a = site.parts_of(site.overwritten(site.screened_matrices(triangle)));
  const BatchArray w = site.parts_of(site.result(1, part_type(site.type), {n})), info = site.parts_of(outcome);
  if (n <= kLargestJacobi) {
    site.solve("cuSOLVER syevjBatched", kMostMatricesAtOnce, [=](Solver& s) {
      int size = 0;
      syevjInfo* settings = s.handles().jacobi_eigh;
      s.run(s.routines().syevjBatched_bufferSize, vectors, triangle, n, s.at(a), n, s.at(w), &size, settings,
            s.count());
      s.run(s.routines().syevjBatched, vectors, triangle, n, s.at(a), n, s.at(w), s.work(size), size,
            s.integers_at(info), settings, s.count());
    });
  } else {
    site.solve("cuSOLVER syevd", 1, [=](Solver& s) {
      int size = 0;
      s.run(s.routines().syevd_bufferSize, vectors, triangle, n, s.at(a), n, s.at(w), &size);
      s.run(s.routines().syevd, vectors, triangle, n, s.at(a), n, s.at(w), s.work(size), size, s.integers_at(info));
    });
  }
  site.report_screened(outcome);
}

Value transposed(Builder& builder, Value matrices) { return builder.transpose(matrices, {0, 2, 1}); }

struct SvdResults {
  explicit SvdResults(LapackSite& site) {
    site.require_arity(1, 5);
    const int m = site.rows, n = site.columns, least = std::min(m, n);
    job = static_cast<signed char>(site.setting("mode"));
    LapackSite::require((job == 'A' || job == 'S' || job == 'N') && int64_t{m} * n <= kMostIteratedElements);
    values = site.result(1, part_type(site.type), {least});
    info = site.result(4, kS32, {});
    if (job == 'N') return;
    u = site.result(2, site.type, {job == 'A' ? m : least, m});
    vt = site.result(3, site.type, {n, job == 'A' ? n : least});
  }

  signed char job;
  Value values, info, u = nullptr, vt = nullptr;
};

// It takes no matrix that is wider than tall. The transpose of one has the factors of its own, transposed and swapped.
void gesvd(LapackSite& site) {
  const SvdResults results(site);
  const bool is_wide = site.rows < site.columns, transposes_factors = is_wide && results.u != nullptr;
  const int m = std::max(site.rows, site.columns), n = std::min(site.rows, site.columns);
  Value given = site.screened_matrices();
  const BatchArray a = site.parts_of(is_wide ? site.stored(transposed(site, given)) : site.overwritten(given));
  Value left = transposes_factors ? site.temporary(transposed(site, results.vt)->shape) : results.u;
  Value right = transposes_factors ? site.temporary(transposed(site, results.u)->shape) : results.vt;
  const BatchArray u = site.parts_of(left), vt = site.parts_of(right), values = site.parts_of(results.values);
  const BatchArray unconverged = site.parts_of(site.temporary(results.values->shape));
  site.solve("cuSOLVER gesvd", 1, [=, job = results.job, info = site.parts_of(results.info)](Solver& s) {
    int size = 0;
    s.run(s.routines().gesvd_bufferSize, m, n, &size);
    s.run(s.routines().gesvd, job, job, m, n, s.at(a), m, s.at(values), s.at(u), m, s.at(vt), n, s.work(size), size,
          s.at(unconverged), s.integers_at(info));
  });
  if (transposes_factors) {
    site.assign(results.u, transposed(site, right));
    site.assign(results.vt, transposed(site, left));
  }
  site.report_screened(results.info);
}

// Jacobi's method always has room for all of U and V, and gives V itself.
void gesdd(LapackSite& site) {
  const int m = site.rows, n = site.columns;
  if (std::max(m, n) > kLargestJacobi) return gesvd(site);
  const SvdResults results(site);
  const Vectors vectors = results.u != nullptr ? Vectors::kYes : Vectors::kNo;
  Value left = site.temporary({site.type, {site.batches, m, m}});
  Value right = site.temporary({site.type, {site.batches, n, n}});
  const BatchArray a = site.parts_of(site.overwritten(site.screened_matrices())), info = site.parts_of(results.info);
  const BatchArray u = site.parts_of(left), v = site.parts_of(right), values = site.parts_of(results.values);
  site.solve("cuSOLVER gesvdjBatched", kMostMatricesAtOnce, [=](Solver& s) {
    int size = 0;
    gesvdjInfo* settings = s.handles().jacobi_svd;
    s.run(s.routines().gesvdjBatched_bufferSize, vectors, m, n, s.at(a), m, s.at(values), s.at(u), m, s.at(v), n, &size,
          settings, s.count());
    s.run(s.routines().gesvdjBatched, vectors, m, n, s.at(a), m, s.at(values), s.at(u), m, s.at(v), n, s.work(size),
          size, s.integers_at(info), settings, s.count());
  });
  if (vectors == Vectors::kYes) {
    site.assign(results.u, site.slice_along(left, 1, 0, results.u->shape.dims[1]));
    Value vt = transposed(site, site.slice_along(right, 1, 0, results.vt->shape.dims[2]));
    if (is_complex(site.type)) {
      vt = site.binary(Opcode::kComplex, site.unary(Opcode::kReal, vt),
                       site.unary(Opcode::kNegate, site.unary(Opcode::kImag, vt)));
    }
    site.assign(results.vt, vt);
  }
  site.report_screened(results.info);
}

// A real matrix's conjugate eigenvectors come as two columns, their real part and the first one's imaginary part. The
// first has the eigenvalue above the real axis.
Value unpacked_pairs(Builder& b, Value columns, Value heights) {
  const auto shifted = [&](int64_t by) {
    return b.pad(columns, b.full({columns->shape.type}, 0), {{0, by, 0}, {0, -by, 0}, {0, 0, 0}});
  };
  Value zero = b.full(columns->shape, 0), height = b.broadcast(heights, columns->shape.dims, {0, 1});
  Value is_first = b.compare(Direction::kGt, height, zero), is_second = b.compare(Direction::kLt, height, zero);
  Value imaginary = b.select(is_first, shifted(-1), b.select(is_second, b.unary(Opcode::kNegate, columns), zero));
  return b.binary(Opcode::kComplex, b.select(is_second, shifted(1), columns), imaginary);
}

// cuSOLVER has no left eigenvectors. jaxlib gives a real matrix's eigenvalues as two real results.
void geev(LapackSite& site) {
  const bool is_real = !is_complex(site.type);
  const int n = site.rows, first_vectors = is_real ? 2 : 1;
  site.require_arity(1, first_vectors + 3);
  LapackSite::require(n == site.columns && site.setting("compute_left") == 'N');
  const Vectors vectors = site.setting("compute_right") == 'V' ? Vectors::kYes : Vectors::kNo;
  const ElementType complex = complex_type(part_type(site.type));
  Value right = site.result(first_vectors + 1, complex, {n, n}), outcome = site.result(first_vectors + 2, kS32, {});
  Value values = is_real ? site.temporary({complex, {site.batches, n}}) : site.result(0, complex, {n});
  Value columns = is_real ? site.temporary(right->shape.with_type(site.type)) : right;
  const BatchArray a = site.parts_of(site.stored(site.screened_matrices())), w = site.parts_of(values);
  const BatchArray vl = site.parts_of(site.result(first_vectors, complex, {n, n})), vr = site.parts_of(columns);
  const DataType type = cublas_type(site.type), value_type = cublas_type(complex);
  site.solve("cuSOLVER geev", 1, [=, info = site.parts_of(outcome)](Solver& s) {
    size_t bytes = 0, host_bytes = 0;
    s.run(Solver::geev().cusolverDnXgeev_bufferSize, s.handles().settings, Vectors::kNo, vectors, n, type, s.at(a), n,
          value_type, s.at(w), type, s.at(vl), n, type, s.at(vr), n, type, &bytes, &host_bytes);
    s.run(Solver::geev().cusolverDnXgeev, s.handles().settings, Vectors::kNo, vectors, n, type, s.at(a), n, value_type,
          s.at(w), type, s.at(vl), n, type, s.at(vr), n, type, s.scratch(static_cast<int64_t>(bytes)), bytes,
          s.host_scratch(host_bytes), host_bytes, s.integers_at(info));
  });
  if (is_real) {
    Value heights = site.unary(Opcode::kImag, values);
    site.assign(site.result(0, site.type, {n}), site.unary(Opcode::kReal, values));
    site.assign(site.result(1, site.type, {n}), heights);
    if (vectors == Vectors::kYes) site.assign(right, unpacked_pairs(site, columns, heights));
  }
  site.report_screened(outcome);
}

struct Routine {
  std::string_view real_name, complex_name;
  void (*plan)(LapackSite&);
};

constexpr Routine kRoutines[] = {{"getrf", "getrf", getrf}, {"geqrf", "geqrf", geqrf}, {"orgqr", "ungqr", orgqr},
                                 {"ormqr", "unmqr", ormqr}, {"sytrd", "hetrd", sytrd}, {"syevd", "heevd", syevd},
                                 {"gesvd", "gesvd", gesvd}, {"gesdd", "gesdd", gesdd}, {"geev", "geev", geev}};

}  // namespace

std::optional<FusionPlan> plan_lapack_call(const Instruction& custom_call, const Target& target) {
  const std::string& name = custom_call.get<CustomCall>().target;
  if (!name.starts_with("lapack_")) return std::nullopt;
  for (const auto& [letter, type] : {std::pair('s', kF32), {'d', kF64}, {'c', kC64}, {'z', kC128}}) {
    for (const auto& [real_name, complex_name, plan] : kRoutines) {
      if (name != fmt::format("lapack_{}{}_ffi", letter, is_complex(type) ? complex_name : real_name)) continue;
      try {
        LapackSite site(custom_call, type, target);
        plan(site);
        return site.finish();
      } catch (const LapackSite::Unsuited&) {
        return std::nullopt;
      }
    }
  }
  return std::nullopt;
}

}  // namespace stretto::cuda
