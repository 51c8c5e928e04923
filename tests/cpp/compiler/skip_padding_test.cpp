#include "compiler/skip_padding.h"

#include <limits>

#include "compiler/allocations.h"
#include "compiler/engine_check.h"

namespace burnish {
namespace {

constexpr int64_t kWidth = 24;
constexpr int64_t kVocabulary = 40;

struct EncoderOptions {
  int layers = 2;
  float mask_fill = std::numeric_limits<float>::lowest();
  Dim batch = kBatch;
};

class Encoder : public RandomGraph {
 public:
  explicit Encoder(const EncoderOptions& options = {}) {
    const TensorType tokens{DType::kInt64, Shape{options.batch, kLength}};
    const ValueId token_ids = input("ids", tokens);
    mask = input("mask", tokens);
    const ValueId places = op("Gather", {weight({200, kWidth}), unsqueeze(positions(token_ids, 1), {0})});
    const ValueId words = op("Add", {op("Gather", {weight({kVocabulary, kWidth}), token_ids}), weight({1, 1, kWidth})});
    hidden = norm(op("Add", {words, places}));
    const ValueId distance_bias = weight({2, 9});
    for (int layer = 0; layer < options.layers; ++layer) {
      const ValueId mixed =
          op("Attention", {linear(hidden, kWidth), linear(hidden, kWidth), linear(hidden, kWidth), mask, distance_bias},
             {{"heads", 2}, {"scale", 0.4F}, {"mask_fill", options.mask_fill}});
      hidden = norm(op("Add", {linear(mixed, kWidth), hidden}));
      hidden = norm(op("Add", {linear(op("Gelu", {linear(hidden, 70)}), kWidth), hidden}));
    }
  }

  ValueId pool(const char* mode) { return op("Pool", {hidden, mask}, {{"mode", mode}}); }
  ValueId classify() { return linear(op("Tanh", {linear(select(hidden, 1, 0), kWidth)}), 3); }
  std::vector<Tensor> inputs(const Tensor& mask_values) { return {ids(mask_values.shape, kVocabulary), mask_values}; }

  ValueId mask;
  ValueId hidden;
};

const std::vector<std::string> kMixedPadding = {"111000", "000111", "010101", "111111", "100000", "000001"};
constexpr int64_t kRealTokens = 17;
constexpr int64_t kPaddedStarts = 3;

void expect_right_for_all_masks(Encoder& encoder, int64_t kept_rows) {
  const Graph graph = encoder.finish();
  for (const Isa isa : supported_isas()) {
    Engine engine(graph, isa);
    const std::vector<Tensor> mixed = encoder.inputs(mask_of(kMixedPadding));
    EXPECT_EQ(engine.choose(mixed).kept_rows, kept_rows);
    engine.expect_right(mixed);
    engine.expect_right(encoder.inputs(encoder.ids({3, 150}, 2)));
    engine.expect_right(encoder.inputs(encoder.ids({0, 0}, 2)));
    // These fail the guard, so the dense plan must answer.
    for (const Tensor& mask : {mask_of({"110", "000"}), mask_of({"121"})}) {
      EXPECT_EQ(engine.choose(encoder.inputs(mask)).kept_rows, 0);
      engine.expect_right(encoder.inputs(mask));
    }
  }
  Engine(graph, best_isa(), false).expect_right(encoder.inputs(mask_of(kMixedPadding)));
}

// How many of the Linears of the padding-free graph have one row for each sequence.
int64_t count_per_sequence_linears(const Graph& source) {
  const Graph graph = skip_padding(source)->graph;
  return std::ranges::count_if(graph.body.nodes, [&](const Node& node) {
    return node.is("Linear") && graph.type(node.output()).rank() == 2 && graph.type(node.output()).dim(0) == kBatch;
  });
}

TEST(SkipPadding, PoolingComputesOnlyRealTokens) {
  for (const char* mode : {"mean", "mean_sqrt", "max", "first", "last"}) {
    Encoder encoder;
    encoder.output("pooled", encoder.pool(mode));
    expect_right_for_all_masks(encoder, kRealTokens);
  }
}

TEST(SkipPadding, AClassifierAlsoComputesAFirstRowThatIsPadding) {
  Encoder encoder;
  encoder.output("logits", encoder.classify());
  expect_right_for_all_masks(encoder, kRealTokens + kPaddedStarts);
}

TEST(SkipPadding, SeveralHeadsShareOneSetOfRows) {
  Encoder encoder;
  encoder.output("logits", encoder.classify());
  for (const char* mode : {"mean", "first", "last"}) encoder.output(mode, encoder.pool(mode));
  const ValueId ranks = encoder.op("CumSum", {encoder.mask, encoder.scalar(1, DType::kInt64)});
  encoder.output("weighted", encoder.op("Pool", {encoder.hidden, encoder.op("Mul", {ranks, encoder.mask})}));
  expect_right_for_all_masks(encoder, kRealTokens + kPaddedStarts);
}

TEST(SkipPadding, TheLastLayerComputesOnlyTheRowThatIsRead) {
  Encoder classifier;
  classifier.output("logits", classifier.classify());
  // The last layer's query, output and two feed-forward matrices, and the head's two.
  EXPECT_EQ(count_per_sequence_linears(classifier.finish()), 6);
  Encoder embedder;
  embedder.output("pooled", embedder.pool("last"));
  EXPECT_EQ(count_per_sequence_linears(embedder.finish()), 4);
}

TEST(SkipPadding, PerTokenOutputsKeepTheirPaddedRowsUnlessZeroed) {
  Encoder encoder;
  encoder.output("hidden", encoder.hidden);
  encoder.output("starts", encoder.select(encoder.linear(encoder.hidden, 2), 2, 0));
  encoder.output("logits", encoder.classify());
  const Graph graph = encoder.finish();
  EXPECT_FALSE(skip_padding(graph));
  const std::vector<Tensor> inputs = encoder.inputs(mask_of(kMixedPadding));
  Engine(graph).expect_right(inputs);

  Engine zeroed(zero_padded_outputs(graph));
  EXPECT_EQ(zeroed.choose(inputs).kept_rows, kRealTokens + kPaddedStarts);
  zeroed.expect_right(inputs);
  zeroed.expect_right(encoder.inputs(mask_of({"110", "000"})));
}

TEST(SkipPadding, WhatCannotBeProvedIsComputed) {
  Encoder mild({.mask_fill = -3});
  mild.output("pooled", mild.pool("mean"));
  Engine(mild.finish()).expect_right(mild.inputs(mask_of(kMixedPadding)));

  Encoder unmasked;
  const ValueId everywhere = unmasked.op("Add", {unmasked.mask, unmasked.scalar(1, DType::kInt64)});
  unmasked.output("pooled", unmasked.op("Pool", {unmasked.hidden, everywhere}));
  EXPECT_FALSE(skip_padding(unmasked.finish()));

  Encoder second;
  second.output("row", second.select(second.hidden, 1, 1));
  EXPECT_FALSE(skip_padding(second.finish()));
}

TEST(SkipPadding, ABatchSizeFixedAtOne) {
  Encoder encoder({.batch = 1});
  encoder.output("logits", encoder.classify());
  encoder.output("pooled", encoder.pool("mean"));
  Engine(encoder.finish()).expect_right(encoder.inputs(mask_of({"01101"})));
}

TEST(Fusion, ALayerIsFourGemmsAndTwoNorms) {
  Encoder encoder({.layers = 3});
  encoder.output("pooled", encoder.pool("mean"));
  Engine engine(encoder.finish());
  for (const Tensor& mask : {mask_of({"110"}), mask_of({"000"})}) {
    const std::vector<Tensor> inputs = encoder.inputs(mask);
    EXPECT_EQ(engine.count_steps(inputs, "PackedGemm"), 3 * 4);
    EXPECT_EQ(engine.count_steps(inputs, "SumNorm"), 3 * 2 + 1);
    EXPECT_LT(engine.count_steps(inputs, "Elementwise"), 3);  // The mask has some, but no layer does.
  }
}

TEST(Planner, DeeperModelsNeedNoMoreBuffers) {
  const auto count_buffers = [](int layers) {
    Encoder encoder({.layers = layers});
    encoder.output("pooled", encoder.pool("mean"));
    return Engine(encoder.finish()).choose(encoder.inputs(mask_of({"1"}))).plan.buffers.size();
  };
  EXPECT_EQ(count_buffers(12), count_buffers(3));
}

TEST(Planner, ACallOfANewShapeAllocatesOnlyItsResults) {
  Encoder encoder;
  encoder.output("logits", encoder.classify());
  Engine engine(encoder.finish());
  engine.run(encoder.inputs(mask_of(std::vector<std::string>(8, std::string(40, '1')))));
  const std::vector<Tensor> inputs = encoder.inputs(mask_of(kMixedPadding));
  const int64_t at_first = count_allocations();
  const std::vector<Tensor> one_result(1, Tensor::allocate(DType::kFloat32, {2}));
  const int64_t before = count_allocations();
  engine.run(inputs);
  EXPECT_EQ(count_allocations() - before, before - at_first);
}

}  // namespace
}  // namespace burnish
