#include "models/media/clip_text.h"

#include "models/axes.h"

namespace burnish::models {
namespace {

// The first published configs give this wrong id. The real one is then taken to be the largest in each row.
constexpr int64_t kMistakenEndId = 2;

ValueId pool(Builder& b, ValueId hidden, ValueId ids, int64_t end_id) {
  b.set_scope("pooling");
  const ValueId marks =
      end_id == kMistakenEndId ? ids : b.op("Equal", {ids, b.scalar(static_cast<double>(end_id), DType::kInt64)});
  // Older runtimes have no ArgMax of int64, and a float would be narrowed to fp16, in which neighbouring ids are equal.
  const ValueId place = b.op("ArgMax", {b.cast(marks, DType::kInt32)}, {{"axis", 1}});
  return b.op("GatherND", {hidden, place}, {{"batch_dims", 1}});
}

}  // namespace

ClipTextConfig read_clip_text_config(const Config& config, bool has_projection) {
  config["model_type"].allow_only("clip_text_model");
  for (const char* key : {"auto_map", "pruned_heads", "quantization_config", "use_attention_mask"}) {
    if (config[key].truthy()) config[key].refuse();
  }
  const EncoderConfig defaults{.vocab_size = 49408,
                               .max_position_embeddings = 77,
                               .type_vocab_size = 0,
                               .hidden_size = 512,
                               .num_attention_heads = 8,
                               .intermediate_size = 2048,
                               .layer_norm_eps = 1e-5F};
  ClipTextConfig clip{.encoder = read_layer_config(config, defaults, "quick_gelu"),
                      .eos_token_id = config["eos_token_id"].index(49407)};
  if (has_projection) clip.projection_dim = config["projection_dim"].size(512);
  return clip;
}

PreNormLayer clip_layer(bool causal) {
  return {.attention = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj"},
          .attention_norm = "layer_norm1",
          .mlp_norm = "layer_norm2",
          .expand = "mlp.fc1",
          .contract = "mlp.fc2",
          .causal = causal};
}

ValueId clip_input_ids(Builder& b, const EncoderConfig& config, const std::string& rows) {
  b.limit_dim(kSequenceAxis, {config.max_position_embeddings, "the model's position table"});
  return b.input("input_ids", {DType::kInt64, Shape{Dim::symbol(rows), Dim::symbol(kSequenceAxis)}},
                 IntegerRange{0, config.vocab_size - 1, "the vocabulary"});
}

ClipText encode_clip_text(const Module& model, const ClipTextConfig& config, ValueId ids, ValueId mask) {
  Builder& b = model.builder();
  const EncoderConfig& encoder = config.encoder;
  const Module embeddings = model["embeddings"];
  embeddings.begin_scope();
  const ValueId tokens = embeddings["token_embedding"].embedding(ids, encoder.vocab_size, encoder.hidden_size);
  const ValueId positions = embeddings["position_embedding"].embedding(
      b.unsqueeze(b.positions(ids, 1), {0}), encoder.max_position_embeddings, encoder.hidden_size);
  const Values states = pre_norm_layers(model["encoder.layers"], encoder, clip_layer(/*causal=*/true),
                                        b.op("Add", {tokens, positions}), mask);
  model["final_layer_norm"].begin_scope();
  const ValueId last = model["final_layer_norm"].layer_norm(states.back(), encoder.layer_norm_eps);
  return {states, last, pool(b, last, ids, config.eos_token_id)};
}

Graph build_clip_text(Weights weights, const ClipTextConfig& config) {
  Builder b;
  const Module model(b, weights);
  const auto [states, last, pooled] = encode_clip_text(model, config, clip_input_ids(b, config.encoder, kBatchAxis));
  if (config.projection_dim) {
    b.output("text_embeds", model["text_projection"].linear(pooled, *config.projection_dim, /*bias=*/false));
  }
  b.output("last_hidden_state", last);
  if (!config.projection_dim) b.output("pooler_output", pooled);
  for (size_t index = 0; config.gives_hidden_states && index < states.size(); ++index) {
    b.output(text("hidden_states.{}", index), states[index]);
  }
  weights.dismiss("embeddings.position_ids");
  weights.check_all_accounted_for();
  return b.finish();
}

}  // namespace burnish::models
