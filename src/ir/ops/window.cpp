#include "ir/ops/window.h"

#include "base/arithmetic.h"

namespace burnish::ops {
namespace {

// Keeps the product of any two settings, and sums of a few such products, within 64 bits.
constexpr int64_t kLargestSetting = int64_t{1} << 30;

void expect_in_range(std::string_view name, std::span<const int64_t> values, int64_t least) {
  if (std::ranges::all_of(values, [&](int64_t value) { return value >= least && value <= kLargestSetting; })) return;
  fail("expected {} from {} to {}, got [{}]", name, least, kLargestSetting, join(values));
}

// Empty where the node leaves it out.
std::span<const int64_t> setting(const Attributes& attributes, std::string_view name, size_t count, int64_t least) {
  if (attributes.find(name) == nullptr) return {};
  const Integers& values = attributes.integers(name);
  if (!values.empty() && values.size() != count) fail("expected {} {}, got [{}]", count, name, join(values));
  expect_in_range(name, values, least);
  return values;
}

// How many taps lie before a position that is `distance` past the first.
int64_t taps_before(const WindowAxis& axis, int64_t distance) {
  if (distance <= 0) return 0;
  return distance >= axis.span() ? axis.size : ceil_div(distance, axis.dilation);
}

}  // namespace

WindowAxis::Taps WindowAxis::taps_inside(int64_t position) const {
  const int64_t start = source(position, 0);
  return {taps_before(*this, -start), taps_before(*this, input - start)};
}

int64_t WindowAxis::padded_tap_count(int64_t position) const {
  return taps_before(*this, input + pad_after - source(position, 0));
}

Window::Window(const Attributes& attributes) : Window(attributes, attributes.integers("kernel_shape")) {}

Window::Window(const Attributes& attributes, std::span<const int64_t> sizes)
    : rank_(static_cast<int>(sizes.size())),
      transposed_(attributes.find("output_padding") != nullptr),
      ceil_mode_(attributes.find("ceil_mode") != nullptr && attributes.integer("ceil_mode") != 0) {
  const size_t rank = sizes.size();
  if (rank < 1 || rank > kMaxRank - 2) fail("expected a window of 1 to {} axes, got {}", kMaxRank - 2, rank);
  expect_in_range("a window's sizes", sizes, 1);
  const Integers& declared = attributes.integers("kernel_shape");
  if (!declared.empty() && !std::ranges::equal(declared, sizes)) {
    fail("kernel_shape is [{}], but the weights' is [{}]", join(declared), join(sizes));
  }
  const std::string& mode = attributes.string("auto_pad");
  const bool lists_pads = mode == "NOTSET" || mode.empty();
  if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
    padding_ = mode == "SAME_UPPER" ? Padding::kSameUpper : Padding::kSameLower;
  } else if (!lists_pads && mode != "VALID") {
    fail("expected auto_pad to be NOTSET, SAME_UPPER, SAME_LOWER or VALID, got '{}'", mode);
  }
  const auto strides = setting(attributes, "strides", rank, 1);
  const auto dilations = setting(attributes, "dilations", rank, 1);
  const auto pads = lists_pads ? setting(attributes, "pads", 2 * rank, 0) : std::span<const int64_t>();
  for (size_t axis = 0; axis < rank; ++axis) {
    axes_[axis] = {.size = sizes[axis],
                   .stride = strides.empty() ? 1 : strides[axis],
                   .dilation = dilations.empty() ? 1 : dilations[axis],
                   .pad_before = pads.empty() ? 0 : pads[axis],
                   .pad_after = pads.empty() ? 0 : pads[rank + axis]};
  }
  if (!transposed_) return;
  std::ranges::copy(setting(attributes, "output_padding", rank, 0), output_padding_.begin());
  // Some exporters list the batch and the channels too.
  const size_t extra = attributes.integers("output_shape").size() == rank + 2 ? 2 : 0;
  output_shape_ = Extents(setting(attributes, "output_shape", rank + extra, 0).subspan(extra));
}

Dim Window::output_size(int axis, const Dim& input) const {
  const WindowAxis& own = axes_[axis];
  if (output_shape_.rank() > 0) return output_shape_[axis];
  if (padding_ != Padding::kExplicit) {
    return transposed_ ? input * own.stride : (input - 1).floor_divided(own.stride) + 1;
  }
  const int64_t slack = own.pad_before + own.pad_after - own.span();
  // Rounding up adds a window, unless that would start past the input.
  const int64_t rounding =
      ceil_mode_ ? own.stride - 1 - std::clamp<int64_t>(own.pad_after - own.span() + own.stride, 0, own.stride) : 0;
  const Dim output = transposed_ ? (input - 1) * own.stride + output_padding_[axis] - slack
                                 : (input + slack + rounding).floor_divided(own.stride) + 1;
  if (output.value() && *output.value() < (input == 0 ? 0 : 1)) {
    fail("an axis of size {} is too short for a window of {} with pads {} and {}", input, own.span(), own.pad_before,
         own.pad_after);
  }
  return output;
}

Shape Window::output_shape(const TensorType& input, const Dim& channels) const {
  if (input.shape && input.rank() != rank_ + 2) fail("expected an input of rank {}, got {}", rank_ + 2, input);
  Shape shape = input.shape.value_or(Shape(rank_ + 2, Dim::unknown()));
  shape[1] = channels;
  for (int axis = 0; axis < rank_; ++axis) shape[axis + 2] = output_size(axis, shape[axis + 2]);
  return shape;
}

WindowAxis Window::placed(int axis, int64_t input) const {
  WindowAxis own = axes_[axis];
  own.input = input;
  own.output = output_size(axis, input).value().value_or(0);
  if (padding_ == Padding::kExplicit && output_shape_.rank() == 0) return own;
  const int64_t steps = (transposed_ ? input : own.output) - 1;
  const int64_t covered = checked_add(checked_multiply(steps, own.stride), own.span() + output_padding_[axis]);
  const int64_t total = std::max<int64_t>(covered - (transposed_ ? own.output : input), 0);
  own.pad_before = padding_ == Padding::kSameUpper ? total / 2 : total - total / 2;
  own.pad_after = total - own.pad_before;
  return own;
}

Attributes window_attributes(const Attributes& more) {
  Attributes all = {{"auto_pad", "NOTSET"},
                    {"dilations", Integers{}},
                    {"kernel_shape", Integers{}},
                    {"pads", Integers{}},
                    {"strides", Integers{}}};
  for (const auto& [name, value] : more) all.set(name, value);
  return all;
}

}  // namespace burnish::ops
