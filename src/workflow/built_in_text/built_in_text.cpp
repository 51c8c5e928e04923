#include "workflow/built_in_text/built_in_text.h"

#include <algorithm>

#include "models/tokenizer/unknown_token.h"
#include "workflow/built_in_text/texts.h"
#include "workflow/calls/batch.h"

namespace burnish {
namespace {

constexpr size_t kLeastSuitableTexts = 32;
constexpr size_t kUnrelatedPassages = 8;

std::vector<TextSample> single_texts() {
  using namespace built_in;
  std::vector<TextSample> samples;
  for (const auto kind : {queries, conversation, reviews, news, stories, science_and_law, manuals, long_passages,
                          latin_script, other_scripts}) {
    for (const std::string_view each : kind()) samples.push_back({std::string(each)});
  }
  return samples;
}

// Each query meets all the passages of its topic, and some of each other topic's.
std::vector<TextSample> pairs() {
  const std::vector<built_in::Topic> topics = built_in::topics();
  std::vector<TextSample> samples;
  size_t turn = 0;
  for (size_t topic = 0; topic < topics.size(); ++topic) {
    for (const std::string_view query : topics[topic].queries) {
      built_in::Texts passages = topics[topic].passages;
      for (size_t count = 0; count < kUnrelatedPassages; ++count, ++turn) {
        const built_in::Texts& others = topics[(topic + 1 + turn % (topics.size() - 1)) % topics.size()].passages;
        passages.push_back(others[turn % others.size()]);
      }
      for (const std::string_view passage : passages) samples.push_back({std::string(query), std::string(passage)});
    }
  }
  return samples;
}

bool gives_one_score(const Signature& signature) {
  if (signature.outputs.empty()) return false;
  const TensorType& type = signature.outputs.front().type;
  return is_floating(type.dtype) && type.shape && (type.rank() == 1 || (type.rank() == 2 && type.dim(1) == 1));
}

bool model_takes(const Signature& signature, const Tokens& row) {
  return std::ranges::all_of(signature.inputs, [&](const Port& port) {
    if (!port.range || (port.name != kTokenIds && port.name != kTokenTypes)) return true;
    const std::vector<int64_t>& values = port.name == kTokenIds ? row.ids : row.type_ids;
    return values.empty() || std::ranges::max(values) <= port.range->max;
  });
}

std::optional<BuiltInText> tokenized(std::vector<TextSample> texts, Host& host, const Signature& signature,
                                     const std::string& tokenizer_json, const TextSettings& settings) {
  // An empty sample shows how many tokens only frame a text.
  texts.push_back({"", texts.front().second ? std::optional<std::string>("") : std::nullopt});
  std::vector<Tokens> tokens = host.tokenize(tokenizer_json, texts, settings);
  if (!std::ranges::all_of(tokens, [&](const Tokens& row) { return model_takes(signature, row); })) return std::nullopt;
  const int64_t frame = std::ssize(tokens.back().ids);
  const std::optional<int64_t> unknown = models::unknown_token(tokenizer_json);

  std::vector<size_t> all;
  std::vector<size_t> suitable;
  for (size_t index = 0; index + 1 < texts.size(); ++index) {
    const std::vector<int64_t>& ids = tokens[index].ids;
    if (!ids.empty()) all.push_back(index);
    if (2 * std::ranges::count(ids, unknown.value_or(-1)) < std::ssize(ids) - frame) suitable.push_back(index);
  }
  if (all.empty()) return std::nullopt;
  BuiltInText result{.suits_tokenizer = suitable.size() >= kLeastSuitableTexts};
  std::vector<size_t>& kept = result.suits_tokenizer ? suitable : all;
  std::ranges::stable_sort(kept, {}, [&](size_t index) { return tokens[index].ids.size(); });
  for (const size_t index : kept) {
    result.texts.push_back(std::move(texts[index]));
    result.tokens.push_back(std::move(tokens[index]));
  }
  return result;
}

}  // namespace

std::optional<BuiltInText> built_in_text(Host& host, const Signature& signature, const std::string& tokenizer_json,
                                         const TextSettings& settings) {
  std::optional<BuiltInText> result;
  if (gives_one_score(signature)) result = tokenized(pairs(), host, signature, tokenizer_json, settings);
  // A model with one token type may not take pairs.
  return result ? result : tokenized(single_texts(), host, signature, tokenizer_json, settings);
}

}  // namespace burnish
