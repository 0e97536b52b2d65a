// Arrays of more than 2^32 elements. Only their ends are backed by memory, and only the last blocks of a launch run.
// The last row of the result must be that of the same program on a few rows.
#include <deque>

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include "base/error.h"
#include "cuda/kernel_harness.h"
#include "ir/hlo_parser.h"
#include "random/arrays.h"
#include "random/check.h"
#include "reference/interpreter.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kFewRows = 2, kManyRows = 8'400'001;

Module module_of(const char* body, int64_t rows) {
  return parse_hlo(R"(
    add { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    less { a = f32[] parameter(0)  b = f32[] parameter(1)  c = compare(a, b), direction=LT, type=TOTALORDER }
    ENTRY main { zero = f32[] constant(0) )" +
                   fmt::format(fmt::runtime(body), rows) + "}");
}

class SparseArray {
 public:
  explicit SparseArray(int64_t bytes)
      : bytes_(bytes),
        data_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (data_ == MAP_FAILED) fail(ErrorCode::kResourceExhausted, "cannot map {} bytes", bytes);
  }
  SparseArray(const SparseArray&) = delete;
  ~SparseArray() { munmap(data_, bytes_); }

  ptx::Region region() const { return {reinterpret_cast<uint64_t>(data_), bytes_, static_cast<std::byte*>(data_)}; }
  std::byte* last(int64_t bytes) const { return region().data + (bytes_ - bytes); }

 private:
  uint64_t bytes_;
  void* data_;
};

void run_last_blocks(const KernelLaunch& launch, const std::vector<const SparseArray*>& arrays) {
  std::vector<uint64_t> addresses;
  for (const auto& [array, first_byte] : launch.arrays)
    addresses.push_back(arrays[array]->region().address + first_byte);
  const auto memory = [&](uint64_t address) {
    const auto holder = std::ranges::find_if(
        arrays, [&](const SparseArray* it) { return address - it->region().address < it->region().bytes; });
    return holder == arrays.end() ? ptx::Region() : (*holder)->region();
  };
  ptx::Launch emulated{
      .block = {static_cast<uint32_t>(launch.code.threads), 1, 1}, .memory = memory, .last_blocks = 48};
  std::ranges::copy(launch.grid, emulated.grid.begin());
  std::ranges::copy(std::as_bytes(std::span(addresses)), std::back_inserter(emulated.parameters));
  ptx::Module(generate_ptx({{NamedKernel{"kernel", &launch.code}}}, kExactTarget)).run("kernel", emulated);
}

std::string fault_of_last_row(const char* body) {
  const Module small = module_of(body, kFewRows);
  random::Random random(1);
  std::vector<Literal> arguments;
  for (const Instruction* parameter : small.entry->parameters)
    arguments.push_back(random::random_literal(random, parameter->shape, {.index_limit = 2}));
  const Literal expected = interpret(*small.entry, arguments)[0];

  Module large = module_of(body, kManyRows);
  fuse_for_gpu(large);
  const Instruction& fusion = *large.entry->results[0];
  const FusionPlan plan = plan_fusion(fusion, {}, kExactTarget).value();
  std::deque<SparseArray> owned;
  std::vector<const SparseArray*> arrays;
  for (const Instruction* operand : fusion.operands) {
    const Literal& end = operand->is(Opcode::kConstant) ? operand->literal() : arguments.at(operand->position());
    arrays.push_back(&owned.emplace_back(operand->shape.bytes()));
    std::memcpy(arrays.back()->last(end.shape().bytes()), end.data(), end.shape().bytes());
  }
  const SparseArray* result = plan.updated_operands > 0 ? arrays[0] : &owned.emplace_back(fusion.shape.bytes());
  arrays.push_back(result);
  for (int64_t bytes : plan.temporary_bytes) arrays.push_back(&owned.emplace_back(bytes));
  for (const KernelLaunch& launch : plan.launches) run_last_blocks(launch, arrays);

  const Shape row{expected.shape().type, {expected.shape().elements() / expected.shape().dims[0]}};
  return random::difference(Literal(row, expected.data() + expected.shape().bytes() - row.bytes()),
                            Literal(row, result->last(row.bytes())));
}

TEST(LargeArrays, AreIndexedWith64Bits) {
  const FloatModeScope mode(Subnormals::kKeep);
  for (const char* body : {
           "x = f32[{0},515] parameter(0)  y = negate(x)",
           "x = f32[{0},515] parameter(0)  y = reverse(x), dimensions={{1}}",
           "x = f32[{0},20,33] parameter(0)  y = transpose(x), dimensions={{0,2,1}}",
           "x = f32[{0},516] parameter(0)  y = reduce(x, zero), dimensions={{1}}, to_apply=add",
           "x = f32[{0},20,33] parameter(0)  y = reduce(x, zero), dimensions={{1}}, to_apply=add",
           "x = f32[{0},515] parameter(0)  y = cumulative(x), dimensions={{1}}, to_apply=add",
           "x = f32[{0},515] parameter(0)  y = sort(x), dimensions={{1}}, to_apply=less",
           "x = f32[{0},515] parameter(0)  i = s32[3,1] parameter(1)  c = s32[] constant({0})  b = s32[3,1] "
           "broadcast(c), "
           "dimensions={{}}  j = add(b, i)  y = f32[3,515] gather(x, j), offset_dims={{1}}, "
           "collapsed_slice_dims={{0}}, "
           "start_index_map={{0}}, index_vector_dim=1, slice_sizes={{1,515}}",
           "x = f32[{0},515] parameter(0)  i = s32[12,1] parameter(1)  u = f32[12,515] parameter(2)  c = s32[] "
           "constant({0}) "
           "b = s32[12,1] broadcast(c), dimensions={{}}  j = subtract(b, i)  y = scatter(x, j, u), "
           "update_window_dims={{1}}, "
           "inserted_window_dims={{0}}, scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=add",
       }) {
    EXPECT_EQ(fault_of_last_row(body), "") << body;
  }
}

}  // namespace
}  // namespace stretto::cuda
