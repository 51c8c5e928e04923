#include "compiler/allocations.h"
#include "compiler/compiled_model.h"
#include "compiler/engine_check.h"
#include "passes/decompose.h"
#include "runtime/bound_plan.h"
#include "runtime/kept_caches.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

constexpr ValueId kNone = ValueId::kNone;
constexpr int64_t kWidth = 32;
constexpr int64_t kVocabulary = 50;
constexpr int64_t kHeadSize = 8;

struct DecoderOptions {
  std::string cache_type = "float32";
  /// A fused projection, whose Split has a shape rule to ask.
  bool splits = false;
  /// A step whose shape depends on data.
  bool searches = false;
  bool reads_present = false;
  /// As a file that onnxruntime-genai wrote, with GroupQueryAttention.
  bool grouped = false;
  /// As a file that Burnish wrote, in plain operators.
  bool decomposed = false;

  bool from_file() const { return grouped || decomposed; }
};

/// Two layers with grouped heads, of which the second has a window.
class Decoder : public RandomGraph {
 public:
  explicit Decoder(DecoderOptions options) : options_(std::move(options)) {}

  Graph build() {
    if (options_.from_file()) set_origin(origin_);
    const ValueId ids =
        named("input_ids", DType::kInt64, {kBatch, kLength}, IntegerRange{0, kVocabulary - 1, "the table"});
    mask_ = named("attention_mask", DType::kInt64, {kBatch, Dim::symbol("total")});
    Values pasts;
    for (const std::string& name : kCaches) {
      pasts.push_back(named("past_key_values." + name, DType::kFloat32, {kBatch, 2, Dim::symbol("past"), kHeadSize}));
    }
    const ValueId angles = weight({400, kHeadSize / 2}, 3);
    cos_ = op("Cos", {angles});
    sin_ = op("Sin", {angles});
    const ValueId past = select(op("Shape", {pasts[0]}), 0, 2);
    positions_ = unsqueeze(op("Add", {positions(ids, 1), past}), {0});
    ValueId x = op("Gather", {weight({kVocabulary, kWidth}), ids});
    if (options_.searches) x = op("Add", {x, op("Sin", {cast(op("Size", {op("NonZero", {ids})}), DType::kFloat32)})});
    Values presents;
    for (const int64_t layer : {0, 1}) {
      const Values attended = attend(norm(x), pasts[2 * layer], pasts[2 * layer + 1], layer * 20);
      presents.insert(presents.end(), {attended[1], attended[2]});
      x = op("Add", {x, linear(attended[0], kWidth)});
      const ValueId normal = norm(x);
      x = op("Add", {x, linear(op("Mul", {op("Silu", {linear(normal, 48)}), linear(normal, 48)}), kWidth)});
    }
    if (options_.reads_present) x = op("Add", {x, op("ReduceMean", {presents[0]}, {{"keepdims", 0}})});
    output("logits", linear(norm(x), kVocabulary));
    for (size_t index = 0; index < kCaches.size(); ++index) output("present." + kCaches[index], presents[index]);
    return options_.decomposed ? decompose(finish(), [](const Graph&, const Node&) { return false; }) : finish();
  }

  static inline const std::vector<std::string> kCaches = {"0.key", "0.value", "1.key", "1.value"};

 private:
  ValueId named(const std::string& name, DType dtype, Shape shape, std::optional<IntegerRange> range = std::nullopt) {
    origin_->input_shapes[name] = shape;
    for (Dim& size : shape) size = options_.from_file() && !size.value() ? Dim::fresh() : size;
    return input(name, {dtype, shape}, std::move(range));
  }

  Values attend(ValueId x, ValueId past_key, ValueId past_value, int64_t window) {
    if (options_.grouped) {
      const ValueId last_keys = op("Sub", {op("ReduceSum", {mask_, integers({1})}), integers({1})});
      const ValueId total = select(op("Shape", {mask_}), 0, 1);
      return node(
          *find_operator("com.microsoft.GroupQueryAttention"),
          {linear(x, 2 * kWidth), kNone, kNone, past_key, past_value, cast(last_keys, DType::kInt32),
           cast(total, DType::kInt32), cos_, sin_},
          {{"num_heads", 4}, {"kv_num_heads", 2}, {"do_rotary", 1}, {"local_window_size", window > 0 ? window : -1}});
    }
    Values operands = options_.splits ? node(*find_operator("Split"),
                                             {op("Neg", {linear(x, 64)}), integers({32, 16, 16})}, {{"axis", 2}}, {}, 3)
                                      : Values{linear(x, 32), linear(x, 16), linear(x, 16)};
    operands.insert(operands.end(),
                    {past_key, past_value, mask_, op("Gather", {cos_, positions_}), op("Gather", {sin_, positions_})});
    return node(
        *find_operator("DecoderAttention"), operands,
        {{"heads", 4}, {"kv_heads", 2}, {"scale", 0.35F}, {"window", window}, {"cache_type", options_.cache_type}});
  }

  DecoderOptions options_;
  std::shared_ptr<Origin> origin_ = std::make_shared<Origin>();
  ValueId mask_, cos_, sin_, positions_;
};

class Evaluated : public Runner {
 public:
  explicit Evaluated(const Graph& graph) : graph_(graph), signature_(signature_of(graph)) {}

  std::string runtime() const override { return "reference"; }
  std::string device() const override { return "cpu"; }
  const Signature& signature() const override { return signature_; }

 private:
  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& /*options*/) const override {
    std::vector<Tensor> ordered;
    ordered.reserve(inputs.size());
    for (const Port& port : signature_.inputs) ordered.push_back(*find_tensor(inputs, port.name));
    return evaluate(select_outputs(graph_, outputs), ordered);
  }

  Graph graph_;
  Signature signature_;
};

/// The engine's State beside one that passes tensors through the evaluator.
struct Streams {
  explicit Streams(const DecoderOptions& options, Isa isa = best_isa(), int64_t capacity = 0)
      : graph(Decoder(options).build()),
        evaluated(graph),
        compiled(graph, isa, true, pool),
        passed(evaluated.new_state({})) {
    // A key that differs in its last bit may round to the next fp16, which is 1e-3 of it away.
    if (options.cache_type == "float16") tolerance = 1e-3;
    const DecodingPlan* plan = compiled.decoding_plan();
    const auto guard = [this](std::span<const TensorView> inputs) {
      const bool usual = compiled.is_usual(inputs);
      unusual_calls += usual ? 0 : 1;
      return usual;
    };
    if (plan != nullptr) kept = kept_caches(evaluated, *plan, guard, pool, {.capacity = capacity});
  }

  /// Row r of the mask starts with r * `padding` zeros.
  std::vector<NamedTensor> call(int64_t rows, int64_t past, int64_t fresh, int64_t padding = 0) {
    std::vector<int64_t> mask;
    mask.reserve(rows * (past + fresh));
    for (int64_t at = 0; at < rows * (past + fresh); ++at)
      mask.push_back(at % (past + fresh) >= at / (past + fresh) * padding);
    return {{"input_ids", random.ids({rows, fresh}, kVocabulary)},
            {"attention_mask", Tensor::of({rows, past + fresh}, mask)}};
  }

  void expect_alike(const std::vector<NamedTensor>& inputs) {
    EXPECT_TRUE(matches(kept->advance(inputs), passed->advance(inputs), tolerance)) << "at " << passed->length();
    EXPECT_EQ(kept->length(), passed->length());
  }

  void advance(int64_t rows, std::initializer_list<int64_t> counts, int64_t padding = 0) {
    for (const int64_t fresh : counts) expect_alike(call(rows, passed->length(), fresh, padding));
  }

  void rewind(int64_t length) {
    kept->rewind(length);
    passed->rewind(length);
  }

  RandomGraph random;
  Graph graph;
  Evaluated evaluated;
  ThreadPool pool{3};
  CompiledModel compiled;
  std::unique_ptr<State> passed;
  std::unique_ptr<State> kept;
  double tolerance = 1e-5;
  int unusual_calls = 0;
};

class KeptCachesOnIsa : public testing::TestWithParam<Isa> {};
INSTANTIATE_TEST_SUITE_P(Isas, KeptCachesOnIsa, testing::ValuesIn(supported_isas()));

TEST_P(KeptCachesOnIsa, FollowPassedOnesThroughGrowthAndRewinding) {
  for (const DecoderOptions& options :
       {DecoderOptions{}, {.cache_type = "float16"}, {.splits = true}, {.searches = true}}) {
    Streams streams(options, GetParam());
    ASSERT_TRUE(streams.kept);
    EXPECT_EQ(BoundPlan::suits(streams.compiled.decoding_plan()->plan), !options.searches);
    streams.advance(2, {19, 1, 1, 3, 1, 45, 1, 1}, 5);
    streams.rewind(22);
    streams.advance(2, {1, 12, 1}, 5);
    streams.rewind(0);
    streams.advance(1, {1, 1, 7});
    EXPECT_EQ(streams.unusual_calls, 0);
  }
}

TEST(KeptCaches, OnlyTheLastPositionFollowsTheLastKeysAndValues) {
  Streams streams({});
  const Plan& plan = streams.compiled.decoding_plan()->plan;
  std::vector<std::string> products;
  for (const Plan::Step& step : plan.steps) {
    if (step.label != "PackedGemm") continue;
    const bool one_position = plan.sizes[step.results.front().shape->at(1)] == 1;
    products.push_back(text("{} {}", step.results.size(), one_position ? "last" : "all"));
  }
  // Each layer has q, k and v, its output, a gated pair and its end. In the last, q is apart. Then comes the head.
  EXPECT_EQ(std::ranges::count(products, "3 all"), 1);
  EXPECT_EQ(std::ranges::count(products, "1 all"), 3);
  EXPECT_EQ(std::ranges::count(products, "2 all"), 1);
  EXPECT_EQ(std::ranges::count(products, "1 last"), 5);
}

TEST(KeptCaches, ATokenAllocatesNothing) {
  for (const DecoderOptions& options :
       {DecoderOptions{}, {.cache_type = "float16", .splits = true}, {.grouped = true}}) {
    Streams streams(options, best_isa(), 300);
    streams.kept->advance(streams.call(1, 0, 8));
    streams.kept->advance(streams.call(1, 8, 1));
    int64_t allocations = 0;
    for (int64_t past = 9; past < 300; ++past) {
      const std::vector<NamedTensor> inputs = streams.call(1, past, 1);
      allocations -= count_allocations();
      streams.kept->advance(inputs);
      allocations += count_allocations();
    }
    EXPECT_EQ(allocations, 0);
  }
}

TEST(KeptCaches, GivenPastsReplaceThem) {
  for (const std::string type : {"float32", "float16"}) {
    Streams streams({.cache_type = type});
    streams.advance(1, {4});
    std::vector<NamedTensor> inputs = streams.call(2, 40, 1);
    for (const std::string& name : Decoder::kCaches) {
      inputs.push_back({"past_key_values." + name, streams.random.floats({2, 2, 40, kHeadSize})});
    }
    streams.expect_alike(inputs);
    inputs = streams.call(2, 41, 2);
    inputs.push_back({"past_key_values.1.value", streams.random.floats({2, 2, 41, kHeadSize})});
    streams.expect_alike(inputs);
    streams.advance(2, {1});
  }
}

TEST(KeptCaches, AFailedCallLeavesThemAsTheyWere) {
  Streams streams({});
  streams.advance(1, {30});
  EXPECT_ERROR(streams.kept->advance(streams.call(1, 29, 9)), "the length of the mask");
  EXPECT_ERROR(streams.kept->advance(streams.call(2, 30, 1)),
               "the caches hold 1 rows, but the input 'input_ids' has 2");
  EXPECT_ERROR(streams.kept->advance(streams.call(1, 30, 0)), "the input 'input_ids' has no new positions");
  EXPECT_ERROR(streams.kept->advance(streams.call(1, 30, 380)), "out of range");
  std::vector<NamedTensor> inputs = streams.call(1, 30, 1);
  inputs.push_back({"past_key_values.0.key", streams.random.floats({1, 2, 31, kHeadSize})});
  EXPECT_ERROR(streams.kept->advance(inputs), "'past_key_values.0.key' must have the shape");
  inputs.back().name = "other";
  EXPECT_ERROR(streams.kept->advance(inputs), "the model has no input 'other'");
  inputs.pop_back();
  inputs.front().tensor.elements<int64_t>()[0] = kVocabulary;
  EXPECT_ERROR(streams.kept->advance(inputs), "outside the table");
  streams.advance(1, {1, 2});
}

TEST(KeptCaches, NotWhereSomethingElseReadsOne) { EXPECT_FALSE(Streams({.reads_present = true}).kept); }

TEST(KeptCaches, TheyAreFoundAgainInPlainOperators) {
  Streams streams({.decomposed = true});
  ASSERT_TRUE(streams.kept);
  streams.advance(2, {25, 1, 3, 1}, 4);
  EXPECT_EQ(streams.unusual_calls, 0);
}

TEST(KeptCaches, GroupQueryAttentionKeepsThemUntilThereIsPadding) {
  Streams streams({.grouped = true});
  ASSERT_TRUE(streams.kept);
  streams.advance(2, {25, 1, 1});
  EXPECT_EQ(streams.unusual_calls, 0);
  streams.advance(2, {1}, 3);
  EXPECT_EQ(streams.unusual_calls, 1);
  streams.advance(2, {1});
}

}  // namespace
}  // namespace burnish
