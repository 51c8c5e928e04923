#include "workflow/samples/samples.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <set>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/hash.h"
#include "workflow/built_in_text/built_in_text.h"
#include "workflow/calls/decoder_calls.h"
#include "workflow/samples/dimensions.h"
#include "workflow/samples/folder_samples.h"
#include "workflow/samples/input_hints.h"
#include "workflow/samples/language_text.h"

namespace burnish {
namespace {

constexpr int64_t kRandomSamples = 32;

// The inputs whose first size is fixed, and is not the number of rows.
std::set<std::string> rowless_inputs(const Signature& signature) {
  std::set<std::string> names;
  for (const Port& port : signature.inputs) {
    const std::optional<int64_t> size = port.type.rank() > 0 ? port.type.dim(0).value() : std::nullopt;
    if (size && size != row_dim(signature).value()) names.insert(port.name);
  }
  return names;
}

Tensor take_rows(const Tensor& array, std::span<const int64_t> rows) {
  Extents shape = array.shape;
  shape[0] = std::ssize(rows);
  Tensor result = Tensor::allocate(array.dtype, shape);
  const int64_t row_bytes = array.size_bytes() / array.shape[0];
  for (int64_t i = 0; i < shape[0]; ++i) {
    std::memcpy(result.bytes() + i * row_bytes, array.bytes() + rows[i] * row_bytes, row_bytes);
  }
  return result;
}

}  // namespace

Samples::Samples(Host& host, const Signature& signature, const std::filesystem::path& folder, const DataSource& data,
                 const Graph* graph)
    : signature_(signature_for_samples(signature, graph)), size_(kRandomSamples), rowless_(rowless_inputs(signature_)) {
  if (is_language_model(signature_)) {
    if (read_language(host, folder, data)) return;
  } else if (token_input(signature_) != nullptr) {
    make_public_tokens(host, folder);
  }
  typical_length_ = typical_length(signature_, folder);
  if (data.empty()) {
    tokens_ = public_tokens_;
    if (!tokens_.empty()) size_ = std::ssize(tokens_);
    const std::string_view kind = texts_.empty()          ? "random inputs"
                                  : texts_.front().second ? "built-in pairs"
                                                          : "built-in texts";
    description_ = text("{} {}", size_, kind);
    return;
  }

  if (std::error_code unknown; std::filesystem::is_directory(data.path, unknown)) {
    read_folder(host, folder, data);
    return;
  }
  InputNames inputs{.rowless = rowless_};
  for (const Port& port : signature.inputs) inputs.all.insert(port.name);
  DataFile file = read_data_file(data, inputs);
  origin_ = Origin::kUser;
  realistic_ = true;
  texts_ = std::move(file.texts);
  labels_ = std::move(file.labels);
  with_context(text("'{}'", data.path), [&] {
    if (texts_.empty()) {
      read_arrays(std::move(file.arrays), signature);
    } else {
      if (folder.empty()) fail("text needs the model's own tokenizer, which is not beside it");
      settings_ = text_settings_for(signature_, folder);
      tokens_ = host.tokenize(tokenizer_json(folder), texts_, settings_);
      size_ = std::ssize(tokens_);
    }
    for (size_t index = 0; index < batch_count(kTypicalTextRows); ++index) {
      signature.check(batch(index, kTypicalTextRows));
    }
  });
  const std::string_view kind = texts_.empty() ? "row" : texts_.front().second ? "pair" : "text";
  description_ = text("{} {}{} from {}{}'{}'", size_, kind, size_ == 1 ? "" : "s", file.choice,
                      file.choice.empty() ? "" : " of ", data.path.filename());
}

Samples::Samples(const Signature& signature, Calls calls)
    : signature_(signature_for_samples(signature, nullptr)),
      origin_(Origin::kCalls),
      realistic_(calls.realistic),
      description_(calls.description),
      size_(std::ssize(calls.samples)),
      calls_(std::move(calls)) {}

void Samples::read_folder(Host& host, const std::filesystem::path& folder, const DataSource& data) {
  files_ = std::make_shared<const FolderSamples>(host, signature_, folder, data);
  origin_ = Origin::kUser;
  realistic_ = true;
  description_ = files_->description();
  size_ = std::ssize(files_->rows());
  labels_ = files_->labels();
}

void Samples::read_arrays(Batch arrays, const Signature& as_given) {
  arrays_ = std::move(arrays);
  size_ = std::numeric_limits<int64_t>::max();
  for (const auto& [name, array] : arrays_) {
    const auto port = std::ranges::find(as_given.inputs, name, &Port::name);
    const bool stacked =
        port != as_given.inputs.end() && port->type.shape && array.shape.rank() == port->type.rank() + 1;
    if (stacked && (port->type.rank() == 0 || port->type.dim(0).value())) {
      stacked_.insert(name);
      rowless_.erase(name);
    }
    if (array.shape.rank() == 0) rowless_.insert(name);
    if (!rowless_.contains(name)) size_ = std::min(size_, array.shape[0]);
  }
  if (size_ == 0) fail("an array has no rows");
  std::ranges::stable_sort(arrays_, {}, [&](const NamedTensor& array) {
    return std::ranges::find(signature_.inputs, array.name, &Port::name);
  });
}

void Samples::make_public_tokens(Host& host, const std::filesystem::path& folder) {
  const Port& ids = *token_input(signature_);
  if (host.can_tokenize() && !folder.empty() && has_tokenizer(folder)) {
    const TextSettings settings = text_settings_for(signature_, folder);
    if (std::optional<BuiltInText> text = built_in_text(host, signature_, tokenizer_json(folder), settings)) {
      origin_ = Origin::kBuiltInText;
      realistic_ = text->suits_tokenizer;
      settings_ = settings;
      texts_ = std::move(text->texts);
      public_tokens_ = std::move(text->tokens);
      return;
    }
  }
  for (int64_t sample = 0; sample < kRandomSamples; ++sample) {
    // From a short query to a paragraph, with most of them short, as in real text.
    const int64_t length = 6 + sample * sample * kTypicalLength / (kRandomSamples * kRandomSamples);
    const Tensor random = *find_tensor(random_batch(signature_, sizes_for(1, length), sample), ids.name);
    Tokens& row = public_tokens_.emplace_back();
    for (int64_t i = 0; i < std::min(length, random.shape[1]); ++i) row.ids.push_back(random.integer_at(i));
  }
}

bool Samples::read_language(Host& host, const std::filesystem::path& folder, const DataSource& data) {
  const LanguageReader reader(host, signature_, folder);
  context_ = reader.context();
  std::optional<LanguageText> found = reader.built_in();
  public_tokens_ = found->tokens;
  if (!data.empty()) found = reader.read(data);
  if (!found) return false;
  origin_ = !data.empty() ? Origin::kUser : found->realistic ? Origin::kBuiltInText : Origin::kRandom;
  realistic_ = found->realistic;
  description_ = std::move(found->description);
  tokens_ = std::move(found->tokens);
  size_ = std::ssize(tokens_);
  return true;
}

DimSizes Samples::sizes_for(int64_t rows, int64_t length) const {
  // Only the data knows which sizes a model of images or audio takes.
  const bool by_data = files_ ? !signature_.names_bind : !arrays_.empty() && !takes_tokens();
  DimSizes sizes = by_data ? sizes_of(signature_, batch_of(std::array<int64_t, 1>{})) : DimSizes();
  length = guess_.length > 0 ? guess_.length : round_up(length, guess_.multiple);
  for (const std::string& name : dim_names(signature_)) {
    if (counts_rows(signature_, name)) {
      sizes[name] = rows;
    } else if (sizes.emplace(name, length).second && guess_.distinct) {
      length += 2;
    }
  }
  for (auto& [name, size] : sizes) {
    if (signature_.dim_limits.contains(name)) size = std::min(size, signature_.dim_limits.at(name).max);
  }
  return sizes;
}

Batch Samples::batch_of(std::span<const int64_t> rows) const {
  if (calls_) return calls_->samples[rows.front()];
  if (files_) return files_->batch_of(rows);
  if (!tokens_.empty()) {
    std::vector<Tokens> chosen;
    for (const int64_t row : rows) chosen.push_back(tokens_[row]);
    return padded_batch(signature_, chosen, settings_);
  }
  if (arrays_.empty()) {
    return random_batch(signature_, sizes_for(std::ssize(rows), typical_length_), rows.front(), guess_.positive);
  }
  Batch batch;
  for (const auto& [name, array] : arrays_) {
    const bool stacked = stacked_.contains(name);
    Tensor taken = rowless_.contains(name) ? array : take_rows(array, stacked ? rows.first(1) : rows);
    if (stacked) taken.shape = Extents(std::span(array.shape.begin() + 1, array.shape.end()));
    batch.push_back({name, std::move(taken)});
  }
  return batch;
}

int64_t Samples::token_count(int64_t sample) const {
  if (!tokens_.empty()) return std::max<int64_t>(std::ssize(tokens_[sample].ids), 1);
  const Tensor* ids = find_tensor(arrays_, std::string(kTokenIds));
  return ids != nullptr && ids->shape.rank() > 1 ? std::max<int64_t>(ids->shape.back(), 1) : 1;
}

uint64_t Samples::fingerprint(int64_t sample) const {
  if (!tokens_.empty()) return hash_bytes(std::as_bytes(std::span(tokens_[sample].ids)));
  if (files_) return hash_bytes(std::span(files_->rows()[sample].bytes(), files_->rows()[sample].size_bytes()));
  if (arrays_.empty()) return sample;
  uint64_t hash = 0;
  for (const auto& [name, array] : arrays_) {
    if (rowless_.contains(name)) continue;
    const int64_t row_bytes = array.size_bytes() / array.shape[0];
    hash = hash_bytes(std::span(array.bytes() + sample * row_bytes, row_bytes), hash);
  }
  return hash;
}

std::optional<int64_t> Samples::fixed_rows() const {
  if (!stacked_.empty() || calls_) return 1;
  if (const std::optional<int64_t> rows = row_dim(signature_).value()) return std::max<int64_t>(*rows, 1);
  return guess_.one_row || (files_ && files_->sizes_differ()) ? std::optional<int64_t>(1) : std::nullopt;
}

size_t Samples::batch_count(int64_t rows) const { return ceil_div(size_, fixed_rows().value_or(rows)); }

Batch Samples::batch(size_t index, int64_t rows) const {
  const int64_t first = index * fixed_rows().value_or(rows);
  std::vector<int64_t> chosen(fixed_rows().value_or(std::min(rows, size_ - first)));
  for (int64_t i = 0; i < std::ssize(chosen); ++i) chosen[i] = std::min(first + i, size_ - 1);
  return batch_of(chosen);
}

std::vector<Batch> Samples::batches(int64_t rows) const {
  std::vector<Batch> result(batch_count(rows));
  for (size_t index = 0; index < result.size(); ++index) result[index] = batch(index, rows);
  return result;
}

Batch batch_of_texts(Host& host, const Signature& signature, const std::filesystem::path& folder,
                     const std::vector<TextSample>& texts) {
  const TextSettings settings = text_settings_for(signature, folder);
  return padded_batch(signature, host.tokenize(tokenizer_json(folder), texts, settings), settings);
}

Workload in_types_of(const Runner& runner, Workload workload) {
  workload.inputs = in_types_of(runner, std::move(workload.inputs));
  for (Batch& step : workload.steps) step = in_types_of(runner, std::move(step));
  return workload;
}

}  // namespace burnish
