#include "workflow/lossy/explain.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "base/atomic_file.h"
#include "base/temporary_folder.h"
#include "formats/npz.h"
#include "ir/builder.h"
#include "support/byte_host.h"
#include "support/errors.h"

namespace burnish {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using Floats = std::vector<float>;

class ExplainTest : public testing::Test {
 protected:
  ExplainTest() {
    write_file(folder_.path() / "tokenizer.json", R"({"model": {"type": "WordPiece", "vocab": {"[UNK]": 0}}})");
    name_labels("Bad", "So-so", "Très bon");
  }

  void name_labels(const char* first, const char* second, const char* third) {
    write_file(folder_.path() / "config.json",
               text(R"({{"id2label": {{"0": "{}", "1": "{}", "2": "{}"}}}})", first, second, third));
  }

  // Only its signature matters, as the tests give the answers.
  void text_model(const std::string& output, int64_t width, bool per_token = false, bool multi_label = false) {
    Builder b;
    const TensorType tokens{DType::kInt64, Shape{Dim::symbol("batch"), Dim::symbol("length")}};
    const ValueId ids = b.input("input_ids", tokens);
    b.input("attention_mask", tokens);
    const ValueId table = b.constant(Constant::of(Tensor::of<float>({256, width}, Floats(256 * width))));
    const ValueId states = b.op("Gather", {table, ids});
    b.output(output, per_token ? states : b.select(states, 1, 0));
    use(b.finish(), multi_label);
  }

  void use(Graph graph, bool multi_label = false) {
    subject_ = {.folder = folder_.path(), .outputs = output_roles(graph, "", multi_label)};
    subject_.model.parts.push_back({.graph = std::move(graph)});
  }

  Samples table(const std::string& contents, const std::string& label_column = "") {
    DataSource source(folder_.path() / "a.csv");
    source.label_column = label_column;
    write_file(source.path, contents);
    return samples_for(host_, subject_, source);
  }

  // The batch is given twice, which must change nothing.
  LossMeaning explain(const Samples& samples, const Extents& shape, const Floats& before, const Floats& after) {
    std::vector<int64_t> rows(samples.size());
    std::iota(rows.begin(), rows.end(), 0);
    const auto answers = [&](const Floats& values) {
      return std::vector<Answers>(2, {rows, samples.batch_of(rows), {Tensor::of<float>(shape, values)}});
    };
    return explain_loss(subject_, samples, answers(before), answers(after));
  }

  // Of three texts that the baseline labels 0, 1, 2 and the candidate 0, 1, 1.
  LossMeaning with_labels(const std::vector<std::string>& labels, const std::string& label_column = "") {
    const Samples samples =
        table(text("text,label\na,{}\nb,{}\nc\x1B,{}\n", labels[0], labels[1], labels[2]), label_column);
    return explain(samples, {3, 3}, {1, 0, 0, 0, 1, 0, 0, 0, 1}, {1, 0, 0, 0, 1, 0, 0, 1, 0});
  }

  ByteHost host_;
  TemporaryFolder folder_;
  Subject subject_;
};

TEST_F(ExplainTest, NamesTheLabelsThatFlipped) {
  text_model("logits", 3);
  const LossMeaning meaning = with_labels({"0", "1", "2"});
  EXPECT_THAT(meaning.flips.value(), FieldsAre(1, 3, ElementsAre(FieldsAre(3, "c\x1B", true, "Très bon", "So-so"))));
  EXPECT_FALSE(meaning.neighbours);
  EXPECT_THAT(describe(meaning),
              ElementsAre("1 of 3 labels flipped.", R"(Sample 3 went from Très bon to So-so: "c\x1b")",
                          "Accuracy on 3 labels is 100.0% before and 66.7% after."));
}

TEST_F(ExplainTest, ReadsLabelsHoweverTheyAreSpelled) {
  text_model("logits", 3);
  for (const auto& labels : std::vector<std::vector<std::string>>{
           {"bad.", "so so", "TRÈS BON"}, {"0.0", "1.0", "2e0"}, {"[1 0 0]", "[0 1 0]", "[0 0 1]"}}) {
    EXPECT_THAT(with_labels(labels, "label").accuracy.value(), FieldsAre(1, 2.0 / 3, 3));
  }
  EXPECT_THAT(with_labels({"", "NaN", "2"}).accuracy.value(), FieldsAre(1, 0, 1));
  name_labels("1", "2", "3");
  EXPECT_EQ(with_labels({"1", "2", "3"}).accuracy.value().before, 1);
  EXPECT_EQ(with_labels({"0", "1", "2"}).accuracy.value().before, 1);
}

TEST_F(ExplainTest, AStrangeLabelIsAnErrorOnlyInAColumnThatWasNamed) {
  text_model("logits", 3);
  EXPECT_FALSE(with_labels({"bad", "great", "2"}).accuracy);
  EXPECT_ERROR(
      with_labels({"bad", "great", "2"}, "label"),
      "sample 2: 'great' is none of the model's labels, which are Bad, So-so, Très bon, or numbers from 0 to 2");
  EXPECT_ERROR(with_labels({"1", "2", "3"}, "label"), "'3' is none of the model's labels");
  EXPECT_ERROR(with_labels({"-1", "1", "1"}, "label"), "'-1' is none of the model's labels");
  text_model("sentence_embedding", 3);
  EXPECT_ERROR(with_labels({"0", "1", "2"}, "label"), "the model gives no labels");
}

TEST_F(ExplainTest, ComparesSetsOfLabels) {
  text_model("logits", 3, false, true);
  const Samples samples = table("text,labels\na,\"['très bon', 'bad']\"\nb,[]\n");
  const LossMeaning meaning = explain(samples, {2, 3}, {1, -1, 2, -1, -2, -3}, {-1, -1, -2, -3, -2, -1});
  EXPECT_THAT(meaning.flips.value(),
              FieldsAre(1, 2, ElementsAre(FieldsAre(1, "a", true, "Bad + Très bon", "no label"))));
  EXPECT_THAT(meaning.accuracy.value(), FieldsAre(1, 0.5, 2));
}

TEST_F(ExplainTest, ComparesTheLabelsOfRealTokens) {
  text_model("logits", 3, true);
  const Floats before = {1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0};
  const Floats after = {1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1, 0};
  EXPECT_THAT(explain(table("text\nab\nc\n"), {2, 2, 3}, before, after).flips.value(),
              FieldsAre(1, 3, ElementsAre(FieldsAre(1, "ab", true, "Bad", "So-so"))));
  write_npz(std::vector<NamedTensor>{{"input_ids", Tensor::of<int64_t>({2, 2}, {1, 2, 3, 0})},
                                     {"attention_mask", Tensor::of<int64_t>({2, 2}, {1, 1, 1, 0})},
                                     {"labels", Tensor::of<int64_t>({2, 2}, {-100, 1, 0, 0})}},
            folder_.path() / "a.npz");
  const Samples arrays = samples_for(host_, subject_, folder_.path() / "a.npz");
  EXPECT_THAT(explain(arrays, {2, 2, 3}, before, after).accuracy.value(), FieldsAre(0.5, 1, 2));
}

TEST_F(ExplainTest, LabelsMakeAnUnnamedOutputAClassifier) {
  Builder b;
  b.output("out", b.op("Relu", {b.input("x", {DType::kFloat32, Shape{Dim::symbol("n"), 2}})}));
  use(b.finish());
  const Floats before = {1, 0, 0, 1};
  write_npz(std::vector<NamedTensor>{{"x", Tensor::of<float>({2, 2}, before)}, {"y", Tensor::of<int64_t>({2}, {0, 1})}},
            folder_.path() / "a.npz");
  const LossMeaning meaning =
      explain(samples_for(host_, subject_, folder_.path() / "a.npz"), {2, 2}, before, {1, 0, 1, 0});
  EXPECT_THAT(meaning.flips.value().examples, ElementsAre(FieldsAre(2, "", true, "class 1", "class 0")));
  EXPECT_THAT(meaning.accuracy.value(), FieldsAre(1, 0.5, 2));
}

TEST_F(ExplainTest, RanksOnlyQueriesWithMoreThanTenPassages) {
  text_model("logits", 1);
  std::string contents = "query,passage\n";
  Floats before;
  for (int i = 0; i < 22; ++i) {
    contents += text("{},p{}\n", i < 12 ? "many" : "few", i);
    before.push_back(i);
  }
  const Floats after(before.rbegin(), before.rend());
  const LossMeaning meaning = explain(table(contents), {22, 1}, before, after);
  EXPECT_THAT(meaning.neighbours.value(), FieldsAre(0.8, 1, 12));
  EXPECT_FALSE(meaning.flips);
}

TEST_F(ExplainTest, NeighboursGoByTheCosineOfRealTokens) {
  text_model("last_hidden_state", 2, true);
  // Two clusters of eleven, so that each sample's ten nearest are the rest of its own. All but the first are padded.
  std::string contents = "text\nAA\n";
  for (char c = 'b'; c <= 'v'; ++c) contents += text("{}\n", c);
  const auto states = [](int first_of_second_cluster, float scale) {
    Floats values;
    for (int i = 0; i < 22; ++i) {
      const float angle = (i < first_of_second_cluster ? 0.0F : 2.0F) + 0.01F * static_cast<float>(i);
      const float length = 1 + scale * static_cast<float>(i % 5);
      const float padding = i == 0 ? 0 : -100 * scale * static_cast<float>(i % 3);
      values.insert(values.end(), {length * std::cos(angle), length * std::sin(angle), padding, -padding});
    }
    return values;
  };
  const Samples samples = table(contents);
  EXPECT_THAT(explain(samples, {22, 2, 2}, states(11, 0), states(11, 9)).neighbours.value(), FieldsAre(1, 22, 21));
  // The eleventh changes sides and loses all ten. It stays among its old cluster's nearest, and pushes out the
  // farthest for the five of its new one that are closer to it.
  EXPECT_DOUBLE_EQ(explain(samples, {22, 2, 2}, states(11, 0), states(10, 0)).neighbours.value().kept, 205.0 / 220);
}

}  // namespace
}  // namespace burnish
