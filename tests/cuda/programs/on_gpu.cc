#include "cuda/programs/on_gpu.h"

#include "base/error.h"
#include "compiler/pipeline.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "random/check.h"

namespace stretto::cuda {

Flags gpu_flags(std::string_view more) {
  Flags flags;
  parse_flags(flags, fmt::format("--stretto_device=cuda --stretto_subnormals=keep --xla_gpu_autotune_level=0 {}", more),
              "the test", UnknownFlags::kReject);
  return flags;
}

GpuArrays::GpuArrays(const Executable& executable, const std::vector<Literal>& arguments, Gpu& gpu)
    : executable_(executable), arguments_(arguments), gpu_(gpu) {
  const auto place = [&](const std::byte* contents, int64_t bytes) {
    std::byte* address = blocks_.emplace_back(gpu, bytes).data();
    gpu.upload(address, contents, bytes);
    return address;
  };
  for (const Literal& argument : arguments)
    argument_addresses_.push_back(place(argument.data(), argument.shape().bytes()));
  const Module& module = executable.module();
  for (size_t i = 0; i < module.entry->results.size(); ++i) {
    const int64_t donor = i < module.donated_parameters.size() ? module.donated_parameters[i] : -1;
    const std::vector garbage(module.entry->results[i]->shape.bytes(), std::byte{0xfb});
    result_addresses_.push_back(donor >= 0 ? argument_addresses_[donor] : place(garbage.data(), std::ssize(garbage)));
  }
}

void GpuArrays::run(RunOptions options) const {
  options.accelerator = &gpu_;
  executable_.run(argument_addresses_, result_addresses_, options);
}

Literal GpuArrays::fetch(const Shape& shape, void* address) const {
  Literal array(shape);
  gpu_.download(array.data(), static_cast<std::byte*>(address), shape.bytes());
  return array;
}

std::vector<Literal> GpuArrays::results() const {
  std::vector<Literal> results;
  for (const Instruction* result : executable_.module().entry->results)
    results.push_back(fetch(result->shape, result_addresses_[results.size()]));
  return results;
}

std::string GpuArrays::fault(const std::vector<Literal>& expected) const {
  for (int64_t i = 0; i < std::ssize(arguments_); ++i) {
    if (contains(executable_.module().donated_parameters, i)) continue;
    if (fetch(arguments_[i].shape(), argument_addresses_[i]) != arguments_[i])
      return fmt::format("it changed argument {}", i);
  }
  const std::vector<Literal> actual = results();
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string wrong = random::difference(expected[i], actual[i]);
    if (!wrong.empty()) return fmt::format("result {}: {}", i, wrong);
  }
  return "";
}

random::Program program_of(std::string_view hlo, int seed) {
  const bool is_whole = hlo.find("ENTRY") != std::string_view::npos;
  random::Program program{parse_hlo(is_whole ? std::string(hlo) : fmt::format("main {{\n{}\n}}", hlo))};
  for (const Instruction* parameter : program.module.entry->parameters) {
    const Literal& argument = program.arguments.emplace_back(parameter->shape);
    ++seed;
    for (int64_t i = 0, count = part_count(parameter->shape); i < count; ++i)
      set_element_value(argument, i, static_cast<double>((i * 7 + seed * 3) % 23));
  }
  return program;
}

std::string fault_on_gpu(const random::Program& program, const Flags& flags) {
  const std::vector<Literal> expected = random::expected_results(program);
  const std::unique_ptr<Executable> executable = compile(program.module.clone(), flags);
  // The first's arrays are still held, so the second has other addresses.
  const GpuArrays runs[] = {{*executable, program.arguments}, {*executable, program.arguments}};
  for (const GpuArrays& arrays : runs) {
    arrays.run();
    const std::string fault = arrays.fault(expected);
    if (!fault.empty()) return fault + "\n" + executable->describe_plan();
  }
  return "";
}

}  // namespace stretto::cuda
