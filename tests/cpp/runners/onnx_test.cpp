// The ONNX writer and the ONNX Runtime runner, each through the other.
#include <thread>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "runners/reference_runner.h"
#include "support/errors.h"
#include "support/graphs.h"
#include "support/onnxruntime.h"

namespace burnish {
namespace {

using Inputs = std::vector<NamedTensor>;
using Names = std::vector<std::string>;

const Dim kRows = Dim::symbol("rows");

// table[ids] + offsets
Graph lookup() {
  Builder b;
  const ValueId ids = b.input("ids", {DType::kInt64, Shape{kRows}}, IntegerRange{0, 9, "the vocabulary"});
  b.limit_dim("rows", {3, "the position table"});
  const ValueId rows = b.op("Gather", {random_weight(b, {10, 2}, 1), ids});
  b.output("y", b.op("Add", {rows, b.input("offsets", floats({kRows, 2}))}));
  return b.finish();
}

Inputs lookup_inputs(const Integers& ids, int64_t offsets) {
  return {{"ids", Tensor::of<int64_t>({std::ssize(ids)}, ids)}, {"offsets", random_tensor({offsets, 2}, 2)}};
}

class OnnxFile : public OnnxRuntimeTest {
 protected:
  testing::AssertionResult runs_as_reference(const Graph& graph, const Inputs& inputs) const {
    return matches(open(graph)->run(inputs), open_reference(graph)->run(inputs));
  }

  // Rewrites a file in place, with words of the same length.
  static void edit(const std::filesystem::path& file, std::string_view old_words, std::string_view new_words) {
    std::string contents = read_file(file);
    write_file(file, contents.replace(contents.find(old_words), old_words.size(), new_words));
  }
};

TEST_F(OnnxFile, ReturnsAnyValueUnderAnyNames) {
  Builder b;
  const ValueId x = b.input("Relu", floats({2}));
  const ValueId weight = random_weight(b, {2}, 1, "Relu");
  const ValueId sum = b.op("Add", {b.op("Relu", {x}), b.op("Add", {weight, random_weight(b, {2}, 2, "first")})});
  b.output("first", sum);
  b.output("Relu_1", sum);
  b.output("constant", weight);
  b.output("copy", x);
  b.output("Relu", x);
  const Graph graph = b.finish();
  const Inputs inputs = {{"Relu", random_tensor({2}, 3)}};
  EXPECT_TRUE(runs_as_reference(graph, inputs));
  for (const Tensor& output : open(graph)->run(inputs)) EXPECT_NE(output.data, inputs[0].tensor.data);
}

TEST_F(OnnxFile, HoldsNestedBranchesThatReturnOuterAndRepeatedValues) {
  Builder b;
  const ValueId x = b.input("x", floats({2}));
  const ValueId first = b.input("first", {DType::kBool, Shape{}});
  const ValueId second = b.input("second", {DType::kBool, Shape{}});
  const auto outer_values = [&] { return Values{x, random_weight(b, {2}, 1)}; };
  const auto repeated = [&] { return Values(2, b.op("Mul", {x, x})); };
  const Values results = add_if(b, first, repeated, [&] { return add_if(b, second, repeated, outer_values); });
  b.output("Mul", results[0]);
  b.output("other", results[1]);
  const Graph graph = b.finish();
  for (const int bits : {0, 1, 2}) {
    EXPECT_TRUE(runs_as_reference(
        graph, {{"x", random_tensor({2}, 2)}, {"first", boolean(bits == 1)}, {"second", boolean(bits == 2)}}));
  }
}

TEST_F(OnnxFile, HoldsAForeignLoopWithItsOwnInputs) {
  Builder b;
  const TensorType pair = floats({2});
  const Block body = b.block("body", {{DType::kInt64, Shape{}}, {DType::kBool, Shape{}}, pair},
                             [&](const Values& in) { return Values{in[1], b.op("Add", {in[2], in[2]})}; });
  const Values inputs = {b.scalar(3, DType::kInt64), ValueId::kNone, b.input("x", pair)};
  b.output("y", b.foreign("", "Loop", inputs, {}, {pair}, {body})[0]);
  EXPECT_EQ(values_of(open(b.finish())->run(Inputs{{"x", Tensor::of<float>({2}, {1, 2})}})[0]),
            std::vector<double>({8, 16}));
}

TEST_F(OnnxFile, HoldsEveryKindOfAttribute) {
  Builder b;
  const auto constant = [&](const Attribute& value, const TensorType& type) {
    return b.foreign("", "Constant", {}, {value}, {type})[0];
  };
  b.output("int", constant({"value_int", -5}, {DType::kInt64, Shape{}}));
  b.output("ints", constant({"value_ints", Integers{-1, int64_t{1} << 40}}, {DType::kInt64, Shape{2}}));
  b.output("float", constant({"value_float", 0.25F}, floats({})));
  b.output("floats", constant({"value_floats", std::vector{1.5F, -2.0F}}, floats({2})));
  b.output("tensor", constant({"value", Constant::of(Tensor::of<float>({1, 2}, {3, 4}))}, floats({1, 2})));
  const Values square = {random_weight(b, {1, 1}, 1), random_weight(b, {1, 1}, 1)};
  b.output("string", b.foreign("", "Einsum", {b.op("Div", square)}, {{"equation", "ij->i"}}, {floats({1})})[0]);
  const ValueId zero = b.constant(Constant::of(Tensor::of<float>({1, 1, 1}, {0})));
  b.output("strings", b.foreign("", "RNN", Values(3, zero), {{"activations", Names{"Sigmoid"}}, {"hidden_size", 1}},
                                {floats({1, 1, 1, 1})})[0]);
  b.output("domain", b.foreign("ai.onnx.ml", "Binarizer", {zero}, {{"threshold", -1.0F}}, {floats({1, 1, 1})})[0]);
  std::vector<double> values;
  const auto runner = open_onnxruntime(write(b.finish(), {.domain_versions = {{"ai.onnx.ml", 3}}}), options_);
  for (const Tensor& output : runner->run({})) std::ranges::copy(values_of(output), std::back_inserter(values));
  EXPECT_EQ(values, std::vector<double>({-5, -1, 0x1p40, 0.25, 1.5, -2, 3, 4, 1, 0.5, 1}));
}

TEST_F(OnnxFile, MovesLargeWeightsToAnAlignedDataFile) {
  Builder b;
  const ValueId turned = b.constant(Constant::transposed(Constant::of(random_tensor({25, 50}, 1))));
  b.output("y", b.op("Reshape", {b.op("Add", {turned, random_weight(b, {50, 25}, 2)}), b.integers({-1})}));
  const Graph graph = b.finish();
  const std::filesystem::path path = folder_.path() / "模型.onnx";
  EXPECT_EQ(write_onnx(graph, path, {.max_inline_bytes = constant_bytes(graph)}), std::vector{path});
  const auto files = write_onnx(graph, path, {.max_inline_bytes = constant_bytes(graph) - 1});
  ASSERT_EQ(files, std::vector({path, folder_.path() / "模型.onnx_data"}));
  EXPECT_LT(file_size(files[0]), 1000);
  EXPECT_EQ(file_size(files[1]), 8192 + 5000);
  EXPECT_TRUE(matches(open_onnxruntime(path, options_)->run({}), open_reference(graph)->run({})));
}

TEST_F(OnnxFile, IsNotWrittenForAGraphThatOnnxCannotHold) {
  const auto write_as = [&](const std::string& op, const std::string& output) {
    Builder b;
    b.output(output, b.op(op, {b.input("x", floats({2}))}));
    write(b.finish());
  };
  EXPECT_ERROR(write_as("Silu", "y"), "Silu must be lowered");
  EXPECT_ERROR(write_as("Relu", "x"), "two different inputs or outputs are named 'x'");
  EXPECT_TRUE(is_empty(folder_.path()));
}

TEST_F(OnnxFile, CarriesItsSignatureAndLimits) {
  const auto runner = open(lookup());
  EXPECT_EQ(to_string(runner->signature().inputs[1].type), "float32[rows, 2]");
  EXPECT_EQ(to_string(runner->signature().outputs[0].type), "float32[rows, 2]");
  EXPECT_ERROR(runner->run(lookup_inputs({-1}, 1)), "holds -1 at [0], which is outside the vocabulary (0 to 9)");
  EXPECT_ERROR(runner->run(lookup_inputs({1, 2, 3, 4}, 4)), "past the position table (at most 3)");
  EXPECT_ERROR(runner->run(lookup_inputs({1, 2}, 1)), "must agree on rows");
  EXPECT_TRUE(runs_as_reference(lookup(), lookup_inputs({}, 0)));
}

TEST_F(OnnxFile, OfAnotherToolIsNotHeldToItsDimensionNames) {
  const std::filesystem::path file = write(lookup());
  edit(file, "burnish", "pytorch");
  const auto runner = open_onnxruntime(file, options_);
  EXPECT_EQ(to_string(runner->signature().inputs[0].type), "int64[rows]");
  EXPECT_EQ(runner->run(lookup_inputs({1, 2}, 1))[0].shape, Extents({2, 2}));
  testing::internal::CaptureStderr();
  EXPECT_ERROR(runner->run(lookup_inputs({1, 2}, 3)), "ONNX Runtime: Non-zero status code returned while running Add");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(OnnxFile, ThatIsDamagedIsNamed) {
  const std::filesystem::path file = write(lookup());
  edit(file, "0 9 the", "0 x the");
  EXPECT_ERROR(open_onnxruntime(file, options_), "the metadata entry 'burnish.range.ids' is damaged");
  std::filesystem::resize_file(file, 100);
  EXPECT_ERROR(open_onnxruntime(file, options_), text("cannot open '{}'", file));
}

using OrtRunner = OnnxFile;

TEST_F(OrtRunner, FindsProvidersUnderAnySpelling) {
  for (const char* name : {"cpu", "CPU", "CpuExecutionProvider"}) {
    options_.providers = {{name}};
    EXPECT_EQ(open(lookup())->device(), "CPUExecutionProvider");
  }
  options_.providers = {{"cpu"}, {"abacus"}};
  EXPECT_ERROR(open(lookup()), "has no provider 'abacus'; it has: ");
}

TEST_F(OrtRunner, NamesALibraryThatItCannotUse) {
  EXPECT_TRUE(onnxruntime_version(options_.library).starts_with("1."));
  EXPECT_ERROR(onnxruntime_version(""), "ONNX Runtime is not installed");
  EXPECT_ERROR(onnxruntime_version(folder_.path() / "absent.so"), "absent.so");
  EXPECT_ERROR(onnxruntime_version("libm.so.6"), "has no function OrtGetApiBase");
}

TEST_F(OrtRunner, ServesSeveralThreadsWithResultsThatOutliveIt) {
  for (const bool for_checking : {false, true}) {
    options_.for_checking = for_checking;
    std::vector<std::vector<Tensor>> results(4);
    {
      const auto runner = open(lookup());
      std::vector<std::jthread> callers(results.size());
      for (int id = 0; id < 4; ++id)
        callers[id] = std::jthread([&, id] { results[id] = runner->run(lookup_inputs({id}, 1)); });
    }
    for (int id = 0; id < 4; ++id)
      EXPECT_TRUE(matches(results[id], open_reference(lookup())->run(lookup_inputs({id}, 1))));
  }
}

TEST_F(OrtRunner, SumsAProfileOverCalls) {
  options_.profiling = true;
  const auto runner = open(lookup());
  Profile profile;
  for (int call = 0; call < 3; ++call) runner->run(lookup_inputs({1}, 1), {}, {.profile = &profile});
  EXPECT_EQ(profile.operators.size(), 2);
  EXPECT_EQ(profile.operators["Gather"].calls, 3);
  EXPECT_EQ(profile.operators["Add"].calls, 3);
}

}  // namespace
}  // namespace burnish
