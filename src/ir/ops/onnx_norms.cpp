// ONNX's normalizations, which decompose into Burnish's where they mean the same.
#include <cmath>

#include "ir/ops/families.h"
#include "ir/ops/normalization.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

constexpr ValueId kNone = ValueId::kNone;

DType stash_type(const Attributes& attributes) {
  const auto dtype = dtype_from_number(attributes.integer("stash_type"));
  if (!dtype || !is_floating(*dtype)) fail("the stash_type {} is not a float", attributes.integer("stash_type"));
  return *dtype;
}

void expect_broadcasts_into(const TensorType& parameter, const TensorType& x) {
  if (!parameter.present()) return;
  expect_floating(parameter);
  if (parameter.rank() > x.rank()) fail("{} does not broadcast to {}", parameter, x);
  for (int64_t back = 1; back <= parameter.rank(); ++back) {
    if (parameter.dim(-back) != 1) expect_same_size(parameter.dim(-back), x.dim(-back), "the width");
  }
}

// The result has the scale's type. The statistics are a mean and an inverse deviation, as far as the node lists them.
Types infer_trailing_norm(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  expect_floating(x);
  for (const TensorType& parameter : query.inputs.subspan(1)) expect_broadcasts_into(parameter, x);
  Shape reduced = x.dims();
  std::fill(reduced.begin() + normalize_axis(query.attributes.integer("axis"), x.rank()), reduced.end(), 1);
  const TensorType statistic{stash_type(query.attributes), reduced};
  Types outputs = {{query.inputs[1].dtype, x.shape}, statistic, statistic};
  outputs.resize(std::clamp<size_t>(query.output_count, 1, outputs.size()));
  return outputs;
}

DType trailing_norm_type(const TypeQuery& query, size_t output) {
  return output == 0 ? query.inputs[1].dtype : stash_type(query.attributes);
}

bool is_row_vector(const TensorType& parameter, const TensorType& x) {
  if (!parameter.shape || !x.shape || parameter.dtype != x.dtype || parameter.rank() == 0) return false;
  return x.dim(-1).value() && parameter.dim(-1) == x.dim(-1) && element_count(parameter.dims()) == x.dim(-1);
}

Values decompose_trailing_norm(Builder& b, const Attributes& attributes, const Values& inputs, bool centre) {
  const TensorType type = b.type(inputs[0]);
  const int64_t first = attributes.integer("axis");
  if (first < -kMaxRank) fail("axis {} is out of range", first);
  Integers axes;
  for (int64_t axis = first < 0 ? first : normalize_axis(first, type.rank()) - type.rank(); axis < 0; ++axis) {
    axes.push_back(axis);
  }
  const float epsilon = attributes.real("epsilon");
  const DType stash = stash_type(attributes);
  const ValueId wide = stash == DType::kFloat64 ? b.cast(inputs[0], stash) : widened(b, inputs[0]);
  const auto [standard, mean, deviation] = standardize(b, wide, axes, epsilon, centre);
  const ValueId inverse = b.cast(b.op("Div", {b.scalar(1, b.type(wide).dtype), deviation}), stash);
  const ValueId shift = centre ? inputs[2] : kNone;
  ValueId y = kNone;
  if (axes.size() == 1 && stash != DType::kFloat64 && is_row_vector(b.type(inputs[1]), type) &&
      (shift == kNone || is_row_vector(b.type(shift), type))) {
    const auto flat = [&](ValueId row) {
      return b.type(row).rank() == 1 ? row : b.op("Reshape", {row, b.integers({-1})});
    };
    Values operands = {inputs[0], flat(inputs[1])};
    if (centre) operands.push_back(shift != kNone ? flat(shift) : filled(b, type.fixed(-1), 0, type.dtype));
    y = b.op(centre ? "LayerNorm" : "RMSNorm", operands, {{"epsilon", epsilon}});
  } else {
    y = b.op("Mul", {b.cast(standard, b.type(inputs[1]).dtype), inputs[1]});
    if (shift != kNone) y = b.op("Add", {y, shift});
  }
  return centre ? Values{y, b.cast(mean, stash), inverse} : Values{y, inverse};
}

template <bool kCentre>
Operator trailing_norm(std::string_view name, int since) {
  return {.name = name,
          .min_inputs = 2,
          .max_inputs = kCentre ? 3 : 2,
          .attributes = {{"axis", -1}, {"epsilon", 1e-5F}, {"stash_type", 1}},
          .infer = infer_trailing_norm,
          .decompose = [](Builder& b, const Attributes& attributes,
                          const Values& inputs) { return decompose_trailing_norm(b, attributes, inputs, kCentre); },
          .element_type = trailing_norm_type,
          .since = since};
}

Types infer_by_channel(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  expect_floating(x);
  for (const TensorType& parameter : query.inputs.subspan(1)) {
    expect_floating(parameter);
    expect_rank(parameter, 1);
    expect_same_size(x.rank() == 1 ? 1 : x.dim(1), parameter.dim(0), "the number of channels");
  }
  return {x};
}

Values decompose_instance_norm(Builder& b, const Attributes& attributes, const Values& inputs) {
  const int64_t groups = std::max<int64_t>(b.type(inputs[1]).fixed(0), 1);
  b.type(inputs[0]).dims();  // GroupNorm needs the rank.
  return {b.op("GroupNorm", inputs, {{"epsilon", attributes.real("epsilon")}, {"groups", groups}})};
}

Values decompose_group_normalization(Builder& b, const Attributes& attributes, const Values& inputs) {
  b.type(inputs[0]).dims();
  b.type(inputs[1]).fixed(0);
  return {b.op("GroupNorm", inputs,
               {{"epsilon", attributes.real("epsilon")}, {"groups", attributes.integer("num_groups")}})};
}

// (x, scale, shift, mean, variance), and in training also the running mean and variance.
Types infer_batch_norm(const TypeQuery& query) {
  Types outputs = infer_by_channel(query);
  if (query.output_count <= 1) return outputs;
  if (query.attributes.integer("training_mode") == 0) fail("it has more than one output, but is not in training mode");
  outputs.insert(outputs.end(), {query.inputs[3], query.inputs[4]});
  return outputs;
}

Values decompose_batch_norm(Builder& b, const Attributes& attributes, const Values& inputs) {
  const TensorType type = b.type(inputs[0]);
  const ValueId x = widened(b, inputs[0]);
  const DType wide = b.type(x).dtype;
  const auto parameter = [&](size_t input) { return b.cast(inputs[input], wide); };
  const auto along_x = [&](ValueId vector) { return per_channel(b, vector, type.rank()); };
  ValueId mean = parameter(3);
  ValueId variance = parameter(4);
  Values outputs = {kNone};
  if (attributes.integer("training_mode") != 0) {
    Integers axes = {0};
    for (int64_t axis = 2; axis < type.rank(); ++axis) axes.push_back(axis);
    const auto mean_of = [&](ValueId value) {
      return b.op("ReduceMean", {value, b.integers(axes)}, {{"keepdims", 0}});
    };
    mean = mean_of(x);
    const ValueId centred = b.op("Sub", {x, along_x(mean)});
    variance = mean_of(b.op("Mul", {centred, centred}));
    const double momentum = attributes.real("momentum");
    for (const auto& [input, current] : {std::pair(3, mean), std::pair(4, variance)}) {
      const ValueId running = b.op("Add", {b.op("Mul", {parameter(input), b.scalar(momentum, wide)}),
                                           b.op("Mul", {current, b.scalar(1 - momentum, wide)})});
      outputs.push_back(b.cast(running, b.type(inputs[input]).dtype));
    }
  }
  const ValueId deviation = b.op("Sqrt", {b.op("Add", {variance, b.scalar(attributes.real("epsilon"), wide)})});
  const ValueId factor = along_x(b.op("Div", {parameter(1), deviation}));
  const ValueId scaled = b.op("Mul", {b.op("Sub", {x, along_x(mean)}), factor});
  outputs[0] = b.cast(b.op("Add", {scaled, along_x(parameter(2))}), type.dtype);
  return outputs;
}

Values decompose_mean_variance(Builder& b, const Attributes& attributes, const Values& inputs) {
  const ValueId x = widened(b, inputs[0]);
  const auto [standard, mean, deviation] = standardize(b, x, attributes.integers("axes"), 0, true);
  const ValueId divisor = b.op("Add", {deviation, b.scalar(attributes.real("epsilon"), b.type(x).dtype)});
  return {b.cast(b.op("Div", {b.op("Sub", {x, mean}), divisor}), b.type(inputs[0]).dtype)};
}

Types infer_lp_norm(const TypeQuery& query) {
  const int64_t order = query.attributes.integer("p");
  if (order != 1 && order != 2) fail("expected p to be 1 or 2, got {}", order);
  normalize_axis(query.attributes.integer("axis"), query.inputs[0].rank());
  return same_as_floating_input(query);
}

Values decompose_lp_norm(Builder& b, const Attributes& attributes, const Values& inputs) {
  const ValueId x = inputs[0];
  const ValueId zero = b.scalar(0, b.type(x).dtype);
  const ValueId length =
      b.op(attributes.integer("p") == 1 ? "ReduceL1" : "ReduceL2", {x, b.integers({attributes.integer("axis")})});
  return {b.op("Where", {b.op("Equal", {length, zero}), zero, b.op("Div", {x, length})})};
}

Types infer_local_response(const TypeQuery& query) {
  if (query.attributes.integer("size") < 1) fail("the size must be at least 1");
  query.inputs[0].dim(1);
  return same_as_floating_input(query);
}

void run_local_response(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const int64_t size = call.attributes.integer("size");
  const double gain = double{call.attributes.real("alpha")} / static_cast<double>(size);
  const double bias = call.attributes.real("bias");
  const double power = call.attributes.real("beta");
  std::vector<double> line(shape[1]);
  for_each_line(shape, 1, [&](int64_t start, int64_t stride) {
    Line<double>{call.inputs[0], start, stride}.load(0, shape[1], line.data());
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      double squares = 0;
      const int64_t last = channel + std::min(size / 2, shape[1] - 1 - channel);
      for (int64_t near = std::max<int64_t>(channel - (size - 1) / 2, 0); near <= last; ++near) {
        squares += line[near] * line[near];
      }
      Line<double>{call.outputs[0], start, stride}.store(channel,
                                                         line[channel] / std::pow(bias + gain * squares, power));
    }
  });
}

}  // namespace

std::vector<Operator> onnx_norms() {
  return {
      trailing_norm<true>("LayerNormalization", 17),
      trailing_norm<false>("RMSNormalization", 23),
      trailing_norm<false>("SimplifiedLayerNormalization", 1),  // ONNX Runtime's, in the standard domain.
      {.name = "InstanceNormalization",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"epsilon", 1e-5F}},
       .infer = infer_by_channel,
       .decompose = decompose_instance_norm,
       .since = 1},
      {.name = "GroupNormalization",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"epsilon", 1e-5F}, {"num_groups", 0}, {"stash_type", 1}},
       .infer = infer_by_channel,
       .decompose = decompose_group_normalization,
       .since = 18},
      {.name = "BatchNormalization",
       .min_inputs = 5,
       .max_inputs = 5,
       .attributes = {{"epsilon", 1e-5F}, {"momentum", 0.9F}, {"training_mode", 0}},
       .infer = infer_batch_norm,
       .decompose = decompose_batch_norm,
       .element_type = [](const TypeQuery& query, size_t output) { return query.inputs[output == 0 ? 0 : 3].dtype; },
       .since = 1},
      {.name = "MeanVarianceNormalization",
       .attributes = {{"axes", Integers{0, 2, 3}}, {"epsilon", 1e-9F}},
       .infer = same_as_floating_input,
       .decompose = decompose_mean_variance,
       .since = 9},
      {.name = "LpNormalization",
       .attributes = {{"axis", -1}, {"p", 2}},
       .infer = infer_lp_norm,
       .decompose = decompose_lp_norm,
       .since = 1},
      {.name = "LRN",
       .attributes = {{"alpha", 1e-4F}, {"beta", 0.75F}, {"bias", 1.0F}, {"size", 0}},
       .infer = infer_local_response,
       .reference = run_local_response},
  };
}

}  // namespace burnish::ops
