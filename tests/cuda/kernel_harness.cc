#include "cuda/kernel_harness.h"

#include <cstdlib>
#include <filesystem>

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "cuda/real_kernels.h"
#include "cuda/tensor_core_oracle.h"
#include "cuda/test_gpu/choice.h"
#include "ir/hlo_printer.h"
#include "passes/expand.h"
#include "passes/fuse.h"
#include "passes/simplify.h"
#include "random/check.h"
#include "reference/interpreter.h"

namespace stretto::cuda {
namespace {

constexpr int kAddressShift = 40;

void add(ptx::Counts& sum, const ptx::Counts& more) {
  sum.instructions += more.instructions;
  sum.global_bytes += more.global_bytes;
  sum.global_sectors += more.global_sectors;
  sum.bank_conflicts += more.bank_conflicts;
  sum.matrix_instructions += more.matrix_instructions;
}

// No better aligned than is promised.
uint64_t address_of(int array) { return (static_cast<uint64_t>(array + 1) << kAddressShift) + kArrayAlignment; }

class Checker {
 public:
  Checker(ptx::Counts* counts, std::vector<std::string>* on_host) : counts_(counts), on_host_(on_host) {}

  void operator()(const Instruction& instruction, const std::vector<Literal>& operands,
                  const std::vector<Literal>& interpreted) const {
    const std::optional<FusionPlan> plan = plan_fusion(instruction, {}, kExactTarget);
    if (!plan) {
      if (on_host_ != nullptr) on_host_->push_back(describe(*instruction.body().results[0]));
      return;
    }
    try {
      const KernelRun run = run_kernels(instruction, *plan, operands);
      if (counts_ != nullptr) add(*counts_, run.counts);
      const std::vector<Literal> expected = expected_of_kernels(instruction, operands, interpreted, kExactTarget);
      for (size_t i = 0; i < expected.size(); ++i) {
        const std::string wrong = random::difference(expected[i], run.results[i]);
        if (!wrong.empty()) fail(ErrorCode::kInternal, "result {}: {}", i, wrong);
      }
    } catch (const Error& error) {
      fail(error.code(), "{}\n{}", error.what(), print_hlo(Module{"fusion", instruction.body().clone()}));
    }
  }

 private:
  ptx::Counts* counts_;
  std::vector<std::string>* on_host_;
};

}  // namespace

KernelRun run_kernels(const Instruction& fusion, const FusionPlan& plan, const std::vector<Literal>& operands,
                      const Target& target) {
  std::vector<std::vector<std::byte>> arrays;
  for (const Literal& operand : operands) arrays.emplace_back(operand.data(), operand.data() + operand.shape().bytes());
  for (int i = 0; i < fusion.shape.result_count(); ++i)
    arrays.emplace_back(fusion.shape.result(i).bytes(), std::byte{0xfb});
  for (int64_t bytes : plan.temporary_bytes) arrays.emplace_back(bytes, std::byte{0xfb});
  const auto home_of = [&](int array) {
    return array < plan.updated_operands ? array + static_cast<int>(operands.size()) : array;
  };
  for (int i = 0; i < plan.updated_operands; ++i) arrays[home_of(i)] = arrays[i];
  const auto memory = [&](uint64_t address) {
    const auto array = static_cast<int>(address >> kAddressShift) - 1;
    if (array < 0 || array >= arrays.size()) return ptx::Region();
    return ptx::Region{address_of(array), arrays[array].size(), arrays[array].data(), array >= operands.size()};
  };

  std::vector<NamedKernel> kernels;
  std::map<std::string, std::string> names;  // by signature
  for (const KernelLaunch& launch : plan.launches) {
    const auto [entry, is_new] = names.try_emplace(launch.code.signature, fmt::format("kernel_{}", kernels.size()));
    if (is_new) kernels.push_back({entry->second, &launch.code});
  }
  KernelRun run{.ptx = generate_ptx(kernels, target)};
  if (std::getenv("STRETTO_TEST_ALL_PTX") != nullptr) assemble(run.ptx, target.architecture);
  const ptx::Module module(run.ptx);
  for (const KernelLaunch& launch : plan.launches) {
    std::vector<uint64_t> addresses;
    for (const ArrayReference& array : launch.arrays)
      addresses.push_back(address_of(home_of(array.array)) + array.first_byte);
    for (const Literal& table : launch.tables) {
      addresses.push_back(address_of(static_cast<int>(arrays.size())));
      arrays.emplace_back(table.data(), table.data() + table.shape().bytes());
    }
    ptx::Launch emulated{.block = {static_cast<uint32_t>(launch.code.threads), 1, 1},
                         .dynamic_shared_bytes = static_cast<uint32_t>(launch.dynamic_shared_bytes),
                         .memory = memory};
    std::ranges::copy(launch.grid, emulated.grid.begin());
    std::ranges::copy(std::as_bytes(std::span(addresses)), std::back_inserter(emulated.parameters));
    add(run.counts, module.run(names[launch.code.signature], emulated));
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    if (Literal(operands[i].shape(), arrays[i].data()) != operands[i])
      fail(ErrorCode::kInternal, "operand {} was changed", i);
  }
  for (int i = 0; i < fusion.shape.result_count(); ++i)
    run.results.emplace_back(fusion.shape.result(i), arrays[operands.size() + i].data());
  if (test_gpu::is_real() && !exceeds_real_gpu(plan)) run.results = results_on_gpu(fusion, plan, operands, target);
  return run;
}

std::string assemble(const std::string& ptx, int architecture) {
  const std::string path = std::filesystem::temp_directory_path() / fmt::format("stretto_{}.ptx", getpid());
  write_file(path, ptx);
  const int status =
      std::system(fmt::format("ptxas -v -arch=sm_{0} -o /dev/null '{1}' 2> '{1}.log'", architecture, path).c_str());
  std::string log = read_file(path + ".log");
  for (const std::string& file : {path, path + ".log"}) std::filesystem::remove(file);
  if (status != 0) fail(ErrorCode::kInternal, "ptxas refuses the kernels: {}", log);
  return log;
}

void fuse_for_gpu(Module& module) {
  simplify(module);
  expand_for_tensor_cores(module);
  FusionNotes notes;
  notes.limits.has_epilogues = true;
  fuse(*module.entry, has_routine, notes);
}

std::vector<Literal> for_each_fusion(const Computation& computation, const std::vector<Literal>& arguments,
                                     const FusionVisitor& visit) {
  std::vector<std::vector<Literal>> values;
  for (const auto& instruction : computation.instructions()) {
    if (instruction->is(Opcode::kParameter)) {
      values.push_back({arguments[instruction->position()]});
      continue;
    }
    if (instruction->is(Opcode::kGetTupleElement)) {
      values.push_back({values[instruction->operands[0]->id][instruction->position()]});
      continue;
    }
    std::vector<Literal> operands;
    for (const Instruction* operand : instruction->operands) operands.push_back(values[operand->id][0]);
    values.push_back(interpret_instruction(*instruction, operands));
    if (instruction->is(Opcode::kFusion)) visit(*instruction, operands, values.back());
    if (instruction->is(Opcode::kWhile) && for_each_fusion(instruction->body(0), operands, visit)[0].integer_at(0) != 0)
      for_each_fusion(instruction->body(1), operands, visit);
    if (!instruction->is(Opcode::kConditional)) continue;
    for (const auto& branch : instruction->bodies)
      for_each_fusion(*branch, {operands.begin() + 1, operands.end()}, visit);
  }
  std::vector<Literal> results;
  for (const Instruction* result : computation.results) results.push_back(values[result->id][0]);
  return results;
}

std::string fault_of_kernels(Module module, const std::vector<Literal>& arguments, ptx::Counts* counts,
                             std::vector<std::string>* on_host) {
  const FloatModeScope mode(Subnormals::kKeep);
  try {
    fuse_for_gpu(module);
    for_each_fusion(*module.entry, arguments, Checker(counts, on_host));
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace stretto::cuda
