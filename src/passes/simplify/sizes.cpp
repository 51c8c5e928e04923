// Shape arithmetic: each list of sizes is worked out once, from the earliest value that has them.
#include <algorithm>
#include <numeric>

#include "passes/simplify/rules.h"

namespace burnish::simplifying {
namespace {

constexpr int64_t kOpsetOfShapeRanges = 15;

ValueId as_constant(Simplifier& s, const TensorType& type, Integers numbers) {
  return s.constant(
      Constant::of(Tensor::cast_of({DType::kInt64, *extents_of(type.dims()), numbers.data()}, type.dtype)));
}

/// An axis of `shape` for each of `sizes`, consecutive ones where possible.
std::optional<Integers> axes_with(const Shape& shape, const std::vector<Dim>& sizes) {
  Integers axes(sizes.size());
  if (const auto run = std::ranges::search(shape, sizes); !run.empty()) {
    std::iota(axes.begin(), axes.end(), run.begin() - shape.begin());
    return axes;
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    axes[i] = std::ranges::find(shape, sizes[i]) - shape.begin();
    if (axes[i] == std::ssize(shape)) return std::nullopt;
  }
  return axes;
}

ValueId read_from_source(Simplifier& s, ValueId value, const TensorType& type) {
  const ValueId source = s.sizes().source_of(*std::ranges::find_if(*type.contents, std::not_fn(&Dim::value)));
  if (source == ValueId::kNone || type.dtype != DType::kInt64) return value;
  const Shape shape = s.type(source).dims();
  const auto axes = axes_with(shape, *type.contents);
  if (!axes) return value;
  if (type.rank() == 0) {
    return s.make("Gather", {s.make("Shape", {source}), s.scalar(static_cast<double>(axes->front()), DType::kInt64)});
  }
  if (shape == *type.contents) return s.make("Shape", {source});
  const auto breaks_run = [](int64_t axis, int64_t next) { return next != axis + 1; };
  if (s.has_opset(kOpsetOfShapeRanges) && std::ranges::adjacent_find(*axes, breaks_run) == axes->end()) {
    return s.make("Shape", {source}, {{"start", axes->front()}, {"end", axes->back() + 1}});
  }
  if (s.maker(value, "Shape") != nullptr) return value;  // One node is better than two.
  return s.make("Gather", {s.make("Shape", {source}), s.integers(*axes)});
}

}  // namespace

ValueId simplest_sizes(Simplifier& s, ValueId value) {
  if (!s.graph().type(value).contents) return value;
  const TensorType type = s.type(value);
  const Node& node = *s.maker(value);
  if (const auto numbers = s.numbers(value)) {
    // What constants alone make may be larger than they are, and is for folding to weigh.
    const bool weighed = byte_size(type.dtype, std::ssize(*numbers)) > kNodeBytes &&
                         std::ranges::all_of(node.inputs, [&](ValueId input) { return !!s.graph().constant(input); });
    return weighed ? value : as_constant(s, type, *numbers);
  }
  if (!std::ranges::all_of(*type.contents, &Dim::known)) return value;
  if (node.is("Shape")) s.sizes().offer_axes(node.input(0), s.graph().type(node.input(0)));
  return s.sizes().first_equal(read_from_source(s, value, type), type);
}

}  // namespace burnish::simplifying
