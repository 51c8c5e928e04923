// What the Python tests cannot see: the graph's constants, the text settings and the list of side files.
#include <gmock/gmock.h>

#include "base/atomic_file.h"
#include "base/temporary_folder.h"
#include "models/checkpoint.h"
#include "models/text_settings.h"
#include "support/errors.h"

namespace burnish {
namespace {

using testing::ElementsAre;
using testing::Pair;
using testing::UnorderedElementsAre;

constexpr std::string_view kModules = R"([{"type": "sentence_transformers.models.Transformer", "path": ""},
                                          {"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}])";

class Folder : public testing::Test {
 protected:
  const std::filesystem::path& path() const { return folder_.path(); }

  void write(const std::filesystem::path& name, std::string_view contents) {
    std::filesystem::create_directories((path() / name).parent_path());
    write_file(path() / name, contents);
  }

  // A half-precision DistilBERT of no layers that fills masks, with its tied weight stored or not.
  void write_masked_model(bool stores_copy) {
    std::vector<std::pair<std::string, Extents>> tensors = {
        {"distilbert.embeddings.word_embeddings.weight", {9, 32}},
        {"distilbert.embeddings.position_embeddings.weight", {5, 32}},
        {"distilbert.embeddings.LayerNorm.gamma", {32}},
        {"distilbert.embeddings.LayerNorm.beta", {32}},
        {"vocab_transform.weight", {32, 32}},
        {"vocab_transform.bias", {32}},
        {"vocab_layer_norm.weight", {32}},
        {"vocab_layer_norm.bias", {32}},
        {"vocab_projector.bias", {9}}};
    if (stores_copy) tensors.emplace_back("vocab_projector.weight", Extents{9, 32});
    std::vector<std::string> entries;
    int64_t end = 0;
    for (const auto& [name, shape] : tensors) {
      const int64_t begin = std::exchange(end, end + 2 * shape.count());
      entries.push_back(
          text(R"("{}": {{"dtype": "F16", "shape": {}, "data_offsets": [{}, {}]}})", name, shape, begin, end));
    }
    const std::string header = text("{{{}}}", join(entries));
    const uint64_t length = header.size();
    write("model.safetensors",
          std::string(reinterpret_cast<const char*>(&length), 8) + header + std::string(end, '\0'));
    write(
        "config.json",
        R"({"model_type": "distilbert", "vocab_size": 9, "max_position_embeddings": 5, "dim": 32, "n_heads": 2, "n_layers": 0})");
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(Folder, WeightsAreLazyNamedAndTiedOnce) {
  for (const bool stores_copy : {false, true}) {
    write_masked_model(stores_copy);
    const Model model = build_model(path());
    EXPECT_THAT(model.metadata, ElementsAre(Pair("architecture", "distilbert"), Pair("task", "fill-mask")));
    std::vector<std::string> matrices;
    for (const Value& value : model.part("").graph.values) {
      if (!value.constant || value.constant->shape().rank() != 2) continue;
      matrices.push_back(value.name);
      EXPECT_TRUE(std::holds_alternative<recipe::Cast>(value.constant->recipe()));
    }
    EXPECT_THAT(matrices,
                UnorderedElementsAre("distilbert.embeddings.word_embeddings.weight",
                                     "distilbert.embeddings.position_embeddings.weight", "vocab_transform.weight"));
  }
}

TEST_F(Folder, InputsCarryTheirLimits) {
  write_masked_model(false);
  const Graph graph = build_model(path()).part("").graph;
  EXPECT_EQ(graph[graph.body.inputs[0]].range->max, 8);
  EXPECT_EQ(graph.dim_limits.at("sequence_length").max, 5);
}

TEST_F(Folder, LengthIsTheModelsOwnWithinThePositionTable) {
  write("config.json", R"({"model_type": "roberta", "max_position_embeddings": 514})");
  write("tokenizer.json", R"({"truncation": {"max_length": 128}})");
  EXPECT_EQ(text_settings(path()).max_length, 512);
  write("tokenizer_config.json", R"({"model_max_length": 1000000000000000019884624838656})");
  EXPECT_EQ(text_settings(path()).max_length, 512);
  write("tokenizer_config.json", R"({"model_max_length": 300})");
  EXPECT_EQ(text_settings(path()).max_length, 300);
  write("sentence_bert_config.json", R"({"max_seq_length": 384})");
  EXPECT_EQ(text_settings(path()).max_length, 384);
  write("sentence_bert_config.json", R"({"max_seq_length": 514})");
  EXPECT_EQ(text_settings(path()).max_length, 512);
}

TEST_F(Folder, PaddingIsTheTokenizers) {
  write("config.json", R"({"model_type": "bert", "pad_token_id": 7})");
  EXPECT_EQ(text_settings(path()).pad_id, 7);
  write("vocab.txt", "[UNK]\na\n[PAD]\n");
  EXPECT_EQ(text_settings(path()).pad_id, 2);
  write("tokenizer.json", R"({"padding": {"direction": "Left"}, "added_tokens": [{"id": 4, "content": "[PAD]"}]})");
  TextSettings settings = text_settings(path());
  EXPECT_EQ(settings.pad_id, 4);
  EXPECT_TRUE(settings.pad_left && !settings.truncate_left);
  write("tokenizer_config.json", R"({"padding_side": "right", "truncation_side": "left"})");
  settings = text_settings(path());
  EXPECT_TRUE(!settings.pad_left && settings.truncate_left);
}

TEST_F(Folder, ReadsThePipelinesSettings) {
  write("modules.json", kModules);
  write("1_Pooling/config.json", R"({"include_prompt": false})");
  write("sentence_bert_config.json", R"({"do_lower_case": true})");
  write("config_sentence_transformers.json",
        "\xEF\xBB\xBF"
        R"({"prompts": {"query": "q: ", "document": null}, "default_prompt_name": "query", "truncate_dim": 8})");
  const TextSettings settings = text_settings(path());
  EXPECT_THAT(settings.prompts, ElementsAre(Pair("document", ""), Pair("query", "q: ")));
  EXPECT_EQ(settings.default_prompt_name, "query");
  EXPECT_EQ(settings.truncate_dim, 8);
  EXPECT_TRUE(settings.lower_case && !settings.include_prompt);

  write("sentence_bert_config.json", R"({"query_length": 32})");
  EXPECT_ERROR(text_settings(path()), "query_length = 32 is not supported");
}

TEST_F(Folder, ReadsAClassifiersSettings) {
  write("config.json", R"({"id2label": {"1": "yes", "0": 0}})");
  EXPECT_THAT(text_settings(path()).labels, ElementsAre("0", "yes"));
  EXPECT_EQ(text_settings(path()).activation, "Identity");
  write("config.json", R"({"num_labels": 1})");
  EXPECT_THAT(text_settings(path()).labels, ElementsAre("LABEL_0"));
  EXPECT_EQ(text_settings(path()).activation, "Sigmoid");
  write("config.json", R"({"sbert_ce_default_activation_function": "torch.nn.modules.activation.Tanh"})");
  EXPECT_EQ(text_settings(path()).activation, "Tanh");
  write("config_sentence_transformers.json", R"({"activation_fn": "torch.nn.ReLU"})");
  EXPECT_EQ(text_settings(path()).activation, "ReLU");
}

TEST_F(Folder, SideFilesLeaveOutTheTransformersWeights) {
  write_masked_model(false);
  write("modules.json", kModules);
  EXPECT_FALSE(has_tokenizer(path()));
  write("vocab.txt", "[UNK]\n");
  for (const char* name : {"1_Pooling/config.json", "README.md", "onnx/model.onnx"}) write(name, "{}");
  std::vector<std::pair<std::string, bool>> generated;
  for (const SideFile& file : side_files(path())) generated.emplace_back(file.name.string(), file.source.empty());
  EXPECT_THAT(generated,
              UnorderedElementsAre(Pair("config.json", false), Pair("vocab.txt", false), Pair("tokenizer.json", true),
                                   Pair("modules.json", false), Pair("1_Pooling/config.json", false)));
}

}  // namespace
}  // namespace burnish
