// PTX, decoded. A register holds 64 bits for each lane, and literals and special registers are registers too.
#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "cuda/emulator/emulator.h"

namespace stretto::ptx {

constexpr int kLanes = 32;
using Mask = uint32_t;
using Register = std::array<uint64_t, kLanes>;

// Where the other state spaces lie among generic addresses.
constexpr uint64_t kSharedWindow = uint64_t{1} << 60, kLocalWindow = uint64_t{2} << 60,
                   kModuleWindow = uint64_t{3} << 60;
// Parameters below this address are the kernel's. Those of calls lie in the thread's local memory, from here on.
constexpr uint32_t kCallParameters = 1 << 16;
// Local memory starts with the variables of the functions, none of which calls itself. The kernel's follow.
constexpr uint32_t kKernelLocals = 1 << 10;
constexpr uint32_t kDynamicShared = 1 << 20;

// The first registers of every function.
enum FixedRegister {
  kDiscarded,
  kThread,
  kBlockSize = kThread + 3,
  kBlock = kBlockSize + 3,
  kGridSize = kBlock + 3,
  kLane = kGridSize + 3,
  kFixedRegisters
};

struct Type {
  char kind = 'b';  // b, u, s or f; p for a predicate, h for bf16, and t for tf32
  int bits = 0;
  int bytes() const { return bits / 8; }
};

struct Operand {
  std::vector<int> registers;  // several for {a, b} and p|q
  int64_t offset = 0;          // of an address
  bool negated = false;
  std::string_view name;  // of a label or function
};

struct Function;
struct Warp;

struct Instruction {
  enum class Flow : uint8_t { kPlain, kWholeWarp, kBarrier, kBranch, kCall, kReturn };

  std::string_view text;
  int line = 0;
  std::vector<std::string_view> words;  // of the opcode, as in ld, global, f32
  std::vector<Type> types;
  std::vector<Operand> operands;
  int guard = -1;
  bool guard_negated = false;

  Flow flow = Flow::kPlain;
  int target = -1;  // of a branch
  const Function* callee = nullptr;
  int members = -1;  // the register that holds the lanes that take part; all do if there is none
  std::function<void(Warp&, Mask)> run;

  bool has(std::string_view word) const;
  int reg(size_t operand) const { return operands.at(operand).registers.at(0); }
};

struct Function {
  Signature signature;
  std::optional<Signature::Parameter> result;
  bool is_kernel = false;
  int registers = kFixedRegisters;
  std::map<uint64_t, int> literals;  // their registers, by value
  uint32_t local_bytes = 0;
  int grain_bits = 4;  // no access to shared memory is smaller than this power of two
  std::vector<Instruction> code;
};

struct Program {
  std::string text;
  int architecture = 0;
  std::map<std::string, Function, std::less<>> functions;
  std::vector<std::byte> data;  // .global and .const
};

void parse(Program& program);

// Of the smallest access to shared memory that the instruction may make.
int shared_grain_bits(const Instruction& instruction);

// Each sets `run`, and returns false if the opcode is not one of its own.
bool decode_arithmetic(Instruction& instruction);
bool decode_conversion(Instruction& instruction);
bool decode_memory(Instruction& instruction);
bool decode_warp_operation(Instruction& instruction);

}  // namespace stretto::ptx
