#include "workflow/samples/samples.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/temporary_folder.h"
#include "formats/npz.h"
#include "support/byte_host.h"

namespace burnish {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Signature encoder(const Dim& rows = Dim::symbol("batch"), const Dim& length = Dim::symbol("length")) {
  const TensorType type{DType::kInt64, Shape{rows, length}};
  return {.inputs = {{"input_ids", type, IntegerRange{0, 255, "the vocabulary"}}, {"attention_mask", type}},
          .dim_limits = {{"length", {40, "the table"}}}};
}

std::vector<int64_t> values(const NamedTensor& input) {
  const auto elements = input.tensor.elements<int64_t>();
  return {elements.begin(), elements.end()};
}

class SamplesTest : public testing::Test {
 protected:
  SamplesTest() {
    write_file(folder_.path() / "tokenizer.json",
               R"({"model": {"type": "WordPiece", "unk_token": "[UNK]", "vocab": {"[UNK]": 0}}})");
    write_file(folder_.path() / "a.txt", "~~~\n~\n~~~~~\n");
  }

  Samples make(const Signature& signature, const std::string& data = "") {
    return {host_, signature, folder_.path(), data.empty() ? "" : folder_.path() / data};
  }

  ByteHost host_;
  TemporaryFolder folder_;
};

TEST_F(SamplesTest, PadsTheUsersTexts) {
  const Samples samples = make(encoder(), "a.txt");
  EXPECT_EQ(samples.description(), "3 texts from 'a.txt'");
  const std::vector<Batch> batches = samples.batches(2);
  ASSERT_EQ(batches.size(), 2);
  EXPECT_THAT(values(batches[0][0]), ElementsAre('~', '~', '~', '~', 0, 0));
  EXPECT_THAT(values(batches[0][1]), ElementsAre(1, 1, 1, 1, 0, 0));
  EXPECT_EQ(batches[1][0].tensor.shape, (Extents{1, 5}));
}

TEST_F(SamplesTest, ProbesCoverEveryKindOfMaskAndHoldNoneOfTheUsersData) {
  for (const Signature& signature : {encoder(), encoder(1, 12), encoder(Dim::unknown(), Dim::unknown())}) {
    std::set<std::string> kinds;
    for (const Batch& probe : make(signature, "a.txt").probes()) {
      signature.check(probe);
      EXPECT_THAT(values(probe[0]), testing::Not(testing::Contains('~')));
      const int64_t length = probe[1].tensor.shape[1];
      for (int64_t row = 0; row < probe[1].tensor.shape[0]; ++row) {
        std::string runs;
        for (int64_t i = 0; i < length; ++i) {
          const char digit = probe[1].tensor.integer_at(row * length + i) != 0 ? '1' : '0';
          if (!runs.ends_with(digit)) runs += digit;
        }
        kinds.insert(runs.substr(0, 3));
      }
    }
    EXPECT_THAT(kinds, ElementsAre("01", "1", "10", "101"));
  }
}

TEST_F(SamplesTest, WorkloadHasTheSamplesOwnPaddingUnlessALengthIsGiven) {
  const Samples samples = make(encoder(), "a.txt");
  EXPECT_EQ(samples.workload({{"batch", 1}}).sizes, (DimSizes{{"batch", 1}, {"length", 3}}));
  EXPECT_THAT(values(samples.workload().inputs[1]), testing::Contains(0));
  const Workload full = samples.workload({{"length", 33}});
  EXPECT_EQ(full.sizes, (DimSizes{{"batch", 8}, {"length", 33}}));
  EXPECT_THAT(values(full.inputs[1]), testing::Each(1));
  EXPECT_THAT([&] { samples.workload({{"size", 1}}); }, ThrowsMessage<Error>(HasSubstr("are: batch, length")));
  EXPECT_THAT([&] { samples.workload({{"length", 41}}); }, ThrowsMessage<Error>(HasSubstr("past the table")));
  EXPECT_THAT([&] { samples.workload({{"batch", 1LL << 40}}); }, ThrowsMessage<Error>(HasSubstr("not fit in memory")));
}

TEST_F(SamplesTest, FixedShapesAreFilled) {
  const Signature signature = encoder(2, 4);
  const std::vector<Batch> batches = make(signature, "a.txt").batches(32);
  ASSERT_EQ(batches.size(), 2);
  EXPECT_THAT(values(batches[0][1]), ElementsAre(1, 1, 1, 0, 1, 0, 0, 0));
  EXPECT_THAT(values(batches[1][1]), testing::Each(1));
}

TEST_F(SamplesTest, TextIsBuiltInOnlyWhereItSuitsTheModel) {
  Signature signature = encoder();
  const Samples built_in = make(signature);
  EXPECT_EQ(built_in.origin(), Samples::Origin::kBuiltInText);
  EXPECT_GE(built_in.size(), 32);

  Host plain;
  EXPECT_EQ(Samples(plain, signature, folder_.path()).origin(), Samples::Origin::kRandom);
  signature.inputs[0].range->max = 20;
  const Samples random = make(signature);
  EXPECT_EQ(random.origin(), Samples::Origin::kRandom);
  for (const Batch& batch : random.batches(5)) signature.check(batch);
  EXPECT_EQ(values(random.workload().inputs[0]), values(make(signature).workload().inputs[0]));
  EXPECT_THAT([&] { make(signature, "a.txt"); }, ThrowsMessage<Error>(HasSubstr("outside the vocabulary")));
}

TEST_F(SamplesTest, BuiltInTextThatTheTokenizerDoesNotKnowIsLeftOut) {
  const auto in_cyrillic = [](const TextSample& sample) { return sample.first.starts_with("как"); };
  const Samples all = make(encoder());
  EXPECT_TRUE(all.realistic());
  EXPECT_EQ(std::ranges::count_if(all.texts(), in_cyrillic), 1);

  host_.last_known = 127;
  const Samples ascii = make(encoder());
  EXPECT_TRUE(ascii.realistic());
  EXPECT_EQ(std::ranges::count_if(ascii.texts(), in_cyrillic), 0);
  EXPECT_GE(ascii.size(), 300);

  host_.last_known = '9';
  const Samples digits = make(encoder());
  EXPECT_FALSE(digits.realistic());
  EXPECT_EQ(digits.size(), all.size());
  EXPECT_TRUE(make(encoder(), "a.txt").realistic());
  Host plain;
  EXPECT_FALSE(Samples(plain, encoder(), folder_.path()).realistic());
}

TEST_F(SamplesTest, AModelWithOneScoreGetsPairsIfItTakesThem) {
  Signature signature = encoder();
  signature.outputs = {{"logits", {DType::kFloat32, Shape{Dim::symbol("batch"), 1}}}};
  const Samples samples = make(signature);
  EXPECT_EQ(samples.description(), "288 built-in pairs");
  std::map<std::string, std::set<std::string>> passages;
  for (const auto& [query, passage] : samples.texts()) passages[query].insert(passage.value());
  EXPECT_THAT(passages, testing::Each(testing::Pair(testing::_, testing::SizeIs(24))));

  signature.inputs.push_back({"token_type_ids", signature.inputs[0].type, IntegerRange{0, 0, "the types"}});
  EXPECT_THAT(make(signature).description(), HasSubstr("built-in texts"));
}

TEST_F(SamplesTest, ArraysGiveTheSizesOfOtherModels) {
  const Signature signature{.inputs = {{"x", {DType::kFloat32, Shape{Dim::symbol("n"), Dim::symbol("width")}}}}};
  write_npz(std::vector<NamedTensor>{{"x", Tensor::of<float>({3, 2}, {11, 12, 13, 14, 15, 16})}},
            folder_.path() / "a.npz");
  const Samples samples = make(signature, "a.npz");
  EXPECT_EQ(samples.batches(2)[1][0].tensor.real_at(1), 16);
  EXPECT_EQ(samples.workload().inputs[0].tensor.real_at(0), 13);
  const Tensor probe = samples.probes()[0][0].tensor;
  EXPECT_EQ(probe.shape, (Extents{3, 2}));
  for (const float value : probe.elements<float>()) EXPECT_LE(std::abs(value), 1);
  EXPECT_THAT([&] { make(encoder(), "a.npz"); }, ThrowsMessage<Error>(HasSubstr("the model has no input 'x'")));
  EXPECT_THAT([&] { make(signature, "a.txt"); }, ThrowsMessage<Error>(HasSubstr("does not take text")));
}

}  // namespace
}  // namespace burnish
