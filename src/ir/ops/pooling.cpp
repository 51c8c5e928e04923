#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "ir/ops/families.h"
#include "ir/ops/support.h"
#include "ir/ops/window.h"

namespace burnish::ops {
namespace {

/// What one window covers of one channel.
struct Patch {
  std::span<const double> values;
  /// Where each value is in the channel.
  std::span<const int64_t> sources;
  /// The number of values, had the padding any.
  double padded_count;
};

// A pool with no window covers the whole of each axis.
std::vector<WindowAxis> axes_of(const Attributes& attributes, const Extents& shape) {
  const bool global = attributes.find("kernel_shape") == nullptr;
  std::vector<WindowAxis> axes(shape.rank() - 2);
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    const int64_t input = shape[axis + 2];
    axes[axis] = global ? WindowAxis{.size = input, .input = input} : Window(attributes).placed(axis, input);
  }
  return axes;
}

std::vector<int64_t> sources_at(int64_t position, std::span<const WindowAxis> axes, double& padded_count) {
  if (axes.empty()) return {0};
  const WindowAxis& axis = axes.back();
  const int64_t own = position % axis.output;
  padded_count *= static_cast<double>(axis.padded_tap_count(own));
  const auto [first, end] = axis.taps_inside(own);
  std::vector<int64_t> sources;
  if (first == end) return sources;
  for (const int64_t outer : sources_at(position / axis.output, axes.first(axes.size() - 1), padded_count)) {
    for (int64_t tap = first; tap < end; ++tap) sources.push_back(outer * axis.input + axis.source(own, tap));
  }
  return sources;
}

/// Sets each element of the first output to `reduce(its index, its patch)`.
void pool(const Invocation& call, FunctionRef<double(int64_t, const Patch&)> reduce) {
  const Tensor x = Tensor::cast_of(call.inputs[0], DType::kFloat64);
  const auto image = x.elements<double>();
  const TensorView& output = call.outputs[0];
  const std::vector<WindowAxis> axes = axes_of(call.attributes, x.shape);
  const int64_t input_plane = x.shape.count(2, x.shape.rank());
  const int64_t plane = output.shape.count(2, x.shape.rank());
  std::vector<double> results(output.count());
  std::vector<double> values;
  for (int64_t position = 0; position < plane; ++position) {
    double padded_count = 1;
    const auto sources = input_plane > 0 ? sources_at(position, axes, padded_count) : std::vector<int64_t>();
    for (int64_t channel = 0; channel < x.shape.count(0, 2); ++channel) {
      values.clear();
      for (const int64_t source : sources) values.push_back(image[channel * input_plane + source]);
      results[channel * plane + position] = reduce(channel * plane + position, {values, sources, padded_count});
    }
  }
  convert(DType::kFloat64, results.data(), 1, output.dtype, output.data, output.count());
}

int64_t column_major(int64_t offset, const Extents& shape) {
  int64_t result = 0;
  for (int axis = shape.rank() - 1; axis >= 2; --axis) {
    result = result * shape[axis] + offset % shape[axis];
    offset /= shape[axis];
  }
  return result;
}

// The first of the largest values wins, and a NaN beats all. A window that is all padding has the index -1.
void run_max_pool(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const bool has_indices = call.outputs.size() > 1 && call.outputs[1].present();
  const auto indices = has_indices ? call.outputs[1].elements<int64_t>() : std::span<int64_t>();
  const bool by_columns = has_indices && call.attributes.integer("storage_order") != 0;
  const int64_t input_plane = shape.count(2, shape.rank());
  const int64_t plane = call.outputs[0].shape.count(2, shape.rank());
  std::ranges::fill(indices, -1);
  pool(call, [&](int64_t index, const Patch& patch) {
    if (patch.values.empty()) return -std::numeric_limits<double>::infinity();
    const auto best = std::ranges::max_element(
        patch.values, [](double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); });
    const int64_t source = patch.sources[best - patch.values.begin()];
    if (has_indices) indices[index] = index / plane * input_plane + (by_columns ? column_major(source, shape) : source);
    return *best;
  });
}

void run_average_pool(const Invocation& call) {
  const bool counts_padding =
      call.attributes.find("count_include_pad") != nullptr && call.attributes.integer("count_include_pad") != 0;
  pool(call, [&](int64_t, const Patch& patch) {
    const double count = counts_padding ? patch.padded_count : static_cast<double>(patch.values.size());
    return patch.values.empty() ? 0 : std::reduce(patch.values.begin(), patch.values.end()) / count;
  });
}

void run_lp_pool(const Invocation& call) {
  const auto p = static_cast<double>(call.attributes.integer("p"));
  pool(call, [&](int64_t, const Patch& patch) {
    double sum = 0;
    for (const double value : patch.values) sum += std::pow(std::abs(value), p);
    return std::pow(sum, 1 / p);
  });
}

TensorType pooled_type(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  return {x.dtype, Window(query.attributes).output_shape(x, x.shape ? x.dim(1) : Dim::unknown())};
}

Types infer_pool(const TypeQuery& query) {
  expect_floating(query.inputs[0]);
  return {pooled_type(query)};
}

// ONNX counts the part of a last window that overhangs the padding, and ONNX Runtime does not. Without dilation
// PyTorch, where such pools come from, settles it in ONNX Runtime's favour.
Types infer_average_pool(const TypeQuery& query) {
  const Attributes& attributes = query.attributes;
  const bool dilated = std::ranges::any_of(attributes.integers("dilations"), [](int64_t step) { return step > 1; });
  if (dilated && attributes.integer("ceil_mode") != 0 && attributes.integer("count_include_pad") != 0) {
    fail("dilations with both ceil_mode and count_include_pad are not supported, as runtimes disagree on the result");
  }
  return infer_pool(query);
}

Types infer_max_pool(const TypeQuery& query) {
  const TensorType result = pooled_type(query);
  if (result.dtype != DType::kInt8 && result.dtype != DType::kUint8) expect_floating(result);
  if (query.output_count < 2) return {result};
  return {result, {DType::kInt64, result.shape}};
}

Types infer_global_pool(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  expect_floating(x);
  Shape shape = {x.dim(0), x.dim(1)};
  shape.resize(x.rank(), 1);
  return {{x.dtype, shape}};
}

// MaxUnpool(x, indices, output_shape?)
Types infer_max_unpool(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const TensorType& indices = query.inputs[1];
  const TensorType& given = query.inputs[2];
  expect_floating(x);
  if (indices.dtype != DType::kInt64) fail("expected int64 indices, got {}", indices);
  if (x.shape && indices.shape) {
    expect_same_size(element_count(x.dims()), element_count(indices.dims()), "the number of elements");
  }
  if (given.present()) {
    if (given.dtype != DType::kInt64) fail("expected an int64 output_shape, got {}", given);
    expect_rank(given, 1);
    expect_same_size(given.dim(0), x.rank(), "the rank");
    return {{x.dtype, given.contents.value_or(Shape(x.rank(), Dim::unknown()))}};
  }
  Attributes spreading = window_attributes(query.attributes);
  for (const char* name : {"output_padding", "output_shape"}) spreading.set(name, Integers{});
  return {{x.dtype, Window(spreading).output_shape(x, x.dim(1))}};
}

void run_max_unpool(const Invocation& call) {
  const TensorView& output = call.outputs[0];
  const int64_t size = byte_size(output.dtype, 1);
  const int64_t count = output.count();
  std::memset(output.data, 0, output.size_bytes());
  const std::byte* from = call.inputs[0].bytes();
  for (const int64_t index : call.inputs[1].elements<int64_t>()) {
    if (index < 0 || index >= count) fail("the index {} is outside an output of {} elements", index, count);
    std::memcpy(output.bytes() + index * size, from, size);
    from += size;
  }
}

}  // namespace

std::vector<Operator> pooling() {
  return {
      {.name = "MaxPool",
       .attributes = window_attributes({{"ceil_mode", 0}, {"storage_order", 0}}),
       .infer = infer_max_pool,
       .reference = run_max_pool,
       .element_type = [](const TypeQuery& query,
                          size_t output) { return output == 0 ? query.inputs[0].dtype : DType::kInt64; }},
      {.name = "AveragePool",
       .attributes = window_attributes({{"ceil_mode", 0}, {"count_include_pad", 0}}),
       .infer = infer_average_pool,
       .reference = run_average_pool},
      {.name = "LpPool",
       .attributes = window_attributes({{"ceil_mode", 0}, {"p", 2}}),
       .infer = infer_pool,
       .reference = run_lp_pool},
      {.name = "GlobalMaxPool", .infer = infer_global_pool, .reference = run_max_pool},
      {.name = "GlobalAveragePool", .infer = infer_global_pool, .reference = run_average_pool},
      {.name = "GlobalLpPool", .attributes = {{"p", 2}}, .infer = infer_global_pool, .reference = run_lp_pool},
      {.name = "MaxUnpool",
       .min_inputs = 2,
       .max_inputs = 3,
       .attributes = {{"kernel_shape", Integers{}}, {"pads", Integers{}}, {"strides", Integers{}}},
       .infer = infer_max_unpool,
       .reference = run_max_unpool},
  };
}

}  // namespace burnish::ops
