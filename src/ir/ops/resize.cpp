#include "ir/ops/resize.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

using Filter = ResizedAxis::Filter;
using Mapping = ResizedAxis::Mapping;
using Rounding = ResizedAxis::Rounding;
enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };

constexpr size_t kRoi = 1;
constexpr size_t kScales = 2;
constexpr size_t kSizes = 3;

/// `names` are in the order of the enumeration.
template <class Choice>
Choice choose(const Attributes& attributes, std::string_view name, std::initializer_list<std::string_view> names) {
  const auto found = std::ranges::find(names, attributes.string(name));
  if (found == names.end()) fail("expected {} to be one of {}, got '{}'", name, join(names), attributes.string(name));
  return static_cast<Choice>(found - names.begin());
}

ResizedAxis settings_of(const Attributes& attributes) {
  return {.filter = choose<Filter>(attributes, "mode", {"nearest", "linear", "cubic"}),
          .mapping = choose<Mapping>(attributes, "coordinate_transformation_mode",
                                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                      "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}),
          .rounding = choose<Rounding>(attributes, "nearest_mode",
                                       {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
          .antialias = attributes.integer("antialias") != 0,
          .exclude_outside = attributes.integer("exclude_outside") != 0,
          .cubic_coefficient = attributes.real("cubic_coeff_a")};
}

Aspect aspect_of(const Attributes& attributes) {
  return choose<Aspect>(attributes, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
}

/// The axes that roi, scales and sizes speak of.
Extents listed_axes(const Attributes& attributes, int64_t rank) {
  Extents axes;
  for (const int64_t axis : attributes.integers("axes")) {
    if (std::ranges::count(axes, normalize_axis(axis, rank)) > 0) fail("the axis {} is listed twice", axis);
    axes.push_back(normalize_axis(axis, rank));
  }
  for (int64_t axis = 0; attributes.integers("axes").empty() && axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

/// The one scale that makes the input fit within `sizes`, or cover them.
float common_scale(Aspect aspect, const Extents& axes, const Extents& shape, const TensorView& sizes) {
  float common = 1;
  for (int i = 0; i < axes.rank(); ++i) {
    if (shape[axes[i]] == 0) fail("an input of shape {} has no aspect ratio to keep", shape);
    const float scale = static_cast<float>(sizes.integer_at(i)) / static_cast<float>(shape[axes[i]]);
    if (i == 0 || (aspect == Aspect::kNotLarger ? scale < common : scale > common)) common = scale;
  }
  return common;
}

int64_t whole_size(float size) {
  if (!(size >= 0 && size < 0x1p62F)) fail("cannot resize an axis to {}", size);
  return static_cast<int64_t>(size);
}

Dim scaled_size(const Dim& size, float scale) {
  if (!(scale > 0)) fail("expected positive scales, got {}", scale);
  // The usual scales are exact fractions, through which a symbolic size can be followed.
  constexpr int64_t kDenominator = 64;
  if (const float numerator = scale * kDenominator; numerator == std::floor(numerator)) {
    const int64_t shared = std::gcd(whole_size(numerator), kDenominator);
    return (size * (whole_size(numerator) / shared)).floor_divided(kDenominator / shared);
  }
  if (size.value()) return whole_size(static_cast<float>(*size.value()) * scale);
  return Dim::derived("scaled", {size, int64_t{std::bit_cast<int32_t>(scale)}});
}

// An empty tensor stands for an omitted one.
bool may_be_given(const TensorType& type) { return type.present() && (!type.shape || element_count(type.dims()) != 0); }

void expect_length(const TensorType& type, int64_t length, std::string_view what) {
  if (type.shape) expect_same_size(element_count(type.dims()), length, what);
}

Types infer_resize(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const TensorType& scales = query.inputs[kScales];
  const TensorType& sizes = query.inputs[kSizes];
  const Extents axes = listed_axes(query.attributes, x.rank());
  const Aspect aspect = aspect_of(query.attributes);
  if (settings_of(query.attributes).mapping == Mapping::kCrop && may_be_given(query.inputs[kRoi])) {
    expect_length(query.inputs[kRoi], int64_t{2} * axes.rank(), "the length of roi");
  }
  if (sizes.present() && sizes.dtype != DType::kInt64) fail("expected int64 sizes, got {}", sizes);
  const bool by_sizes = may_be_given(sizes);
  if (by_sizes == may_be_given(scales)) fail("expected either scales or sizes, got {}", by_sizes ? "both" : "neither");
  expect_length(by_sizes ? sizes : scales, axes.rank(), "the number of axes to resize");

  const TensorView* values = query.tensor(by_sizes ? kSizes : kScales);
  const std::optional<Extents> extents = extents_of(x.dims());
  Shape shape = x.dims();
  for (int i = 0; i < axes.rank(); ++i) {
    const Dim& input = x.dim(axes[i]);
    Dim& size = shape[axes[i]] = Dim::unknown();
    if (!by_sizes) {
      if (values != nullptr) size = scaled_size(input, static_cast<float>(values->real_at(i)));
    } else if (aspect == Aspect::kStretch) {
      if (sizes.contents) size = (*sizes.contents)[i];
      if (values != nullptr) size = values->integer_at(i);
    } else if (values != nullptr && extents) {
      const float scale = common_scale(aspect, axes, *extents, *values);
      size = whole_size(std::round(scale * static_cast<float>((*extents)[axes[i]])));
    }
    if (size.value() && (*size.value() < 0 || (input == 0 && size != 0))) {
      fail("cannot resize an axis of {} to {}", input, size);
    }
  }
  return {{x.dtype, shape}};
}

// In float, as runtimes and training frameworks have it: which position is nearest can turn on the rounding.
float source_of(const ResizedAxis& axis, int64_t position) {
  const auto x = static_cast<float>(position);
  const auto input = static_cast<float>(axis.input);
  const auto output = static_cast<float>(axis.output);
  const float centred = (x + 0.5F) / axis.scale - 0.5F;
  switch (axis.mapping) {
    case Mapping::kHalfPixel: return centred;
    case Mapping::kSymmetric: return input / 2 * (1 - output / (axis.scale * input)) + centred;
    case Mapping::kPytorch: return axis.output > 1 ? centred : 0;
    case Mapping::kAlignCorners: return axis.output > 1 ? x * (input - 1) / (output - 1) : 0;
    case Mapping::kAsymmetric: return x / axis.scale;
    case Mapping::kHalfPixelAhead: return (x + 0.5F) / axis.scale;
    case Mapping::kCrop: break;
  }
  if (axis.output == 1) return (axis.crop_start + axis.crop_end) / 2 * (input - 1);
  return axis.crop_start * (input - 1) + x * (axis.crop_end - axis.crop_start) * (input - 1) / (output - 1);
}

double rounded(double x, Rounding rounding) {
  if (rounding == Rounding::kHalfDown) return std::ceil(x - 0.5);
  if (rounding == Rounding::kHalfUp) return std::floor(x + 0.5);
  return rounding == Rounding::kDown ? std::floor(x) : std::ceil(x);
}

// Antialiasing widens the filter by as much as the axis shrinks.
double narrowing(const ResizedAxis& axis) { return axis.antialias ? std::min(axis.scale, 1.0F) : 1; }

double weight_at(const ResizedAxis& axis, double distance) {
  const double d = std::abs(distance) * narrowing(axis);
  if (axis.filter == Filter::kLinear) return std::max(1 - d, 0.0);
  const double a = axis.cubic_coefficient;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

// Nearest copies elements of any type. The other filters work on float64.
Tensor resample(const Tensor& x, const ResizedAxis& axis, float extrapolation) {
  Extents shape = x.shape;
  shape[axis.axis] = axis.output;
  Tensor result = Tensor::allocate(x.dtype, shape);
  const int64_t inner = shape.count(axis.axis + 1, shape.rank());
  const int64_t row_bytes = byte_size(x.dtype, inner);
  std::vector<int64_t> sources(axis.taps());
  std::vector<double> weights(axis.taps());
  for (int64_t position = 0; position < axis.output; ++position) {
    const bool inside = axis.sample(position, sources.data(), weights.data());
    for (int64_t outer = 0; outer < shape.count(0, axis.axis); ++outer) {
      const std::byte* from = x.bytes() + outer * axis.input * row_bytes;
      std::byte* to = result.bytes() + (outer * axis.output + position) * row_bytes;
      if (!inside) {
        convert(DType::kFloat32, &extrapolation, 0, x.dtype, to, inner);
      } else if (axis.filter == Filter::kNearest) {
        std::copy_n(from + sources[0] * row_bytes, row_bytes, to);
      } else {
        for (int64_t i = 0; i < inner; ++i) {
          double& sum = reinterpret_cast<double*>(to)[i] = 0;
          for (size_t tap = 0; tap < sources.size(); ++tap) {
            sum += weights[tap] * reinterpret_cast<const double*>(from)[sources[tap] * inner + i];
          }
        }
      }
    }
  }
  return result;
}

void run_resize(const Invocation& call) {
  const TensorView& output = call.outputs[0];
  const Resizing resizing(call.attributes, call.inputs, output.shape);
  const bool blends = !resizing.steps().empty() && resizing.steps()[0].filter != Filter::kNearest;
  Tensor x = blends ? Tensor::cast_of(call.inputs[0], DType::kFloat64) : Tensor::borrow(call.inputs[0]);
  for (const ResizedAxis& axis : resizing.steps()) x = resample(x, axis, call.attributes.real("extrapolation_value"));
  if (blends && !is_floating(output.dtype)) {
    for (double& value : x.elements<double>()) value = std::nearbyint(value);
  }
  convert(x.dtype, x.data, 1, output.dtype, output.data, output.count());
}

}  // namespace

int64_t ResizedAxis::taps() const {
  if (filter == Filter::kNearest) return 1;
  return 2 * static_cast<int64_t>(std::ceil((filter == Filter::kLinear ? 1 : 2) / narrowing(*this)));
}

bool ResizedAxis::sample(int64_t position, int64_t* sources, double* weights) const {
  const double x = source_of(*this, position);
  if (mapping == Mapping::kCrop && !(x >= 0 && x <= static_cast<double>(input - 1))) return false;
  const int64_t count = taps();
  const auto first = filter == Filter::kNearest ? static_cast<int64_t>(rounded(x, rounding))
                                                : static_cast<int64_t>(std::floor(x)) - count / 2 + 1;
  double total = 0;
  for (int64_t tap = 0; tap < count; ++tap) {
    sources[tap] = std::clamp<int64_t>(first + tap, 0, input - 1);
    const bool excluded = exclude_outside && sources[tap] != first + tap;
    weights[tap] = filter == Filter::kNearest ? 1
                   : excluded                 ? 0
                                              : weight_at(*this, static_cast<double>(first + tap) - x);
    total += weights[tap];
  }
  for (int64_t tap = 0; total != 0 && tap < count; ++tap) weights[tap] /= total;
  return true;
}

Resizing::Resizing(const Attributes& attributes, std::span<const TensorView> inputs, const Extents& output) {
  const auto given = [&](size_t input) { return inputs[input].present() && inputs[input].count() > 0; };
  const Extents& shape = inputs[0].shape;
  const Extents axes = listed_axes(attributes, shape.rank());
  const Aspect aspect = aspect_of(attributes);
  ResizedAxis step = settings_of(attributes);
  for (int i = 0; i < axes.rank(); ++i) {
    step.axis = static_cast<int>(axes[i]);
    step.input = shape[step.axis];
    step.output = output[step.axis];
    step.scale = static_cast<float>(step.output) / static_cast<float>(step.input);
    if (given(kScales)) step.scale = static_cast<float>(inputs[kScales].real_at(i));
    if (given(kSizes) && aspect != Aspect::kStretch) step.scale = common_scale(aspect, axes, shape, inputs[kSizes]);
    if (step.mapping == Mapping::kCrop && given(kRoi)) {
      step.crop_start = static_cast<float>(inputs[kRoi].real_at(i));
      step.crop_end = static_cast<float>(inputs[kRoi].real_at(axes.rank() + i));
    }
    if (step.scale != 1 || step.input != step.output || step.crop_start != 0 || step.crop_end != 1) {
      steps_[count_++] = step;
    }
  }
  // Among equals, the largest step goes to the outer axis, whose rows are longest.
  std::ranges::sort(std::span(steps_).first(count_), {}, [](const ResizedAxis& own) {
    const bool grows = own.output > own.input;
    return std::pair(grows, grows ? -own.axis : own.axis);
  });
}

std::vector<Operator> resize() {
  return {{.name = "Resize",
           .max_inputs = 4,
           .attributes = {{"antialias", 0},
                          {"axes", Integers{}},
                          {"coordinate_transformation_mode", "half_pixel"},
                          {"cubic_coeff_a", -0.75F},
                          {"exclude_outside", 0},
                          {"extrapolation_value", 0.0F},
                          {"keep_aspect_ratio_policy", "stretch"},
                          {"mode", "nearest"},
                          {"nearest_mode", "round_prefer_floor"}},
           .infer = infer_resize,
           .reference = run_resize}};
}

}  // namespace burnish::ops
