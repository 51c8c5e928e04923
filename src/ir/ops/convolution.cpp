#include <cmath>
#include <numeric>

#include "ir/ops/families.h"
#include "ir/ops/support.h"
#include "ir/ops/window.h"

namespace burnish::ops {
namespace {

Window window_for(const Attributes& attributes, const TensorType& weights) {
  if (weights.shape && weights.rank() < 3) fail("expected weights of rank 3 or more, got {}", weights);
  const auto sizes = weights.shape ? extents_of({weights.dims().begin() + 2, weights.dims().end()}) : std::nullopt;
  return sizes ? Window(attributes, *sizes) : Window(attributes);
}

// The weights are [outputs, inputs / group, window...], or when transposed [inputs, outputs / group, window...].
Shape convolved_shape(const Attributes& attributes, const TensorType& x, const TensorType& weights,
                      const TensorType& bias) {
  const Window window = window_for(attributes, weights);
  const int64_t groups = attributes.integer("group");
  if (groups < 1) fail("expected a positive group, got {}", groups);
  const Dim whole = weights.shape ? weights.dim(0) : Dim::unknown();
  const Dim grouped = weights.shape ? weights.dim(1) * groups : Dim::unknown();
  if (whole.value().value_or(0) % groups != 0) fail("the weights {} do not divide into {} groups", weights, groups);
  const Dim& channels = window.transposed() ? grouped : whole;
  if (x.shape) expect_same_size(x.dim(1), window.transposed() ? whole : grouped, "the input channels");
  if (bias.shape) {
    expect_rank(bias, 1);
    expect_same_size(channels, bias.dim(0), "the output channels");
  }
  return window.output_shape(x, channels);
}

/// For each tap in row-major order, where in a channel of the input it reads for one output position, or -1.
std::vector<int64_t> sources_at(int64_t position, std::span<const WindowAxis> axes, bool transposed) {
  if (axes.empty()) return {0};
  const WindowAxis& axis = axes.back();
  std::vector<int64_t> sources;
  for (const int64_t outer : sources_at(position / axis.output, axes.first(axes.size() - 1), transposed)) {
    for (int64_t tap = 0; tap < axis.size; ++tap) {
      const int64_t spread = position % axis.output + axis.pad_before - tap * axis.dilation;
      const int64_t gathered = spread % axis.stride == 0 ? spread / axis.stride : -1;
      const int64_t source = transposed ? gathered : axis.source(position % axis.output, tap);
      sources.push_back(outer < 0 || source < 0 || source >= axis.input ? -1 : outer * axis.input + source);
    }
  }
  return sources;
}

/// ConvTranspose's weights in Conv's order.
Tensor with_outputs_first(const Tensor& weights, int64_t groups) {
  Extents shape = weights.shape;
  const int64_t inputs = shape[0] / groups;
  const int64_t outputs = shape[1];
  const int64_t taps = shape.count(2, shape.rank());
  shape[0] = outputs * groups;
  shape[1] = inputs;
  Tensor result = Tensor::allocate(DType::kFloat64, shape);
  for (int64_t from = 0; from < weights.count() / taps; ++from) {
    const int64_t input = from / outputs;
    const int64_t to = (input / inputs * outputs + from % outputs) * inputs + input % inputs;
    std::copy_n(&weights.elements<double>()[from * taps], taps, &result.elements<double>()[to * taps]);
  }
  return result;
}

/// All in float64, which also holds every sum of 8-bit products exactly.
Tensor convolve(const Attributes& attributes, const Tensor& x, Tensor weights, const TensorView& bias,
                const Extents& shape) {
  const Window window(attributes, std::span(weights.shape).subspan(2));
  const int64_t groups = attributes.integer("group");
  if (window.transposed()) weights = with_outputs_first(weights, groups);
  std::vector<WindowAxis> axes(window.rank());
  for (int axis = 0; axis < window.rank(); ++axis) axes[axis] = window.placed(axis, x.shape[axis + 2]);
  const int64_t inputs = weights.shape[1];
  const int64_t outputs = shape[1] / groups;
  const int64_t input_plane = x.shape.count(2, shape.rank());
  const int64_t plane = shape.count(2, shape.rank());

  Tensor result = Tensor::allocate(DType::kFloat64, shape);
  const double* const image = x.elements<double>().data();
  const double* const filters = weights.elements<double>().data();
  double* const sums = result.elements<double>().data();
  std::vector<double> patch;
  for (int64_t position = 0; position < plane; ++position) {
    const auto sources = inputs > 0 ? sources_at(position, axes, window.transposed()) : std::vector<int64_t>();
    for (int64_t group = 0; group < shape[0] * groups; ++group) {
      patch.clear();
      for (int64_t channel = group * inputs; channel < (group + 1) * inputs; ++channel) {
        for (const int64_t source : sources) patch.push_back(source < 0 ? 0 : image[channel * input_plane + source]);
      }
      for (int64_t channel = group * outputs; channel < (group + 1) * outputs; ++channel) {
        const int64_t filter = channel % shape[1];
        sums[channel * plane + position] = std::transform_reduce(
            patch.begin(), patch.end(), filters + filter * patch.size(), bias.present() ? bias.real_at(filter) : 0.0);
      }
    }
  }
  return result;
}

void store(const Tensor& wide, const TensorView& output) {
  convert(wide.dtype, wide.data, 1, output.dtype, output.data, output.count());
}

// Conv(x, weights, bias?) and ConvTranspose.
Types infer_conv(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  expect_floating(x);
  expect_same_dtype(x, query.inputs[1]);
  if (query.inputs[2].present()) expect_same_dtype(x, query.inputs[2]);
  return {{x.dtype, convolved_shape(query.attributes, x, query.inputs[1], query.inputs[2])}};
}

void run_conv(const Invocation& call) {
  store(convolve(call.attributes, Tensor::cast_of(call.inputs[0], DType::kFloat64),
                 Tensor::cast_of(call.inputs[1], DType::kFloat64), call.inputs[2], call.outputs[0].shape),
        call.outputs[0]);
}

void expect_bytes(const TensorType& type) {
  if (type.dtype != DType::kInt8 && type.dtype != DType::kUint8) fail("expected int8 or uint8, got {}", type);
}

// A scale or a zero point has one element, or one for each of `channels`.
void expect_parameter(const TensorType& type, DType dtype, const Dim& channels = 1) {
  if (type.present() && type.dtype != dtype) fail("expected a scale or zero point of {}, got {}", dtype, type);
  if (type.shape && element_count(type.dims()) != 1) {
    expect_same_size(element_count(type.dims()), channels, "the number of scales or zero points");
  }
}

double parameter_at(const TensorView& parameter, int64_t channel) {
  return parameter.present() ? parameter.real_at(parameter.count() == 1 ? 0 : channel) : 0;
}

/// Less its zero point, which is one for all or one for each index of the first axis.
Tensor centred(const TensorView& quantized, const TensorView& zero_point) {
  Tensor wide = Tensor::cast_of(quantized, DType::kFloat64);
  const auto values = wide.elements<double>();
  const size_t row = wide.shape.count(1, wide.shape.rank());
  for (int64_t index = 0; index * row < values.size(); ++index) {
    const double zero = parameter_at(zero_point, index);
    for (double& value : values.subspan(index * row, row)) value -= zero;
  }
  return wide;
}

// ConvInteger(x, weights, x_zero_point?, w_zero_point?)
Types infer_conv_integer(const TypeQuery& query) {
  const auto inputs = query.inputs;
  for (const size_t input : {0, 1}) expect_bytes(inputs[input]);
  const Shape shape = convolved_shape(query.attributes, inputs[0], inputs[1], {});
  expect_parameter(inputs[2], inputs[0].dtype);
  expect_parameter(inputs[3], inputs[1].dtype, shape[1]);
  return {{DType::kInt32, shape}};
}

void run_conv_integer(const Invocation& call) {
  const auto inputs = call.inputs;
  const Tensor sums = convolve(call.attributes, centred(inputs[0], inputs[2]), centred(inputs[1], inputs[3]), {},
                               call.outputs[0].shape);
  store(Tensor::cast_of(sums, DType::kInt64), call.outputs[0]);  // Through int64, so that an overflow wraps.
}

// QLinearConv(x, x_scale, x_zero_point, weights, w_scale, w_zero_point, y_scale, y_zero_point, bias?)
Types infer_qlinear_conv(const TypeQuery& query) {
  const auto inputs = query.inputs;
  for (const size_t input : {0, 3, 7}) expect_bytes(inputs[input]);
  const Shape shape = convolved_shape(query.attributes, inputs[0], inputs[3], inputs[8]);
  for (const size_t scale : {1, 6}) expect_parameter(inputs[scale], DType::kFloat32);
  expect_parameter(inputs[2], inputs[0].dtype);
  expect_parameter(inputs[4], DType::kFloat32, shape[1]);
  expect_parameter(inputs[5], inputs[3].dtype, shape[1]);
  expect_parameter(inputs[7], inputs[7].dtype);
  if (inputs[8].present() && inputs[8].dtype != DType::kInt32) fail("expected an int32 bias, got {}", inputs[8]);
  return {{inputs[7].dtype, shape}};
}

void run_qlinear_conv(const Invocation& call) {
  const auto inputs = call.inputs;
  const Extents& shape = call.outputs[0].shape;
  const Tensor sums =
      convolve(call.attributes, centred(inputs[0], inputs[2]), centred(inputs[3], inputs[5]), inputs[8], shape);
  const int64_t plane = shape.count(2, shape.rank());
  const double zero = inputs[7].real_at(0);
  for (int64_t channel = 0; channel < shape.count(0, 2); ++channel) {
    // In float, as runtimes do it: the rounding of a near tie depends on that.
    const float scale = static_cast<float>(inputs[1].real_at(0) * parameter_at(inputs[4], channel % shape[1])) /
                        static_cast<float>(inputs[6].real_at(0));
    for (double& sum : sums.elements<double>().subspan(channel * plane, plane)) {
      sum = std::nearbyint(static_cast<float>(sum) * scale) + zero;
    }
  }
  store(sums, call.outputs[0]);
}

}  // namespace

std::vector<Operator> convolution() {
  const Attributes attributes = window_attributes({{"group", 1}});
  return {
      {.name = "Conv",
       .min_inputs = 2,
       .max_inputs = 3,
       .attributes = attributes,
       .infer = infer_conv,
       .reference = run_conv},
      {.name = "ConvTranspose",
       .min_inputs = 2,
       .max_inputs = 3,
       .attributes = window_attributes({{"group", 1}, {"output_padding", Integers{}}, {"output_shape", Integers{}}}),
       .infer = infer_conv,
       .reference = run_conv},
      {.name = "ConvInteger",
       .min_inputs = 2,
       .max_inputs = 4,
       .attributes = attributes,
       .infer = infer_conv_integer,
       .reference = run_conv_integer,
       .element_type = [](const TypeQuery&, size_t) { return DType::kInt32; }},
      {.name = "QLinearConv",
       .min_inputs = 8,
       .max_inputs = 9,
       .attributes = attributes,
       .infer = infer_qlinear_conv,
       .reference = run_qlinear_conv,
       .element_type = [](const TypeQuery& query, size_t) { return query.inputs[7].dtype; }},
  };
}

}  // namespace burnish::ops
