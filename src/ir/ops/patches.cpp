// Operators that move a window over an image, beside convolutions and pools.
#include "ir/ops/families.h"
#include "ir/ops/sampling.h"
#include "ir/ops/window.h"

namespace burnish::ops {
namespace {

Window window_of(const Attributes& attributes, std::span<const int64_t> sizes) {
  Attributes all = window_attributes({});
  for (const auto& [name, value] : attributes) all.set(name, value);
  return {all, sizes};
}

// The inputs are columns [batch, channels * taps, positions], the image's sizes and the block's.
Types infer_col2im(const TypeQuery& query) {
  const TensorType& columns = query.inputs[0];
  expect_floating(columns);
  expect_rank(columns, 3);
  const Shape image = list_of(query, 1);
  const Shape block = list_of(query, 2);
  if (image.size() != block.size()) fail("blocks of {} do not suit an image of {}", block, image);
  Shape shape = {columns.dim(0), Dim::unknown()};
  for (const Dim& size : image) shape.push_back(checked_size(size));
  const auto sizes = extents_of(block);
  if (!sizes) return {{columns.dtype, shape}};
  const Window window = window_of(query.attributes, {sizes->begin(), sizes->end()});
  Dim positions = 1;
  for (int axis = 0; axis < window.rank(); ++axis) positions = positions * window.output_size(axis, image[axis]);
  expect_same_size(columns.dim(2), positions, "the number of blocks");
  shape[1] = columns.dim(1).floor_divided(sizes->count());
  expect_same_size(columns.dim(1), shape[1] * sizes->count(), "the elements in a block");
  return {{columns.dtype, shape}};
}

// A window placed on an image.
struct Placement {
  std::array<WindowAxis, kMaxRank> axes;
  Extents taps;
  Extents positions;

  Placement(const Window& window, const Extents& image) {
    for (int axis = 0; axis < window.rank(); ++axis) {
      axes[axis] = window.placed(axis, image[2 + axis]);
      taps.push_back(axes[axis].size);
      positions.push_back(axes[axis].output);
    }
  }
};

template <class Real>
void col2im(const Invocation& call, Real* output) {
  const Extents& shape = call.outputs[0].shape;
  Integers block(shape.rank() - 2);
  for (size_t axis = 0; axis < block.size(); ++axis) block[axis] = index_at(call.inputs[2], static_cast<int64_t>(axis));
  const Placement window(window_of(call.attributes, block), shape);
  const Reals<Real> columns(call.inputs[0]);
  const Real* next = columns.data();
  std::fill_n(output, shape.count(), 0);
  for (int64_t plane = 0; plane < shape[0] * shape[1]; ++plane) {
    for_each_place(window.taps, [&](int64_t, const Extents& tap) {
      for_each_place(window.positions, [&](int64_t, const Extents& place) {
        const Real value = *next++;
        int64_t target = plane;
        for (int axis = 0; axis < tap.rank(); ++axis) {
          const int64_t pixel = window.axes[axis].source(place[axis], tap[axis]);
          if (pixel < 0 || pixel >= shape[2 + axis]) return;
          target = target * shape[2 + axis] + pixel;
        }
        output[target] += value;
      });
    });
  }
}

// The inputs are the image, weights, offsets [batch, offset groups * taps * axes, ...], a bias, and a mask
// [batch, offset groups * taps, ...].
Types infer_deform_conv(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const TensorType& weights = query.inputs[1];
  Integers sizes;
  for (int64_t axis = 2; axis < weights.rank(); ++axis) sizes.push_back(weights.fixed(axis));
  const Window window = window_of(query.attributes, sizes);
  expect_image(x, window.rank());
  const int64_t groups = query.attributes.integer("group");
  const int64_t offset_groups = query.attributes.integer("offset_group");
  if (groups < 1 || offset_groups < 1 || weights.fixed(0) % groups != 0 || weights.fixed(1) < 1 ||
      x.dim(1).value().value_or(0) % offset_groups != 0) {
    fail("{} and {} do not form {} groups and {} offset groups", x, weights, groups, offset_groups);
  }
  expect_same_size(x.dim(1), weights.dim(1) * groups, "the input channels");
  const Shape shape = window.output_shape(x, weights.dim(0));
  const auto expect_shape = [&](const TensorType& input, Shape wanted, const Dim& channels) {
    if (!input.present()) return;
    expect_same_dtype(x, input);
    expect_rank(input, std::ssize(wanted));
    if (wanted.size() > 1) wanted[1] = channels;
    for (int64_t axis = 0; axis < input.rank(); ++axis) expect_same_size(input.dim(axis), wanted[axis], "a size");
  };
  const Dim samples = Dim(Extents(sizes).count()) * offset_groups;
  expect_same_dtype(x, weights);
  expect_shape(query.inputs[2], shape, samples * window.rank());
  expect_shape(query.inputs[3], {weights.dim(0)}, 0);
  expect_shape(query.inputs[4], shape, samples);
  return {{x.dtype, shape}};
}

template <class Real>
void deform_conv(const Invocation& call, Real* output) {
  const Extents& shape = call.inputs[0].shape;
  const Extents& filters = call.inputs[1].shape;
  const Placement window(window_of(call.attributes, {filters.begin() + 2, filters.end()}), shape);
  const Reals<Real> x(call.inputs[0]), weights(call.inputs[1]), offsets(call.inputs[2]);
  const Reals<Real> bias(call.inputs[3]), mask(call.inputs[4]);
  const int64_t offset_groups = call.attributes.integer("offset_group");
  const int64_t filters_in_group = filters[0] / call.attributes.integer("group");
  const int64_t pixels = shape.count(2, shape.rank());
  const int64_t taps = window.taps.count();
  const int64_t points = window.positions.count();
  const int64_t depth = filters[1] * taps;
  Sampler<Real> sampler;
  std::vector<Real> column(shape[1] * taps);
  for (int64_t image = 0; image < shape[0]; ++image) {
    for_each_place(window.positions, [&](int64_t point, const Extents& place) {
      for (int64_t group = 0; group < offset_groups; ++group) {
        for_each_place(window.taps, [&](int64_t number, const Extents& tap) {
          const int64_t sample = (image * offset_groups + group) * taps + number;
          sampler.start();
          for (int axis = 0; axis < tap.rank(); ++axis) {
            const auto pixel = static_cast<Real>(window.axes[axis].source(place[axis], tap[axis]));
            sampler.add_axis(pixel + offsets[(sample * tap.rank() + axis) * points + point], shape[2 + axis]);
          }
          const Real share = mask.data() != nullptr ? mask[sample * points + point] : 1;
          const int64_t channels = shape[1] / offset_groups;
          for (int64_t channel = group * channels; channel < (group + 1) * channels; ++channel) {
            column[channel * taps + number] = share * sampler.sample(&x[(image * shape[1] + channel) * pixels]);
          }
        });
      }
      for (int64_t filter = 0; filter < filters[0]; ++filter) {
        double sum = bias.data() != nullptr ? bias[filter] : 0;
        const Real* samples = &column[filter / filters_in_group * depth];
        for (int64_t i = 0; i < depth; ++i) sum += weights[filter * depth + i] * samples[i];
        output[(image * filters[0] + filter) * points + point] = static_cast<Real>(sum);
      }
    });
  }
}

}  // namespace

std::vector<Operator> patches() {
  return {
      {.name = "Col2Im",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"dilations", Integers{}}, {"pads", Integers{}}, {"strides", Integers{}}},
       .infer = infer_col2im,
       .reference = run_in_reals<col2im<float>, col2im<double>>},
      {.name = "DeformConv",
       .min_inputs = 3,
       .max_inputs = 5,
       .attributes = {{"dilations", Integers{}},
                      {"group", 1},
                      {"kernel_shape", Integers{}},
                      {"offset_group", 1},
                      {"pads", Integers{}},
                      {"strides", Integers{}}},
       .infer = infer_deform_conv,
       .reference = run_in_reals<deform_conv<float>, deform_conv<double>>},
  };
}

}  // namespace burnish::ops
