#include "ir/ops/decoder_attention.h"

#include <array>
#include <limits>

#include "compiler/engine_check.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

using enum ops::decoder_attention::Input;

/// One DecoderAttention and its operands, all drawn from a seed.
class Problem {
 public:
  /// `longest` bounds the past and the new positions.
  Problem(int seed, int64_t longest) : random_(seed) {
    kv_heads_ = among({1, 2, 3});
    heads_ = kv_heads_ * among({1, 2, 3, 4, 7});
    key_size_ = among({2, 6, 8, 20, 64, 80});
    value_size_ = among({key_size_, key_size_, 3, 72});
    batch_ = among({1, 1, 2});
    past_ = among({0, 1, between(2, longest / 4), between(2, longest)});
    fresh_ = among({1, 1, between(2, 9), between(2, longest)});
    window_ = among({0, 0, 1, between(2, 20), between(2, longest)});
    softcap_ = among({0, 0, 2});
    interleaved_ = among({0, 0, 1});
    half_ = among({0, 1}) == 1;
    operands_[kQuery] = numbers({batch_, fresh_, heads_ * key_size_});
    operands_[kKey] = numbers({batch_, fresh_, kv_heads_ * key_size_});
    operands_[kValue] = numbers({batch_, fresh_, kv_heads_ * value_size_});
    if (past_ > 0 || among({0, 1}) == 1) {
      operands_[kPastKey] = numbers({batch_, kv_heads_, past_, key_size_});
      operands_[kPastValue] = numbers({batch_, kv_heads_, past_, value_size_});
    }
    if (among({0, 1, 1}) == 1) operands_[kKeyMask] = padding();
    if (const int64_t pairs = among({0, key_size_ / 2, between(1, key_size_ / 2)}); pairs > 0) {
      for (const auto table : {kCos, kSin}) operands_[table] = powers_of_two({among({1, batch_}), fresh_, pairs});
    }
    if (among({0, 0, 1}) == 1) operands_[kDistanceBias] = numbers({heads_, 2 * between(0, 12) + 1});
  }

  Graph graph() const {
    Builder b;
    Values inputs;
    for (size_t index = 0; index < operands_.size(); ++index) {
      const Tensor& operand = operands_[index];
      inputs.push_back(operand.present() ? b.input(text("x{}", index), {operand.dtype, shape_of(operand.shape)})
                                         : ValueId::kNone);
    }
    const Values results = b.node(*find_operator("DecoderAttention"), inputs,
                                  {{"heads", heads_},
                                   {"kv_heads", kv_heads_},
                                   {"scale", scale()},
                                   {"softcap", static_cast<float>(softcap_)},
                                   {"window", window_},
                                   {"interleaved", interleaved_},
                                   {"cache_type", half_ ? "float16" : "float32"}});
    for (size_t index = 0; index < results.size(); ++index) b.output(text("y{}", index), results[index]);
    return b.finish();
  }

  std::vector<Tensor> inputs() const {
    std::vector<Tensor> present;
    std::ranges::copy_if(operands_, std::back_inserter(present), &Tensor::present);
    return present;
  }

  /// By the words of the operator's header, one query at a time.
  std::vector<Tensor> expected() const {
    const Tensor keys = joined(kPastKey, kKey, key_size_);
    const Tensor values = joined(kPastValue, kValue, value_size_);
    const Tensor output = Tensor::allocate(DType::kFloat32, {batch_, fresh_, heads_ * value_size_});
    for (int64_t row = 0; row < batch_ * fresh_; ++row) {
      for (int64_t head = 0; head < heads_; ++head) {
        const int64_t start = (row / fresh_ * kv_heads_ + head / (heads_ / kv_heads_)) * total();
        const std::vector<double> weights = weights_of(row, head, keys.elements<float>().subspan(start * key_size_));
        for (int64_t at = 0; at < value_size_; ++at) {
          double sum = 0;
          const float* column = values.elements<float>().data() + start * value_size_ + at;
          for (int64_t key = 0; key < total(); ++key) sum += weights[key] * column[key * value_size_];
          output.elements<float>()[(row * heads_ + head) * value_size_ + at] = static_cast<float>(sum);
        }
      }
    }
    return {output, keys, values};
  }

 private:
  int64_t between(int64_t least, int64_t most) { return least + static_cast<int64_t>(random_() % (most - least + 1)); }
  int64_t among(std::initializer_list<int64_t> choices) { return choices.begin()[random_() % choices.size()]; }
  Tensor numbers(const Extents& shape) { return random_tensor(shape, random_(), -2, 2); }
  int64_t total() const { return past_ + fresh_; }
  float scale() const { return 1 / std::sqrt(static_cast<float>(key_size_)); }

  // Their products are exact, so a fused multiply-add cannot make a key round to another fp16.
  Tensor powers_of_two(const Extents& shape) {
    Tensor table = Tensor::allocate(DType::kFloat32, shape);
    for (float& value : table.elements<float>()) value = static_cast<float>(among({-4, -2, -1, 1, 2, 4})) / 4;
    return table;
  }

  // On the left, on the right and in holes.
  Tensor padding() {
    std::vector<int64_t> mask;
    for (int64_t sequence = 0; sequence < batch_; ++sequence) {
      const int64_t first = among({0, between(0, total())});
      const int64_t end = among({total(), between(first, total())});
      const int64_t holes = among({0, 0, 3});
      for (int64_t key = 0; key < total(); ++key) mask.push_back(key >= first && key < end && between(0, 9) >= holes);
    }
    return Tensor::of({batch_, total()}, mask);
  }

  // One head of one of the batch's new rows.
  std::vector<float> head_of(size_t operand, int64_t row, int64_t head, int64_t size) const {
    const Tensor& all = operands_[operand];
    const float* start = all.elements<float>().data() + row * all.shape[2] + head * size;
    std::vector<float> elements(start, start + size);
    const int64_t pairs = operand == kValue ? 0 : operands_[kCos].shape[2];
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const auto entry = [&](const Tensor& table) {
        return table.elements<float>()[(row * pairs + pair) % table.count()];
      };
      const int64_t first = interleaved_ != 0 ? 2 * pair : pair;
      const int64_t second = interleaved_ != 0 ? first + 1 : first + pairs;
      elements[first] = start[first] * entry(operands_[kCos]) - start[second] * entry(operands_[kSin]);
      elements[second] = start[second] * entry(operands_[kCos]) + start[first] * entry(operands_[kSin]);
    }
    return elements;
  }

  Tensor joined(size_t past, size_t fresh, int64_t size) const {
    std::vector<float> all;
    for (int64_t head = 0; head < batch_ * kv_heads_; ++head) {
      const float* earlier = static_cast<const float*>(operands_[past].data) + head * past_ * size;
      all.insert(all.end(), earlier, earlier + past_ * size);
      for (int64_t position = 0; position < fresh_; ++position) {
        std::ranges::copy(head_of(fresh, head / kv_heads_ * fresh_ + position, head % kv_heads_, size),
                          std::back_inserter(all));
      }
    }
    const Tensor cache = Tensor::of({batch_, kv_heads_, total(), size}, all);
    return half_ ? Tensor::cast_of(Tensor::cast_of(cache, DType::kFloat16), DType::kFloat32) : cache;
  }

  std::vector<double> weights_of(int64_t row, int64_t head, std::span<const float> keys) const {
    const std::vector<float> query = head_of(kQuery, row, head, key_size_);
    const int64_t place = past_ + row % fresh_;
    const Tensor& mask = operands_[kKeyMask];
    const Tensor& bias = operands_[kDistanceBias];
    const int64_t reach = bias.shape[1] / 2;
    std::vector<double> weights(total());
    for (int64_t key = 0; key <= place; ++key) {
      if (window_ > 0 && place - key >= window_) continue;
      if (mask.present() && mask.integer_at(row / fresh_ * total() + key) == 0) continue;
      double score = scale() * std::inner_product(query.begin(), query.end(), &keys[key * key_size_], 0.0);
      if (softcap_ > 0) score = softcap_ * std::tanh(score / softcap_);
      if (bias.present()) score += bias.real_at(head * bias.shape[1] + reach + std::clamp(key - place, -reach, reach));
      weights[key] = std::exp(score);
    }
    if (std::ranges::count(weights, 0) == total()) weights[place] = 1;
    const double sum = std::reduce(weights.begin(), weights.end());
    for (double& weight : weights) weight /= sum;
    return weights;
  }

  std::mt19937 random_;
  int64_t heads_, kv_heads_, key_size_, value_size_, batch_, past_, fresh_, window_, softcap_, interleaved_;
  bool half_;
  std::array<Tensor, kInputs> operands_;
};

TEST(DecoderAttention, ItsDecompositionIsItsDefinition) {
  for (int seed = 0; seed < 60; ++seed) {
    const Problem problem(seed, 12);
    EXPECT_TRUE(matches(evaluate(problem.graph(), problem.inputs()), problem.expected(), 1e-5)) << "seed " << seed;
  }
}

TEST(DecoderAttention, ItsKernelIsItsDecompositionOnEveryInstructionSet) {
  for (int seed = 0; seed < 120; ++seed) {
    const Problem problem(seed, seed % 3 == 0 ? 220 : 40);
    const Graph graph = problem.graph();
    const std::vector<Tensor> expected = evaluate(graph, problem.inputs());
    for (const Isa isa : supported_isas()) {
      Engine engine(graph, isa);
      ASSERT_EQ(engine.count_steps(problem.inputs(), "CachedAttention"), 1);
      EXPECT_TRUE(matches(engine.run(problem.inputs()), expected, 1e-5)) << "seed " << seed << ", " << to_string(isa);
    }
  }
}

Graph one_head(const Attributes& attributes) {
  Builder b;
  const ValueId x = b.input("x", floats({kBatch, kLength, 4}));
  const ValueId past = b.input("past", floats({Dim::symbol("rows"), 1, Dim::symbol("past"), 4}));
  const ValueId mask = b.input("mask", {DType::kInt64, Shape{kBatch, Dim::symbol("total")}});
  const Values results = b.node(*find_operator("DecoderAttention"), {x, x, x, past, past, mask}, attributes);
  b.output("y", results[0]);
  b.output("keys", results[1]);
  return b.finish();
}

Tensor ones(int64_t rows, int64_t length) { return Tensor::of({rows, length}, std::vector<int64_t>(rows * length, 1)); }

TEST(DecoderAttention, AHalfCacheSaturates) {
  const Graph graph = one_head({{"cache_type", "float16"}});
  const std::vector inputs = {Tensor::of<float>({1, 1, 4}, {1e6F, -1e6F, 2049, 2051}),
                              Tensor::of<float>({1, 1, 1, 4}, {7e4F, 0, 1e-8F, 1}), ones(1, 2)};
  const Tensor keys = Tensor::of<float>({1, 1, 2, 4}, {65504, 0, 0, 1, 65504, -65504, 2048, 2052});
  EXPECT_TRUE(matches(evaluate(graph, inputs)[1], keys));
  for (const Isa isa : supported_isas()) EXPECT_TRUE(matches(Engine(graph, isa).run(inputs)[1], keys));
}

TEST(DecoderAttention, ThousandsOfKeysAreSharedOutAndJoined) {
  for (const Isa isa : supported_isas()) {
    Engine(one_head({}), isa)
        .expect_right({random_tensor({2, 1, 4}, 1, -3, 3), random_tensor({2, 1, 5000, 4}, 2, -3, 3), ones(2, 5001)});
  }
}

TEST(DecoderAttention, TheKernelRefusesSizesThatDisagree) {
  Engine engine(one_head({}));
  const Tensor x = random_tensor({2, 3, 4}, 1);
  EXPECT_ERROR(engine.run({x, random_tensor({2, 1, 5, 4}, 2), ones(2, 3)}), "the length of the mask");
  EXPECT_ERROR(engine.run({x, random_tensor({1, 1, 5, 4}, 2), ones(2, 8)}), "the batch size: 2 and 1");
}

TEST(DecoderAttention, AStepReadsAnEncodersKeysWhereTheyLie) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Dim keys = Dim::symbol("keys");
  RandomGraph b;
  const Values operands = {b.input("q", floats({kBatch, kLength, 4 * 40})), b.input("k", floats({kBatch, 2, keys, 40})),
                           b.input("v", floats({kBatch, 2, keys, 11})),
                           b.input("mask", {DType::kInt64, Shape{kBatch, keys}})};
  for (const float fill : {std::numeric_limits<float>::lowest(), -3.0F, -kInfinity}) {
    b.output(text("{}", fill),
             b.op("Attention", operands,
                  {{"heads", 4}, {"kv_heads", 2}, {"scale", 0.2F}, {"mask_fill", fill}, {"guard", "hidden"}}));
  }
  const Graph graph = b.finish();
  for (const Isa isa : supported_isas()) {
    Engine engine(graph, isa);
    for (const auto& [queries, count] : {std::pair{1, 1}, {1, 700}, {3, 67}}) {
      const Tensor mask = b.ids({2, count}, 2);
      std::ranges::fill(mask.elements<int64_t>().first(count), 0);  // The first sequence hides all.
      const std::vector inputs = {b.floats({2, queries, 160}), b.floats({2, 2, count, 40}), b.floats({2, 2, count, 11}),
                                  mask};
      engine.expect_right(inputs);
      EXPECT_EQ(engine.count_steps(inputs, "Transpose"), 0);
    }
  }
}

}  // namespace
}  // namespace burnish
