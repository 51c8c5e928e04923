// Operators that cut axes short or lengthen them.
#include "ir/ops/slicing.h"

#include "ir/ops/families.h"
#include "ir/ops/indices.h"

namespace burnish::ops {
namespace {

// Longer than any axis that has elements, and small enough to add without overflow.
constexpr int64_t kFar = int64_t{1} << 60;

// Files spell "to the end" as the largest int64 or int32.
int64_t limited(int64_t bound) {
  return bound == std::numeric_limits<int32_t>::max() ? kFar : std::clamp(bound, -kFar, kFar);
}

AxisSlice slice_axis(int64_t size, int64_t start, int64_t end, int64_t step) {
  if (size == 0) return {0, 1, 0};
  const auto within = [&](int64_t bound, int64_t least, int64_t most) {
    return std::clamp(bound < 0 ? limited(bound) + size : limited(bound), least, most);
  };
  step = std::clamp(step, -kFar, kFar);
  const int64_t first = within(start, 0, step > 0 ? size : size - 1);
  const int64_t distance = step > 0 ? within(end, 0, size) - first : first - within(end, -1, size - 1);
  const int64_t count = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  return {first, count > 1 ? step : 1, count};
}

bool is_negative(const Dim& bound) { return (Dim(-1) - bound).never_negative(); }

// The index that `bound` names, plus `shift`, clamped to [0, size]. Unknown where the bound's sign is.
Dim clamped(const Dim& bound, int64_t shift, const Dim& size) {
  if (bound == kFar) return size;
  if (bound == -kFar || (bound == 0 && shift == 0)) return 0;
  if (bound == -shift) return size;
  if (bound.never_negative()) return minimum(bound + shift, size);
  return is_negative(bound) ? maximum(bound + shift + size, 0) : Dim::unknown();
}

// How many indices lie between the bounds. Where it can, this leaves the start unclamped, which keeps the formula
// short: x[1:] and x[:-1] then have one size.
Dim forward_distance(const Dim& size, const Dim& start, const Dim& end) {
  Dim last = clamped(end, 0, size);
  if (start == 0 || start == -kFar) return last;
  if (start == kFar) return 0;
  if (start.never_negative()) return maximum(last - start, 0);
  if (is_negative(start) && last == size) return minimum(start * -1, size);
  return maximum(last - clamped(start, 0, size), 0);
}

// Going backwards, a start before the first index is the first index.
Dim backward_distance(const Dim& size, const Dim& start, const Dim& end) {
  Dim past_first = clamped(start, 1, size);
  if (past_first != size && !start.never_negative()) past_first = maximum(past_first, minimum(size, 1));
  const Dim past_end = clamped(end, 1, size);
  return past_end == 0 ? past_first : maximum(past_first - past_end, 0);
}

Dim slice_length(const Dim& size, Dim start, Dim end, const Dim& step) {
  if (step == 0) fail("a step is zero");
  if (size.value() && start.value() && end.value() && step.value()) {
    return slice_axis(*size.value(), *start.value(), *end.value(), *step.value()).count;
  }
  if (start.value()) start = limited(*start.value());
  if (end.value()) end = limited(*end.value());
  if (step.value()) {
    const int64_t stride = std::clamp(*step.value(), -kFar, kFar);
    const Dim distance = (stride > 0 ? forward_distance : backward_distance)(size, start, end);
    if (distance.known()) return ceil_divided(distance, std::abs(stride));
  }
  return Dim::derived("slice", {size, start, end, step});
}

// The axes that an optional input names; by default the first `count`. Absent when they are not known.
std::optional<Integers> named_axes(const TypeQuery& query, size_t input, int64_t count) {
  std::vector<Dim> axes(count);
  for (int64_t axis = 0; axis < count; ++axis) axes[axis] = axis;
  return axes_among(query.inputs[input].present() ? list_of(query, input) : axes, query.inputs[0].rank());
}

// Whether a list that must be short has a length that only the run will tell.
bool has_open_length(const TensorType& list) { return list.present() && !(list.shape && extents_of(*list.shape)); }

// An input's `count` integers. An absent one gives ones.
std::vector<Dim> integers_of(const TypeQuery& query, size_t input, size_t count) {
  const TensorType& type = query.inputs[input];
  if (!type.present() || has_open_length(type)) return Shape(count, type.present() ? Dim::unknown() : 1);
  std::vector<Dim> list = list_of(query, input);
  if (list.size() != count) fail("expected {} integers in input {}, got {}", count, input, type);
  return list;
}

Types infer_slice(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const size_t counted = query.inputs[3].present() ? 3 : 1;
  std::optional<Integers> axes;
  if (!has_open_length(query.inputs[counted])) axes = named_axes(query, 3, std::ssize(list_of(query, counted)));
  if (!axes) return {{data.dtype, Shape(data.rank(), Dim::unknown())}};
  const std::vector<Dim> starts = integers_of(query, 1, axes->size());
  const std::vector<Dim> ends = integers_of(query, 2, axes->size());
  const std::vector<Dim> steps = integers_of(query, 4, axes->size());
  TensorType result{data.dtype, data.shape};
  for (size_t i = 0; i < axes->size(); ++i) {
    (*result.shape)[(*axes)[i]] = slice_length(data.dim((*axes)[i]), starts[i], ends[i], steps[i]);
  }
  if (data.contents && axes->size() == 1 && starts[0].value() && ends[0].value() && steps[0].value()) {
    const AxisSlice slice = slice_axis(data.fixed(0), *starts[0].value(), *ends[0].value(), *steps[0].value());
    result.contents.emplace();
    for (int64_t i = 0; i < slice.count; ++i)
      result.contents->push_back((*data.contents)[slice.first + i * slice.step]);
  }
  return {result};
}

void run_slice(const Invocation& call) {
  const auto slices = slices_of(call.inputs);
  copy_elements(call.inputs[0], call.outputs[0], [&](Extents& place) {
    for (int axis = 0; axis < place.rank(); ++axis) place[axis] = slices[axis].first + place[axis] * slices[axis].step;
    return true;
  });
}

// A negative pad crops, before anything is added.
Dim padded_size(const Dim& size, const Dim& before, const Dim& after, PadMode mode) {
  for (const Dim& pad : {before, after}) {
    if (pad.value() && (*pad.value() < -kFar || *pad.value() > kFar)) fail("the pad {} is too large", pad);
  }
  Dim padded = checked_size(size + before + after);
  if (mode != PadMode::kConstant && padded != 0 && size.value() && before.value() && after.value() &&
      *(size + minimum(before, 0) + minimum(after, 0)).value() < 1) {
    fail("padding an axis of size {} by {} and {} leaves nothing to repeat", size, before, after);
  }
  return padded;
}

Types infer_pad(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const PadMode mode = pad_mode(query.attributes);
  if (const TensorType& filler = query.inputs[2]; filler.present()) {
    expect_same_dtype(data, filler);
    if (!filler.shape || element_count(*filler.shape) != 0) expect_one_element(filler);  // An empty one is left out.
  }
  const auto axes = has_open_length(query.inputs[3]) ? std::nullopt : named_axes(query, 3, data.rank());
  if (!axes) return {{data.dtype, Shape(data.rank(), Dim::unknown())}};
  const std::vector<Dim> pads = integers_of(query, 1, 2 * axes->size());
  Shape shape = data.dims();
  for (size_t i = 0; i < axes->size(); ++i) {
    shape[(*axes)[i]] = padded_size(shape[(*axes)[i]], pads[i], pads[i + axes->size()], mode);
  }
  return {{data.dtype, shape}};
}

void run_pad(const Invocation& call) {
  const auto pads = pads_of(call.inputs);
  const PadMode mode = pad_mode(call.attributes);
  const auto move = [&](Extents& place) {
    for (int axis = 0; axis < place.rank(); ++axis) place[axis] = pads[axis].source_of(place[axis], mode);
    return std::ranges::count(place, -1) == 0;
  };
  copy_elements(call.inputs[0], call.outputs[0], move, call.inputs[2].count() > 0 ? call.inputs[2].data : nullptr);
}

Types infer_center_crop_pad(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const Integers& named = query.attributes.integers("axes");
  const Integers axes = *axes_among({named.begin(), named.end()}, data.rank());
  const std::vector<Dim> sizes = integers_of(query, 1, axes.empty() ? data.dims().size() : axes.size());
  Shape shape = data.dims();
  for (size_t i = 0; i < sizes.size(); ++i) shape[axes.empty() ? i : axes[i]] = checked_size(sizes[i]);
  return {{data.dtype, shape}};
}

void run_center_crop_pad(const Invocation& call) {
  const Extents& sizes = call.inputs[0].shape;
  copy_elements(call.inputs[0], call.outputs[0], [&](Extents& place) {
    for (int axis = 0; axis < place.rank(); ++axis) {
      place[axis] += (sizes[axis] - call.outputs[0].shape[axis]) / 2;
      if (place[axis] < 0 || place[axis] >= sizes[axis]) return false;
    }
    return true;
  });
}

int64_t named_axis(const TensorView& axes, int64_t position, int64_t rank) {
  return axes.present() ? normalize_axis(index_at(axes, position), rank) : position;
}

}  // namespace

std::array<AxisSlice, kMaxRank> slices_of(std::span<const TensorView> inputs) {
  const Extents& sizes = inputs[0].shape;
  std::array<AxisSlice, kMaxRank> slices{};
  for (int axis = 0; axis < sizes.rank(); ++axis) slices[axis] = {0, 1, sizes[axis]};
  for (int64_t i = 0; i < inputs[1].count(); ++i) {
    const int64_t axis = named_axis(inputs[3], i, sizes.rank());
    const int64_t step = inputs[4].present() ? index_at(inputs[4], i) : 1;
    slices[axis] = slice_axis(sizes[axis], index_at(inputs[1], i), index_at(inputs[2], i), step);
  }
  return slices;
}

PadMode pad_mode(const Attributes& attributes) {
  return static_cast<PadMode>(choice_of(attributes, "mode", {"constant", "reflect", "edge", "wrap"}));
}

int64_t AxisPad::source_of(int64_t index, PadMode mode) const {
  const int64_t source = index - before;
  if (source >= first && source < end) return source;
  if (mode == PadMode::kConstant) return -1;
  const int64_t kept = end - first;
  if (mode == PadMode::kEdge || kept == 1) return source < first ? first : end - 1;
  const int64_t period = mode == PadMode::kWrap ? kept : 2 * (kept - 1);
  const int64_t phase = ((source - first) % period + period) % period;
  return first + (phase < kept ? phase : period - phase);
}

std::array<AxisPad, kMaxRank> pads_of(std::span<const TensorView> inputs) {
  const Extents& sizes = inputs[0].shape;
  std::array<AxisPad, kMaxRank> pads{};
  for (int axis = 0; axis < sizes.rank(); ++axis) pads[axis] = {0, 0, sizes[axis]};
  const int64_t count = inputs[1].count() / 2;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t axis = named_axis(inputs[3], i, sizes.rank());
    const int64_t before = index_at(inputs[1], i);
    const int64_t after = index_at(inputs[1], i + count);
    pads[axis] = {before, std::max<int64_t>(-before, 0), sizes[axis] + std::min<int64_t>(after, 0)};
  }
  return pads;
}

std::vector<Operator> slicing() {
  return {
      {.name = "Slice", .min_inputs = 3, .max_inputs = 5, .infer = infer_slice, .reference = run_slice},
      {.name = "Pad",
       .min_inputs = 2,
       .max_inputs = 4,
       .attributes = {{"mode", "constant"}},
       .infer = infer_pad,
       .reference = run_pad},
      {.name = "CenterCropPad",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"axes", Integers{}}},
       .infer = infer_center_crop_pad,
       .reference = run_center_crop_pad},
  };
}

}  // namespace burnish::ops
