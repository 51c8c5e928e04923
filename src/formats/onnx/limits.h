#pragma once

// ONNX cannot say what values an input may hold or how long an axis may be, so these travel in its metadata_props:
//
//   burnish.range.input_ids          0 30521 the vocabulary
//   burnish.limit.sequence_length    512 the model's position table
#include <map>
#include <string>
#include <string_view>

#include "ir/signature.h"

namespace burnish::onnx {

/// The producer_name of the files that Burnish writes.
constexpr std::string_view kProducer = "burnish";

using Metadata = std::map<std::string, std::string>;

Metadata limits_as_metadata(const Signature& signature);

/// Whether a key of the metadata is one of these.
bool is_limit(std::string_view key);

/// Gives `signature` the ranges and limits that `metadata` records. Fails when one cannot be read.
void restore_limits(const Metadata& metadata, Signature& signature);

}  // namespace burnish::onnx
