#include "pipelines/tokens/decoder_stream.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ir/caches.h"

namespace burnish {
namespace {

// A longer prompt goes in pieces. That bounds the memory of a runner which gives logits for every position, and the
// wait after Ctrl-C, and is long enough that reading the weights once more costs nothing.
constexpr int64_t kPiece = 1024;

constexpr std::string_view kIds = "input_ids";
constexpr std::string_view kMask = "attention_mask";
constexpr std::string_view kPositions = "position_ids";
constexpr std::string_view kCachePositions = "cache_position";
constexpr std::string_view kWritten[] = {kIds, kMask, kPositions, kCachePositions};
constexpr std::string_view kBranch = "use_cache_branch";

template <class Integer, class Value>
void fill_as(const Tensor& tensor, int64_t rows, int64_t from, int64_t to, const Value& value) {
  auto* next = static_cast<Integer*>(tensor.data);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = from; column < to; ++column) *next++ = static_cast<Integer>(value(row, column));
  }
}

template <class Value>
void fill(NamedTensor& input, int64_t rows, int64_t from, int64_t to, const Value& value) {
  input.tensor.shape = {rows, to - from};
  switch (input.tensor.dtype) {
    case DType::kInt64: return fill_as<int64_t>(input.tensor, rows, from, to, value);
    case DType::kInt32: return fill_as<int32_t>(input.tensor, rows, from, to, value);
    default: fail("the input '{}' is {}, and generation needs int64 or int32", input.name, input.tensor.dtype);
  }
}

bool is_of_encoder(const std::string& cache) { return cache.contains(".encoder."); }

}  // namespace

DecoderStream::DecoderStream(const TokenModel& model, int64_t capacity, std::vector<NamedTensor> encoded)
    : model_(model), capacity_(capacity), encoded_(std::move(encoded)) {
  if (!cache_pairs(model.decoder->signature()).empty()) state_ = model.decoder->new_state({.capacity = capacity});
  inputs_ = inputs_for(*model.decoder);
}

DecoderStream::Inputs DecoderStream::inputs_for(const Runner& runner) const {
  Inputs inputs;
  for (const std::string_view name : kWritten) offer(inputs.tensors, runner, name, Tensor::of<int64_t>({0, 0}, {}));
  offer(inputs.tensors, runner, kBranch, Tensor::of<int64_t>({1}, {0}));
  offer(inputs.tensors, runner, "num_logits_to_keep", Tensor::of<int64_t>({}, {1}));
  for (const auto& [name, tensor] : encoded_) offer(inputs.tensors, runner, name, tensor);
  return inputs;
}

void DecoderStream::Inputs::write(const TokenBatch& batch, int64_t from, int64_t to) {
  const int64_t rows = batch.size();
  const bool grows = rows * to > capacity;
  if (grows) capacity = 2 * rows * to;
  for (NamedTensor& input : tensors) {
    if (input.name == kBranch) input.tensor.elements<bool>()[0] = from > 0;
    if (std::ranges::count(kWritten, input.name) == 0) continue;
    if (grows || input.tensor.count() == 0) input.tensor = Tensor::allocate(input.tensor.dtype, {capacity});
    if (input.name == kIds) {
      fill(input, rows, from, to, [&](int64_t row, int64_t column) { return batch.id(row, column); });
    } else if (input.name == kMask) {
      fill(input, rows, 0, to, [&](int64_t row, int64_t column) { return batch.position(row, column) >= 0; });
    } else if (input.name == kPositions) {
      fill(input, rows, from, to,
           [&](int64_t row, int64_t column) { return std::max<int64_t>(batch.position(row, column), 0); });
    } else {
      fill(input, 1, from, to, [](int64_t, int64_t column) { return column; });
      input.tensor.shape = {to - from};
    }
  }
}

TensorView DecoderStream::advance(const TokenBatch& batch) {
  const int64_t width = batch.width();
  rewind(seen_, width);
  if (inputs_.capacity == 0) inputs_.capacity = batch.size() * capacity_;
  if (state_ == nullptr || (seen_ == 0 && model_.first_decoder != nullptr)) return run_without_caches(batch);

  if (seen_ == 0 && handed_over_ == 0 && model_.head_size > 0 && !model_.decoder->signature().names_bind) {
    handed_over_ = add_empty_caches(inputs_, *model_.decoder, batch.size());
  }
  const int64_t to = std::min(width, seen_ + most_columns(batch));
  inputs_.write(batch, seen_, to);
  const TensorView logits = state_->advance(inputs_.tensors);
  inputs_.tensors.resize(inputs_.tensors.size() - std::exchange(handed_over_, 0));
  seen_ = to;
  return to == width ? logits : TensorView();
}

size_t DecoderStream::add_empty_caches(Inputs& inputs, const Runner& runner, int64_t rows) const {
  const size_t before = inputs.tensors.size();
  for (Port port : runner.signature().inputs) {
    if (!port.name.starts_with(kPastPrefix)) continue;
    std::optional<Shape>& shape = port.type.shape;
    if (model_.head_size > 0 && shape && !shape->empty() && !shape->back().value()) shape->back() = model_.head_size;
    inputs.tensors.push_back({port.name, empty_cache(port, rows)});
  }
  return inputs.tensors.size() - before;
}

TensorView DecoderStream::run_without_caches(const TokenBatch& batch) {
  const Runner& runner = model_.first_decoder != nullptr ? *model_.first_decoder : *model_.decoder;
  Inputs inputs = inputs_for(runner);
  inputs.write(batch, 0, batch.width());
  add_empty_caches(inputs, runner, batch.size());
  const std::vector<Tensor> results = runner.run(inputs.tensors);
  logits_ = results.front();
  if (state_ == nullptr) return logits_;

  // The encoder's keys and values go to every call, and the decoder's own only to the next.
  for (const bool lasting : {true, false}) {
    const size_t before = inputs_.tensors.size();
    for (size_t index = 1; index < results.size(); ++index) {
      const std::string& name = runner.signature().outputs[index].name;
      if (!name.starts_with(kPresentPrefix) || is_of_encoder(name) != lasting) continue;
      const std::string past = text("{}{}", kPastPrefix, name.substr(kPresentPrefix.size()));
      offer(inputs_.tensors, *model_.decoder, past, results[index]);
    }
    handed_over_ = inputs_.tensors.size() - before;
  }
  seen_ = batch.width();
  return logits_;
}

int64_t DecoderStream::most_columns(const TokenBatch& batch) const {
  const Runner& decoder = *model_.decoder;
  if (fixed_size(decoder, kIds, 1) == 1) return 1;
  // Where Optimum traced a graph for the cached calls alone, it did so with one token, whatever the file declares.
  const bool has_own_graph = model_.first_decoder != nullptr || find_input(decoder, kBranch) != nullptr;
  if (has_own_graph && !decoder.signature().names_bind) return seen_ > 0 ? 1 : kEndless;
  if (batch.width() > model_.plain_rotary_length) return kEndless;
  // ONNX Runtime's GroupQueryAttention takes several tokens after a cache only in one row.
  return batch.size() == 1 || decoder.signature().names_bind ? kPiece : kEndless;
}

void DecoderStream::rewind(int64_t kept, int64_t width) {
  const int64_t plain = model_.plain_rotary_length;
  if (model_.rotary_switches && (seen_ > plain) != (width > plain)) kept = 0;
  if (kept >= seen_) return;
  if (state_->length() != seen_) kept = 0;  // The model's cache has dropped its oldest positions.
  state_->rewind(kept);
  seen_ = kept;
}

}  // namespace burnish
