// The one description of how attributes are written as `name=value` fields. The printer and the parser both walk it.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace stretto::hlo {

// A field with a `usual` value is left out when it has that value. The others must be there.
class FieldVisitor {
 public:
  virtual ~FieldVisitor() = default;
  virtual void integer(std::string_view name, int64_t& value, std::optional<int64_t> usual) = 0;
  // `value` is a position in `words`.
  virtual void word(std::string_view name, int& value, const std::vector<std::string_view>& words,
                    std::optional<int> usual) = 0;
  virtual void dims(std::string_view name, Dims& value, bool usually_empty) = 0;
  virtual void slice(Slice& value) = 0;
  virtual void padding(Padding& value) = 0;
  virtual void window(std::vector<WindowDim>& value) = 0;
  virtual void labels(Convolution& value) = 0;
};

// Gives `attributes` the alternative that `opcode` carries, if it has not, and visits its fields.
// Parameters, constants, custom calls and whatever names devices are left to the caller.
void visit_fields(Opcode opcode, Attributes& attributes, FieldVisitor& visitor);

// The fields that name an operation's bodies, in order. A conditional's one field is a list, and a collective's
// stands for its combiner.
std::vector<std::string_view> body_fields(Opcode opcode);

// Of a gather's or scatter's operands. It is the graph's only index_vector_dim.
inline int64_t last_dim_of_indices(const std::vector<Instruction*>& operands) {
  return operands[operands.size() / 2]->shape.rank() - 1;
}

// The parts of window={...} that hold one number for each dimension. Padding and reversal are the others.
struct WindowField {
  std::string_view name;
  int64_t WindowDim::* member;
};
inline constexpr WindowField kWindowFields[] = {{"size", &WindowDim::size},
                                                {"stride", &WindowDim::stride},
                                                {"lhs_dilate", &WindowDim::base_dilation},
                                                {"rhs_dilate", &WindowDim::window_dilation}};

// One of the three groups in dim_labels=bf01_oi01->bf01.
struct LabelGroup {
  std::string_view before;
  std::string_view letters;
  int64_t Convolution::* lettered[2];
  Dims Convolution::* spatial;
};
inline constexpr LabelGroup kLabelGroups[] = {
    {"", "bf", {&Convolution::input_batch, &Convolution::input_feature}, &Convolution::input_spatial},
    {"_",
     "io",
     {&Convolution::kernel_input_feature, &Convolution::kernel_output_feature},
     &Convolution::kernel_spatial},
    {"->", "bf", {&Convolution::output_batch, &Convolution::output_feature}, &Convolution::output_spatial}};

// In the order of `Direction`.
inline const std::vector<std::string_view>& direction_names() {
  static const std::vector<std::string_view> names = {"EQ", "NE", "LT", "LE", "GT", "GE"};
  return names;
}

}  // namespace stretto::hlo
