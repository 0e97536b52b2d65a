// Programs and probes that the tests of this folder share.
#pragma once

#include <fmt/core.h>

#include "cuda/programs/on_gpu.h"
#include "cuda/test_gpu/choice.h"
#include "ir/elements.h"
#include "random/program.h"
#include "runtime/executable.h"

namespace stretto::cuda {

// Its state cannot be updated in place. Without `trips`, the last argument is their number.
inline std::string smoothing_loop(const std::string& trips = "") {
  constexpr const char* kState = "i = s32[] parameter(0)  x = f32[1100] parameter(1)  n = s32[] parameter(2)";
  return fmt::format(R"(
    condition {{ {0}  ROOT more = compare(i, n), direction=LT }}
    body {{
      {0}  one = s32[] constant(1)  next = add(i, one)
      mirrored = reverse(x), dimensions={{0}}  root = sqrt(x)  y = add(mirrored, root)
      ROOT state = tuple(next, y, n)
    }}
    ENTRY main {{
      x = f32[1100] parameter(0)  n = s32[] {1}  zero = s32[] constant(0)
      loop = while(zero, x, n), condition=condition, body=body
      ROOT y = get-tuple-element(loop), index=1
    }})",
                     kState, trips.empty() ? "parameter(1)" : "constant(" + trips + ")");
}

// Sets the last argument.
inline random::Program with_bound(random::Program program, int bound) {
  program.arguments.back() = scalar_literal(ElementType::kS32, bound);
  return program;
}

// With these flags, no two of a chain's reductions share a kernel.
inline Flags chain_flags(std::string_view more = {}) {
  return gpu_flags(fmt::format("--xla_tpu_rwb_fusion=false {}", more));
}

// That many reductions, one after another.
inline std::string chain_of(int kernels) {
  std::string hlo =
      "sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = add(a, b) }\n"
      "ENTRY main {\nx = f32[300] parameter(0)  s0 = f32[] parameter(1)  zero = f32[] constant(0)\n";
  for (int i = 0; i < kernels; ++i) {
    hlo += fmt::format(
        "b{0} = f32[300] broadcast(s{0}), dimensions={{}}  d{0} = subtract(x, b{0})\n"
        "s{1} = reduce(d{0}, zero), dimensions={{0}}, to_apply=sum\n",
        i, i + 1);
  }
  return hlo + "}";
}

struct Timeline : StepObserver {
  struct Span {
    const Instruction* instruction;
    int64_t start_ns, end_ns;
  };

  void step_ran(const Instruction& instruction, int64_t start_ns, int64_t end_ns) override {
    spans.push_back({&instruction, start_ns, end_ns});
  }

  std::vector<Span> spans;
};

// Of the test driver.
inline int64_t calls_during(std::initializer_list<const char*> functions, const std::function<void()>& work) {
  int64_t calls = 0;
  for (const char* function : functions) calls -= test_gpu::driver_calls(function);
  work();
  for (const char* function : functions) calls += test_gpu::driver_calls(function);
  return calls;
}

}  // namespace stretto::cuda
