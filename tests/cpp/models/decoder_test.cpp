// What the Python tests cannot see of a decoder: its constants and its metadata.
#include <gmock/gmock.h>

#include "base/atomic_file.h"
#include "base/format.h"
#include "base/temporary_folder.h"
#include "models/checkpoint.h"

namespace burnish {
namespace {

using testing::IsSupersetOf;
using testing::Pair;

constexpr int64_t kWidth = 6144;
constexpr int64_t kLayers = 16;
constexpr int64_t kVocabulary = 50432;

// The shape of StableLM-alpha 7B, as a sparse file.
Model build_large_neox(const std::filesystem::path& folder, std::string_view more_settings) {
  std::vector<std::string> entries;
  int64_t end = 0;
  const auto add = [&](const std::string& name, const Extents& shape) {
    const int64_t begin = std::exchange(end, end + 2 * shape.count());
    entries.push_back(
        text(R"("{}": {{"dtype": "BF16", "shape": {}, "data_offsets": [{}, {}]}})", name, shape, begin, end));
  };
  const auto add_module = [&](const std::string& name, const Extents& shape) {
    add(name + ".weight", shape);
    add(name + ".bias", {shape[0]});
  };
  add("gpt_neox.embed_in.weight", {kVocabulary, kWidth});
  add("embed_out.weight", {kVocabulary, kWidth});
  add_module("gpt_neox.final_layer_norm", {kWidth});
  for (int64_t index = 0; index < kLayers; ++index) {
    const std::string layer = text("gpt_neox.layers.{}.", index);
    add_module(layer + "input_layernorm", {kWidth});
    add_module(layer + "post_attention_layernorm", {kWidth});
    add_module(layer + "attention.query_key_value", {3 * kWidth, kWidth});
    add_module(layer + "attention.dense", {kWidth, kWidth});
    add_module(layer + "mlp.dense_h_to_4h", {4 * kWidth, kWidth});
    add_module(layer + "mlp.dense_4h_to_h", {kWidth, 4 * kWidth});
  }
  const std::string header = text("{{{}}}", join(entries));
  const uint64_t length = header.size();
  write_file(folder / "model.safetensors", std::string(reinterpret_cast<const char*>(&length), 8) + header);
  std::filesystem::resize_file(folder / "model.safetensors", 8 + length + end);
  write_file(folder / "config.json",
             text(R"({{"model_type": "gpt_neox", "num_hidden_layers": {}, "num_attention_heads": 48, {}}})", kLayers,
                  more_settings));
  return build_model(folder);
}

// Of elements that are neither in a file nor only rearranged from there.
int64_t bytes_in_memory(const Constant& constant) {
  if (const auto* cast = std::get_if<recipe::Cast>(&constant.recipe())) return bytes_in_memory(*cast->source);
  if (const auto* joined = std::get_if<recipe::Concatenated>(&constant.recipe())) {
    int64_t sum = 0;
    for (const ConstantPtr& source : joined->sources) sum += bytes_in_memory(*source);
    return sum;
  }
  const auto* stored = std::get_if<recipe::Stored>(&constant.recipe());
  return stored != nullptr && stored->file ? 0 : constant.size_bytes();
}

TEST(Decoder, WeightsStayInTheirFileWhateverTheContext) {
  const TemporaryFolder folder;
  const Model model = build_large_neox(folder.path(), R"("max_position_embeddings": 131072)");
  int64_t all = 0;
  int64_t in_memory = 0;
  for (const Value& value : model.part("").graph.values) {
    if (!value.constant) continue;
    all += value.constant->size_bytes();
    in_memory += bytes_in_memory(*value.constant);
  }
  EXPECT_GT(all, 30'000'000'000);
  EXPECT_LT(in_memory, 1000);
  EXPECT_EQ(model.part("").caches.size(), 2 * kLayers);
  EXPECT_THAT(model.metadata, IsSupersetOf({Pair("task", "text-generation"), Pair("context_length", "131072"),
                                            Pair("num_hidden_layers", "16"), Pair("num_attention_heads", "48"),
                                            Pair("num_key_value_heads", "48"), Pair("head_size", "128"),
                                            Pair("hidden_size", "6144"), Pair("vocab_size", "50432")}));
}

TEST(Decoder, ContextIsWhatTheRotaryScalingReaches) {
  const TemporaryFolder folder;
  const auto metadata = [&](std::string_view scaling) {
    return build_large_neox(folder.path(), text(R"("rotary_pct": 0.015625, "rope_scaling": {{{}}})", scaling)).metadata;
  };
  EXPECT_EQ(metadata(R"("type": "linear", "factor": 2.5)").at("context_length"), "5120");
  EXPECT_EQ(metadata(R"("type": "yarn", "factor": 4)").at("context_length"), "8192");
  EXPECT_EQ(metadata(R"("type": "yarn", "factor": 4, "original_max_position_embeddings": 512)").at("context_length"),
            "2048");
  EXPECT_THAT(
      metadata(R"("type": "su", "short_factor": [1], "long_factor": [2], "original_max_position_embeddings": 512)"),
      IsSupersetOf({Pair("context_length", "2048"), Pair("cache_expires_after", "512")}));
}

}  // namespace
}  // namespace burnish
