#include "workflow/samples.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <numeric>
#include <ranges>
#include <set>

#include "base/arithmetic.h"
#include "base/convert.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/machine.h"
#include "workflow/built_in_text.h"
#include "workflow/input_hints.h"
#include "workflow/language/decoder_calls.h"
#include "workflow/language/language_text.h"
#include "workflow/language/made_up_calls.h"
#include "workflow/media/folder_samples.h"
#include "workflow/media/inputs.h"

namespace burnish {
namespace {

constexpr int64_t kRandomSamples = 32;
constexpr int64_t kTypicalTextRows = 8;
constexpr int64_t kTypicalLength = 64;
constexpr int64_t kTypicalImageSide = 224;
constexpr int64_t kLongestProbe = 512;

struct Probe {
  int64_t rows;
  int64_t length;
  /// Whether a position holds a real token, in a row that has `real` of them at one end.
  bool (*keeps)(int64_t position, int64_t length, int64_t real);
};

// Odd lengths leave a remainder in every tile, and the last spans more than one.
constexpr auto kProbes = std::to_array<Probe>({
    {3, 19, [](int64_t position, int64_t, int64_t real) { return position < real; }},
    {2, 13, [](int64_t position, int64_t length, int64_t real) { return position >= length - real; }},
    {2, 9, [](int64_t position, int64_t, int64_t real) { return position == 0 || (position + real) % 3 != 0; }},
    {1, 5, [](int64_t, int64_t, int64_t) { return true; }},
    {1, 67, [](int64_t, int64_t, int64_t) { return true; }},
});

Dim row_dim(const Signature& signature) {
  const auto first = std::ranges::find_if(signature.inputs, [](const Port& port) { return port.type.rank() > 0; });
  return first == signature.inputs.end() ? Dim(1) : first->type.dim(0);
}

// Whether a dimension is only ever the first of an input.
bool counts_rows(const Signature& signature, const std::string& name) {
  const Dim dim = Dim::symbol(name);
  return dim == row_dim(signature) || std::ranges::all_of(signature.inputs, [&](const Port& port) {
           return std::ranges::count(port.type.dims() | std::views::drop(1), dim) == 0;
         });
}

int64_t typical_length(const Signature& signature, const std::filesystem::path& folder = {}) {
  if (const std::optional<int64_t> length = usual_media_length(signature, folder)) return *length;
  const bool takes_images = !signature.inputs.empty() && signature.inputs.front().type.rank() == 4;
  return takes_images ? kTypicalImageSide : kTypicalLength;
}

// The inputs whose first size is fixed, and is not the number of rows.
std::set<std::string> rowless_inputs(const Signature& signature) {
  std::set<std::string> names;
  for (const Port& port : signature.inputs) {
    const std::optional<int64_t> size = port.type.rank() > 0 ? port.type.dim(0).value() : std::nullopt;
    if (size && size != row_dim(signature).value()) names.insert(port.name);
  }
  return names;
}

void check_sizes(const Signature& signature, const DimSizes& sizes) {
  const std::set<std::string> names = dim_names(signature);
  for (const auto& [name, size] : sizes) {
    if (names.empty()) fail("the model has no dimension '{}'; all of its sizes are fixed", name);
    if (!names.contains(name)) fail("the model has no dimension '{}'; its dimensions are: {}", name, join(names));
    if (size < 1) fail("{} must be at least 1, not {}", name, size);
    const auto limit = signature.dim_limits.find(name);
    if (limit != signature.dim_limits.end() && size > limit->second.max) {
      fail("{}={} is past {} (at most {})", name, size, limit->second.meaning, limit->second.max);
    }
  }
}

void check_memory(const Signature& signature, const DimSizes& sizes) {
  constexpr int64_t kBytesPerElement = 32;  // Making a batch takes several copies of it.
  int64_t bytes = 0;
  for (const Port& port : signature.inputs) {
    bytes = checked_add(bytes, checked_multiply(extents_at(port, sizes).count(), kBytesPerElement));
  }
  if (bytes > available_memory()) fail("the workload's inputs would not fit in memory");
}

void set_element(const Tensor& tensor, int64_t index, int64_t value) {
  convert(DType::kInt64, &value, 1, tensor.dtype, tensor.bytes() + byte_size(tensor.dtype, index), 1);
}

// Random inputs, in which the token ids are `texts` end to end where there are any.
Batch full_batch(const Signature& signature, const DimSizes& sizes, const std::vector<Tokens>& texts, uint64_t seed,
                 const Guess& guess) {
  Batch batch = random_batch(signature, sizes, seed, guess.positive);
  if (texts.empty()) return batch;
  const Tensor& ids = *find_tensor(batch, std::string(kTokenIds));
  size_t next = seed;
  for (int64_t row = 0; row < ids.shape[0]; ++row) {
    for (int64_t position = 0; position < ids.shape[1];) {
      for (const int64_t id : texts[next++ % texts.size()].ids) {
        if (position < ids.shape[1]) set_element(ids, row * ids.shape[1] + position++, id);
      }
    }
  }
  return batch;
}

void add_padding(const Batch& batch, const Probe& probe, int64_t pad_id) {
  const Tensor* mask = find_tensor(batch, std::string(kTokenMask));
  const Tensor* ids = find_tensor(batch, std::string(kTokenIds));
  if (mask == nullptr || mask->shape.rank() != 2) return;
  const int64_t length = mask->shape[1];
  for (int64_t index = 0; index < mask->count(); ++index) {
    const int64_t real = std::max<int64_t>(1, length * (index / length + 1) / std::max(mask->shape[0], probe.rows));
    if (probe.keeps(index % length, length, real)) continue;
    set_element(*mask, index, 0);
    if (ids != nullptr && ids->shape == mask->shape) set_element(*ids, index, pad_id);
  }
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

MadeUpCalls Samples::made_up_calls() const { return {signature_, public_tokens_, *context_, fixed_rows()}; }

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

size_t Samples::probe_count() const { return context_ ? MadeUpCalls::kProbeCount : kProbes.size(); }

Batch Samples::probe(size_t index) const {
  if (context_) return made_up_calls().probe(index);
  const Probe& kind = kProbes[index];
  const DimSizes sizes = sizes_for(guess_.one_row ? 1 : kind.rows, media_probe_length(signature_, kind.length));
  check_memory(signature_, sizes);
  Batch result = full_batch(signature_, sizes, public_tokens_, 5 * index, guess_);
  add_padding(result, kind, settings_.pad_id);
  return result;
}

std::vector<Batch> Samples::probes() const {
  std::vector<Batch> result(probe_count());
  for (size_t index = 0; index < result.size(); ++index) result[index] = probe(index);
  return result;
}

double Samples::largest_probe_elements() const {
  if (context_) return 0;  // No guess makes its probes any larger.
  const DimSizes sizes =
      sizes_for(guess_.one_row ? 1 : kProbes.front().rows, media_probe_length(signature_, kProbes.back().length));
  double elements = 0;
  for (const Port& port : signature_.inputs) {
    const Extents shape = extents_at(port, sizes);
    elements += std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
  }
  return elements;
}

std::optional<Batch> Samples::longest_probe() const {
  if (context_) return made_up_calls().prompt(kLongestProbe);
  if (signature_.dim_limits.empty()) return std::nullopt;
  DimSizes sizes = sizes_for(1, 1);
  for (auto& [name, size] : sizes) {
    if (signature_.dim_limits.contains(name)) size = std::min(signature_.dim_limits.at(name).max, kLongestProbe);
  }
  return full_batch(signature_, sizes, public_tokens_, 0, guess_);
}

std::vector<int64_t> Samples::typical_rows(int64_t rows) const {
  std::vector<int64_t> order(size_);
  std::iota(order.begin(), order.end(), 0);
  if (!tokens_.empty()) std::ranges::stable_sort(order, {}, [&](int64_t row) { return tokens_[row].ids.size(); });
  if (files_) std::ranges::stable_sort(order, {}, [&](int64_t row) { return files_->rows()[row].count(); });
  std::vector<int64_t> chosen(rows);
  for (int64_t i = 0; i < rows; ++i) chosen[i] = order[(2 * i + 1) * size_ / (2 * rows)];
  return chosen;
}

Workload Samples::workload(const DimSizes& sizes) const {
  if (calls_) return workload_of(calls_->workload);
  if (context_) return made_up_calls().workload(sizes);
  check_sizes(signature_, sizes);
  const Dim dim = row_dim(signature_);
  const bool names_rows = dim.name() != nullptr && sizes.contains(*dim.name());
  const int64_t usual_rows = fixed_rows().value_or(takes_tokens() ? kTypicalTextRows : 1);
  const int64_t rows = names_rows ? sizes.at(*dim.name()) : usual_rows;
  DimSizes all = sizes;
  all.merge(sizes_for(rows, typical_length_));
  check_memory(signature_, all);

  const bool names_others = std::ssize(sizes) > (names_rows ? 1 : 0);
  const Batch batch =
      names_others ? full_batch(signature_, all, public_tokens_, 0, guess_) : batch_of(typical_rows(rows));
  return {batch, sizes_of(signature_, batch)};
}

DimSizes sizes_of_one_sample(const Signature& signature, DimSizes given) {
  check_sizes(signature, given);
  for (const std::string& name : dim_names(signature)) {
    const auto limit = signature.dim_limits.find(name);
    const int64_t size = counts_rows(signature, name) ? 1 : typical_length(signature);
    given.emplace(name, limit == signature.dim_limits.end() ? size : std::min(size, limit->second.max));
  }
  return given;
}

Batch batch_of_texts(Host& host, const Signature& signature, const std::filesystem::path& folder,
                     const std::vector<TextSample>& texts) {
  const TextSettings settings = text_settings_for(signature, folder);
  return padded_batch(signature, host.tokenize(tokenizer_json(folder), texts, settings), settings);
}

}  // namespace burnish
