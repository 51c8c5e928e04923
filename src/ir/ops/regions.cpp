// Operators on the boxes of detection models.
#include <cmath>

#include "ir/ops/families.h"
#include "ir/ops/sampling.h"

namespace burnish::ops {
namespace {

struct Box {
  float top, left, bottom, right;

  Box(const float* numbers, bool centred) {
    const auto [a, b, c, d] = std::array{numbers[0], numbers[1], numbers[2], numbers[3]};
    top = centred ? b - d / 2 : std::min(a, c);
    left = centred ? a - c / 2 : std::min(b, d);
    bottom = centred ? b + d / 2 : std::max(a, c);
    right = centred ? a + c / 2 : std::max(b, d);
  }

  float area() const { return (bottom - top) * (right - left); }

  bool overlaps(const Box& other, float threshold) const {
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float width = std::min(right, other.right) - std::max(left, other.left);
    if (height <= 0 || width <= 0) return false;
    const float shared = height * width;
    return shared / (area() + other.area() - shared) > threshold;
  }
};

// A batch entry, a class and a box for each box that is kept. The inputs are boxes [batch, count, 4], scores
// [batch, classes, count], the most boxes for a class, and the thresholds of overlap and of score.
Integers surviving_boxes(std::span<const TensorView> inputs, const Attributes& attributes) {
  const Extents& shape = inputs[1].shape;
  const int64_t most = inputs[2].present() ? inputs[2].integer_at(0) : 0;
  const auto overlap = static_cast<float>(inputs[3].present() ? inputs[3].real_at(0) : 0);
  if (!(overlap >= 0 && overlap <= 1)) fail("the overlap threshold {} is not between 0 and 1", overlap);
  if (most <= 0 || shape.count() == 0) return {};
  const bool filtered = inputs[4].present();
  const auto least = static_cast<float>(filtered ? inputs[4].real_at(0) : 0);
  const bool centred = attributes.integer("center_point_box") != 0;
  Integers result;
  std::vector<std::pair<float, int64_t>> candidates;  // With the index negated, so that the first of equals is on top.
  std::vector<Box> kept;
  for (int64_t line = 0; line < shape[0] * shape[1]; ++line) {
    const float* boxes = inputs[0].elements<float>().data() + line / shape[1] * shape[2] * 4;
    const float* scores = inputs[1].elements<float>().data() + line * shape[2];
    candidates.clear();
    kept.clear();
    for (int64_t i = 0; i < shape[2]; ++i) {
      if (filtered ? scores[i] > least : !std::isnan(scores[i])) candidates.emplace_back(scores[i], -i);
    }
    std::make_heap(candidates.begin(), candidates.end());
    for (; !candidates.empty() && std::ssize(kept) < most; candidates.pop_back()) {
      std::pop_heap(candidates.begin(), candidates.end());
      const int64_t index = -candidates.back().second;
      const Box box(boxes + index * 4, centred);
      if (std::ranges::any_of(kept, [&](const Box& other) { return box.overlaps(other, overlap); })) continue;
      kept.push_back(box);
      result.insert(result.end(), {line / shape[1], line % shape[1], index});
    }
  }
  return result;
}

Types infer_suppression(const TypeQuery& query) {
  const TensorType& boxes = query.inputs[0];
  const TensorType& scores = query.inputs[1];
  if (boxes.dtype != DType::kFloat32) fail("expected float32 boxes, got {}", boxes);
  expect_same_dtype(boxes, scores);
  if (boxes.shape && scores.shape) {
    expect_rank(boxes, 3);
    expect_rank(scores, 3);
    expect_same_size(boxes.dim(0), scores.dim(0), "the batch size");
    expect_same_size(boxes.dim(1), scores.dim(2), "the number of boxes");
    expect_same_size(boxes.dim(2), 4, "the numbers in a box");
  }
  bool has_all = true;
  for (size_t input = 0; input < query.inputs.size(); ++input) {
    if (input >= 2) expect_one_element(query.inputs[input]);
    has_all = has_all && (!query.inputs[input].present() || query.tensor(input) != nullptr);
  }
  const Dim count = has_all ? std::ssize(surviving_boxes(query.tensors, query.attributes)) / 3 : Dim::unknown();
  return {{DType::kInt64, Shape{count, 3}}};
}

void run_suppression(const Invocation& call) {
  std::ranges::copy(surviving_boxes(call.inputs, call.attributes), call.outputs[0].elements<int64_t>().begin());
}

// Limits on the samples along one side of a bin, which keep a wild box or attribute from taking for ever.
constexpr int64_t kMostFixedSamples = 256;
constexpr int64_t kMostAdaptiveSamples = 1 << 16;

bool takes_maximum(const Attributes& attributes) { return choice_of(attributes, "mode", {"avg", "max"}) == 1; }
bool is_half_pixel(const Attributes& attributes) {
  return choice_of(attributes, "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
}

Types pooled_regions(const TypeQuery& query, int64_t numbers_in_box, int64_t height, int64_t width) {
  const TensorType& x = query.inputs[0];
  const TensorType& regions = query.inputs[1];
  if (height < 1 || width < 1) fail("cannot pool to {} by {}", height, width);
  if (x.shape) expect_image(x, 2);
  expect_same_dtype(x, regions);
  if (regions.shape) {
    expect_rank(regions, 2);
    expect_same_size(regions.dim(1), numbers_in_box, "the numbers in a box");
  }
  const Dim count = regions.shape ? regions.dim(0) : Dim::unknown();
  return {{x.dtype, Shape{count, x.shape ? x.dim(1) : Dim::unknown(), height, width}}};
}

Types infer_roi_align(const TypeQuery& query) {
  const Attributes& attributes = query.attributes;
  takes_maximum(attributes);
  is_half_pixel(attributes);
  if (attributes.integer("sampling_ratio") > kMostFixedSamples)
    fail("the sampling ratio is over {}", kMostFixedSamples);
  Types result = pooled_regions(query, 4, attributes.integer("output_height"), attributes.integer("output_width"));
  const TensorType& images = query.inputs[2];
  expect_indices(images);
  if (images.shape) expect_same_size(element_count(*images.shape), result[0].dim(0), "the number of boxes");
  return result;
}

// The samples of each bin along one side of a box. Bilinear sampling is the product of two of these.
template <class Real>
struct BinTaps {
  std::vector<std::vector<Tap<Real>>> bins;
  int64_t samples;

  BinTaps(Real from, Real to, int64_t size, int64_t count, const Attributes& attributes) : bins(count) {
    const Real scale = attributes.real("spatial_scale");
    const Real offset = is_half_pixel(attributes) ? 0.5 : 0;
    const Real start = from * scale - offset;
    const Real length = to * scale - offset - start;
    const Real bin_length = (offset == 0 ? std::max<Real>(length, 1) : length) / static_cast<Real>(count);
    if (!(std::abs(bin_length) < kMostAdaptiveSamples)) fail("a box from {} to {} is too large", from, to);
    samples = attributes.integer("sampling_ratio");
    if (samples <= 0) samples = std::max<int64_t>(static_cast<int64_t>(std::ceil(bin_length)), 0);
    for (int64_t bin = 0; bin < count; ++bin) {
      for (int64_t i = 0; i < samples; ++i) {
        const Real within = (static_cast<Real>(i) + Real{0.5}) * bin_length / static_cast<Real>(samples);
        add_sample(start + static_cast<Real>(bin) * bin_length + within, size, bins[bin]);
      }
    }
  }

  // One further than a pixel from the image is zero, and one such tap stands for a run of them.
  static void add_sample(Real at, int64_t size, std::vector<Tap<Real>>& taps) {
    if (at < -1 || at > static_cast<Real>(size)) {
      if (taps.empty() || taps.back().weight != 0) taps.push_back({0, 0});
      return;
    }
    at = std::max<Real>(at, 0);
    const int64_t low = std::min(static_cast<int64_t>(at), size - 1);
    const Real fraction = low == size - 1 ? 0 : at - static_cast<Real>(low);
    taps.insert(taps.end(), {{low, 1 - fraction}, {std::min(low + 1, size - 1), fraction}});
  }
};

// As ONNX defines it, the maximum is that of the weighted corners, not of the interpolated samples.
template <class Real>
Real pooled_bin(const Real* plane, int64_t width, const std::vector<Tap<Real>>& rows,
                const std::vector<Tap<Real>>& columns, bool maximum) {
  Real result = maximum && !rows.empty() && !columns.empty() ? -std::numeric_limits<Real>::infinity() : 0;
  for (const auto [y, y_weight] : rows) {
    for (const auto [x, x_weight] : columns) {
      const Real value = y_weight * x_weight * plane[y * width + x];
      result = maximum ? std::max(result, value) : result + value;
    }
  }
  return result;
}

int64_t checked_image(int64_t index, int64_t batch) {
  if (index < 0 || index >= batch) fail("the index {} is out of range for a batch of {}", index, batch);
  return index;
}

template <class Real>
void roi_align(const Invocation& call, Real* next) {
  const Extents& shape = call.inputs[0].shape;
  const Extents& pooled = call.outputs[0].shape;
  const Reals<Real> x(call.inputs[0]);
  const Reals<Real> boxes(call.inputs[1]);
  const bool maximum = takes_maximum(call.attributes);
  for (int64_t region = 0; region < pooled[0]; ++region) {
    const int64_t image = checked_image(index_at(call.inputs[2], region), shape[0]);
    const Real* box = &boxes[region * 4];
    const BinTaps<Real> rows(box[1], box[3], shape[2], pooled[2], call.attributes);
    const BinTaps<Real> columns(box[0], box[2], shape[3], pooled[3], call.attributes);
    const auto divisor = static_cast<Real>(maximum ? 1 : std::max<int64_t>(rows.samples * columns.samples, 1));
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      const Real* plane = &x[(image * shape[1] + channel) * shape[2] * shape[3]];
      for (const auto& row : rows.bins) {
        for (const auto& column : columns.bins) *next++ = pooled_bin(plane, shape[3], row, column, maximum) / divisor;
      }
    }
  }
}

Types infer_max_roi_pool(const TypeQuery& query) {
  const Integers& sizes = query.attributes.integers("pooled_shape");
  if (sizes.size() != 2) fail("expected a height and a width to pool to, got [{}]", join(sizes));
  return pooled_regions(query, 5, sizes[0], sizes[1]);
}

// The pixels [first, end) of one bin along one side of a box, whose ends are rounded to pixels and included.
std::pair<int64_t, int64_t> bin_pixels(float from, float to, int64_t bin, int64_t bins, int64_t size) {
  if (!std::isfinite(to - from)) fail("a box from {} to {} is too large", from, to);
  const float start = std::round(from);
  const float length = std::max(std::round(to) - start + 1, 1.0F) / static_cast<float>(bins);
  const auto inside = [&](double pixel) { return static_cast<int64_t>(std::clamp<double>(start + pixel, 0, size)); };
  return {inside(std::floor(static_cast<float>(bin) * length)),
          inside(std::ceil(static_cast<float>(bin + 1) * length))};
}

// Each box starts with its image's index. An empty bin gives zero.
template <class Real>
void max_roi_pool(const Invocation& call, Real* output) {
  const Extents& shape = call.inputs[0].shape;
  const Extents& pooled = call.outputs[0].shape;
  const Reals<Real> x(call.inputs[0]);
  const Reals<float> boxes(call.inputs[1]);
  const float scale = call.attributes.real("spatial_scale");
  for_each_place(pooled, [&](int64_t position, const Extents& place) {
    const int64_t image = checked_image(call.inputs[1].integer_at(place[0] * 5), shape[0]);
    const float* box = &boxes[place[0] * 5 + 1];
    const auto [top, bottom] = bin_pixels(box[1] * scale, box[3] * scale, place[2], pooled[2], shape[2]);
    const auto [left, right] = bin_pixels(box[0] * scale, box[2] * scale, place[3], pooled[3], shape[3]);
    Real best = top < bottom && left < right ? std::numeric_limits<Real>::lowest() : 0;
    for (int64_t y = top; y < bottom; ++y) {
      const Real* row = &x[((image * shape[1] + place[1]) * shape[2] + y) * shape[3]];
      for (int64_t column = left; column < right; ++column) best = std::max(best, row[column]);
    }
    output[position] = best;
  });
}

}  // namespace

std::vector<Operator> regions() {
  return {
      {.name = "NonMaxSuppression",
       .min_inputs = 2,
       .max_inputs = 5,
       .attributes = {{"center_point_box", 0}},
       .infer = infer_suppression,
       .reference = run_suppression,
       .element_type = always_int64},
      {.name = "RoiAlign",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"coordinate_transformation_mode", "half_pixel"},
                      {"mode", "avg"},
                      {"output_height", 1},
                      {"output_width", 1},
                      {"sampling_ratio", 0},
                      {"spatial_scale", 1.0F}},
       .infer = infer_roi_align,
       .reference = run_in_reals<roi_align<float>, roi_align<double>>},
      {.name = "MaxRoiPool",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"pooled_shape", Integers{}}, {"spatial_scale", 1.0F}},
       .infer = infer_max_roi_pool,
       .reference = run_in_reals<max_roi_pool<float>, max_roi_pool<double>>},
  };
}

}  // namespace burnish::ops
