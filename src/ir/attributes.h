// What an instruction carries besides its operands, shape and bodies. Each struct names the operations that
// take it; the others take none. Slice sizes, reshapes and conversions are read from the result's shape.
#pragma once

#include <string>
#include <variant>

#include "ir/literal.h"
#include "ir/opcode.h"
#include "ir/sharding.h"

namespace stretto {

// parameter, get-tuple-element: the position. iota, concatenate, sort: the dimension.
struct Position {
  int64_t value = 0;
  bool operator==(const Position&) const = default;
};

// broadcast: where each operand dimension goes; ascending, and of equal size in the result.
// transpose: the operand dimension that each result dimension is. reverse, reduce: ascending.
struct Dimensions {
  Dims dims;
  bool operator==(const Dimensions&) const = default;
};

enum class Direction : uint8_t { kEq, kNe, kLt, kLe, kGt, kGe };

struct Comparison {
  Direction direction = Direction::kEq;
  bool total_order = false;
  bool operator==(const Comparison&) const = default;
};

// reduce-precision.
struct Precision {
  int exponent_bits = 0;
  int mantissa_bits = 0;
  bool operator==(const Precision&) const = default;
};

struct Slice {
  Dims starts, limits, strides;
  bool operator==(const Slice&) const = default;
};

struct Padding {
  Dims low, high, interior;
  bool operator==(const Padding&) const = default;
};

// gather and scatter, which mirror each other. The indices always have their vector as an explicit last dimension.
struct Indexing {
  Dims window_dims;            // of the gather's result or the scatter's updates
  Dims collapsed_dims;         // of the operand
  Dims indexed_dims;           // the operand dimension that each component of an index addresses
  Dims operand_batching_dims;  // pairs up with the next
  Dims indices_batching_dims;
  Dims slice_sizes;  // gather only
  bool operator==(const Indexing&) const = default;
};

// The result's dimensions are the batch ones, then the left's free ones, then the right's.
// Both operands have one type.
struct DotDims {
  Dims lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
  bool operator==(const DotDims&) const = default;
};

struct WindowDim {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t low = 0;
  int64_t high = 0;
  int64_t base_dilation = 1;
  int64_t window_dilation = 1;
  bool reversed = false;
  bool operator==(const WindowDim&) const = default;
};

// reduce-window, select-and-scatter.
struct Window {
  std::vector<WindowDim> dims;
  bool operator==(const Window&) const = default;
};

// Both operands have one type.
struct Convolution {
  std::vector<WindowDim> window;  // one for each spatial dimension
  int64_t input_batch = 0, input_feature = 0;
  int64_t kernel_input_feature = 0, kernel_output_feature = 0;
  int64_t output_batch = 0, output_feature = 0;
  Dims input_spatial, kernel_spatial, output_spatial;
  int64_t feature_groups = 1, batch_groups = 1;
  bool operator==(const Convolution&) const = default;
};

// An inclusive scan with no initial value, by its one body.
struct Cumulative {
  int64_t dim = 0;
  bool reverse = false;
  bool operator==(const Cumulative&) const = default;
};

// Along the last dimension, by the total order; ties go to the lower index. Results: values, s32 indices.
struct TopK {
  int64_t k = 0;
  bool largest = true;
  bool operator==(const TopK&) const = default;
};

struct Fft {
  enum class Kind : uint8_t { kFft, kIfft, kRfft, kIrfft };
  Kind kind = Kind::kFft;
  Dims lengths;
  bool operator==(const Fft&) const = default;
};

// triangular-solve; cholesky reads only `lower`.
struct Triangular {
  enum class Transpose : uint8_t { kNone, kTranspose, kAdjoint };
  bool lower = true;
  bool left_side = true;
  bool unit_diagonal = false;
  Transpose transpose = Transpose::kNone;
  bool operator==(const Triangular&) const = default;
};

// rng-bit-generator. Results: the new state, the bits.
struct Generator {
  enum class Algorithm : uint8_t { kDefault, kThreeFry, kPhilox };
  Algorithm algorithm = Algorithm::kDefault;
  bool operator==(const Generator&) const = default;
};

// A named value for a foreign function: a scalar or array, a string, or a dictionary sorted by name.
struct ForeignAttribute {
  enum class Kind : uint8_t { kNumbers, kString, kDictionary };
  std::string name;
  Kind kind = Kind::kString;
  Literal numbers;
  std::string text;
  std::vector<ForeignAttribute> entries;
  bool operator==(const ForeignAttribute&) const = default;
};

// Its arrays are row-major like all others. Where the callee wants another layout they are transposed around the
// call, and the layouts (minor to major, empty for row-major) tell which dimensions the callee is to be shown.
struct CustomCall {
  std::string target;
  std::vector<ForeignAttribute> attributes;
  std::vector<Dims> operand_layouts, result_layouts;
  Dims aliased_operands;  // empty, or for each result the operand whose memory it takes over, or -1
  bool has_side_effect = false;
  std::string sharding_rule;  // how its dimensions correspond, in Shardy's notation; empty if that is unknown
  bool operator==(const CustomCall&) const = default;
};

// Transfers to and from the host. send(data..., token) gives a token; recv(token) gives (data..., token).
struct Channel {
  int64_t id = 0;
  bool operator==(const Channel&) const = default;
};

// Each operand has a result of its own, apart from ragged-all-to-all's, which are as in HLO.
//   all-gather            joins the members' arrays along a dimension, in the group's order
//   all-reduce            combines them by the halving tree over the group's order; small floats are summed in f32
//   reduce-scatter        does that too, and member i keeps part i along a dimension
//   all-to-all            part j of member i becomes part i of member j, along one dimension
//   collective-broadcast  gives every member the first one's array; a device in no group gets zeros
//   collective-permute    its groups are (source, target) pairs; a device that is no target gets zeros
struct Collective {
  enum class Algorithm : uint8_t { kUndecided, kLatencyBound, kBandwidth };
  enum class Timing : uint8_t { kUndecided, kSynchronous, kAsynchronous };

  Shared<std::vector<Dims>> groups;  // of equal size, and always spelt out
  Dims dims;                         // by operand, for those that have a dimension
  Opcode combiner = Opcode::kAdd;    // add, multiply, maximum, minimum, and, or, xor
  // These never change a result.
  Algorithm algorithm = Algorithm::kUndecided;
  Timing timing = Timing::kUndecided;

  int64_t group_size() const { return groups->empty() ? 1 : std::ssize(groups->front()); }
  bool operator==(const Collective&) const = default;
};

struct Fusion {
  enum class Kind : uint8_t {
    kLoop,      // one nest of loops
    kUnrolled,  // straight-line code on the elements of small arrays
    kRoutine,   // one operation of the back end's library, and strided views around it
  };
  Kind kind = Kind::kLoop;
  bool operator==(const Fusion&) const = default;
};

// A constant carries its Literal.
using Attributes = std::variant<std::monostate, Literal, Position, Dimensions, Comparison, Precision, Slice, Padding,
                                Indexing, DotDims, Window, Convolution, Cumulative, TopK, Fft, Triangular, Generator,
                                CustomCall, Channel, Fusion, Collective, Sharding, Manual>;

}  // namespace stretto
