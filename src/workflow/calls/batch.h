#pragma once

// Building the inputs of one call.
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ir/signature.h"
#include "runtime/runner.h"
#include "workflow/host/host.h"

namespace burnish {

/// The inputs of one call, in the signature's order.
using Batch = std::vector<NamedTensor>;
/// Sizes by the name of their dimension.
using DimSizes = std::map<std::string, int64_t>;

constexpr std::string_view kTokenIds = "input_ids";
constexpr std::string_view kTokenTypes = "token_type_ids";
constexpr std::string_view kTokenMask = "attention_mask";

/// The `input_ids` of a model whose every input comes from a tokenizer; else null.
const Port* token_input(const Signature& signature);

/// The folder's settings, with a length that the model takes. Fails when the model does not take text.
TextSettings text_settings_for(const Signature& signature, const std::filesystem::path& folder);

/// The rows, padded to the longest or to the length that the model fixes. Where it fixes their number, the last is
/// repeated to make that up.
Batch padded_batch(const Signature& signature, std::span<const Tokens> rows, const TextSettings& settings);

std::set<std::string> dim_names(const Signature& signature);

/// The first size of the first input that has one.
int64_t rows_of(const Batch& batch);

/// Every dimension must follow from `sizes`.
Extents extents_at(const Port& port, const DimSizes& sizes);

/// Seeded inputs within the signature's ranges. Names tell masks, positions and lengths, which get values that fit the
/// rest. With `positive`, no other number is zero or less, where its range allows.
Batch random_batch(const Signature& signature, const DimSizes& sizes, uint64_t seed, bool positive = false);

/// The sizes that `batch` gives to the signature's named dimensions.
DimSizes sizes_of(const Signature& signature, const Batch& batch);

/// With the floating-point inputs in the runner's own types, which a file in half precision may have changed.
Batch in_types_of(const Runner& runner, Batch inputs);

}  // namespace burnish
