#include "cuda/codegen/word_sort.h"

#include <bit>

#include "cuda/codegen/merge_path.h"
#include "cuda/codegen/size_knob.h"
#include "kernel/emit/reduction_state.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kMostTileBytes = 40 << 10;
// Tiles are sorted again while each keeps at most one in so many.
constexpr int64_t kLeastThinning = 4;

// Words, most significant first. Padding has every bit set, and so comes last.
using Item = std::vector<Value*>;

class Packing {
 public:
  explicit Packing(const WordSort& sort) {
    int used = 0;
    for (int bits : joined(sort.key_bits, {std::max<int>(std::bit_width<uint64_t>(sort.length - 1), 1)})) {
      if (used + bits > 64) {
        ++words_;
        used = 0;
      }
      for (Field& earlier : fields_) earlier.shift += earlier.word == words_ - 1 ? bits : 0;
      fields_.push_back({words_ - 1, 0, bits});
      used += bits;
    }
    word_bits_ = words_ == 1 && used <= 32 ? 32 : 64;
  }

  int words() const { return words_; }
  int word_bits() const { return word_bits_; }
  Item padding(GpuEmitter& e) const { return Item(words_, llvm::Constant::getAllOnesValue(e.getIntNTy(word_bits_))); }

  Item pack(GpuEmitter& e, const std::vector<Value*>& values) const {
    Item item(words_, e.getIntN(word_bits_, 0));
    for (size_t i = 0; i < fields_.size(); ++i) {
      Value*& word = item[fields_[i].word];
      word = e.CreateOr(e.CreateShl(e.CreateTrunc(values[i], word->getType()), fields_[i].shift), word);
    }
    return item;
  }

  WordSort::Element unpack(GpuEmitter& e, const Item& item) const {
    std::vector<Value*> values;
    for (const auto& [word, shift, bits] : fields_)
      values.push_back(
          e.CreateZExt(e.CreateAnd(e.CreateLShr(item[word], shift), ~0ULL >> (64 - bits)), e.getInt64Ty()));
    return {{values.begin(), values.end() - 1}, values.back()};
  }

 private:
  struct Field {
    int word, shift, bits;
  };
  std::vector<Field> fields_;
  int words_ = 1, word_bits_ = 64;
};

using Source = std::function<Item(GpuEmitter&, Value* line, Value* position)>;
using Sink = std::function<void(GpuEmitter&, Value* line, Value* position, const Item&)>;

// One launch. A line is `tiles` tiles, of which a block has one, or several if they are short.
struct Pass {
  Packing packing;
  int64_t lines = 1, length = 1;
  int64_t tile = 1, thread_items = 1, threads = 1;
  Source source;
  Sink sink;
  int64_t kept = 1;  // of each tile

  int64_t tiles() const { return ceil_div(length, tile); }
  int64_t tile_threads() const { return tile / thread_items; }
  int64_t block_tiles() const { return threads / tile_threads(); }
  int64_t blocks() const { return ceil_div(lines * tiles(), block_tiles()); }
};

class PassEmitter {
 public:
  PassEmitter(GpuEmitter& emitter, const Pass& pass) : e_(emitter), pass_(pass), padding_(pass.packing.padding(e_)) {
    const std::vector<Value*> thread = e_.unflatten(e_.thread(), {pass.block_tiles(), pass.tile_threads()});
    rank_ = thread[1];
    tile_slot_ = narrow(e_.CreateMul(thread[0], e_.int64(pass.tile)));
    Value* number = e_.times_plus(e_.block(), pass.block_tiles(), thread[0]);
    is_real_ = e_.is_below(number, pass.lines * pass.tiles());
    const std::vector<Value*> place =
        e_.unflatten(e_.CreateSelect(is_real_, number, e_.int64(0)), {pass.lines, pass.tiles()});
    line_ = place[0];
    tile_ = place[1];
    const int64_t slots = pass.threads * (pass.thread_items + (pass.thread_items > 1 ? 1 : 0));
    for (const Value* word : padding_) shared_.push_back(e_.shared_array(word->getType(), slots));
  }

  void sort_tiles() {
    std::vector<Item> items;
    for (int64_t i = 0; i < pass_.thread_items; ++i) {
      Value* position = e_.times_plus(tile_, pass_.tile, striped(i));
      Value* exists = e_.is_below(position, pass_.length);
      const Item item = pass_.source(e_, line_, e_.CreateSelect(exists, position, e_.int64(0)));
      items.push_back(select_state(e_, exists, item, padding_));
    }
    sort_in_registers(items);
    put(items);
    e_.loop(e_.int64(std::countr_zero<uint64_t>(pass_.thread_items)), e_.int64(std::countr_zero<uint64_t>(pass_.tile)),
            1, [&](Value* level) {
              Value* run = e_.CreateShl(e_.getInt32(1), narrow(level));
              Value* start = e_.CreateAnd(blocked(), e_.CreateNeg(e_.CreateShl(run, 1)));
              merge(start, run, run);
            });
    hand_on();
  }

  // Makes one tile of the merge of two runs. Two threads find the parts of the runs that it takes.
  void merge_runs(int64_t run) {
    Value* first = e_.CreateMul(tile_, e_.int64(pass_.tile));
    const RunPair pair(e_, first, run, pass_.length);
    Value *before = e_.CreateSub(first, pair.start), *right_start = e_.CreateAdd(pair.start, pair.left_count);
    Value* shares = e_.shared_array(e_.getInt64Ty(), 2);
    e_.when(e_.is_below(rank_, 2), [&] {
      const auto right_is_less = [&](Value* left, Value* right) {
        const Item left_item = pass_.source(e_, line_, e_.CreateAdd(pair.start, left));
        return less(pass_.source(e_, line_, e_.CreateAdd(right_start, right)), left_item);
      };
      Value* outputs = e_.times_plus(rank_, pass_.tile, before);
      e_.store_element(left_share(e_, outputs, pair.left_count, pair.right_count, right_is_less), shares, rank_);
    });
    e_.barrier();
    Value* lefts_before = e_.load_element(e_.getInt64Ty(), shares, e_.int64(0));
    Value* lefts = e_.CreateSub(e_.load_element(e_.getInt64Ty(), shares, e_.int64(1)), lefts_before);
    Value* left_origin = e_.CreateAdd(pair.start, lefts_before);
    Value* right_origin = e_.CreateSub(e_.CreateAdd(right_start, e_.CreateSub(before, lefts_before)), lefts);
    std::vector<Item> items;
    for (int64_t i = 0; i < pass_.thread_items; ++i) {
      Value* origin = e_.CreateSelect(e_.CreateICmpULT(striped(i), lefts), left_origin, right_origin);
      items.push_back(pass_.source(e_, line_, e_.CreateAdd(origin, striped(i))));
    }
    for (int64_t i = 0; i < pass_.thread_items; ++i) store(narrow(striped(i)), items[i]);
    e_.barrier();
    merge(e_.getInt32(0), narrow(lefts), narrow(e_.CreateSub(e_.int64(pass_.tile), lefts)));
    hand_on();
  }

 private:
  Value* narrow(Value* index) { return e_.CreateTrunc(index, e_.getInt32Ty()); }
  // Places in the tile. Threads take turns for memory, and have neighbouring items to merge.
  Value* striped(int64_t item) { return e_.CreateAdd(rank_, e_.int64(item * pass_.tile_threads())); }
  Value* blocked() { return narrow(e_.CreateMul(rank_, e_.int64(pass_.thread_items))); }

  // A gap after each thread's items spreads them over the banks.
  Value* slot_of(Value* place) {
    Value* slot = e_.CreateAdd(tile_slot_, place);
    return pass_.thread_items == 1 ? slot : e_.CreateAdd(slot, e_.CreateUDiv(slot, e_.getInt32(pass_.thread_items)));
  }
  Item load(Value* place) {
    Item item;
    for (Value* words : shared_) item.push_back(e_.load_element(padding_[0]->getType(), words, slot_of(place)));
    return item;
  }
  void store(Value* place, const Item& item) {
    for (size_t i = 0; i < item.size(); ++i) e_.store_element(item[i], shared_[i], slot_of(place));
  }
  void put(const std::vector<Item>& items) {
    for (size_t i = 0; i < items.size(); ++i) store(e_.CreateAdd(blocked(), e_.getInt32(i)), items[i]);
    e_.barrier();
  }

  Value* less(const Item& a, const Item& b) {
    Value* result = e_.CreateICmpULT(a.back(), b.back());
    for (size_t i = a.size() - 1; i-- > 0;) {
      Value* is_tied = e_.CreateICmpEQ(a[i], b[i]);
      result = e_.CreateSelect(is_tied, result, e_.CreateICmpULT(a[i], b[i]));
    }
    return result;
  }

  // Batcher's odd-even network.
  void sort_in_registers(std::vector<Item>& items) {
    for (size_t run = 1; run < items.size(); run *= 2) {
      for (size_t gap = run; gap > 0; gap /= 2) {
        for (size_t i = 0; i + gap < items.size(); ++i) {
          if ((i & gap) != gap % run || i / (2 * run) != (i + gap) / (2 * run)) continue;
          Value* swaps = less(items[i + gap], items[i]);
          const Item low = select_state(e_, swaps, items[i + gap], items[i]);
          items[i + gap] = select_state(e_, swaps, items[i], items[i + gap]);
          items[i] = low;
        }
      }
    }
  }

  // Replaces two neighbouring runs in shared memory by their merge.
  void merge(Value* start, Value* left_count, Value* right_count) {
    Value* middle = e_.CreateAdd(start, left_count);
    Value *end = e_.CreateAdd(middle, right_count), *outputs = e_.CreateSub(blocked(), start);
    Value* lefts = left_share(e_, outputs, left_count, right_count, [&](Value* left, Value* right) {
      const Item left_item = load(e_.CreateAdd(start, left));
      return less(load(e_.CreateAdd(middle, right)), left_item);
    });
    const auto head = [&](Value* place, Value* limit) {
      Value* exists = e_.CreateICmpULT(place, limit);
      return select_state(e_, exists, load(e_.CreateSelect(exists, place, start)), padding_);
    };
    Value *left = e_.CreateAdd(start, lefts), *right = e_.CreateAdd(middle, e_.CreateSub(outputs, lefts));
    Item left_item = head(left, middle), right_item = head(right, end);
    std::vector<Item> items;
    for (int64_t i = 0; i < pass_.thread_items; ++i) {
      Value* takes_right = less(right_item, left_item);
      items.push_back(select_state(e_, takes_right, right_item, left_item));
      Value* place = e_.CreateAdd(e_.CreateSelect(takes_right, right, left), e_.getInt32(1));
      const Item next = head(place, e_.CreateSelect(takes_right, end, middle));
      left = e_.CreateSelect(takes_right, left, place);
      right = e_.CreateSelect(takes_right, place, right);
      left_item = select_state(e_, takes_right, left_item, next);
      right_item = select_state(e_, takes_right, next, right_item);
    }
    e_.barrier();
    put(items);
  }

  void hand_on() {
    e_.when(is_real_, [&] {
      for (int64_t i = 0; i * pass_.tile_threads() < pass_.kept; ++i) {
        e_.when(e_.is_below(striped(i), pass_.kept), [&] {
          Value* position = e_.times_plus(tile_, pass_.kept, striped(i));
          pass_.sink(e_, line_, position, load(narrow(striped(i))));
        });
      }
    });
  }

  GpuEmitter& e_;
  const Pass& pass_;
  const Item padding_;
  std::vector<Value*> shared_;  // an array for each word
  Value *rank_, *tile_slot_, *is_real_, *line_, *tile_;
};

struct ItemArrays {
  std::vector<Lines> words;

  ItemArrays(LaunchList& launches, const Pass& pass, int64_t length) {
    const ElementType type = pass.packing.word_bits() == 32 ? ElementType::kU32 : ElementType::kU64;
    for (int i = 0; i < pass.packing.words(); ++i) words.push_back(launches.add_temporary(type, pass.lines, length));
  }
  Item operator()(GpuEmitter& e, Value* line, Value* position) const {
    Item item;
    for (const Lines& word : words) item.push_back(word.load(e, line, position));
    return item;
  }
  void operator()(GpuEmitter& e, Value* line, Value* position, const Item& item) const {
    for (size_t i = 0; i < words.size(); ++i) words[i].store(e, line, position, item[i]);
  }
};

void add_tile_sort(LaunchList& launches, const Pass& pass) {
  launches.add(pass.blocks(), pass.threads, [pass](GpuEmitter& e) { PassEmitter(e, pass).sort_tiles(); });
}

void add_merges(LaunchList& launches, Pass pass, const Sink& last_sink) {
  const int64_t padded = pass.tiles() * pass.tile;
  ItemArrays written(launches, pass, padded);
  ItemArrays spare = pass.tiles() > 2 ? ItemArrays(launches, pass, padded) : written;
  pass.kept = pass.tile;
  pass.sink = written;
  add_tile_sort(launches, pass);
  pass.length = padded;
  for (int64_t run = pass.tile; run < padded; run *= 2) {
    pass.source = written;
    std::swap(written, spare);
    pass.sink = 2 * run < padded ? Sink(written) : last_sink;
    launches.add(pass.blocks(), pass.threads, [pass, run](GpuEmitter& e) { PassEmitter(e, pass).merge_runs(run); });
  }
}

}  // namespace

void add_word_sort(LaunchList& launches, WordSort sort, const Knobs& knobs) {
  const Packing packing(sort);
  const int64_t most_items = std::max<int64_t>(std::bit_floor<uint64_t>(16 / packing.words()), 2);
  const int64_t items = choose_size(knobs, "sorted_items", std::min<int64_t>(most_items, 8), 2, most_items);
  const int64_t thread_bytes = (items + 1) * packing.words() * packing.word_bits() / 8;
  const auto most_threads = std::min<int64_t>(std::bit_floor<uint64_t>(kMostTileBytes / thread_bytes), 512);
  const int64_t threads = choose_size(knobs, "sort_threads", std::min<int64_t>(most_threads, 256), 32, most_threads);
  launches.note("sort", {items, threads});

  Pass pass{packing, sort.lines, sort.length};
  pass.source = [packing, keys = std::move(sort.keys)](GpuEmitter& e, Value* line, Value* position) {
    return packing.pack(e, joined(keys(e, line, position), {position}));
  };
  const Sink deliver = [packing, sort](GpuEmitter& e, Value* line, Value* place, const Item& item) {
    e.when(e.is_below(place, sort.kept), [&] { sort.deliver(e, line, place, packing.unpack(e, item)); });
  };
  while (true) {
    pass.tile = std::min(items * threads, ceiling_of(pass.length));
    pass.thread_items = std::min(items, pass.tile);
    pass.threads =
        std::clamp<int64_t>(ceiling_of(pass.lines * pass.tiles()) * pass.tile_threads(), kWarpThreads, threads);
    pass.kept = sort.kept;
    pass.sink = deliver;
    if (pass.tiles() == 1) return add_tile_sort(launches, pass);
    if (sort.kept * kLeastThinning > pass.tile) return add_merges(launches, pass, deliver);
    const ItemArrays best(launches, pass, pass.tiles() * sort.kept);
    pass.sink = best;
    add_tile_sort(launches, pass);
    pass.source = best;
    pass.length = pass.tiles() * sort.kept;
  }
}

}  // namespace stretto::cuda
