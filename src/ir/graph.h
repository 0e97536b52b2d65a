// The program as a tree of computations, each a list of instructions in which operands come first.
//
// The graph is flat: there are no calls, no tuple instructions and no captured values. An operation with other than
// one result has a tuple shape, and only get-tuple-element reads it. Bodies take and give arrays:
//
//   while(state...)              bodies: condition(state...), body(state...)
//   conditional(s32 index, x...) bodies: the branches, each of (x...); an index out of range picks the last
//   reduce(x..., init...), reduce-window likewise, scatter(x..., indices, updates...), cumulative(x)
//                                body: (accumulated..., new...), all scalars
//   select-and-scatter(x, source, init)  bodies: select, scatter
//   sort(x...)                   body: (x0 left, x0 right, x1 left, ...), is the left one less?
//   fusion(x...)                 body: (x...)
//   manual(x...)                 body: (the part of each x that one device sees...)
//
// A body on scalars holds only parameters, constants and element-wise operations. bitcast-convert keeps the width.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/attributes.h"
#include "ir/opcode.h"

namespace stretto {

// Where an instruction came from in the user's program.
struct Origin {
  std::string op_name;  // JAX's name stack, as in jit(f)/sin
  std::string file;
  int line = 0;
};

class Computation;

struct Instruction {
  Opcode opcode = Opcode::kParameter;
  Shape shape;
  std::vector<Instruction*> operands;
  Attributes attributes;
  std::vector<std::unique_ptr<Computation>> bodies;
  std::string name;  // may be empty or repeated; the printer makes names unique
  std::shared_ptr<const Origin> origin;
  int id = -1;  // the position in its computation, for indexing side tables

  template <typename T>
  const T& get() const {
    return std::get<T>(attributes);
  }
  int64_t position() const { return get<Position>().value; }
  const Dims& dimensions() const { return get<Dimensions>().dims; }
  const Literal& literal() const { return get<Literal>(); }
  Computation& body(int index = 0) const { return *bodies[index]; }
  bool is(Opcode other) const { return opcode == other; }

  // Whether it must run even if nothing reads its results, and in its order among others of which that is true.
  bool has_side_effect() const;
  // Whether it is, or holds, a collective or partition-id, so that its operands alone do not give its results.
  bool depends_on_devices() const;
  // A copy, bodies included, that reads other operands and is in no computation yet.
  Instruction with_operands(std::vector<Instruction*> others) const;
};

// For messages: `sine (jit(f)/sin at model.py:12)`.
std::string describe(const Instruction& instruction);

class Computation {
 public:
  std::string name;
  std::vector<Instruction*> parameters;  // by position
  std::vector<Instruction*> results;

  const std::vector<std::unique_ptr<Instruction>>& instructions() const { return instructions_; }
  int size() const { return static_cast<int>(instructions_.size()); }

  // Appends an instruction without checking it. A parameter is entered in `parameters` at its position.
  Instruction* add(Instruction instruction);
  Instruction* add_parameter(Shape shape);

  // Visits the instructions in order, each with its operands already replaced. `replace` may append new ones, which
  // land before the visited one, and returns what stands for it from then on, or null to keep it.
  // The replaced stay in the list until `remove_dead`. Returns whether anything was replaced.
  bool rewrite(const std::function<Instruction*(Instruction&)>& replace);
  // Drops what no result or side effect needs, apart from parameters.
  void remove_dead();
  // Drops the parameters, which nothing may read, for which `keep` is false, and renumbers the others.
  void keep_parameters(const std::vector<bool>& keep);
  // `order` holds each instruction once, after its operands.
  void reorder(const std::vector<Instruction*>& order);

  // Appends a copy of `callee` that reads `arguments`, and returns its results.
  std::vector<Instruction*> inline_copy(const Computation& callee, const std::vector<Instruction*>& arguments);
  std::unique_ptr<Computation> clone() const;

  // By id: the instructions that read each one, in order and each once.
  std::vector<std::vector<Instruction*>> users() const;

 private:
  void keep_instructions(const std::vector<bool>& keep);

  std::vector<std::unique_ptr<Instruction>> instructions_;
};

// Calls `visit` on the bodies of loops, conditionals and manuals, innermost first, and then on `computation`.
void for_each_sequence(Computation& computation, const std::function<void(Computation&)>& visit);

struct Module {
  std::string name;
  std::unique_ptr<Computation> entry;
  // Empty, or for each result the donated parameter whose memory it takes over, or -1.
  Dims donated_parameters;
  Distribution distribution;

  Module clone() const { return {name, entry->clone(), donated_parameters, distribution}; }
};

}  // namespace stretto
