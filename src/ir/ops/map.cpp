#include "ir/ops/map.h"

#include <limits>

namespace burnish::ops {
namespace {

// The output's axes, merged wherever every input steps through them as one, so that rows are as long as can be.
struct Sweep {
  Extents shape;
  std::array<Extents, kMaxOperands> strides;
};

Sweep sweep_of(std::span<const TensorView> inputs, const Extents& shape) {
  std::array<Extents, kMaxOperands> full;
  for (size_t i = 0; i < inputs.size(); ++i) full.at(i) = broadcast_strides(inputs[i].shape, shape);
  Sweep sweep;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const int last = sweep.shape.rank() - 1;
    bool merges = last >= 0;
    for (size_t i = 0; i < inputs.size(); ++i) merges = merges && sweep.strides[i][last] == full[i][axis] * shape[axis];
    if (merges) {
      sweep.shape[last] *= shape[axis];
      for (size_t i = 0; i < inputs.size(); ++i) sweep.strides[i][last] = full[i][axis];
    } else {
      sweep.shape.push_back(shape[axis]);
      for (size_t i = 0; i < inputs.size(); ++i) sweep.strides[i].push_back(full[i][axis]);
    }
  }
  if (sweep.shape.rank() == 0) {
    sweep.shape = {1};
    sweep.strides.fill({1});
  }
  return sweep;
}

// A size is taken to fit in 32 bits, as any model that narrows one takes it to.
bool fits_32_bits(const Dim& element) {
  const auto fits = [](const Dim::Term& term) { return std::in_range<int32_t>(term.factor); };
  return std::in_range<int32_t>(element.offset()) && std::ranges::all_of(element.terms(), fits);
}

}  // namespace

template <class Wide>
void map_runs(std::span<const TensorView> inputs, const TensorView& output,
              FunctionRef<void(Runs<Wide>&, int64_t)> compute) {
  const auto [shape, strides] = sweep_of(inputs, output.shape);
  const int last = shape.rank() - 1;
  const int64_t width = shape.back();
  const int64_t rows = shape.count(0, last);
  Runs<Wide> runs;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t done = 0; done < width; done += kRun) {
      const int64_t count = std::min(kRun, width - done);
      for (size_t i = 0; i < inputs.size(); ++i) {
        Line<Wide>{inputs[i], offset_at(row, shape, last, strides[i]), strides[i].back()}.load(done, count,
                                                                                               runs[i].data());
      }
      compute(runs, count);
      convert(dtype_of<Wide>(), runs[0].data(), 1, output.dtype, Line<Wide>{output, row * width, 1}.address(done),
              count);
    }
  }
}

template void map_runs(std::span<const TensorView>, const TensorView&, FunctionRef<void(Runs<double>&, int64_t)>);
template void map_runs(std::span<const TensorView>, const TensorView&, FunctionRef<void(Runs<int64_t>&, int64_t)>);
template void map_runs(std::span<const TensorView>, const TensorView&, FunctionRef<void(Runs<uint64_t>&, int64_t)>);

template <class Wide>
std::pair<Wide, Wide> limits_of(DType dtype) {
  using enum DType;
  if constexpr (std::is_floating_point_v<Wide>) {
    if (is_floating(dtype)) return {-std::numeric_limits<Wide>::infinity(), std::numeric_limits<Wide>::infinity()};
  }
  const uint64_t ones = dtype == kBool ? 1 : ~uint64_t{0} >> (64 - bit_width(dtype));
  if (std::ranges::count(std::array{kInt2, kInt4, kInt8, kInt16, kInt32, kInt64}, dtype) == 0) {
    return {0, static_cast<Wide>(ones)};
  }
  const auto greatest = static_cast<int64_t>(ones >> 1);
  return {static_cast<Wide>(-greatest - 1), static_cast<Wide>(greatest)};
}

template std::pair<double, double> limits_of(DType);
template std::pair<int64_t, int64_t> limits_of(DType);
template std::pair<uint64_t, uint64_t> limits_of(DType);

std::optional<Shape> broadcast_all(std::span<const TensorType> inputs) {
  std::optional<Shape> shape;
  for (const TensorType& input : inputs) {
    if (!input.shape) return std::nullopt;
    shape = shape ? broadcast(*shape, *input.shape) : *input.shape;
  }
  return shape;
}

void expect_broadcasts_to(const Shape& part, const Shape& whole) {
  const auto may_fit = [](const Dim& a, const Dim& b) { return !a.value() || !b.value() || a == 1 || a == b; };
  if (part.size() > whole.size() || !std::equal(part.rbegin(), part.rend(), whole.rbegin(), may_fit)) {
    fail("the shape {} does not broadcast to {}", part, whole);
  }
}

Types same_type(const TypeQuery& query) {
  for (const TensorType& input : query.inputs) expect_same_dtype(query.inputs[0], input);
  return {{query.inputs[0].dtype, broadcast_all(query.inputs)}};
}

Types with_contents(const TypeQuery& query, TensorType output, FunctionRef<Dim(std::span<const Dim>)> element) {
  const auto extents = output.shape && output.rank() <= 1 ? extents_of(*output.shape) : std::nullopt;
  const auto has_contents = [](const TensorType& input) { return input.contents.has_value(); };
  if (!extents || !has_followed_contents(output.dtype, *extents) || std::ranges::none_of(query.inputs, has_contents)) {
    return {std::move(output)};
  }
  std::vector<Dim> operands(query.inputs.size());
  std::vector<Dim>& contents = output.contents.emplace(extents->count(), Dim::unknown());
  for (size_t position = 0; position < contents.size(); ++position) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto& known = query.inputs[i].contents;
      operands[i] = known && !known->empty() ? (*known)[std::min(position, known->size() - 1)] : Dim::unknown();
    }
    try {
      const Dim result = element(operands);
      if (output.dtype == DType::kInt64 || fits_32_bits(result)) contents[position] = result;
    } catch (const Error&) {
      continue;  // It overflows or divides by zero, which is for the reference to deal with.
    }
  }
  return {std::move(output)};
}

Operator elementwise_operator(std::string_view name, int inputs, Types (*infer)(const TypeQuery&),
                              void (*reference)(const Invocation&), Attributes attributes) {
  return {name, inputs, inputs, Operator::Kind::kElementwise, std::move(attributes), infer, reference};
}

}  // namespace burnish::ops
