#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <random>

#include "ir/ops/cast.h"
#include "ir/ops/families.h"
#include "ir/ops/map.h"

namespace burnish::ops {
namespace {

// These stand for an absent attribute. (NaN would not equal itself.)
constexpr float kNoSeed = -std::numeric_limits<float>::infinity();
constexpr int64_t kNoIntegerSeed = std::numeric_limits<int64_t>::min();

// SplitMix64. Unlike the standard library's distributions, it gives the same numbers on every platform.
class Generator {
 public:
  explicit Generator(const Attributes& attributes) : state_(std::bit_cast<uint32_t>(attributes.real("seed"))) {
    if (attributes.real("seed") == kNoSeed) {
      thread_local std::random_device device;
      state_ = uint64_t{device()} << 32 | device();
    }
  }

  /// In [0, 1), and a multiple of 2^-bits.
  double uniform(int bits = std::numeric_limits<double>::digits) {
    uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    const auto whole = static_cast<int64_t>((mixed ^ mixed >> 31) >> (64 - bits));
    return static_cast<double>(whole) / static_cast<double>(int64_t{1} << bits);
  }

  /// Marsaglia's polar method, which makes two at a time.
  double normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    while (true) {
      const double x = 2 * uniform() - 1;
      const double y = 2 * uniform() - 1;
      const double square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double stretch = std::sqrt(-2 * std::log(square) / square);
      spare_ = y * stretch;
      return x * stretch;
    }
  }

 private:
  uint64_t state_;
  std::optional<double> spare_;
};

template <class Draw>
void fill(const TensorView& output, const Draw& draw) {
  map_runs<double>({}, output,
                   [&](Runs<double>& runs, int64_t count) { std::generate_n(runs[0].begin(), count, draw); });
}

void run_normal(const Invocation& call) {
  Generator generator(call.attributes);
  const double mean = call.attributes.real("mean");
  const double scale = call.attributes.real("scale");
  fill(call.outputs[0], [&] { return mean + scale * generator.normal(); });
}

int significant_bits(DType dtype) {
  switch (dtype) {
    case DType::kBFloat16: return 8;
    case DType::kFloat16: return 11;
    case DType::kFloat64: return std::numeric_limits<double>::digits;
    default: return std::numeric_limits<float>::digits;
  }
}

void run_uniform(const Invocation& call) {
  Generator generator(call.attributes);
  const double low = call.attributes.real("low");
  const double high = call.attributes.real("high");
  const int bits = significant_bits(call.outputs[0].dtype);  // With more, a draw could round up to 1.
  fill(call.outputs[0], [&] { return low + (high - low) * generator.uniform(bits); });
}

DType drawn_type(const TypeQuery& query, size_t /*output*/) {
  return dtype_attribute(query.attributes, "dtype", query.inputs.empty() ? DType::kFloat32 : query.inputs[0].dtype);
}

Types infer_drawn(const TypeQuery& query) {
  TensorType output{drawn_type(query, 0)};
  output.shape = query.inputs.empty() ? shape_of(Extents(query.attributes.integers("shape"))) : query.inputs[0].shape;
  expect_floating(output);
  return {output};
}

Types infer_bernoulli(const TypeQuery& query) {
  expect_floating(query.inputs[0]);
  return {{drawn_type(query, 0), query.inputs[0].shape}};
}

void run_bernoulli(const Invocation& call) {
  Generator generator(call.attributes);
  map<double>(call, [&](double probability) { return generator.uniform() < probability; });
}

Types infer_multinomial(const TypeQuery& query) {
  const TensorType& scores = query.inputs[0];
  const DType dtype = drawn_type(query, 0);
  expect_floating(scores);
  expect_rank(scores, 2);
  if (scores.dim(1) == 0) fail("there are no classes to draw from");
  if (dtype != DType::kInt32 && dtype != DType::kInt64) fail("expected dtype to be int32 or int64, got {}", dtype);
  return {{dtype, Shape{scores.dim(0), query.attributes.integer("sample_size")}}};
}

// The scores are logarithms of weights.
void run_multinomial(const Invocation& call) {
  Generator generator(call.attributes);
  const TensorView& output = call.outputs[0];
  const int64_t classes = call.inputs[0].shape[1];
  std::vector<double> totals(classes);
  for (int64_t row = 0; row < output.shape[0]; ++row) {
    Line<double>{call.inputs[0], row * classes, 1}.load(0, classes, totals.data());
    const double largest = std::ranges::max(totals);
    double total = 0;
    for (double& score : totals) score = total += std::exp(score - largest);
    if (!std::isfinite(total)) fail("the scores of row {} give no probabilities", row);
    for (int64_t i = 0; i < output.shape[1]; ++i) {
      const auto chosen = std::upper_bound(totals.begin(), totals.end() - 1, generator.uniform() * total);
      Line<int64_t>{output, row * output.shape[1], 1}.store(i, chosen - totals.begin());
    }
  }
}

Operator drawing(std::string_view name, int inputs, Attributes attributes, void (*reference)(const Invocation&),
                 Types (*infer)(const TypeQuery&) = infer_drawn) {
  attributes.set("seed", kNoSeed);
  if (inputs == 0) attributes.set("shape", Integers());
  return {name, inputs, inputs, Operator::Kind::kRandom, std::move(attributes), infer, reference, nullptr, drawn_type};
}

// Dropout(data, ratio?, training?) gives the data, and a mask of what was kept.
Types infer_dropout(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  for (const TensorType& setting : query.inputs.subspan(1)) {
    if (setting.shape) expect_same_size(element_count(setting.dims()), 1, "the number of elements in a setting");
  }
  return {{data.dtype, data.shape}, {DType::kBool, data.shape}};
}

void run_dropout(const Invocation& call) {
  const TensorView& data = call.inputs[0];
  const bool training = call.inputs[2].present() && call.inputs[2].integer_at(0) != 0;
  if (training && (!call.inputs[1].present() || call.inputs[1].real_at(0) != 0)) {
    fail("training mode is not supported, unless the ratio is zero");
  }
  convert(data.dtype, data.data, 1, data.dtype, call.outputs[0].data, data.count());
  if (call.outputs.size() > 1) std::ranges::fill(call.outputs[1].elements<bool>(), true);
}

}  // namespace

std::vector<Operator> random() {
  // A dtype of zero stands for the input's.
  return {
      drawing("RandomNormal", 0, {{"dtype", 1}, {"mean", 0.0F}, {"scale", 1.0F}}, run_normal),
      drawing("RandomNormalLike", 1, {{"dtype", 0}, {"mean", 0.0F}, {"scale", 1.0F}}, run_normal),
      drawing("RandomUniform", 0, {{"dtype", 1}, {"high", 1.0F}, {"low", 0.0F}}, run_uniform),
      drawing("RandomUniformLike", 1, {{"dtype", 0}, {"high", 1.0F}, {"low", 0.0F}}, run_uniform),
      drawing("Bernoulli", 1, {{"dtype", 0}}, run_bernoulli, infer_bernoulli),
      drawing("Multinomial", 1, {{"dtype", 6}, {"sample_size", 1}}, run_multinomial, infer_multinomial),
      {.name = "Dropout",
       .max_inputs = 3,
       .kind = Operator::Kind::kRandom,
       .attributes = {{"seed", kNoIntegerSeed}},
       .infer = infer_dropout,
       .reference = run_dropout,
       .element_type = [](const TypeQuery& query,
                          size_t output) { return output == 0 ? query.inputs[0].dtype : DType::kBool; }},
  };
}

}  // namespace burnish::ops
