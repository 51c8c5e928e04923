#include "passes/merge_decoders.h"

#include <array>

#include "ir/evaluator.h"
#include "ir/signature.h"
#include "passes/share_weights.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

const Dim kBatch = Dim::symbol("batch_size");

// Each has its own copy of the weight.
Graph first_step() {
  Builder b;
  const ValueId x = b.input("x", floats({kBatch, Dim::symbol("sequence_length"), 16}));
  const ValueId encoded = b.input("encoded", floats({kBatch, Dim::symbol("encoder_sequence_length"), 16}));
  b.output("present.decoder", b.op("MatMul", {x, random_weight(b, {16, 16}, 1)}));
  b.output("present.encoder", b.op("MatMul", {encoded, random_weight(b, {16, 16}, 2)}));
  return b.finish();
}

Graph with_past(const std::string& output = "present.decoder", DType dtype = DType::kFloat32) {
  Builder b;
  const ValueId x = b.cast(b.input("x", {dtype, Shape{kBatch, 1, 16}}), DType::kFloat32);
  const ValueId past = b.input("past", floats({kBatch, Dim::symbol("past_sequence_length"), 16}));
  b.output(output, b.op("Concat", {past, b.op("MatMul", {x, random_weight(b, {16, 16}, 1)})}, {{"axis", 1}}));
  return b.finish();
}

TEST(MergeDecoders, RunsEitherBranchOverOneCopyOfTheWeights) {
  const Graph merged = merge_decoders(first_step(), with_past());
  EXPECT_EQ(constant_bytes(merged), 2 * 16 * 16 * 4);
  EXPECT_EQ(to_string(signature_of(merged).inputs[0].type), to_string(signature_of(first_step()).inputs[0].type));

  const Tensor prompt = random_tensor({2, 3, 16}, 3);
  const Tensor token = random_tensor({2, 1, 16}, 4);
  const Tensor encoded = random_tensor({2, 5, 16}, 5);
  const auto run = [&](const Tensor& x, bool cached) {
    const Tensor flag = Tensor::copy_of({DType::kBool, {1}, &cached});
    const std::map<std::string, Tensor> named = {
        {"x", x}, {"encoded", encoded}, {"past", prompt}, {"use_cache_branch", flag}};
    std::vector<Tensor> inputs;
    std::ranges::transform(merged.body.inputs, std::back_inserter(inputs),
                           [&](ValueId input) { return named.at(merged[input].name); });
    return evaluate(merged, inputs);
  };
  EXPECT_TRUE(matches(run(prompt, false), evaluate(first_step(), std::array{prompt, encoded})));
  const std::vector<Tensor> later = run(token, true);
  EXPECT_TRUE(matches(later[0], evaluate(with_past(), std::array{token, prompt})[0]));
  EXPECT_EQ(later[1].shape, (Extents{0, 1, 16}));
}

TEST(MergeDecoders, RefusesGraphsThatAreNoPair) {
  EXPECT_ERROR(merge_decoders(first_step(), with_past("other")), "the output 'other', which the other lacks");
  EXPECT_ERROR(merge_decoders(first_step(), with_past("present.decoder", DType::kInt64)), "'x' is float32");
  EXPECT_ERROR(merge_decoders(merge_decoders(first_step(), with_past()), with_past()), "merged already");
}

TEST(ShareEqualWeights, ReadsNoWeightsOfOneRecipe) {
  const ConstantPtr source = Constant::computed(
      DType::kFloat32, {32, 16}, {}, [](auto, const TensorView&) { ADD_FAILURE() << "the weight was computed"; });
  Graph a{.values = {{.constant = Constant::transposed(source)}, {.constant = source}}};
  Graph b{.values = {{.constant = Constant::transposed(source)}}};
  share_equal_weights(std::array{&a, &b});
  EXPECT_EQ(a.values[0].constant, b.values[0].constant);
  EXPECT_EQ(a.values[1].constant, source);
}

}  // namespace
}  // namespace burnish
