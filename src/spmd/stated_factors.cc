// A custom call's factors, from Shardy's notation:
//   ([i, j], [jk])->([i]) {i=8, j=2, k=4} reduction={j} need_replication={k} permutation={} blocked_propagation={}
#include <charconv>

#include "base/error.h"
#include "spmd/factors.h"

namespace stretto::spmd {
namespace {

class RuleReader {
 public:
  RuleReader(Factors& factors, const Instruction& call)
      : factors_(factors), call_(call), rest_(call.get<CustomCall>().sharding_rule) {}

  void read() {
    read_arrays(factors_.operand_count);
    expect("->");
    read_arrays(std::ssize(factors_.arrays));
    if (skip("{")) read_list("}", [&] { read_size(); });
    while (!is_at_end() && !skip(",")) read_marks();
    check_sizes();
  }

 private:
  [[noreturn]] void reject(std::string_view fault) const {
    fail(ErrorCode::kInvalidArgument, "{}: its sharding rule {}: {}", describe(call_), fault,
         call_.get<CustomCall>().sharding_rule);
  }

  bool is_at_end() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.empty();
  }
  bool skip(std::string_view word) {
    if (is_at_end() || !rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  void expect(std::string_view word) {
    if (!skip(word)) reject("is malformed");
  }
  void read_list(std::string_view end, const std::function<void()>& read_item) {
    if (skip(end)) return;
    do read_item();
    while (skip(","));
    expect(end);
  }

  bool is_at_name() { return !is_at_end() && rest_[0] >= 'a' && rest_[0] <= 'z'; }
  // A name is a letter, or z_ and a number.
  int read_factor() {
    if (!is_at_name()) reject("is malformed");
    const std::string_view name = rest_.substr(0, rest_.find_first_not_of("_0123456789", 1));
    rest_.remove_prefix(name.size());
    if (!contains(names_, name)) {
      names_.push_back(name);
      factors_.list.push_back({.shard_multiple = 1});
    }
    return static_cast<int>(position_of(names_, name));
  }

  void read_arrays(int64_t end) {
    expect("(");
    read_list(")", [&] {
      if (array_ == end) reject("has too many arrays");
      std::vector<Dims>& dims = factors_.arrays[array_];
      int dim = 0;
      expect("[");
      read_list("]", [&] {
        if (dim == std::ssize(dims)) reject("has too many dimensions");
        do {
          const int factor = read_factor();
          if (contains(dims[dim], factor)) reject("repeats a factor");
          dims[dim].push_back(factor);
          factors_.list[factor].places.push_back({array_, dim});
        } while (is_at_name());
        ++dim;
      });
      ++array_;
    });
    if (array_ != end) reject("has too few arrays");
  }

  void read_size() {
    const int factor = read_factor();
    expect("=");
    int64_t& size = factors_.list[factor].size;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc() || size < 0) reject("is malformed");
    rest_.remove_prefix(end - rest_.data());
  }

  // The callee runs on shards as it is, so only what is independent can be cut.
  void read_marks() {
    const bool blocks = skip("blocked_propagation");
    if (!blocks && !skip("reduction") && !skip("need_replication")) expect("permutation");
    expect("=");
    expect("{");
    read_list("}", [&] {
      Factor& factor = factors_.list[read_factor()];
      if (blocks) {
        factor.propagates = false;
      } else {
        factor.kind = Factor::Kind::kWhole;
      }
    });
  }

  void check_sizes() const {
    for (int array = 0; array < std::ssize(factors_.arrays); ++array) {
      const int result = array - factors_.operand_count;
      const Shape& shape = result < 0 ? call_.operands[array]->shape : call_.shape.result(result);
      for (int dim = 0; dim < shape.rank(); ++dim) {
        double size = 1;
        for (int64_t factor : factors_.at({array, dim})) size *= static_cast<double>(factors_.list[factor].size);
        const bool is_product = factors_.at({array, dim}).size() > 1;
        if (is_product && size != static_cast<double>(shape.dims[dim])) reject("does not fit its arrays");
      }
    }
  }

  Factors& factors_;
  const Instruction& call_;
  std::string_view rest_;
  std::vector<std::string_view> names_;
  int array_ = 0;
};

// Whether an operand and every result have it, once each and at its full size.
bool is_batch(const Factors& factors, const Factor& factor, const Instruction& call) {
  Dims arrays;
  for (const Factor::Place& place : factor.places) {
    const int result = place.array - factors.operand_count;
    const Shape& shape = result < 0 ? call.operands[place.array]->shape : call.shape.result(result);
    if (contains(arrays, place.array)) return false;
    if (factors.at(place).size() == 1 && shape.dims[place.dim] != factor.size) return false;
    arrays.push_back(place.array);
  }
  const auto results = std::ranges::count_if(arrays, [&](int64_t array) { return array >= factors.operand_count; });
  return results > 0 && results == call.shape.result_count() && results < std::ssize(arrays);
}

}  // namespace

void add_stated_factors(Factors& factors, const Instruction& call) {
  if (call.get<CustomCall>().sharding_rule.empty()) return;
  RuleReader(factors, call).read();
  for (Factor& factor : factors.list) {
    if (!is_batch(factors, factor, call)) factor.kind = Factor::Kind::kWhole;
  }
}

}  // namespace stretto::spmd
