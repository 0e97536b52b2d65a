#include "random/check.h"

#include <cmath>
#include <deque>

#include "base/error.h"
#include "compiler/pipeline.h"
#include "compiler/target_machine.h"
#include "ir/elements.h"
#include "random/guarded_buffer.h"
#include "random/variation.h"
#include "reference/interpreter.h"

namespace stretto::random {
namespace {

using Place = GuardedBuffer::Place;

std::string element_text(const Literal& literal, int64_t position) {
  return fmt::format("{} ({:#x})", element_value(literal, position), element_bits(literal, position));
}

std::string index_text(const Shape& shape, int64_t position) {
  const Dims dims = is_complex(shape.type) ? joined(shape.dims, {2}) : shape.dims;
  std::string text;
  for (int64_t stride : row_major_strides(dims)) {
    text += fmt::format("{}{}", text.empty() ? "" : ",", position / stride);
    position %= stride;
  }
  return "[" + text + "]";
}

// Types narrower than a byte must have their spare bits clear.
bool is_same(const Literal& expected, const Literal& actual, int64_t position) {
  const int width = byte_width(part_type(expected.shape().type));
  return std::memcmp(expected.data() + position * width, actual.data() + position * width, width) == 0 ||
         (std::isnan(element_value(expected, position)) && std::isnan(element_value(actual, position)));
}

std::string fault_of_run(const Executable& executable, const Program& program, const std::vector<Literal>& expected,
                         Place place) {
  const Dims& donations = program.module.donated_parameters;
  std::deque<GuardedBuffer> buffers;
  std::vector<void*> arguments;
  std::vector<void*> results;
  for (const Literal& argument : program.arguments) {
    arguments.push_back(buffers.emplace_back(argument.shape(), place).data());
    std::memcpy(arguments.back(), argument.data(), argument.shape().bytes());
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const bool is_donated = !donations.empty() && donations[i] >= 0;
    results.push_back(is_donated ? arguments[donations[i]] : buffers.emplace_back(expected[i].shape(), place).data());
  }
  executable.run(arguments, results, {});

  for (const GuardedBuffer& buffer : buffers) {
    if (!buffer.guards_are_intact()) return "it wrote outside an array";
  }
  for (int64_t i = 0; i < std::ssize(arguments); ++i) {
    const Literal& argument = program.arguments[i];
    const bool is_changed = std::memcmp(arguments[i], argument.data(), argument.shape().bytes()) != 0;
    if (is_changed && !contains(donations, i)) return fmt::format("it changed argument {}", i);
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string wrong = difference(expected[i], Literal(expected[i].shape(), results[i]));
    if (!wrong.empty()) return fmt::format("result {}: {}", i, wrong);
  }
  return "";
}

}  // namespace

std::string difference(const Literal& expected, const Literal& actual) {
  if (expected == actual) return "";
  const Shape& shape = expected.shape();
  Dims wrong;
  for (int64_t position = 0, count = part_count(shape); position < count; ++position) {
    if (!is_same(expected, actual, position)) wrong.push_back(position);
  }
  if (wrong.empty()) return "";
  return fmt::format("{} differs in {} places, from {} to {}; the first should be {} but is {}", to_string(shape),
                     wrong.size(), index_text(shape, wrong.front()), index_text(shape, wrong.back()),
                     element_text(expected, wrong.front()), element_text(actual, wrong.front()));
}

std::vector<Literal> expected_results(const Program& program, Subnormals subnormals) {
  const FloatModeScope mode(subnormals);
  return interpret(*program.module.entry, program.arguments);
}

std::string fault_of_runs(const Executable& executable, const Program& program, const std::vector<Literal>& expected) {
  // Later runs also meet whatever earlier ones left in temporary memory.
  for (Place place : {Place::kUnaligned, Place::kAtEnd, Place::kAtStart}) {
    const std::string fault = fault_of_run(executable, program, expected, place);
    if (!fault.empty()) return place == Place::kUnaligned ? fault : "in a later run, " + fault;
  }
  return "";
}

Flags flags_for(const Program& program) {
  Flags flags = flags_from_environment();
  flags.subnormals = "keep";
  flags.threads = program.threads;
  if (program.variation) vary_flags(flags, *program.variation);
  return flags;
}

std::unique_ptr<Executable> compile_varied(Module module, const Flags& flags, std::optional<uint64_t> variation) {
  if (!variation || flags.interprets()) return compile(std::move(module), flags);
  RandomTuner tuner(*variation);
  return compile_for(target_machine(flags), std::move(module), flags, {}, &tuner);
}

ByDevice settle_subnormals(Flags& flags, const std::function<ByDevice(Subnormals)>& oracle) {
  ByDevice expected = oracle(Subnormals::kKeep);
  if (flags.flushes_subnormals() && oracle(Subnormals::kFlush) != expected) flags.subnormals = "keep";
  return expected;
}

std::string fault_of(const Program& program) {
  try {
    Flags flags = flags_for(program);
    if (program.mesh) return fault_on_devices(program, flags);
    const ByDevice expected =
        settle_subnormals(flags, [&](Subnormals mode) { return ByDevice{expected_results(program, mode)}; });
    return fault_of_runs(*compile_varied(program.module.clone(), flags, program.variation), program, expected[0]);
  } catch (const std::exception& error) {
    return fmt::format("error: {}", error.what());
  }
}

}  // namespace stretto::random
