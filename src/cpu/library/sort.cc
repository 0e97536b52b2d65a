#include "cpu/library/sort.h"

#include <cstring>

#include "cpu/library/batch.h"
#include "cpu/library/kernels/copy_tile.h"
#include "cpu/library/key_sort.h"
#include "reference/interpreter.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kChunkElements = 1024;
constexpr int64_t kLaneRows = 16;
constexpr int64_t kLeastPieceElements = 8192;

int64_t sorted_dim(const Instruction& instruction) {
  return instruction.is(Opcode::kSort) ? instruction.position() : instruction.operands[0]->shape.rank() - 1;
}

std::optional<std::vector<SortKey>> keys_of(const Instruction& instruction) {
  if (instruction.is(Opcode::kSort)) return sort_keys(instruction.body());
  return std::vector{SortKey{.descending = instruction.get<TopK>().largest}};
}

// Takes rows a chunk at a time. Arrays in which those are not dense go through scratch memory.
class SortRoutine final : public Routine {
 public:
  SortRoutine(const Instruction& instruction, const std::vector<View>& views, const Machine& machine)
      : copy_tile_(STRETTO_FOR_ISA(machine.isa, copy_tile)), is_top_k_(instruction.is(Opcode::kTopK)) {
    const int64_t dim = sorted_dim(instruction);
    batch_ = Batch(views, other_dims(std::ssize(views[0].dims), {dim}));
    const Batch::Axis rows = batch_.take_densest(0);
    rows_ = rows.size;
    for (size_t i = 0; i < views.size(); ++i) {
      arrays_.push_back({byte_width(views[i].type), views[i].dims[dim], step_of(views[i], dim), rows.steps[i]});
      if (i < instruction.operands.size()) types_.push_back(views[i].type);
    }
    length_ = arrays_[0].length;
    if (const auto keys = keys_of(instruction))
      by_keys_.emplace(*keys, types_, length_, arrays_.back().length, machine.isa);
    if (!is_top_k_) comparator_ = instruction.body().clone();
    plan(machine);
  }

  int64_t scratch_bytes() const override { return split_.workers() * worker_bytes_; }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    split_.run(pool, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t chunk = begin; chunk < end; ++chunk)
        sort_chunk(arrays, chunk, scratch + worker * worker_bytes_, pool);
    });
  }

 private:
  struct Array {
    int64_t element_bytes = 0;
    int64_t length = 0;
    int64_t element_step = 0;
    int64_t row_step = 0;
    int64_t staging_offset = -1;

    bool has_dense_rows() const { return length == 1 || element_step == element_bytes; }
  };

  void plan(const Machine& machine) {
    const bool reads_across_rows = !arrays_[0].has_dense_rows() && length_ <= kLeastPieceElements;
    chunk_rows_ =
        length_ <= kMostLaneWords || reads_across_rows ? round_up(ceil_div(kChunkElements, length_), kLaneRows) : 1;
    chunk_rows_ = std::min(chunk_rows_, rows_);
    chunks_ = ceil_div(rows_, chunk_rows_);
    const bool filters = arrays_.back().length * kLeastFilterRatio <= length_;
    if (by_keys_ && !filters && chunk_rows_ == 1 && batch_.count() * chunks_ < machine.threads) {
      pieces_ = static_cast<int>(
          std::clamp<int64_t>(length_ / kLeastPieceElements, 1, std::min(machine.threads, kMostPieces)));
      if (pieces_ < batch_.count() * chunks_) pieces_ = 1;
    }
    const double element_nanoseconds = !by_keys_ ? 500 : filters ? 0.3 : 3;
    split_ = Split(batch_.count() * chunks_, element_nanoseconds * static_cast<double>(chunk_rows_ * length_),
                   pieces_ > 1 ? 1 : machine.threads);

    ScratchLayout layout;
    layout.add(std::ssize(arrays_) * sizeof(std::byte*));
    counts_offset_ = layout.add(pieces_ > 1 ? pieces_ * kMostDigits * sizeof(uint32_t) : 0);
    words_offset_ = layout.add(by_keys_ ? by_keys_->scratch_bytes(chunk_rows_) : 0);
    for (Array& array : arrays_) {
      const int64_t row_bytes = array.length * array.element_bytes;
      if (array.has_dense_rows() && (chunk_rows_ == 1 || array.row_step == row_bytes)) continue;
      array.staging_offset = layout.add(chunk_rows_ * row_bytes);
    }
    worker_bytes_ = layout.bytes();
  }

  void stage(const Array& array, std::byte* strided, std::byte* dense, int64_t rows, bool inwards) const {
    const int64_t row_bytes = array.length * array.element_bytes;
    if (inwards) {
      return copy_tile_(strided, dense, array.element_bytes, {rows, array.row_step, row_bytes},
                        {array.length, array.element_step, array.element_bytes});
    }
    const CopyAxis down = {rows, row_bytes, array.row_step};
    const CopyAxis along = {array.length, array.element_bytes, array.element_step};
    const bool is_row_major = array.element_step < array.row_step;
    copy_tile_(dense, strided, array.element_bytes, is_row_major ? down : along, is_row_major ? along : down);
  }

  void sort_chunk(void* const* arrays, int64_t number, std::byte* scratch, ThreadPool& pool) const {
    const int64_t first_row = number % chunks_ * chunk_rows_;
    const int64_t rows = std::min(chunk_rows_, rows_ - first_row);
    const auto place = [&](int i) {
      return batch_.address(arrays, i, number / chunks_) + first_row * arrays_[i].row_step;
    };
    const int operands = static_cast<int>(types_.size());
    auto** const dense = reinterpret_cast<std::byte**>(scratch);
    for (int i = 0; i < std::ssize(arrays_); ++i) {
      const bool is_staged = arrays_[i].staging_offset >= 0;
      dense[i] = is_staged ? scratch + arrays_[i].staging_offset : place(i);
      if (is_staged && i < operands) stage(arrays_[i], place(i), dense[i], rows, true);
    }
    const SortChunk chunk = {rows, dense, dense + operands, is_top_k_ ? reinterpret_cast<int32_t*>(dense[2]) : nullptr,
                             scratch + words_offset_};
    const Team team = {&pool, pieces_, reinterpret_cast<uint32_t*>(scratch + counts_offset_)};
    if (!by_keys_ || !by_keys_->sort(chunk, team)) sort_by_comparator(chunk);
    for (int i = operands; i < std::ssize(arrays_); ++i) {
      if (arrays_[i].staging_offset >= 0) stage(arrays_[i], place(i), dense[i], rows, false);
    }
  }

  // With a comparator that is no order, the result depends on the algorithm, and the interpreter's defines it.
  void sort_by_comparator(const SortChunk& chunk) const {
    std::vector<Literal> operands;
    std::vector<Shape> shapes;
    for (size_t i = 0; i < types_.size(); ++i) {
      shapes.push_back({types_[i], {chunk.rows, length_}});
      operands.emplace_back(shapes.back(), chunk.operands[i]);
    }
    Instruction sort = {.opcode = Opcode::kSort, .shape = Shape::of_results(shapes), .attributes = Position{1}};
    sort.bodies.push_back(comparator_->clone());
    const std::vector<Literal> results = interpret_instruction(sort, std::move(operands));
    for (size_t i = 0; i < results.size(); ++i) std::memcpy(chunk.results[i], results[i].data(), shapes[i].bytes());
  }

  CopyTile copy_tile_;
  bool is_top_k_;
  std::vector<ElementType> types_;  // of the operands
  std::vector<Array> arrays_;
  Batch batch_;
  int64_t rows_ = 0, length_ = 0;
  std::optional<KeySort> by_keys_;
  std::unique_ptr<Computation> comparator_;

  int64_t chunk_rows_ = 1, chunks_ = 1;
  int pieces_ = 1;
  Split split_;
  int64_t counts_offset_ = 0, words_offset_ = 0, worker_bytes_ = 0;
};

}  // namespace

bool has_sort(const Instruction& instruction) {
  const Shape& shape = instruction.operands[0]->shape;
  return shape.dims[sorted_dim(instruction)] <= INT32_MAX && (instruction.is(Opcode::kSort) || !is_complex(shape.type));
}

std::unique_ptr<Routine> make_sort(const Instruction& instruction, const std::vector<View>& arrays,
                                   const Machine& machine) {
  return std::make_unique<SortRoutine>(instruction, arrays, machine);
}

}  // namespace stretto::cpu
