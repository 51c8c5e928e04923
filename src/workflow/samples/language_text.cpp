#include "workflow/samples/language_text.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "ir/caches.h"
#include "workflow/built_in_text/texts.h"
#include "workflow/calls/batch.h"

namespace burnish {
namespace {

// No stage reads nearly as many, and a chat template is slow.
constexpr size_t kMostRows = 2048;

int64_t context_of(const Signature& signature) {
  int64_t context = std::numeric_limits<int32_t>::max();
  const std::string* length = token_input(signature)->type.dim(1).name();
  if (length != nullptr && signature.dim_limits.contains(*length)) context = signature.dim_limits.at(*length).max;
  for (const Port& port : signature.inputs) {
    if (port.name == "position_ids" && port.range) context = std::min(context, port.range->max + 1);
  }
  return context;
}

// A sample's logits are held whole, and more than once.
int64_t longest_sample(std::optional<int64_t> vocabulary) {
  constexpr int64_t kMostLogits = 64 << 20;
  return std::clamp<int64_t>(kMostLogits / std::max<int64_t>(vocabulary.value_or(kMostLogits), 1), 512, 2048);
}

std::vector<int64_t> encode_dialogue(const TextFormat& format, const built_in::Texts& turns) {
  Json messages = Json::array();
  std::string transcript;
  for (const std::string_view turn : turns) {
    const bool asks = messages.size() % 2 == 0;
    messages.push_back({{"role", asks ? "user" : "assistant"}, {"content", turn}});
    transcript += text("{}: {}\n\n", asks ? "User" : "Assistant", turn);
  }
  try {
    return format.encode_chat(messages, /*open_reply=*/false);
  } catch (const Error&) {
    return format.encode(transcript);  // It has no template, or one that wants other messages.
  }
}

std::string counted(size_t count, std::string_view noun) { return text("{} {}{}", count, noun, count == 1 ? "" : "s"); }

}  // namespace

LanguageReader::LanguageReader(Host& host, const Signature& signature, const std::filesystem::path& folder)
    : context_(context_of(signature)) {
  const TensorType& logits = signature.outputs.front().type;
  if (logits.shape) vocabulary_ = logits.dim(2).value();
  if (const auto& range = token_input(signature)->range) vocabulary_ = range->max + 1;
  if (folder.empty() || !has_tokenizer(folder)) {
    obstacle_ = "text needs the model's own tokenizer, which is not beside it";
  } else if (!host.can_tokenize()) {
    obstacle_ = "text needs a tokenizer, which only the Python package of Burnish can run";
  } else {
    format_.emplace(host, folder);
    // An ONNX file may not show where its tables end.
    if (!signature.names_bind) context_ = std::min(context_, text_settings(folder).max_length);
  }
  longest_ = std::min(context_, longest_sample(vocabulary_));
}

void LanguageReader::add(std::vector<int64_t> ids, LanguageText& samples) const {
  if (std::ssize(ids) > longest_) ids.resize(longest_);
  for (const int64_t id : ids) {
    if (id < 0 || id >= vocabulary_.value_or(id + 1)) fail("the token {} is outside the model's vocabulary", id);
  }
  if (!ids.empty()) samples.tokens.push_back({std::move(ids)});
}

LanguageText LanguageReader::random_tokens() const {
  constexpr int64_t kSamples = 32;
  constexpr int64_t kSafeVocabulary = 16;
  LanguageText samples{.description = text("{} random inputs", kSamples), .realistic = false};
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    std::vector<int64_t> ids(8 + 2 * sample);
    for (uint64_t bits = sample; int64_t& id : ids) {
      bits = hash_text("token", bits);
      id = static_cast<int64_t>(bits % vocabulary_.value_or(kSafeVocabulary));
    }
    add(std::move(ids), samples);
  }
  return samples;
}

LanguageText LanguageReader::built_in() const {
  using namespace built_in;
  if (!format_) return random_tokens();
  LanguageText samples;
  try {
    for (const auto kind : {passages_of_science, passages_of_humanities, passages_of_daily_life, long_passages,
                            passages_of_fiction, passages_of_code, passages_in_other_languages}) {
      for (const std::string_view passage : kind()) add(format_->encode(std::string(passage)), samples);
    }
    for (const Texts& turns : dialogues()) add(encode_dialogue(*format_, turns), samples);
  } catch (const Error&) {
    return random_tokens();
  }
  samples.description = text("{} built-in passages", samples.tokens.size());
  return samples.tokens.empty() ? random_tokens() : samples;
}

std::vector<int64_t> LanguageReader::encode(const DialogueRow& row) const {
  if (!format_) fail("{}", obstacle_);
  if (row.messages.empty()) return format_->encode(row.text);
  if (!format_->has_chat_template()) fail("it holds messages, but the model has no chat template; give rows of 'text'");
  const Json messages = parse_json(row.messages);
  return format_->encode_chat(messages, /*open_reply=*/messages.back()["role"] == "user", row.variables);
}

LanguageText LanguageReader::read_rows(const std::vector<DialogueRow>& rows) const {
  LanguageText samples;
  const size_t taken = std::min(rows.size(), kMostRows);
  size_t cut = 0;
  for (size_t index = 0; index < taken; ++index) {
    check_interrupt();
    const DialogueRow& row = rows[index * rows.size() / taken];
    with_context(row.line > 0 ? text("line {}", row.line) : text("sample {}", &row - rows.data() + 1), [&] {
      std::vector<int64_t> ids = encode(row);
      cut += std::ssize(ids) > longest_ ? 1 : 0;
      add(std::move(ids), samples);
    });
  }
  const size_t chats = std::ranges::count_if(rows, [](const DialogueRow& row) { return !row.messages.empty(); });
  samples.description = counted(samples.tokens.size(), chats == 0             ? "text"
                                                       : chats == rows.size() ? "conversation"
                                                                              : "row");
  if (taken < rows.size()) samples.description += text(" of the {}", rows.size());
  if (cut > 0) samples.description += text(" ({} cut to {} tokens)", cut, longest_);
  return samples;
}

LanguageText LanguageReader::read_ids(const std::vector<NamedTensor>& arrays) const {
  const Tensor* ids = find_tensor(arrays, std::string(kTokenIds));
  const Tensor* mask = find_tensor(arrays, std::string(kTokenMask));
  if (ids == nullptr || ids->shape.rank() != 2 || is_floating(ids->dtype))
    fail("it must have '{}', with a row of integers for each sample", kTokenIds);
  if (mask != nullptr && mask->shape != ids->shape)
    fail("'{}' has the shape {}, and '{}' has {}", kTokenMask, mask->shape, kTokenIds, ids->shape);
  LanguageText samples;
  for (int64_t row = 0; row < ids->shape[0]; ++row) {
    std::vector<int64_t> real;
    for (int64_t index = row * ids->shape[1]; index < (row + 1) * ids->shape[1]; ++index) {
      if (mask == nullptr || mask->real_at(index) != 0) real.push_back(ids->integer_at(index));
    }
    with_context(text("row {}", row + 1), [&] { add(std::move(real), samples); });
  }
  samples.description = counted(samples.tokens.size(), "row");
  return samples;
}

std::optional<LanguageText> LanguageReader::read(const DataSource& data) const {
  if (!data.label_column.empty()) fail("--label-column is for a classifier, and this is a language model");
  std::optional<std::vector<DialogueRow>> rows = read_dialogue_file(data);
  DataFile file;
  if (!rows) {
    file = read_data_file(data);
    rows.emplace();
    for (const auto& [first, second] : file.texts) rows->push_back({.text = second ? first + '\n' + *second : first});
  }
  if (std::ranges::any_of(file.arrays, [](const NamedTensor& array) { return array.name.starts_with(kPastPrefix); }))
    return std::nullopt;
  LanguageText samples =
      with_context(text("'{}'", data.path), [&] { return rows->empty() ? read_ids(file.arrays) : read_rows(*rows); });
  if (samples.tokens.empty()) fail("'{}' holds no samples", data.path);
  samples.description += text(" from {}{}'{}'", file.choice, file.choice.empty() ? "" : " of ", data.path.filename());
  return samples;
}

}  // namespace burnish
