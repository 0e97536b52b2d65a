#include <cstring>

#include "calibrate/collectors.h"
#include "compiler/pipeline.h"
#include "cuda/driver/gpu.h"
#include "ir/builder.h"
#include "runtime/memory.h"

namespace stretto::calibrate {
namespace {

using enum ElementType;

struct Types {
  ElementType lhs, rhs, result;
};

// Every byte is 0x3c, which in each type of float is an ordinary number.
Block filled_block(int64_t bytes) {
  Block block(bytes);
  std::memset(block.data(), 0x3c, bytes);
  return block;
}

// Adds up the times of a run's kernels, which a GPU takes by its own events.
struct KernelClock final : StepObserver {
  void step_ran(const Instruction& /*instruction*/, int64_t start_ns, int64_t end_ns) override {
    ns += std::max<int64_t>(end_ns - start_ns, 1);
  }

  std::atomic<int64_t> ns = 0;
};

// The median of five runs of a program with one result, or of fewer if they are long. `gpu` is null for the CPU.
double time_program(Module module, const Flags& flags, double budget_seconds, cuda::Gpu* gpu = nullptr) {
  constexpr int kRuns = 5;
  std::vector<Block> blocks;
  std::vector<DeviceBlock> copies;
  const auto filled = [&](const Shape& shape) -> void* {
    std::byte* host = blocks.emplace_back(filled_block(shape.bytes())).data();
    if (gpu == nullptr) return host;
    gpu->upload(copies.emplace_back(*gpu, shape.bytes()).data(), host, shape.bytes());
    return copies.back().data();
  };
  std::vector<void*> arguments;
  for (const Instruction* parameter : module.entry->parameters) arguments.push_back(filled(parameter->shape));
  void* result = filled(module.entry->results[0]->shape);
  const std::unique_ptr<Executable> executable = compile(std::move(module), flags);
  const auto run = [&] {
    if (gpu == nullptr) return seconds_of([&] { executable->run(arguments, {&result, 1}, {}); });
    KernelClock clock;
    executable->run(arguments, {&result, 1}, {.observer = &clock, .accelerator = gpu});
    return 1e-9 * static_cast<double>(clock.ns);
  };
  // The first run faults in the scratch memory, which matters only if it is short.
  std::vector<double> times = {run()};
  double spent = times[0];
  if (spent < budget_seconds / 2) times.clear();
  while (times.empty() || (times.size() < kRuns && spent < budget_seconds)) spent += times.emplace_back(run());
  return median(times);
}

Module program(const std::vector<Shape>& shapes, const std::function<Builder::Value(Builder&, Builder::Values)>& body) {
  Module module = {"calibration", std::make_unique<Computation>()};
  Builder builder(*module.entry);
  for (const Shape& shape : shapes) module.entry->add_parameter(shape);
  module.entry->results = {body(builder, module.entry->parameters)};
  return module;
}

// As the importer gives it: narrow sums are carried in f32, and unlike operands are widened.
Module gemm_program(const GemmSize& size, const Types& types) {
  const std::vector<Shape> shapes = {{types.lhs, {size.b, size.m, size.k}}, {types.rhs, {size.b, size.k, size.n}}};
  return program(shapes, [&](Builder& builder, Builder::Values operands) {
    if (types.lhs != types.rhs) {
      for (Builder::Value& operand : operands) operand = builder.convert(operand, kF32);
    }
    const DotDims dims = {.lhs_batch = {0}, .rhs_batch = {0}, .lhs_contracting = {2}, .rhs_contracting = {1}};
    return builder.convert(builder.dot(operands[0], operands[1], dims, types.lhs == kF64 ? kF64 : kF32), types.result);
  });
}

// With as much again for packed and widened copies.
int64_t gemm_bytes(const GemmSize& size) {
  return 2 * 4 * size.b * (size.m * size.k + size.k * size.n + size.m * size.n);
}

std::vector<GemmSize> gemm_grid(bool quick) {
  const Dims batches = quick ? Dims{1} : Dims{1, 2, 4};
  const Dims sides = quick ? Dims{256, 1024, 4096} : Dims{256, 512, 1024, 2048, 4096};
  std::vector<GemmSize> grid;
  const Dims extents = {std::ssize(batches), std::ssize(sides), std::ssize(sides), std::ssize(sides)};
  Dims at(extents.size());
  do {
    grid.push_back({batches[at[0]], sides[at[1]], sides[at[2]], sides[at[3]]});
  } while (next_index(at, extents));
  return grid;
}

std::vector<Types> gemm_type_grid(bool quick) {
  if (quick) return {{kF32, kF32, kF32}, {kBF16, kBF16, kF32}, {kBF16, kBF16, kBF16}};
  std::vector<Types> grid;
  for (ElementType lhs : {kF32, kBF16}) {
    for (ElementType rhs : {kF32, kBF16}) {
      for (ElementType result : {kF32, kBF16}) grid.push_back({lhs, rhs, result});
    }
  }
  return grid;
}

constexpr int64_t kStreamedBytes = 128 << 20;

// Of two arrays of that size.
Module sum_program(int64_t bytes) {
  const Shape array = {kF32, {bytes / 4}};
  return program({array, array}, [](Builder& builder, const Builder::Values& operands) {
    return builder.binary(Opcode::kAdd, operands[0], operands[1]);
  });
}

// Each term is two operations.
Module polynomial_program(int64_t elements, int64_t terms) {
  return program({{kF32, {elements}}}, [&](Builder& builder, const Builder::Values& operands) {
    Builder::Value x = operands[0], value = x;
    for (int term = 0; term < terms; ++term) {
      value = builder.binary(Opcode::kAdd, builder.binary(Opcode::kMultiply, value, x), x);
    }
    return value;
  });
}

// Kernels that are bound by their launch, by memory, and by arithmetic.
void measure_gpu_rates(const Session& session, DeviceRates& device) {
  constexpr int64_t kTerms = 128;
  const auto time = [&](Module module) { return time_program(std::move(module), session.flags, 1, session.gpu); };
  device.launch_seconds = time(sum_program(4));
  if (3 * kStreamedBytes > session.memory_bytes) return;
  device.memory_bytes_per_second = 3.0 * kStreamedBytes / time(sum_program(kStreamedBytes));
  const double operations = 2.0 * kTerms * kStreamedBytes / static_cast<double>(device.vector_bytes * device.cores);
  device.operations_per_second = operations / time(polynomial_program(kStreamedBytes / 4, kTerms));
}

// Additions of arrays that fill each level of the memory, and a polynomial of a small array.
void measure_core_rates(const Session& session, DeviceRates& device) {
  constexpr int64_t kCachedElements = 16 << 10, kTerms = 32;
  const auto bytes_per_second = [](int64_t bytes, const Flags& flags) {
    return 3.0 * static_cast<double>(bytes) / time_program(sum_program(bytes), flags, 1);
  };
  Flags one_core = session.flags;
  one_core.threads = 1;
  if (3 * kStreamedBytes <= session.memory_bytes)
    device.memory_bytes_per_second = bytes_per_second(kStreamedBytes, session.flags) / session.machine.threads;
  device.cache_bytes_per_second = bytes_per_second(session.machine.l2_bytes / 8, one_core);
  device.shared_cache_bytes_per_second = bytes_per_second(session.machine.l2_bytes, one_core);
  device.vector_bytes = session.machine.vector_bytes();
  const double operations = 2.0 * kTerms * kCachedElements * 4 / static_cast<double>(device.vector_bytes);
  device.operations_per_second = operations / time_program(polynomial_program(kCachedElements, kTerms), one_core, 1);
}

}  // namespace

Chart collect_gemms(const Session& session, Cluster& cluster) {
  const bool is_gpu = session.gpu != nullptr;
  const double flops_of_a_compile = is_gpu ? 2e13 : 2e9;
  const int64_t cores = is_gpu ? cluster.device.cores : session.machine.threads;
  const double budget_seconds = session.quick ? 0.4 : 1.5;
  std::vector<GemmSize> sizes = gemm_grid(session.quick);
  const std::vector<Types> type_grid = gemm_type_grid(session.quick);
  const int64_t all = std::ssize(sizes);
  const int64_t skipped =
      std::erase_if(sizes, [&](const GemmSize& size) { return gemm_bytes(size) > session.memory_bytes; });
  warn_of_skipped_points("GEMMs", skipped * std::ssize(type_grid), all * std::ssize(type_grid), session);

  GemmTable table;
  Chart chart = {"GEMMs, by their work", "FLOP", "FLOP/s"};
  std::map<std::string, double> peaks;
  const auto rate_of = [&](const GemmSize& size, const Types& types) {
    const double rate =
        size.flops() / time_program(gemm_program(size, types), session.flags, budget_seconds, session.gpu);
    double& peak = peaks[std::string(name_of(types.lhs))];
    if (types.lhs == types.rhs) peak = std::max(peak, rate / static_cast<double>(cores));
    return rate;
  };
  {
    double work = 0;
    for (const GemmSize& size : sizes) work += size.flops() + flops_of_a_compile;
    Progress progress("GEMMs", work * static_cast<double>(type_grid.size()));
    for (const Types& types : type_grid) {
      Curve curve = {gemm_types(types.lhs, types.rhs, types.result), Curve::Style::kDots,
                     static_cast<int>(chart.curves.size())};
      for (const GemmSize& size : sizes) {
        table.push_back({size, curve.name, rate_of(size, types)});
        curve.points.push_back({size.flops(), table.back().flops_per_second});
        progress.advance(size.flops() + flops_of_a_compile);
      }
      chart.curves.push_back(std::move(curve));
    }
  }
  constexpr GemmSize kLarge = {1, 1024, 1024, 1024};
  rate_of(2 * gemm_bytes(kLarge) <= session.memory_bytes ? kLarge : sizes[0], {kF64, kF64, kF64});
  (is_gpu ? measure_gpu_rates : measure_core_rates)(session, cluster.device);
  warn_unless_level("GEMMs", chart.curves);
  cluster.gemms = std::move(table);
  cluster.gemm_table_cores = cores;
  if (is_gpu) {
    // Tensor cores take these at the rate of bf16, or twice that.
    peaks["f16"] = peaks["bf16"];
    peaks["s8"] = 2 * peaks["bf16"];
  }
  cluster.device.gemm_flops = std::move(peaks);
  return chart;
}

}  // namespace stretto::calibrate
