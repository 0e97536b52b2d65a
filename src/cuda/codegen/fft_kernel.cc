// Passes whose radices multiply to G fall into independent transforms of G elements, which are called columns here.
// With S sequences before the passes and a rest of R after them, column (p, q) of a line reads elements
// q + S (p + R i) and writes q + S (G p + i). A whole line is the case of S = R = 1.
#include "cuda/codegen/fft_kernel.h"

#include "numerics/fft_steps.h"

namespace stretto::cuda {
namespace {

constexpr int kMostThreads = 256;
constexpr int64_t kTileBytes = 32 << 10;
constexpr int64_t kUsualTileElements = 2048;
constexpr int64_t kRunBytes = 64;
// A gap after this many elements spreads a pass's strided stores over the banks of shared memory.
constexpr int kSkewShift = 4;

struct FftTile {
  std::vector<FftStep> steps;
  int64_t dim = 0;
  FftArray source, target;
  ElementType type = ElementType::kC64;
  int64_t sequences = 1, rest = 1, length = 1;  // S, R and G
  int64_t outer = 1, inner = 1;                 // the lines, by the dimensions before and after `dim`
  int64_t width = 1;                            // the columns of a block
  int threads = kMostThreads;

  int64_t columns() const { return outer * rest * sequences * inner; }
  int64_t pitch() const { return (length + (length >> kSkewShift)) | 1; }
  int64_t butterflies(const FftStep& step) const { return step.rest * step.sequences / (rest * sequences); }
};

class TileEmitter {
 public:
  TileEmitter(GpuEmitter& emitter, const FftTile& tile) : e_(emitter), tile_(tile) {}

  void emit() {
    for (step_ = 0; step_ < tile_.steps.size(); ++step_) {
      if (step_ > 0) e_.barrier();
      const int64_t count = tile_.butterflies(tile_.steps[step_]);
      const bool has_adjacent_elements = tile_.inner == 1 && tile_.sequences == 1 && (tile_.rest == 1 || is_last());
      const Dims extents = has_adjacent_elements ? Dims{tile_.width, count} : Dims{count, tile_.width};
      const auto visit = [&](Value* item) {
        const std::vector<Value*> digits = e_.unflatten(item, extents);
        take_column(digits[has_adjacent_elements ? 0 : 1],
                    [&] { emit_butterfly(digits[has_adjacent_elements ? 1 : 0]); });
      };
      e_.loop(e_.thread(), e_.int64(product(extents)), tile_.threads, visit, true);
    }
  }

 private:
  bool is_last() const { return step_ + 1 == tile_.steps.size(); }

  void take_column(Value* column, const std::function<void()>& body) {
    Value* number = e_.times_plus(e_.block(), tile_.width, column);
    e_.when(e_.is_below(number, tile_.columns()), [&] {
      const std::vector<Value*> digits = e_.unflatten(number, {tile_.outer, tile_.rest, tile_.sequences, tile_.inner});
      column_ = column;
      line_ = e_.times_plus(digits[0], tile_.inner, digits[3]);
      p_ = digits[1];
      q_ = digits[2];
      body();
    });
  }

  void emit_butterfly(Value* number) {
    const FftStep& step = tile_.steps[step_];
    const int64_t rest = step.rest / tile_.rest, sequences = step.sequences / tile_.sequences;
    const std::vector<Value*> digits = e_.unflatten(number, {rest, sequences});
    std::vector<Number> x(step.radix);
    for (int j = 0; j < step.radix; ++j) x[j] = read(e_.CreateAdd(number, e_.int64(j * rest * sequences)));
    std::vector<Number> y = x;
    if (step.radix > 1) transform(step, x.data(), y.data());
    Value* twiddle = e_.times_plus(digits[0], tile_.rest, e_.CreateAdd(p_, e_.int64(step.first_twiddle)));
    for (int k = 1; k < step.radix && step.rest > 1; ++k)
      y[k] = y[k] * table(e_.CreateAdd(twiddle, e_.int64((k - 1) * step.rest)));
    Value* first = e_.times_plus(digits[0], step.radix * sequences, digits[1]);
    for (int k = 0; k < step.radix; ++k) write(e_.CreateAdd(first, e_.int64(k * sequences)), y[k]);
  }

  static void transform(const FftStep& step, Number* x, Number* y) {
    const auto function = step.radix == 2   ? butterfly<2, Real, double>
                          : step.radix == 4 ? butterfly<4, Real, double>
                          : step.radix == 8 ? butterfly<8, Real, double>
                                            : butterfly<0, Real, double>;
    function(step.radix, step.roots.data(), x, y);
  }

  Number table(Value* index) { return load_number(e_, tile_.type, e_.arrays()[2], index); }
  Fetch table() {
    return [this](Value* index) { return table(index); };
  }

  Number read(Value* index) {
    if (step_ == 0) index = e_.times_plus(e_.times_plus(index, tile_.rest, p_), tile_.sequences, q_);
    const Fetch fetch = [&](Value* at) {
      return step_ == 0 ? load(at) : load_number(e_, tile_.type, e_.dynamic_shared(), shared_index(step_ - 1, at));
    };
    const auto& through = tile_.steps[step_].read;
    return through ? through(e_, table(), fetch, index) : fetch(index);
  }

  void write(Value* index, const Number& value) {
    if (is_last()) index = e_.times_plus(e_.times_plus(p_, tile_.length, index), tile_.sequences, q_);
    const Put put = [&](Value* at, const Number& number) {
      is_last() ? store(at, number) : store_number(number, e_.dynamic_shared(), shared_index(step_, at));
    };
    const auto& through = tile_.steps[step_].write;
    through ? through(e_, table(), put, index, value) : put(index, value);
  }

  // Of what that step writes. Steps take turns with two buffers.
  Value* shared_index(size_t step, Value* index) {
    Value* column = e_.CreateAdd(column_, e_.int64(static_cast<int64_t>(step % 2) * tile_.width));
    return e_.times_plus(column, tile_.pitch(), e_.CreateAdd(index, e_.CreateLShr(index, kSkewShift)));
  }

  Value* offset(const FftArray& array, Value* index, int part = 0) {
    const Dims others = other_dims(array.shape.rank(), {tile_.dim});
    const auto& [strides, first] = array.strides;
    const int64_t stride = strides[tile_.dim];
    Value* line = e_.offset_of(line_, pick(array.shape.dims, others), pick(strides, others));
    return e_.times_plus(index, array.is_paired ? 2 * stride : stride,
                         e_.CreateAdd(line, e_.int64(first + part * stride)));
  }

  Number load(Value* index) {
    const FftArray& array = tile_.source;
    const Number first = load_number(e_, array.shape.type, e_.arrays()[0], offset(array, index));
    if (!is_real(first)) return first;
    return {first.re, array.is_paired ? load_number(e_, array.shape.type, e_.arrays()[0], offset(array, index, 1)).re
                                      : first.re.constant(0)};
  }

  void store(Value* index, const Number& value) {
    const FftArray& array = tile_.target;
    store_number(is_complex(array.shape.type) ? value : Number{value.re}, e_.arrays()[1], offset(array, index));
    if (array.is_paired) store_number({value.im}, e_.arrays()[1], offset(array, index, 1));
  }

  GpuEmitter& e_;
  const FftTile& tile_;
  size_t step_ = 0;
  Value *column_ = nullptr, *line_ = nullptr, *p_ = nullptr, *q_ = nullptr;
};

}  // namespace

int64_t fft_tile_capacity(ElementType type) { return kTileBytes / byte_width(type); }

KernelLaunch fft_kernel(std::vector<FftStep> steps, bool takes_whole_lines, int64_t dim, const FftArray& source,
                        const FftArray& target, const Literal& table) {
  FftTile tile{std::move(steps), dim, source, target, table.shape().type};
  if (!takes_whole_lines) {
    tile.sequences = tile.steps.front().sequences;
    tile.rest = tile.steps.back().rest;
  }
  tile.length = tile.steps.front().length() / (tile.sequences * tile.rest);
  tile.outer = product(std::span(source.shape.dims).first(dim));
  tile.inner = product(std::span(source.shape.dims).subspan(dim + 1));
  const int64_t least_width = takes_whole_lines && tile.inner == 1 ? 1 : kRunBytes / byte_width(tile.type);
  const auto usual_width = static_cast<int64_t>(std::bit_floor<uint64_t>(kUsualTileElements / tile.length));
  tile.width = std::min(std::max(usual_width, least_width), tile.columns());
  int64_t butterflies = 1;
  for (const FftStep& step : tile.steps) butterflies = std::max(butterflies, tile.width * tile.butterflies(step));
  tile.threads = static_cast<int>(std::min<int64_t>(kMostThreads, round_up(butterflies, kWarpThreads)));

  const int64_t buffers = std::min<int64_t>(std::ssize(tile.steps) - 1, 2);
  return {.code = {.threads = tile.threads, .emit = [tile](GpuEmitter& e) { TileEmitter(e, tile).emit(); }},
          .grid = {ceil_div(tile.columns(), tile.width), 1, 1},
          .dynamic_shared_bytes = buffers * tile.width * tile.pitch() * byte_width(tile.type),
          .arrays = {{source.array}, {target.array}},
          .tables = {table}};
}

}  // namespace stretto::cuda
