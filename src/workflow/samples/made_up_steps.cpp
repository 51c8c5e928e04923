#include "workflow/samples/made_up_steps.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/machine.h"
#include "ir/caches.h"
#include "ir/seq2seq_parts.h"
#include "models/config.h"
#include "passes/merge_decoders.h"
#include "pipelines/rows.h"

namespace burnish {
namespace {

constexpr int64_t kTypicalSource = 64;
constexpr int64_t kTypicalPast = 16;
constexpr int64_t kSamples = 6;
// Making a call takes several copies of it.
constexpr double kBytesPerElement = 32;

struct StepSizes {
  int64_t rows;
  int64_t tokens;
  int64_t past;
  /// The positions of the encoder's result.
  int64_t source;
};

bool is_past(const Port& port) { return port.name.starts_with(kPastPrefix); }

// Which size an axis of an input is; null for any other. The names in exporters' files are no guide.
int64_t* size_at(StepSizes& sizes, const Port& port, int64_t axis) {
  if (axis == 0) return &sizes.rows;
  if (axis != (is_past(port) ? kCacheAxis : 1)) return nullptr;
  if (is_past(port)) return port.name.contains(".encoder.") ? &sizes.source : &sizes.past;
  return port.name == kTokenIds ? &sizes.tokens : &sizes.source;
}

StepSizes as_taken(const Signature& signature, StepSizes sizes, const DimSizes& wanted) {
  if (!takes_several_tokens(signature)) sizes.tokens = 1;
  const std::string* tokens_axis = find_input(signature, kTokenIds)->type.dim(1).name();
  const auto limit = signature.dim_limits.find(tokens_axis != nullptr ? *tokens_axis : "");
  const bool is_limited = limit != signature.dim_limits.end();
  if (is_limited) sizes.tokens = std::min(sizes.tokens, limit->second.max);
  if (is_limited) sizes.past = std::min(sizes.past, limit->second.max - sizes.tokens);
  if (std::ranges::none_of(signature.inputs, is_past)) sizes.past = 0;
  for (const Port& port : signature.inputs) {
    for (int64_t axis = 0; axis < port.type.rank(); ++axis) {
      const Dim& dim = port.type.dim(axis);
      int64_t* size = size_at(sizes, port, axis);
      if (size == nullptr) continue;
      *size =
          dim.name() != nullptr && wanted.contains(*dim.name()) ? wanted.at(*dim.name()) : dim.value().value_or(*size);
    }
  }
  if (is_limited && sizes.past + sizes.tokens > limit->second.max) {
    fail("{} cached and {} new positions are past {} (at most {})", sizes.past, sizes.tokens, limit->second.meaning,
         limit->second.max);
  }
  return sizes;
}

// Of several rows, the last has padding.
Batch call_at(Signature signature, const StepSizes& usual, uint64_t seed, const DimSizes& wanted = {}) {
  StepSizes sizes = as_taken(signature, usual, wanted);
  double elements = 0;
  for (Port& port : signature.inputs) {
    double count = 1;
    for (int64_t axis = 0; axis < port.type.rank(); ++axis) {
      if (const int64_t* size = size_at(sizes, port, axis)) (*port.type.shape)[axis] = *size;
      if (!port.type.dim(axis).value()) fail("the input '{}' does not say how long its axis {} is", port.name, axis);
      count *= static_cast<double>(port.type.fixed(axis));
    }
    elements += count;
  }
  if (elements * kBytesPerElement > static_cast<double>(available_memory())) {
    fail("the workload's inputs would not fit in memory");
  }
  Batch call = random_batch(signature, {}, seed);
  if (const Tensor* mask = find_tensor(call, kEncoderMask); mask != nullptr && sizes.rows > 1 && wanted.empty()) {
    const int64_t padding = byte_size(mask->dtype, sizes.source / 2);
    std::memset(mask->bytes() + mask->size_bytes() - padding, 0, padding);
  }
  return call;
}

}  // namespace

bool attends_to_encoder(const Signature& signature) {
  const auto from_encoder = [](const Port& port) {
    return port.name == kEncoderStates || (is_past(port) && port.name.contains(".encoder."));
  };
  return find_input(signature, kTokenIds) != nullptr && find_input(signature, kUseCacheBranch) == nullptr &&
         std::ranges::any_of(signature.inputs, from_encoder);
}

bool takes_several_tokens(const Signature& signature) {
  return signature.names_bind || std::ranges::none_of(signature.inputs, is_past);
}

Calls made_up_steps(const Signature& signature, const std::filesystem::path& folder, const DimSizes& workload) {
  if (!attends_to_encoder(signature)) fail("its inputs are not those of a decoder that attends to an encoder");
  sizes_of_one_sample(signature, workload);  // Refuses a name that the decoder does not have.
  const auto config = models::Config::read_if_present(folder.empty() ? folder : folder / "config.json");
  const int64_t source = config["max_source_positions"].size(kTypicalSource);
  Calls calls{.probes = {call_at(signature, {1, 1, 4, 5}, 0), call_at(signature, {2, 3, 5, 7}, 1)},
              .workload = call_at(signature, {1, 1, kTypicalPast, source}, 2, workload),
              .description = text("{} random steps", kSamples)};
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    calls.samples.push_back(call_at(signature, {1, 9 + sample, 1 + sample, 19 + 9 * sample}, 3 + sample));
  }
  return calls;
}

}  // namespace burnish
