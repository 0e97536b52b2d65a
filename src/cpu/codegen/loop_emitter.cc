#include "cpu/codegen/loop_emitter.h"

#include <map>

#include "cpu/codegen/nest_emitter.h"

namespace stretto::cpu {
namespace {

using llvm::Value;

constexpr int64_t kVariableBytes = 256;
// More state than this would only be spilt from the registers. A scalar takes a whole one.
constexpr int64_t kStateVariableBytes = 16 << 10, kRegisterBytes = 32;
constexpr int64_t kStepsBetweenFences = 32;

class LoopEmitter {
 public:
  LoopEmitter(Emitter& emitter, const Functions& functions) : e_(emitter), functions_(functions) {}

  llvm::Function* run(const std::string& name, const LoopStep& loop) {
    llvm::Type* pointer = e_.getPtrTy();
    function_ = e_.begin_function(name, e_.getInt8Ty(), {pointer, pointer, pointer});
    std::vector<Value*> homes;
    std::vector<Value*> state;
    int64_t spare_bytes = kStateVariableBytes;
    for (const Location& location : loop.state) {
      homes.push_back(table_entry(0, std::ssize(homes)));
      const bool is_small = location.bytes <= kVariableBytes;
      if (is_small) spare_bytes -= std::max(location.bytes, kRegisterBytes);
      state.push_back(is_small && spare_bytes >= 0 ? variable(location.bytes) : homes.back());
      if (state.back() != homes.back()) copy(homes.back(), state.back(), location.bytes);
    }
    reloads_addresses_ = spare_bytes < 0;
    emit_loop(loop, state, table_entry(0, std::ssize(homes)));
    for (size_t i = 0; i < state.size(); ++i) {
      if (loop.changes[i] && state[i] != homes[i]) copy(state[i], homes[i], loop.state[i].bytes);
    }
    e_.CreateRet(e_.getInt8(0));
    return function_;
  }

 private:
  struct Frame {
    std::vector<Value*> slots;
    std::map<std::pair<int64_t, int64_t>, Value*> variables;  // by the place in the arena that they stand for
  };

  Value* table_entry(int argument, int64_t index) {
    return e_.CreateLoad(e_.getPtrTy(), e_.CreateConstGEP1_64(e_.getPtrTy(), function_->getArg(argument), index));
  }
  Value* offset(Value* pointer, int64_t bytes) { return e_.CreateConstGEP1_64(e_.getInt8Ty(), pointer, bytes); }
  Value* variable(int64_t bytes) { return e_.stack_slot(llvm::ArrayType::get(e_.getInt8Ty(), bytes)); }

  // LLVM compares each access to memory with every other since the last fence. These become no instruction.
  void count_step() {
    if (++steps_ % kStepsBetweenFences == 0)
      e_.CreateFence(llvm::AtomicOrdering::AcquireRelease, llvm::SyncScope::SingleThread);
  }

  void copy(Value* from, Value* to, int64_t bytes) {
    e_.CreateMemCpy(to, llvm::Align(1), from, llvm::Align(1), bytes);
    count_step();
  }

  Value* address(Frame& frame, const Location& location) {
    if (location.slot != kArenaSlot || location.bytes > kVariableBytes) {
      Value* base = frame.slots[location.slot];
      const auto* entry = llvm::dyn_cast<llvm::LoadInst>(base);
      return offset(entry != nullptr && reloads_addresses_ ? e_.Insert(entry->clone()) : base, location.offset);
    }
    Value*& known = frame.variables[{location.offset, location.bytes}];
    if (known == nullptr) known = variable(location.bytes);
    return known;
  }

  std::vector<Value*> addresses(Frame& frame, const std::vector<Location>& locations) {
    std::vector<Value*> list;
    for (const Location& location : locations) list.push_back(address(frame, location));
    return list;
  }

  // Sequences must be emitted in the order in which their constants were gathered.
  void emit_sequence(const Sequence& sequence, Value* arena, const std::vector<Value*>& parameters,
                     const std::vector<Value*>& results) {
    Frame frame{joined({arena}, parameters)};
    frame.slots.resize(sequence.first_constant_slot());
    for (size_t i = 0; i < results.size(); ++i) frame.slots[sequence.result_slots[i]] = results[i];
    for (size_t i = 0; i < sequence.constants.size(); ++i) frame.slots.push_back(table_entry(1, next_constant_++));
    for (const Step& step : sequence.steps) {
      if (const auto* move = std::get_if<Copy>(&step)) {
        copy(address(frame, move->from), address(frame, move->to), move->from.bytes);
      } else if (const auto* branch = std::get_if<BranchStep>(&step)) {
        emit_branch(*branch, frame);
      } else {
        emit_launch(*std::get<std::unique_ptr<Launch>>(step), frame);
      }
    }
  }

  void emit_launch(const Launch& launch, Frame& frame) {
    if (const auto* inner = dynamic_cast<const CompiledLoop*>(&launch)) {
      return emit_loop(inner->loop, addresses(frame, inner->loop.state), address(frame, inner->loop.arena));
    }
    const Stage& stage = static_cast<const TiledLaunch&>(launch).stages[0];
    std::vector<Value*> arrays;
    for (const Argument& argument : stage.arguments)
      arrays.push_back(offset(address(frame, argument.location), argument.first_byte));
    const Function& function = functions_.all()[stage.function];
    emit_nest(e_, *function.nest, function.plan, std::move(arrays), nullptr);
    count_step();
  }

  void emit_branch(const BranchStep& step, Frame& frame) {
    llvm::BasicBlock* after = e_.new_block();
    llvm::BasicBlock* last = e_.new_block();
    const std::vector<Value*> arguments = addresses(frame, step.arguments);
    const std::vector<Value*> results = addresses(frame, step.results);
    Value* arena = address(frame, step.arena);
    llvm::SwitchInst* choice = e_.CreateSwitch(e_.CreateLoad(e_.getInt32Ty(), address(frame, step.index)), last);
    for (size_t i = 0; i < step.branches.size(); ++i) {
      e_.SetInsertPoint(i + 1 < step.branches.size() ? e_.new_block() : last);
      if (e_.GetInsertBlock() != last) choice->addCase(e_.getInt32(i), e_.GetInsertBlock());
      emit_sequence(*step.branches[i], arena, arguments, results);
      e_.CreateBr(after);
    }
    e_.SetInsertPoint(after);
  }

  void emit_loop(const LoopStep& loop, const std::vector<Value*>& state, Value* arena) {
    const auto emit_body = [&] {
      llvm::LoadInst* cancelled = e_.CreateLoad(e_.getInt8Ty(), function_->getArg(2));
      cancelled->setVolatile(true);
      e_.branch(e_.CreateIsNull(cancelled), {}, [&] {
        e_.CreateRet(e_.getInt8(1));
        e_.SetInsertPoint(e_.new_block());
      });
      emit_sequence(*loop.body, arena, state, {});
    };
    if (loop.trip_count)
      return e_.loop(e_.int64(0), e_.CreateFreeze(e_.int64(*loop.trip_count)), 1, [&](Value*) { emit_body(); }, true);
    llvm::BasicBlock* head = e_.new_block();
    e_.CreateBr(head);
    e_.SetInsertPoint(head);
    Value* verdict = variable(1);
    emit_sequence(*loop.condition, arena, state, {verdict});
    llvm::BasicBlock* body = e_.new_block();
    llvm::BasicBlock* after = e_.new_block();
    e_.CreateCondBr(e_.CreateIsNotNull(e_.CreateLoad(e_.getInt8Ty(), verdict)), body, after);
    e_.SetInsertPoint(body);
    emit_body();
    e_.CreateBr(head);
    e_.SetInsertPoint(after);
  }

  Emitter& e_;
  const Functions& functions_;
  llvm::Function* function_ = nullptr;
  int64_t next_constant_ = 0;
  int64_t steps_ = 0;
  bool reloads_addresses_ = false;  // LLVM would follow each of a great many through every block.
};

}  // namespace

llvm::Function* emit_loop_function(Emitter& emitter, const std::string& name, const CompiledLoop& loop,
                                   const Functions& functions) {
  return LoopEmitter(emitter, functions).run(name, loop.loop);
}

}  // namespace stretto::cpu
