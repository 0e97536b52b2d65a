#include "routines/trial.h"

#include <cmath>
#include <cstring>

#include "base/error.h"
#include "cpu/library/routine.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "reference/interpreter.h"
#include "reference/views.h"

namespace stretto::cpu {
namespace {

constexpr int kGarbage = 0x5a;
constexpr int64_t kMargin = 64;

// An array in garbage, with a margin of it on both sides.
struct Placed {
  Placed(const Shape& shape, const Dims& strides) : view{shape.dims, strides, kMargin} {
    int64_t extent = 2 * kMargin + 1;
    for (int64_t i = 0; i < shape.rank(); ++i) extent += (shape.dims[i] - 1) * strides[i];
    memory = Literal(Shape{shape.type, {extent}});
    std::memset(memory.data(), kGarbage, memory.shape().bytes());
  }
  void put(const Literal& value) { reference::copy_view(value, reference::View::dense(view.dims), memory, view); }

  reference::View view;
  Literal memory;
};

std::string difference(const Literal& got, const Literal& expected, bool nans_are_alike) {
  if (got == expected) return "";
  for (int64_t i = 0; i < part_count(got.shape()); ++i) {
    if (element_bits(got, i) == element_bits(expected, i)) continue;
    if (nans_are_alike && std::isnan(element_value(got, i)) && std::isnan(element_value(expected, i))) continue;
    return fmt::format("part {} is {}, not {}", i, element_value(got, i), element_value(expected, i));
  }
  return "";
}

std::string run_and_compare(const Instruction& instruction, const std::vector<Placed>& arrays, const Machine& machine) {
  std::vector<View> views;
  std::vector<Placed> copies;
  std::vector<void*> pointers;
  for (const Placed& array : arrays) {
    const ElementType type = array.memory.shape().type;
    views.push_back({type, array.view.dims, array.view.strides});
    copies.push_back(copies.size() < instruction.operands.size() ? array
                                                                 : Placed({type, array.view.dims}, array.view.strides));
    pointers.push_back(reference::element_at(copies.back().memory, kMargin));
  }
  const std::unique_ptr<Routine> routine = make_routine(instruction, views, machine);
  const Placed scratch({ElementType::kU8, {routine->scratch_bytes() + 1}}, {1});
  std::byte* const start = scratch.memory.data() + kMargin;
  routine->run(pointers.data(), start, ThreadPool::shared(machine.threads));
  const auto is_garbage = [](std::byte value) { return value == std::byte{kGarbage}; };
  if (!std::all_of(start + routine->scratch_bytes(), start + routine->scratch_bytes() + kMargin, is_garbage)) {
    return "scratch is overrun";
  }
  const bool computes =
      !instruction.is(Opcode::kSort) && !instruction.is(Opcode::kTopK) && !instruction.is(Opcode::kTranspose);
  for (size_t i = instruction.operands.size(); i < arrays.size(); ++i) {
    const std::string fault = difference(copies[i].memory, arrays[i].memory, computes);
    if (!fault.empty()) return fmt::format("in array {}, {}", i, fault);
  }
  return "";
}

}  // namespace

Dims Trial::permutation(int64_t count) {
  Dims order = count_to(count);
  for (int64_t i = 1; i < count; ++i) std::swap(order[i], order[between(0, i)]);
  return order;
}

Literal Trial::operand(const Shape& shape, Fill fill) {
  const Literal result(shape);
  const int64_t parts = is_complex(shape.type) ? 2 : 1;
  const uint64_t cluster = engine_();
  const uint64_t spread = (uint64_t{1} << between(0, 20)) - 1;
  for (int64_t i = 0; i < part_count(shape); ++i) {
    const double ordinary =
        static_cast<double>(static_cast<int64_t>(engine_())) * (is_inexact(shape.type) ? 0x1p-63 : 0x1p-55);
    if (fill == Fill::kAnyBits || fill == Fill::kClustered) {
      set_element_bits(result, i,
                       fill == Fill::kAnyBits || between(0, 300) == 0 ? engine_() : cluster ^ (engine_() & spread));
    } else if (fill == Fill::kFewValues || (fill == Fill::kRareSpecials && between(0, 200) == 0)) {
      set_element_value(result, i, among<double>({0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, -NAN}));
    } else if (fill == Fill::kDominant && i % parts == 0 &&
               i / parts % shape.dims.back() == i / parts / shape.dims.back() % shape.dims.back()) {
      set_element_value(result, i, between(0, 9 * shape.dims.back()) == 0 ? -1 : 2 * shape.dims.back() + ordinary);
    } else if (fill == Fill::kAscending || fill == Fill::kAlmostAscending) {
      set_element_value(result, i, fill == Fill::kAlmostAscending && i + 1 == part_count(shape) ? 0 : i);
    } else {
      set_element_value(result, i, fill == Fill::kNearOne ? 1 + ordinary / 64 : ordinary);
    }
  }
  return result;
}

// Layouts 0 and 1 are row-major, 2 is permuted, and 3 has gaps too.
Dims Trial::strides_for(const Dims& dims, int layout, bool may_broadcast) {
  if (layout < 2) return row_major_strides(dims);
  Dims strides(dims.size());
  int64_t extent = layout == 3 ? among({1, 1, 2}) : 1;
  for (int64_t dim : permutation(std::ssize(dims))) {
    strides[dim] = layout == 3 && may_broadcast && between(0, 9) == 0 ? 0 : extent;
    extent = extent * dims[dim] + (layout == 3 ? between(0, 1) : 0);
  }
  return strides;
}

std::string Trial::check(const std::string& text, Fill fill, Fill later_operands) {
  const Module module = parse_hlo(text);
  const Instruction* instruction = module.entry->results[0];
  if (instruction->is(Opcode::kGetTupleElement)) instruction = instruction->operands[0];
  if (!has_routine(*instruction)) return "there is no routine for\n" + text;

  const int layout = static_cast<int>(between(0, 3));
  std::vector<Placed> arrays;
  std::vector<Literal> operands;
  for (const Instruction* parameter : instruction->operands) {
    Placed& array = arrays.emplace_back(parameter->shape, strides_for(parameter->shape.dims, layout, true));
    array.put(operand(parameter->shape, operands.empty() ? fill : later_operands));
    operands.push_back(reference::materialized(array.memory, array.view));
  }
  for (const Literal& result : interpret_instruction(*instruction, operands)) {
    arrays.emplace_back(result.shape(), strides_for(result.shape().dims, layout, false)).put(result);
  }
  std::vector<Machine> machines = {detect_machine("", among({1, 1, 2, 7}))};
  if (machines[0].isa == Isa::kAvx512) machines.push_back(detect_machine("avx2", 3));
  const int64_t l2_bytes = among({32 << 10, 512 << 10});
  for (Machine& machine : machines) {
    machine.l2_bytes = l2_bytes;
    const std::string fault = run_and_compare(*instruction, arrays, machine);
    if (fault.empty()) continue;
    return fmt::format("{} with {} threads, layout {} and fill {}: {}\n{}", name_of(machine.isa), machine.threads,
                       layout, static_cast<int>(fill), fault, text);
  }
  return "";
}

}  // namespace stretto::cpu
