#include "workflow/calls/decoder_calls.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "ir/caches.h"
#include "measure/comparison.h"

namespace burnish {
namespace {

constexpr std::string_view kTokenPositions = "position_ids";
// Chooses between the halves of Optimum's merged decoders.
constexpr std::string_view kUsesCache = "use_cache_branch";

bool has_rank(const Port& port, int64_t rank) { return port.type.shape && port.type.rank() == rank; }

bool is_past(const Port& port) { return port.name.starts_with(kPastPrefix); }

bool is_decoder_input(const Port& port) {
  if (port.optional) return true;
  if (port.name == kUsesCache) return has_rank(port, 1);
  const TensorType& type = port.type;
  if (is_past(port)) return has_rank(port, 4) && type.dim(1).value() && !type.dim(2).value() && type.dim(3).value();
  const bool named_so = port.name == kTokenIds || port.name == kTokenMask || port.name == kTokenPositions;
  return named_so && has_rank(port, 2) && !type.dim(1).value();
}

Tensor columns_of(const std::vector<int64_t>& values, const TokenGrid& grid, int64_t first, int64_t end) {
  std::vector<int64_t> taken;
  for (auto row = values.begin(); row != values.end(); row += grid.length)
    taken.insert(taken.end(), row + first, row + end);
  return Tensor::of({grid.rows, end - first}, taken);
}

// Padding takes up no position.
std::vector<int64_t> positions_of(const TokenGrid& grid) {
  std::vector<int64_t> positions(grid.mask.size());
  for (int64_t index = 0, next = 0; index < std::ssize(positions); ++index) {
    if (index % grid.length == 0) next = 0;
    if (grid.mask[index] != 0) positions[index] = next++;
  }
  return positions;
}

Tensor seeded_cache(Port past, int64_t rows, int64_t length) {
  past.type.shape = Shape{rows, past.type.dim(1), length, past.type.dim(3)};
  return random_batch({.inputs = {std::move(past)}}, {}, 0).front().tensor;
}

std::vector<int64_t> integers_of(const Batch& call, std::string_view name) {
  const Tensor integers = Tensor::cast_of(*find_tensor(call, std::string(name)), DType::kInt64);
  const auto elements = integers.elements<const int64_t>();
  return {elements.begin(), elements.end()};
}

}  // namespace

bool is_language_model(const Signature& signature) {
  const auto takes = [&](std::string_view name) { return std::ranges::count(signature.inputs, name, &Port::name) > 0; };
  const auto logits = std::ranges::find(signature.outputs, kLogitsOutput, &Port::name);
  if (logits != signature.outputs.begin() || logits == signature.outputs.end()) return false;
  if (logits->type.shape && (logits->type.rank() != 3 || logits->type.dim(1).value())) return false;
  const int64_t pasts = std::ranges::count_if(signature.inputs, is_past);
  return takes(kTokenIds) && takes(kTokenMask) && (pasts > 0 || takes(kTokenPositions)) &&
         std::ranges::all_of(signature.inputs, is_decoder_input) && std::ssize(cache_pairs(signature)) == pasts;
}

TokenGrid padded_grid(std::span<const Tokens> texts, int64_t least_rows, const TextSettings& settings) {
  TokenGrid grid{.rows = texts.empty() ? 0 : std::max(std::ssize(texts), least_rows), .length = 1};
  for (const Tokens& each : texts) grid.length = std::max(grid.length, std::ssize(each.ids));
  grid.ids.assign(grid.rows * grid.length, settings.pad_id);
  grid.mask.assign(grid.ids.size(), 0);
  for (int64_t row = 0; row < grid.rows; ++row) {
    const std::vector<int64_t>& ids = texts[std::min(row, std::ssize(texts) - 1)].ids;
    const int64_t start = row * grid.length + (settings.pad_left ? grid.length - std::ssize(ids) : 0);
    std::ranges::copy(ids, grid.ids.begin() + start);
    std::fill_n(grid.mask.begin() + start, ids.size(), 1);
  }
  return grid;
}

Batch decoder_step(const Signature& signature, const TokenGrid& grid, int64_t first, int64_t end) {
  Batch step;
  const auto add = [&](std::string_view name, const Tensor& values) {
    const auto port = std::ranges::find(signature.inputs, name, &Port::name);
    if (port != signature.inputs.end()) step.push_back({port->name, Tensor::cast_of(values, port->type.dtype)});
  };
  add(kTokenIds, columns_of(grid.ids, grid, first, end));
  add(kTokenMask, columns_of(grid.mask, grid, 0, end));
  add(kTokenPositions, columns_of(positions_of(grid), grid, first, end));
  add(kUsesCache, Tensor::of<int64_t>({1}, {first > 0 ? 1 : 0}));
  return step;
}

Batch decoder_call(const Signature& signature, const TokenGrid& grid, int64_t first, int64_t end) {
  Batch call = decoder_step(signature, grid, first, end);
  for (const Port& port : signature.inputs) {
    if (is_past(port)) call.push_back({port.name, seeded_cache(port, grid.rows, first)});
  }
  return call;
}

void make_past_real(const Batch& call, const Runner& runner) {
  const Signature& signature = runner.signature();
  const std::vector<CachePair> caches = cache_pairs(signature);
  const Tensor* mask = find_tensor(call, std::string(kTokenMask));
  const Tensor* first_past = caches.empty() ? nullptr : find_tensor(call, caches.front().past);
  if (mask == nullptr || first_past == nullptr || first_past->count() == 0) return;
  TokenGrid grid{mask->shape[0], mask->shape[1], {}, integers_of(call, kTokenMask)};
  // The call's own ids show how far the vocabulary reaches at least.
  const int64_t vocabulary = std::ranges::max(integers_of(call, kTokenIds)) + 1;
  for (size_t place = 0; place < grid.mask.size(); ++place)
    grid.ids.push_back(static_cast<int64_t>(hash_text("past", place) % vocabulary));
  Batch prompt = decoder_step(signature, grid, 0, first_past->shape[kCacheAxis]);
  std::vector<std::string> presents;
  for (const CachePair& cache : caches) {
    const Tensor& past = *find_tensor(call, cache.past);
    prompt.push_back({cache.past, Tensor::allocate(past.dtype, {past.shape[0], past.shape[1], 0, past.shape[3]})});
    presents.push_back(cache.present);
  }
  try {
    const std::vector<Tensor> made = runner.run(prompt, presents);
    for (size_t index = 0; index < caches.size(); ++index) {
      const Tensor& past = *find_tensor(call, caches[index].past);
      if (made[index].shape != past.shape || made[index].dtype != past.dtype || find_non_finite(made[index])) continue;
      std::copy_n(made[index].bytes(), past.size_bytes(), past.bytes());
    }
  } catch (const Error&) {
    return;  // The check itself reports a runner that fails.
  }
}

Tensor last_logits_in_steps(const Runner& runner, const Batch& call) {
  // Some rotary scalings turn a long text's first tokens otherwise once they have seen its end.
  constexpr int64_t kLongestSplit = 8;
  const std::unique_ptr<State> state = runner.new_state({});
  const Extents& shape = call.front().tensor.shape;
  const TokenGrid grid{shape[0], shape[1], integers_of(call, kTokenIds), integers_of(call, kTokenMask)};
  if (grid.mask.size() != grid.ids.size() || grid.length > kLongestSplit) return Tensor::copy_of(state->advance(call));
  TensorView logits;
  for (int64_t end = (grid.length + 1) / 2; end <= grid.length; ++end) {
    logits = state->advance(decoder_step(runner.signature(), grid, state->length(), end));
  }
  return Tensor::copy_of(logits);
}

Tensor with_padding_of(const Tensor& expected, const Tensor& actual, const std::string& output, const Batch& call) {
  const Tensor* mask = find_tensor(call, std::string(kTokenMask));
  const Extents& shape = expected.shape;
  const int axis = output.starts_with(kPresentPrefix) ? kCacheAxis : 1;
  if (mask == nullptr || shape != actual.shape || expected.dtype != actual.dtype || shape.rank() != axis + 2 ||
      shape[0] != mask->shape[0] || shape[axis] > mask->shape[1]) {
    return actual;
  }
  const Tensor result = Tensor::copy_of(actual);
  const int64_t bytes = byte_size(expected.dtype, shape.back());
  for (int64_t vector = 0; vector < shape.count(0, axis + 1); ++vector) {
    const int64_t row = vector / shape.count(1, axis + 1);
    if (mask->real_at((row + 1) * mask->shape[1] - shape[axis] + vector % shape[axis]) != 0) continue;
    std::copy_n(expected.bytes() + vector * bytes, bytes, result.bytes() + vector * bytes);
  }
  return result;
}

}  // namespace burnish
