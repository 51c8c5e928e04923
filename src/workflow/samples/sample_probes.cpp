// The batches that Samples makes up: probes for the check, and the workload to time.
#include <algorithm>
#include <array>
#include <numeric>

#include "base/convert.h"
#include "workflow/media/inputs.h"
#include "workflow/samples/dimensions.h"
#include "workflow/samples/folder_samples.h"
#include "workflow/samples/made_up_calls.h"
#include "workflow/samples/samples.h"

namespace burnish {
namespace {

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

}  // namespace

MadeUpCalls Samples::made_up_calls() const { return {signature_, public_tokens_, *context_, fixed_rows()}; }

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

}  // namespace burnish
