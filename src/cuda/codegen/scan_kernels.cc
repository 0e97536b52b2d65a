// Cumulative operations. The promised order is serial within each segment of a line, so a block brings a tile of
// segments into shared memory, and one thread scans each. Where a line is longer than a tile, a first launch finds the
// segments' totals, and those are scanned in the same way.
#include "cuda/codegen/launch_list.h"
#include "cuda/codegen/routines.h"
#include "cuda/codegen/scalar_function.h"
#include "cuda/codegen/size_knob.h"
#include "kernel/emit/reduction_state.h"
#include "numerics/sum_order.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kMostThreads = 256, kInFlight = 8;
constexpr int64_t kTileBytes = 32 << 10;

struct Scan {
  const Computation* body = nullptr;
  Lines source, target;
  int64_t lines = 1, length = 1;
  int64_t tile_lines = 1, tile_segments = 1;  // the second is of each line
  std::optional<Lines> totals;                // if a tile has only part of a line
  bool finds_totals = false;                  // or else it adds them

  int64_t segment() const { return std::min(length, kCumulativeBlock); }
  // Odd, so that the threads that scan use all the banks.
  int64_t stride() const { return segment() | 1; }
  int64_t segments() const { return ceil_div(length, kCumulativeBlock); }
  bool is_strided() const { return std::abs(source.step) > 1 && lines > 1; }
  int64_t tile_elements() const { return tile_lines * tile_segments * segment(); }
  int64_t threads() const { return std::min(kMostThreads, round_up(tile_elements(), kWarpThreads)); }
  Dims tiles() const { return {ceil_div(lines, tile_lines), ceil_div(segments(), tile_segments)}; }
};

class ScanEmitter {
 public:
  ScanEmitter(GpuEmitter& emitter, const Scan& scan)
      : e_(emitter),
        scan_(scan),
        type_(stored_type(emitter, scan.source.type)),
        segments_(scan.tile_lines * scan.tile_segments),
        cells_(e_.shared_array(type_, segments_ * scan.stride())),
        earlier_(e_.shared_array(type_, segments_)),
        tile_(e_.unflatten(e_.block(), scan.tiles())) {}

  void run() {
    read_tile();
    e_.barrier();
    e_.when(e_.is_below(e_.thread(), segments_), [&] {
      Value* total = scan_cells(e_.CreateMul(e_.thread(), e_.int64(scan_.stride())));
      if (scan_.totals) exchange_total(total);
    });
    if (scan_.finds_totals) return;
    e_.barrier();
    if (!scan_.totals && scan_.segments() > 1) {
      e_.when(e_.is_below(e_.thread(), scan_.tile_lines), [&] { scan_totals_of_line(); });
      e_.barrier();
    }
    write_tile();
  }

 private:
  struct Place {
    Value *line, *position, *segment, *cell;  // the last two are in the tile
    Value* exists;
  };

  Value* combine(Value* left, Value* right) { return emit_body(e_, *scan_.body, {left, right}); }
  Value* cell(Value* number) { return e_.load_element(type_, cells_, number); }
  Value* plus(Value* index, int64_t more) { return e_.CreateAdd(index, e_.int64(more)); }

  // Neighbouring numbers are neighbours in memory.
  Place place_of(Value* number) {
    const int64_t span = scan_.tile_segments * scan_.segment();
    const bool strided = scan_.is_strided();
    const std::vector<Value*> own =
        e_.unflatten(number, strided ? Dims{span, scan_.tile_lines} : Dims{scan_.tile_lines, span});
    Value *own_line = own[strided ? 1 : 0], *own_position = own[strided ? 0 : 1];
    const std::vector<Value*> within = e_.unflatten(own_position, {scan_.tile_segments, scan_.segment()});
    Value* segment = e_.times_plus(own_line, scan_.tile_segments, within[0]);
    Value *line = e_.times_plus(tile_[0], scan_.tile_lines, own_line),
          *position = e_.times_plus(tile_[1], span, own_position);
    Value* has_line = e_.is_below(line, scan_.lines);
    return {line, position, segment, e_.times_plus(segment, scan_.stride(), within[1]),
            e_.CreateAnd(has_line, e_.is_below(position, scan_.length))};
  }

  // What does not exist is read as the tile's first element, and changes no result.
  void read_tile() {
    const int64_t threads = scan_.threads(), elements = scan_.tile_elements();
    const int64_t batch = std::min(kInFlight, ceil_div(elements, threads));
    const Place first = place_of(e_.int64(0));
    const auto read_batch = [&](Value* start) {
      std::vector<std::pair<Value*, Value*>> read;
      for (int64_t i = 0; i < batch; ++i) {
        Value* number = plus(start, i * threads);
        const Place place = place_of(e_.CreateSelect(e_.is_below(number, elements), number, start));
        Value* line = e_.CreateSelect(place.exists, place.line, first.line);
        read.emplace_back(scan_.source.load(e_, line, e_.CreateSelect(place.exists, place.position, first.position)),
                          place.cell);
      }
      for (const auto& [value, number] : read) e_.store_element(value, cells_, number);
    };
    e_.loop(e_.thread(), e_.int64(elements), batch * threads, read_batch, true);
  }

  Value* scan_cells(Value* first) {
    const Cells sum(e_, {cell(first)});
    const auto take = [&](Value* offset, int64_t count) {
      Value* start = e_.CreateAdd(first, offset);
      std::vector<Value*> terms;
      for (int64_t i = 0; i < count; ++i) terms.push_back(cell(plus(start, i)));
      for (int64_t i = 0; i < count; ++i) {
        sum.store({combine(sum.load()[0], terms[i])});
        if (!scan_.finds_totals) e_.store_element(sum.load()[0], cells_, plus(start, i));
      }
    };
    const int64_t left_over = (scan_.segment() - 1) % kInFlight;
    take(e_.int64(1), left_over);
    e_.loop(e_.int64(1 + left_over), e_.int64(scan_.segment()), kInFlight, [&](Value* at) { take(at, kInFlight); });
    return sum.load()[0];
  }

  // Entry i of the totals serves segment i + 1.
  void exchange_total(Value* total) {
    const std::vector<Value*> own = e_.unflatten(e_.thread(), {scan_.tile_lines, scan_.tile_segments});
    Value* line = e_.times_plus(tile_[0], scan_.tile_lines, own[0]);
    Value* entry = plus(e_.times_plus(tile_[1], scan_.tile_segments, own[1]), scan_.finds_totals ? 0 : -1);
    Value* has_line = e_.is_below(line, scan_.lines);
    e_.when(e_.CreateAnd(has_line, e_.is_below(entry, scan_.segments() - 1)), [&] {
      if (scan_.finds_totals) return scan_.totals->store(e_, line, entry, total);
      e_.store_element(scan_.totals->load(e_, line, entry), earlier_, e_.thread());
    });
  }

  void scan_totals_of_line() {
    Value* first = e_.CreateMul(e_.thread(), e_.int64(scan_.tile_segments));
    Value* sum = nullptr;
    for (int64_t i = 0; i + 1 < scan_.tile_segments; ++i) {
      Value* total = cell(e_.times_plus(first, scan_.stride(), e_.int64(i * scan_.stride() + scan_.segment() - 1)));
      sum = i == 0 ? total : combine(sum, total);
      e_.store_element(sum, earlier_, plus(first, i + 1));
    }
  }

  void write_tile() {
    const auto write = [&](Value* number) {
      const Place place = place_of(number);
      e_.when(place.exists, [&] {
        const Cells result(e_, {cell(place.cell)});
        if (scan_.segments() > 1) {
          e_.when(e_.CreateICmpUGE(place.position, e_.int64(kCumulativeBlock)), [&] {
            Value* earlier = e_.load_element(type_, earlier_, place.segment);
            result.store({combine(earlier, result.load()[0])});
          });
        }
        scan_.target.store(e_, place.line, place.position, result.load()[0]);
      });
    };
    e_.loop(e_.thread(), e_.int64(scan_.tile_elements()), scan_.threads(), write, true);
  }

  GpuEmitter& e_;
  const Scan& scan_;
  llvm::Type* const type_;
  const int64_t segments_;
  Value *const cells_, *const earlier_;  // the second has, for each segment, the total of those before it
  const std::vector<Value*> tile_;
};

// A tile has room for `room` whole segments.
void add_scan(LaunchList& launches, Scan scan, int64_t room) {
  const int64_t fitting = std::min(kMostThreads, room * (kCumulativeBlock + 1) / scan.stride());
  scan.tile_lines = std::min(scan.lines, scan.is_strided() ? fitting : std::max<int64_t>(fitting / scan.segments(), 1));
  scan.tile_segments = std::min(scan.segments(), fitting / scan.tile_lines);
  const auto launch = [&] {
    launches.add(product(scan.tiles()), scan.threads(), [scan](GpuEmitter& e) { ScanEmitter(e, scan).run(); });
  };
  if (scan.tile_segments < scan.segments()) {
    scan.totals = launches.add_temporary(scan.source.type, scan.lines, scan.segments() - 1);
    scan.finds_totals = true;
    launch();
    add_scan(launches, {scan.body, *scan.totals, *scan.totals, scan.lines, scan.segments() - 1}, room);
    scan.finds_totals = false;
  }
  launch();
}

}  // namespace

std::optional<FusionPlan> plan_cumulative(const RoutineArrays& arrays, const Target& target, const Knobs& knobs) {
  const Instruction& operation = arrays.operation;
  const Shape& shape = operation.shape;
  if (!tree_combiner(operation.body()) || is_complex(shape.type) || bit_width(shape.type) < 32) return std::nullopt;
  FusionPlan plan;
  if (shape.elements() == 0) return plan;
  const auto [dim, reverse] = operation.get<Cumulative>();
  const int64_t length = shape.dims[dim];
  Scan scan{&operation.body(), Lines::along(dim, 0, shape, arrays.strides[0]),
            Lines::along(dim, 1, shape, arrays.strides[1]), shape.elements() / length, length};
  for (Lines* lines : {&scan.source, &scan.target}) {
    if (reverse) lines->start += (length - 1) * std::exchange(lines->step, -lines->step);
  }

  // Smaller tiles spread a small array over the GPU, so long as they save no launch by being larger.
  const int64_t most = kTileBytes / kCumulativeBlock / byte_width(shape.type);
  int64_t usual = most;
  while (usual > 8 && shape.elements() < 2 * target.multiprocessors * usual * kCumulativeBlock &&
         (scan.segments() > most || scan.segments() <= usual / 2) && !scan.is_strided()) {
    usual /= 2;
  }
  const int64_t room = choose_size(knobs, "segments", usual, 2, most);
  LaunchList launches(plan, 2);
  launches.note("scan", {room});
  add_scan(launches, scan, room);
  return plan;
}

}  // namespace stretto::cuda
