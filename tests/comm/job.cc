#include "comm/job.h"

#include <cmath>

#include "ir/hlo_parser.h"
#include "reference/array_function.h"
#include "reference/interpreter.h"
#include "runtime/plan.h"

namespace stretto::pretend {
namespace {

class BodyExecutable final : public Executable {
 public:
  BodyExecutable(Module module, Body body) : module_(std::move(module)), body_(std::move(body)) {}

  const Module& module() const override { return module_; }
  ExecutableStats stats() const override { return {}; }
  void run(std::span<void* const> arguments, std::span<void* const> results, const RunOptions& options) const override {
    body_(module_, arguments, results, options);
  }

 private:
  Module module_;
  Body body_;
};

Literal random_array(random::Random& random, const Shape& shape) {
  const int64_t parts = is_complex(shape.type) ? 2 : 1;
  const Literal values(Shape{ElementType::kF64, {shape.elements() * parts}});
  for (double& value : values.as<double>()) {
    const uint64_t bits = random.bits();
    value = static_cast<double>(static_cast<int32_t>(bits)) * (is_inexact(shape.type) ? 1.1e-9 : 1.1e-7);
    if (bits >> 56 == 0) value = random.one_of<double>({NAN, INFINITY, -INFINITY, -0.0, 1e-39});
    if (shape.type == ElementType::kPred) value = value > 0 ? 1 : 0;
  }
  return {shape, reference::converted(values, part_type(shape.type)).data()};
}

// Its first difference, or -1.
int64_t compare(const Literal& actual, const Literal& expected) {
  if (actual == expected) return -1;
  const ElementType type = part_type(expected.shape().type);
  const int64_t width = byte_width(type);
  const Shape parts{type, {expected.shape().bytes() / width}};
  const Literal a = reference::converted(Literal(parts, actual.data()), ElementType::kF64);
  const Literal b = reference::converted(Literal(parts, expected.data()), ElementType::kF64);
  for (int64_t i = 0; i < parts.elements(); ++i) {
    const bool both_nan = std::isnan(a.as<double>()[i]) && std::isnan(b.as<double>()[i]);
    if (!both_nan && std::memcmp(actual.data() + i * width, expected.data() + i * width, width) != 0) return i;
  }
  return -1;
}

}  // namespace

void overlap_all(const Module& module, std::span<void* const> arguments, std::span<void* const> results,
                 const RunOptions& options) {
  Sequence sequence;
  sequence.first_spare_slot = parameter_slot(static_cast<int>(arguments.size()));
  std::vector<const Instruction*> collectives;
  for (const auto& instruction : module.entry->instructions()) {
    if (!is_collective(instruction->opcode)) continue;
    StartStep start{instruction.get(), sequence.transfer_count++};
    for (const Instruction* operand : instruction->operands)
      start.operands.push_back({parameter_slot(static_cast<int>(operand->position()))});
    for (int i = 0; i < instruction->shape.result_count(); ++i)
      start.results.push_back({sequence.result_slots.emplace_back(sequence.first_spare_slot++)});
    sequence.steps.emplace_back(std::move(start));
    collectives.push_back(instruction.get());
  }
  for (int64_t i : random::Random(options.communicator->device()).shuffled(count_to(sequence.transfer_count)))
    sequence.steps.emplace_back(DoneStep{collectives[i], static_cast<int>(i)});
  execute(sequence, arguments, results, Subnormals::kKeep, options);
}

void interpret_alone(const Module& module, std::span<void* const> arguments, std::span<void* const> results,
                     const RunOptions& options) {
  Arrays inputs;
  for (size_t i = 0; i < arguments.size(); ++i) inputs.emplace_back(module.entry->parameters[i]->shape, arguments[i]);
  const auto exchange = [&](const Instruction& collective, auto from, auto to) {
    options.communicator->start(collective, from, to)->wait();
  };
  const Arrays outputs =
      interpret(*module.entry, inputs, {.device = options.communicator->device(), .collective = exchange});
  for (size_t i = 0; i < results.size(); ++i) std::memcpy(results[i], outputs[i].data(), outputs[i].shape().bytes());
}

void Started::collect(std::vector<Arrays>& by_device) const {
  for (size_t i = 0; i < devices.size(); ++i) {
    by_device[devices[i]].clear();
    for (size_t result = 0; result < launched[i].results.size(); ++result) {
      launched[i].results[result]->wait();
      const Storage::Ref on_host = held_by(nullptr, launched[i].results[result]);
      by_device[devices[i]].emplace_back(module->entry->results[result]->shape, on_host->data());
    }
  }
}

std::vector<std::string> Started::errors() const {
  std::vector<std::string> texts;
  for (const Launched& each : launched) {
    const Outcome& failure = each.done->wait();
    texts.emplace_back(failure ? failure->what() : "");
  }
  return texts;
}

Job::Job(Dims processes, int threads, int64_t arena_bytes, const Hardware& hardware)
    : processes_(std::move(processes)),
      threads_(threads),
      network_(static_cast<int>(std::ranges::max(processes_)) + 1, arena_bytes),
      has_accelerators_(!hardware.accelerators.empty()) {
  const int64_t count = std::ranges::max(processes_) + 1;
  for (int process = 0; process < count; ++process) {
    const std::shared_ptr<Transport> transport = count > 1 ? network_.transport(process) : nullptr;
    fabrics_.push_back(has_accelerators_ ? hardware.make_fabric(transport) : std::make_unique<Fabric>(transport));
  }
  for (size_t i = 0; i < processes_.size(); ++i)
    devices_.emplace_back(has_accelerators_ ? hardware.accelerators[i] : nullptr);
}

Loaded Job::load(int process, const Module& module, const Flags& flags, const Body& body, Dims device_ids) const {
  return load(process, std::make_unique<BodyExecutable>(module.clone(), body), flags, std::move(device_ids));
}

Loaded Job::load(int process, std::unique_ptr<Executable> executable, Flags flags, Dims device_ids) const {
  if (device_ids.empty()) device_ids = count_to(std::ssize(processes_));
  const Module& module = executable->module();
  auto program = std::make_shared<LoadedProgram>(std::move(executable), threads_, has_accelerators_);
  if (has_accelerators_) flags.device = "cuda";
  auto ensemble = fabrics_[process]->connect(module, {device_ids, pick(processes_, device_ids)},
                                             program_fingerprint(module), flags);
  return {process, device_ids, program, ensemble};
}

Started Job::start(const Loaded& loaded, const std::vector<Arrays>& arguments) {
  Started started{.module = &loaded.program->executable().module(), .program = loaded.program};
  std::vector<Device*> devices;
  std::vector<LaunchRequest> launches;
  for (int64_t device = 0; device < std::ssize(loaded.device_ids); ++device) {
    if (processes_[loaded.device_ids[device]] != loaded.process) continue;
    started.devices.push_back(device);
    devices.push_back(&devices_[loaded.device_ids[device]]);
    launches.push_back({loaded.program});
    for (const Literal& array : arguments[device])
      launches.back().arguments.push_back(std::make_shared<Storage>(array.shape().bytes(), array.data(), [array] {}));
  }
  started.launched = Device::launch_together(*loaded.ensemble, devices, std::move(launches));
  return started;
}

std::vector<Arrays> Job::run(const Module& module, const std::vector<Arrays>& arguments, const Flags& flags,
                             const Body& body) {
  std::vector<Started> parts;
  for (int process = 0; process < process_count(); ++process) {
    if (contains(processes_, process)) parts.push_back(start(load(process, module, flags, body), arguments));
  }
  std::vector<Arrays> results(arguments.size());
  for (const Started& part : parts) part.collect(results);
  return results;
}

Module module_of(int devices, const std::string& lines, const std::string& name, const std::string& bodies) {
  return parse_hlo(
      fmt::format("HloModule {}, num_partitions={}\n{}\nENTRY e {{\n{}\n}}", name, devices, bodies, lines));
}

Module loop_of_uneven_trips(const std::string& groups) {
  const std::string bodies = R"(
        more { n = u32[] parameter(0)  x = f32[3] parameter(1)  k = u32[] constant(0)  r = compare(n, k), direction=GT }
        trip { n = u32[] parameter(0)  x = f32[3] parameter(1)  k = u32[] constant(1)  m = subtract(n, k)
               y = all-reduce(x), replica_groups=)" +
                             groups + "  r = tuple(m, y) }";
  return module_of(4, R"(x = f32[3] parameter(0)  id = partition-id()  two = u32[] constant(2)  n = and(id, two)
                           w = while(n, x), condition=more, body=trip  y = get-tuple-element(w), index=1)",
                   "m", bodies);
}

Module branches_that_part() {
  return module_of(2, R"(x = f32[3] parameter(0)  id = partition-id()  n = s32[] convert(id)
                                        y = conditional(n, x), branch_computations={first, second})",
                   "m",
                   R"(first { x = f32[3] parameter(0)  y = all-reduce(x) }
         second { x = f32[3] parameter(0)  y = all-reduce(x) })");
}

std::vector<Arrays> random_arguments(random::Random& random, const Module& module, int64_t devices) {
  std::vector<Arrays> arguments(devices);
  for (Arrays& own : arguments) {
    for (const Instruction* parameter : module.entry->parameters) own.push_back(random_array(random, parameter->shape));
  }
  return arguments;
}

std::string first_difference(const std::vector<Arrays>& actual, const std::vector<Arrays>& expected) {
  for (size_t device = 0; device < expected.size(); ++device) {
    for (size_t result = 0; result < expected[device].size(); ++result) {
      const int64_t position = compare(actual[device].at(result), expected[device][result]);
      if (position >= 0) return fmt::format("device {}, result {}, number {}", device, result, position);
    }
  }
  return {};
}

}  // namespace stretto::pretend
