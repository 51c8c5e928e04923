#include "workflow/diffusion/prompt_encoder.h"

#include <algorithm>
#include <limits>

#include "models/diffusion/parts.h"
#include "workflow/calls/batch.h"

namespace burnish {
namespace {

constexpr std::pair<const char*, const char*> kTokenizers[] = {{kTextEncoder, "tokenizer"},
                                                               {kSecondTextEncoder, "tokenizer_2"}};

std::string penultimate_state(const Signature& signature) {
  const auto is_state = [](const Port& port) { return port.name.starts_with("hidden_states."); };
  const int64_t count = std::ranges::count_if(signature.outputs, is_state);
  if (count < 2) fail("it does not give the hidden_states of its layers, which XL's UNet takes");
  return text("hidden_states.{}", count - 2);
}

std::vector<std::string> wanted_outputs(const Signature& signature, bool is_xl, bool pooled) {
  std::vector<std::string> outputs{is_xl ? penultimate_state(signature) : "last_hidden_state"};
  if (pooled) outputs.emplace_back(kPooledPromptInput);
  for (const std::string& name : outputs) signature.output_index(name);
  return outputs;
}

}  // namespace

PromptEncoder::PromptEncoder(Host& host, const std::filesystem::path& folder, const Signatures& signatures)
    : host_(host) {
  const bool is_xl = signatures.contains(kSecondTextEncoder);
  std::optional<int64_t> fixed = fixed_size(signatures.at(kUnet), kPromptInput, 1);
  int64_t usual = std::numeric_limits<int64_t>::max();
  for (const auto& [part, tokenizer] : std::span(kTokenizers).first(is_xl ? 2 : 1)) {
    const Signature& signature = signatures.at(part);
    const models::Config config = part_config(folder, part);
    if (config["use_attention_mask"].truthy()) config["use_attention_mask"].refuse();
    const TextSettings settings = text_settings(folder / tokenizer);
    usual = std::min({usual, settings.max_length, config["max_position_embeddings"].size(kUsualPromptLength)});
    const std::optional<int64_t> own = fixed_size(signature, kTokenIds, 1);
    if (own && fixed && own != fixed) fail("the {} is fixed at {} tokens, and another part at {}", part, *own, *fixed);
    if (own) fixed = own;
    const bool pooled = !encoders_.empty();
    encoders_.push_back({part, tokenizer_json(folder / tokenizer), settings.pad_id,
                         with_context(part, [&] { return wanted_outputs(signature, is_xl, pooled); })});
  }
  length_ = fixed.value_or(usual);
  if (length_ < 2) fail("a prompt of {} tokens has no room for its start and its end", length_);
}

std::vector<TokenizedPrompt> PromptEncoder::tokenize(const std::vector<std::string>& prompts) const {
  std::vector<TextSample> texts;
  texts.reserve(prompts.size());
  for (const std::string& prompt : prompts) texts.push_back({prompt});
  std::vector<TokenizedPrompt> results(prompts.size());
  for (const Encoder& encoder : encoders_) {
    // Cut here and not by the tokenizer, to know how much was lost.
    auto rows = host_.tokenize(encoder.tokenizer, texts, {.max_length = std::numeric_limits<int32_t>::max()});
    for (size_t i = 0; i < rows.size(); ++i) {
      std::vector<int64_t>& ids = rows[i].ids;
      results[i].tokens = std::max(results[i].tokens, std::ssize(ids));
      if (std::ssize(ids) > length_) ids[length_ - 1] = ids.back();
      ids.resize(length_, encoder.pad_id);
      results[i].calls[encoder.part] = {{std::string(kTokenIds), Tensor::of({1, length_}, ids)}};
    }
  }
  return results;
}

std::vector<Rows> PromptEncoder::embed(std::span<const TokenizedPrompt> prompts, const PartOpener& open) const {
  std::vector<Rows> results(prompts.size());
  for (const Encoder& encoder : encoders_) {
    const std::unique_ptr<Runner> runner = open(encoder.part);
    // One in a call, so that a prompt's embedding does not depend on the others by even a rounding.
    for (size_t i = 0; i < prompts.size(); ++i) {
      const std::vector<Tensor> answers = with_context(
          encoder.part, [&] { return run_rows(*runner, prompts[i].calls.at(encoder.part), encoder.outputs); });
      if (results[i].empty()) {
        results[i] = {{kPromptInput, answers[0]}};
      } else {
        results[i] = {{kPromptInput, joined(std::array{results[i][0].tensor, answers[0]}, 2)},
                      {kPooledPromptInput, answers[1]}};
      }
    }
  }
  return results;
}

}  // namespace burnish
