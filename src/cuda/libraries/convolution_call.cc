// A convolution as cuDNN takes it: forward, or as one of the two gradients that JAX writes as convolutions. cuDNN wants
// dense arrays in one of two layouts, and equal padding at both ends. Copies see to the rest.
#include "cuda/libraries/contraction_calls.h"
#include "cuda/libraries/cudnn.h"

namespace stretto::cuda {
namespace {

using Value = Builder::Value;
using cudnn::Kind;

constexpr int64_t kLeastSpatialRank = 2, kMostSpatialRank = 3;
// A window that is larger than this, and than the output, is taken for an image.
constexpr int64_t kUsualWindowElements = 25;
constexpr int64_t kLeastWorkspaceBytes = 32 << 20;

class ConvolutionPlanner {
 public:
  ConvolutionPlanner(const BareContraction& given, bool must_repeat)
      : given_(given),
        p_(given.planner),
        conv_(given.operation.get<Convolution>()),
        window_(conv_.window),
        output_order_(joined({conv_.output_batch, conv_.output_feature}, conv_.output_spatial)) {
    if (window_.size() < kLeastSpatialRank) window_.insert(window_.begin(), kLeastSpatialRank - window_.size(), {});
    input_ = ordered(given.lhs, joined({conv_.input_batch, conv_.input_feature}, conv_.input_spatial));
    kernel_ =
        ordered(given.rhs, joined({conv_.kernel_output_feature, conv_.kernel_input_feature}, conv_.kernel_spatial));
    output_ = ordered(given.result(), output_order_);
    // cuDNN's arrays have one type. TF32 holds any narrow float exactly.
    call_.type = output_->shape.type;
    call_.allows_tensor_cores = input_->shape.type != ElementType::kF32;
    call_.has_features_last =
        call_.allows_tensor_cores && call_.type != ElementType::kF64 && window_.size() == kLeastSpatialRank;
    call_.must_repeat = must_repeat;
    call_.kind = kind();
    for (size_t i = 0; i < window_.size(); ++i) fit_dimension(i);
  }

  bool plan() {
    const bool pads_output = call_.kind == Kind::kBackwardData;
    Value input = pads_output ? input_ : padded(input_, excess_);
    Value kernel = reversed_kernel();
    Value output = pads_output ? padded(output_, excess_) : output_;
    const Dims sizes = {input->shape.elements(), kernel->shape.elements(), output->shape.elements()};
    if (window_.size() > kMostSpatialRank || std::ranges::max(sizes) > INT32_MAX) return false;

    if (call_.kind == Kind::kBackwardFilter) {
      for (Value* array : {&input, &kernel, &output}) *array = swapped(*array);
    }
    if (pads_output) kernel = regrouped(kernel);
    const bool is_direct = is_dense(output);
    if (!is_direct) output = from_memory(p_.temporary(in_memory(output)->shape));
    const CudnnTensor first = tensor_of(input), second = tensor_of(kernel), found = tensor_of(output);
    call_.x = pads_output ? found : first;
    call_.w = call_.kind == Kind::kBackwardFilter ? found : second;
    call_.y = call_.kind == Kind::kForward ? found : pads_output ? first : second;
    call_.algorithm = given_.choose_algorithm();
    call_.workspace =
        p_.workspace(kLeastWorkspaceBytes + 2 * (sizes[0] + sizes[1] + sizes[2]) * byte_width(call_.type));
    p_.call(cudnn_call(call_));
    if (!is_direct) restore(call_.kind == Kind::kBackwardFilter ? swapped(output) : output);
    return true;
  }

 private:
  // With the two leading dimensions first, and as many in space as the window has.
  Value ordered(Value array, const Dims& order) {
    Dims dims = pick(array->shape.dims, order);
    dims.insert(dims.begin() + 2, window_.size() + 2 - dims.size(), 1);
    return p_.reshape(p_.transpose(array, order), dims);
  }

  Kind kind() const {
    if (conv_.batch_groups > 1) return Kind::kBackwardFilter;
    if (std::ranges::any_of(window_, [](const WindowDim& dim) { return dim.base_dilation > 1; }) &&
        std::ranges::all_of(window_, [](const WindowDim& dim) { return dim.stride == 1; })) {
      return Kind::kBackwardData;
    }
    const auto extent = [](Value array) { return product(std::span(array->shape.dims).subspan(2)); };
    const bool slides_an_image = extent(kernel_) > std::max(extent(output_), kUsualWindowElements);
    return slides_an_image && conv_.feature_groups == 1 ? Kind::kBackwardFilter : Kind::kForward;
  }

  // Settles cuDNN's stride, dilation and padding, and what else its x must be padded by.
  void fit_dimension(size_t i) {
    const WindowDim& dim = window_[i];
    const int64_t reach = (dim.size - 1) * dim.window_dilation, outputs = output_->shape.dims[i + 2];
    const int64_t inputs = (input_->shape.dims[i + 2] - 1) * dim.base_dilation + 1;
    const bool is_data = call_.kind == Kind::kBackwardData, is_filter = call_.kind == Kind::kBackwardFilter;
    const int64_t stride = is_data ? dim.base_dilation : is_filter ? dim.window_dilation : dim.stride;
    const int64_t length = is_data ? outputs : inputs, low = is_data ? reach - dim.low : dim.low;
    const int64_t covered = reach + (is_data ? inputs : (outputs - 1) * dim.stride + 1);
    // What lies beyond the last window does not matter, until it has room for another.
    const int64_t least_high = covered - length - low;
    const int64_t high = low >= least_high && low < least_high + stride ? low : least_high;
    const int64_t padding = std::max<int64_t>(std::min(low, high), 0);
    call_.strides.push_back(stride);
    call_.dilations.push_back(is_filter ? dim.stride : dim.window_dilation);
    call_.paddings.push_back(padding);
    excess_.low.push_back(low - padding);
    excess_.high.push_back(high - padding);
    excess_.interior.push_back(is_data ? 0 : dim.base_dilation - 1);
  }

  Value padded(Value array, const Padding& padding) { return p_.pad(array, p_.full({array->shape.type}, 0), padding); }

  Value reversed_kernel() {
    Dims dims;
    for (int64_t i = 0; i < std::ssize(window_); ++i) {
      if (window_[i].size > 1 && window_[i].reversed != (call_.kind == Kind::kBackwardData)) dims.push_back(i + 2);
    }
    return dims.empty() ? kernel_ : p_.make(Opcode::kReverse, {kernel_}, Dimensions{dims});
  }

  Value swapped(Value array, int64_t first = 0) {
    Dims order = count_to(array->shape.rank());
    std::swap(order[first], order[first + 1]);
    return p_.transpose(array, order);
  }

  // Exchanges the input and output features within each group.
  Value regrouped(Value kernel) {
    const int64_t groups = conv_.feature_groups, outputs = kernel->shape.dims[0], inputs = kernel->shape.dims[1];
    const Dims space(kernel->shape.dims.begin() + 2, kernel->shape.dims.end());
    return p_.reshape(swapped(p_.reshape(kernel, joined({groups, outputs / groups, inputs}, space)), 1),
                      joined({groups * inputs, outputs / groups}, space));
  }

  Dims order() const { return memory_order(output_->shape.rank(), call_.has_features_last); }
  Value in_memory(Value array) { return p_.transpose(array, order()); }
  Value from_memory(Value array) { return p_.transpose(array, inverse_permutation(order())); }

  bool is_dense(Value array) {
    const Dims dims = in_memory(array)->shape.dims, strides = row_major_strides(dims);
    const std::optional<Place> place = CallPlanner::place_of(in_memory(array));
    return place && place->start.first_byte % kArrayAlignment == 0 &&
           std::ranges::all_of(count_to(std::ssize(dims)),
                               [&](int64_t i) { return dims[i] == 1 || place->strides[i] == strides[i]; });
  }

  CudnnTensor tensor_of(Value array) {
    array = p_.convert(array, call_.type);
    return {CallPlanner::place_of(is_dense(array) ? array : p_.stored(in_memory(array))).value().start,
            array->shape.dims};
  }

  void restore(Value output) {
    if (call_.kind == Kind::kBackwardData) {
      Padding opposite = excess_;
      for (Dims* side : {&opposite.low, &opposite.high}) std::ranges::transform(*side, side->begin(), std::negate());
      output = padded(output, opposite);
    }
    output = p_.reshape(output, pick(given_.operation.shape.dims, output_order_));
    given_.assign_result(p_.transpose(output, inverse_permutation(output_order_)));
  }

  const BareContraction& given_;
  CallPlanner& p_;
  const Convolution& conv_;
  std::vector<WindowDim> window_;
  Dims output_order_;
  Value input_, kernel_, output_;  // as `ordered` gives them
  Padding excess_ = {{0, 0}, {0, 0}, {0, 0}};
  CudnnConvolution call_;
};

}  // namespace

bool plan_cudnn_call(const BareContraction& convolution, bool must_repeat) {
  return ConvolutionPlanner(convolution, must_repeat).plan();
}

}  // namespace stretto::cuda
