#include "cuda/codegen/launch_list.h"

#include "cuda/codegen/scalar_function.h"

namespace stretto::cuda {

Lines Lines::along(int64_t dim, int array, const Shape& shape, const Strides& strides) {
  Lines lines{.array = array, .type = shape.type, .start = strides.offset, .step = strides.strides[dim]};
  for (int64_t other : other_dims(shape.rank(), {dim})) {
    const int64_t extent = shape.dims[other], stride = strides.strides[other];
    if (extent == 1) continue;
    if (lines.extents.empty() || lines.strides.back() != extent * stride) {
      lines.extents.push_back(1);
      lines.strides.emplace_back();
    }
    lines.extents.back() *= extent;
    lines.strides.back() = stride;
  }
  return lines;
}

Value* Lines::address(GpuEmitter& e, Value* line, Value* position, int part) const {
  Value* offset = e.times_plus(position, step, e.offset_of(line, extents, strides));
  return e.CreateGEP(stored_type(e, type), e.arrays()[array],
                     e.times_plus(offset, parts(), e.int64(start * parts() + part)));
}

Value* Lines::load(GpuEmitter& e, Value* line, Value* position, int part) const {
  return e.CreateLoad(stored_type(e, type), address(e, line, position, part));
}

void Lines::store(GpuEmitter& e, Value* line, Value* position, Value* value, int part) const {
  e.CreateStore(value, address(e, line, position, part));
}

Value* Lines::load_index(GpuEmitter& e, Value* line, Value* position) const {
  return e.CreateZExt(load(e, line, position), e.getInt64Ty());
}

void Lines::store_index(GpuEmitter& e, Value* line, Value* position, Value* index) const {
  store(e, line, position, e.CreateTrunc(index, stored_type(e, type)));
}

LaunchList::LaunchList(FusionPlan& plan, size_t fusion_arrays, std::vector<ArrayReference> arrays,
                       std::string signature)
    : plan_(plan), fusion_arrays_(fusion_arrays), arrays_(std::move(arrays)), signature_(std::move(signature)) {}

LaunchList::LaunchList(FusionPlan& plan, size_t fusion_arrays) : LaunchList(plan, fusion_arrays, {}, {}) {
  for (int array = 0; array < fusion_arrays; ++array) arrays_.push_back({array});
}

void LaunchList::note(std::string_view kind, const Dims& choices) {
  (signature_ += ' ') += kind;
  for (int64_t choice : choices) signature_ += ' ' + std::to_string(choice);
}

Lines LaunchList::add_temporary(ElementType type, int64_t lines, int64_t length) {
  arrays_.push_back({static_cast<int>(fusion_arrays_ + plan_.temporary_bytes.size())});
  plan_.temporary_bytes.push_back(lines * length * byte_width(type));
  return {static_cast<int>(arrays_.size()) - 1, type, {lines}, {length}};
}

void LaunchList::add(int64_t blocks, int64_t threads, std::function<void(GpuEmitter&)> emit) {
  note("launch", {threads});
  plan_.launches.push_back(
      {.code = {signature_, static_cast<int>(arrays_.size()), static_cast<int>(threads), std::move(emit)},
       .grid = {blocks, 1, 1},
       .arrays = arrays_});
}

void LaunchList::add_for_each(int64_t lines, int64_t length, std::function<void(GpuEmitter&, Value*, Value*)> body) {
  constexpr int64_t kBlockThreads = 256;
  const int64_t threads = std::min(kBlockThreads, round_up(lines * length, kWarpThreads));
  add(ceil_div(lines * length, threads), threads, [=, body = std::move(body)](GpuEmitter& e) {
    e.for_each_thread(lines * length, [&](Value* number) {
      const std::vector<Value*> place = e.unflatten(number, {lines, length});
      body(e, place[0], place[1]);
    });
  });
}

void repeat(GpuEmitter& e, const std::function<Value*()>& body) {
  llvm::BasicBlock* head = e.new_block();
  e.CreateBr(head);
  e.SetInsertPoint(head);
  Value* again = body();
  llvm::BasicBlock* after = e.new_block();
  e.CreateCondBr(again, head, after);
  e.SetInsertPoint(after);
}

}  // namespace stretto::cuda
