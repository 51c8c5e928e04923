#include "flows/data/texts.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/hash.h"
#include "flows/examples.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kIgnoredLabel = -100;

Field cell(const Field& row, const std::string& column) {
  if (!row.is_object()) row.refuse("expected an object with a key for each column");
  std::vector<std::string> columns;
  for (const auto& [name, value] : row.members()) {
    if (name == column) return value;
    columns.push_back(name);
  }
  row.refuse("there is no column '{}'; the columns are: {}", column, join(columns));
}

// Zero pads to the longest.
Batch batch_of(std::span<const Tokens> rows, int64_t length, const TextSettings& settings) {
  Signature signature;
  for (const std::string_view name : {kTokenIds, kTokenMask, kTokenTypes}) {
    signature.inputs.push_back(
        {std::string(name),
         {DType::kInt64, Shape{Dim::symbol("rows"), length > 0 ? Dim(length) : Dim::symbol("length")}}});
  }
  return padded_batch(signature, rows, settings);
}

Tensor labels_of(std::span<const Field> rows, const std::string& column, const TextSettings& settings) {
  std::vector<double> labels;
  for (const Field& row : rows) {
    const Field label = cell(row, column);
    const auto named = std::ranges::find_if(
        settings.labels, [&](const std::string& name) { return equal_in_any_case(name, label.as_text()); });
    labels.push_back(label.is_string() && named != settings.labels.end()
                         ? static_cast<double>(named - settings.labels.begin())
                     : label.is_flag() ? static_cast<double>(label.flag())
                                       : label.number());
  }
  const Tensor numbers = Tensor::of({std::ssize(labels)}, labels);
  return Tensor::cast_of(numbers, std::ranges::all_of(labels, [](double each) { return each == std::trunc(each); })
                                      ? DType::kInt64
                                      : DType::kFloat32);
}

std::string text_of(const Field& row, const Field& settings) {
  std::string words = settings["text_template"].string("");
  if (words.empty()) {
    const std::vector<std::string> columns = settings["text_cols"].otherwise("text").strings();
    return join(
        columns | std::views::transform([&](const std::string& column) { return cell(row, column).string(""); }), " ");
  }
  for (size_t start = words.find('{'); start != std::string::npos && words.find('}', start) != std::string::npos;
       start = words.find('{', start)) {
    const size_t length = words.find('}', start) - start;
    const std::string value = cell(row, words.substr(start + 1, length - 1)).as_text();
    words.replace(start, length + 1, value);
    start += value.size();
  }
  return words;
}

std::vector<Tokens> passages_of(const TextCodec& codec, std::vector<std::string> texts, const Field& settings,
                                int64_t length) {
  const std::string strategy = settings["strategy"].one_of(
      words_of("join join-random join-sliding-window line-by-line line-by-line-random"), "join");
  const auto most = static_cast<size_t>(settings["max_samples"].integer(std::numeric_limits<int32_t>::max()));
  const bool adds_special = settings["add_special_tokens"].flag(true);
  if (strategy.ends_with("random")) {
    std::ranges::sort(texts, {},
                      [&](const std::string& words) { return hash_text(words, settings["random_seed"].integer(0)); });
  }
  const int64_t stride = strategy == "join-sliding-window" ? settings["stride"].integer_in(1, length) : length;
  const std::vector<int64_t> joiner = codec.encode(settings["joiner"].string("\n\n"), false);
  std::vector<Tokens> passages;
  std::vector<int64_t> stream;
  for (auto words = texts.begin(); words != texts.end() && passages.size() < most; ++words) {
    std::vector<int64_t> ids = codec.encode(*words, adds_special);
    if (strategy.starts_with("line")) {
      if (std::ssize(ids) < length && settings["drop_short_sequences"].flag(false)) continue;
      ids.resize(std::min(std::ssize(ids), length));
      passages.push_back({std::move(ids)});
      continue;
    }
    if (words != texts.begin()) stream.insert(stream.end(), joiner.begin(), joiner.end());
    stream.insert(stream.end(), ids.begin(), ids.end());
    for (; std::ssize(stream) >= length && passages.size() < most;
         stream.erase(stream.begin(), stream.begin() + stride))
      passages.push_back({{stream.begin(), stream.begin() + length}});
  }
  if (passages.empty() && !stream.empty()) passages.push_back({std::move(stream)});
  return passages;
}

}  // namespace

void write_labelled_texts(Host& host, const DataConfig& config, std::span<const Field> rows, const fs::path& tokenizer,
                          const fs::path& folder) {
  const Field& own = config.pre_process;
  const std::vector<std::string> columns = own["input_cols"].strings();
  if (columns.empty() || columns.size() > 2)
    own["input_cols"].refuse("expected the column of the text, or the two of a pair");
  if (rows.empty()) return;
  TextSettings settings = text_settings(tokenizer);
  settings.max_length = std::min(settings.max_length, own["max_length"].integer_in(2, 1 << 20, settings.max_length));
  std::vector<TextSample> texts;
  for (const Field& row : rows) {
    texts.push_back({cell(row, columns[0]).string(""),
                     columns.size() == 2 ? std::optional(cell(row, columns[1]).string("")) : std::nullopt});
  }
  const std::vector<Tokens> tokens = host.tokenize(tokenizer_json(tokenizer), texts, settings);
  const std::vector<std::string> named = own["label_col"].otherwise(own["label_cols"]).strings();
  const std::string label = named.empty() ? "label" : named.front();
  const bool has_labels = !named.empty() || rows.front()[label].present();
  const int64_t length = own["padding"].as_text() == "max_length" ? settings.max_length : 0;

  ExampleWriter writer(folder);
  for (size_t first = 0; first < rows.size(); first += config.batch_size) {
    const size_t count = std::min<size_t>(config.batch_size, rows.size() - first);
    writer.add({batch_of(std::span(tokens).subspan(first, count), length, settings),
                has_labels ? labels_of(rows.subspan(first, count), label, settings) : Tensor()});
  }
  writer.finish();
  const int64_t longest =
      std::ssize(std::ranges::max(tokens, {}, [](const Tokens& row) { return row.ids.size(); }).ids);
  const Example timed{batch_of(std::span(tokens).first(std::min<size_t>(config.batch_size, tokens.size())),
                               std::max(length, longest), settings)};
  write_examples({&timed, 1}, folder / kTimedFile);
}

void write_passages(Host& host, const DataConfig& config, std::span<const Field> rows, const fs::path& tokenizer,
                    const fs::path& folder) {
  constexpr int64_t kUsualLength = 1024;
  const Field& own = config.pre_process;
  TextSettings settings = text_settings(tokenizer);
  settings.pad_left = own["padding_side"].string("right") == "left";
  const int64_t length = std::min(
      settings.max_length, own["max_seq_len"].otherwise(own["source_max_len"]).integer_in(2, 1 << 20, kUsualLength));
  std::vector<std::string> texts;
  for (const Field& row : rows) {
    if (std::string words = text_of(row, own); !words.empty()) texts.push_back(std::move(words));
  }
  const std::vector<Tokens> passages =
      passages_of(*host.open_codec(tokenizer_json(tokenizer)), std::move(texts), own, length);

  ExampleWriter writer(folder);
  for (size_t first = 0; first < passages.size(); first += config.batch_size) {
    Batch inputs = batch_of(
        std::span(passages).subspan(first, std::min<size_t>(config.batch_size, passages.size() - first)), 0, settings);
    inputs.pop_back();
    const Tensor labels = Tensor::copy_of(inputs[0].tensor);
    for (int64_t index = 0; index < labels.count(); ++index) {
      if (inputs[1].tensor.integer_at(index) == 0) labels.elements<int64_t>()[index] = kIgnoredLabel;
    }
    writer.add({std::move(inputs), labels});
  }
  writer.finish();
}

}  // namespace burnish::flows
