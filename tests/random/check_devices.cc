// The part of `check.h` for programs on several devices.
#include <future>
#include <map>

#include "base/error.h"
#include "comm/fabric.h"
#include "comm/memory_network.h"
#include "cuda/collectives/gpu_fabric.h"
#include "cuda/driver/gpu.h"
#include "ir/verifier.h"
#include "random/check.h"
#include "random/random.h"
#include "random/sharding.h"
#include "reference/devices.h"
#include "spmd/partition.h"

namespace stretto::random {
namespace {

std::string first_difference(const ByDevice& expected, const ByDevice& actual, std::string_view how) {
  for (size_t device = 0; device < expected.size(); ++device) {
    for (size_t i = 0; i < expected[device].size(); ++i) {
      const bool is_alike = expected[device][i].shape() == actual[device][i].shape();
      const std::string wrong = is_alike ? difference(expected[device][i], actual[device][i]) : "it has another shape";
      if (!wrong.empty()) return fmt::format("{}, result {} on device {}: {}", how, i, device, wrong);
    }
  }
  return "";
}

// The process of each device: often all in one, else in blocks or scattered.
Dims random_processes(int64_t devices, std::optional<uint64_t> variation) {
  Random random(variation.value_or(0) + 1);
  const int64_t count = variation && random.percent(40) ? random.between(2, std::min<int64_t>(devices, 4)) : 1;
  Dims processes;
  for (int64_t device = 0; device < devices; ++device) processes.push_back(device * count / devices);
  return random.percent(25) ? random.shuffled(processes) : processes;
}

// On copies of the arrays, of which a donated argument and its result have one.
void run_on_gpu(const Executable& executable, const std::vector<Literal>& inputs, const std::vector<Literal>& outputs,
                Communicator& communicator) {
  cuda::Gpu& gpu = *cuda::local_gpus().at(communicator.device());
  std::map<const std::byte*, DeviceBlock> blocks;
  std::vector<void*> addresses;
  for (const Literal& array : joined(inputs, outputs)) {
    const int64_t bytes = array.shape().bytes();
    const auto [block, is_new] = blocks.try_emplace(array.data(), gpu, std::max<int64_t>(bytes, 1));
    if (is_new) gpu.upload(block->second.data(), array.data(), bytes);
    addresses.push_back(block->second.data());
  }
  executable.run(std::span(addresses).first(inputs.size()), std::span(addresses).subspan(inputs.size()),
                 {.communicator = &communicator, .accelerator = &gpu});
  for (const Literal& array : outputs)
    gpu.download(array.data(), blocks.at(array.data()).data(), array.shape().bytes());
}

bool uses_tensor_cores(const Computation& computation) {
  return std::ranges::any_of(computation.instructions(), [](const auto& instruction) {
    const bool multiplies = instruction->is(Opcode::kDot) || instruction->is(Opcode::kConvolution);
    return (multiplies && is_narrow_float(instruction->operands[0]->shape.type)) ||
           std::ranges::any_of(instruction->bodies, [](const auto& body) { return uses_tensor_cores(*body); });
  });
}

// Each device runs on a thread of its own.
ByDevice compiled_results(Module module, const ByDevice& arguments, const Flags& flags,
                          std::optional<uint64_t> variation = {}) {
  const std::unique_ptr<Executable> executable = compile_varied(std::move(module), flags, variation);
  const Module& compiled = executable->module();
  const Placement placement{count_to(std::ssize(arguments)), random_processes(std::ssize(arguments), variation)};
  const int processes = static_cast<int>(std::ranges::max(placement.processes)) + 1;
  std::optional<pretend::MemoryNetwork> network;
  if (processes > 1) network.emplace(processes, INT64_MAX);
  std::vector<std::shared_ptr<const Ensemble>> ensembles;
  for (int process = 0; process < processes; ++process) {
    const std::shared_ptr<Transport> transport = network ? network->transport(process) : nullptr;
    ensembles.push_back(flags.uses_gpus() ? cuda::GpuFabric(transport).connect(compiled, placement, 0, flags)
                                          : Fabric(transport).connect(compiled, placement, 0, flags));
  }
  std::vector<std::unique_ptr<Communicator>> communicators(arguments.size());
  for (const auto& ensemble : ensembles) {
    for (std::unique_ptr<Communicator>& each : ensemble->begin_run()) communicators[each->device()] = std::move(each);
  }
  const auto run = [&](size_t device) {
    const std::unique_ptr<Communicator> communicator = std::move(communicators[device]);
    std::vector<Literal> inputs, outputs;
    std::vector<void*> input_data, output_data;
    for (const Literal& argument : arguments[device]) {
      input_data.push_back(inputs.emplace_back(argument.shape(), argument.data()).data());
    }
    for (const Instruction* result : compiled.entry->results) {
      const int64_t donor = compiled.donated_parameters.empty() ? -1 : compiled.donated_parameters[outputs.size()];
      outputs.push_back(donor < 0 ? Literal(result->shape) : inputs[donor].reshaped(result->shape));
      output_data.push_back(outputs.back().data());
    }
    flags.uses_gpus() ? run_on_gpu(*executable, inputs, outputs, *communicator)
                      : executable->run(input_data, output_data, {.communicator = communicator.get()});
    return outputs;
  };
  std::vector<std::future<std::vector<Literal>>> runs;
  for (size_t device = 0; device < arguments.size(); ++device)
    runs.push_back(std::async(std::launch::async, run, device));
  ByDevice results;
  for (auto& finished : runs) results.push_back(finished.get());
  return results;
}

std::string fault_of_variation(Program program, Flags flags) {
  distribute(program.module, *program.mesh);
  Module partitioned = program.module.clone();
  partition(partitioned, {});
  const Distribution& distribution = partitioned.distribution;
  const ByDevice arguments = shards_of(program.arguments, distribution.parameters, distribution.device_count);
  const ByDevice expected = settle_subnormals(flags, [&](Subnormals subnormals) {
    const FloatModeScope mode(subnormals);
    return interpret_on_devices(*partitioned.entry, arguments);
  });
  return first_difference(expected, compiled_results(std::move(program.module), arguments, flags, program.variation),
                          "compiled");
}

}  // namespace

ByDevice shards_of(const std::vector<Literal>& arrays, const std::vector<std::optional<Sharding>>& shardings,
                   int64_t devices) {
  ByDevice shards(devices);
  for (int64_t device = 0; device < devices; ++device) {
    for (size_t i = 0; i < arrays.size(); ++i) shards[device].push_back(shard_of(arrays[i], *shardings[i], device));
  }
  return shards;
}

std::string difference_on_devices(const Module& before, const Module& after, const ByDevice& arguments) {
  const FloatModeScope mode(Subnormals::kKeep);
  return first_difference(interpret_on_devices(*before.entry, arguments), interpret_on_devices(*after.entry, arguments),
                          "rewritten");
}

std::string fault_of_partitioned(const Module& module, const ByDevice& arguments, const Flags& flags) {
  const FloatModeScope mode(Subnormals::kKeep);
  // Tensor cores have bits of their own, which the flags must still not change.
  Flags plain;
  parse_flags(plain,
              "--stretto_device=cuda --stretto_subnormals=keep --xla_gpu_autotune_level=0 "
              "--xla_gpu_enable_latency_hiding_scheduler=false",
              "the test", UnknownFlags::kReject);
  const ByDevice expected = flags.uses_gpus() && uses_tensor_cores(*module.entry)
                                ? compiled_results(module.clone(), arguments, plain)
                                : interpret_on_devices(*module.entry, arguments);
  return first_difference(expected, compiled_results(module.clone(), arguments, flags), "compiled");
}

std::string fault_on_devices(const Program& program, const Flags& flags) {
  if (program.variation) return fault_of_variation(program.clone(), flags);
  Program exact = program.clone();
  make_sums_exact(exact.module);
  const std::vector<Literal> expected = expected_results(exact);
  distribute(exact.module, *program.mesh);
  return fault_of_partitioning(std::move(exact), expected, flags);
}

std::string fault_of_partitioning(Program program, const std::vector<Literal>& expected, const Flags& flags) {
  Module& module = program.module;
  partition(module, flags);
  verify(module);
  const Distribution& distribution = module.distribution;
  const ByDevice arguments = shards_of(program.arguments, distribution.parameters, distribution.device_count);
  const FloatModeScope mode(Subnormals::kKeep);
  const ByDevice interpreted = interpret_on_devices(*module.entry, arguments);
  const ByDevice of_one_device = shards_of(expected, distribution.results, distribution.device_count);
  std::string fault = first_difference(of_one_device, interpreted, "partitioned");
  if (!fault.empty() || flags.interprets()) return fault;
  return first_difference(interpreted, compiled_results(std::move(module), arguments, flags), "compiled");
}

}  // namespace stretto::random
