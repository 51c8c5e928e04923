#pragma once

// What the named dimensions of a model's inputs stand for, and which sizes they may have.
#include <cstdint>
#include <filesystem>
#include <string>

#include "workflow/calls/batch.h"

namespace burnish {

constexpr int64_t kTypicalTextRows = 8;
constexpr int64_t kTypicalLength = 64;

/// The first of the first input that has any.
Dim row_dim(const Signature& signature);
/// Whether a dimension is only ever the first of an input.
bool counts_rows(const Signature& signature, const std::string& name);
/// In tokens, pixels of a side or samples of sound. `folder` may have a processor's settings.
int64_t typical_length(const Signature& signature, const std::filesystem::path& folder = {});

/// Fails on a name or a size that the model does not take.
void check_sizes(const Signature& signature, const DimSizes& sizes);
/// Fails where inputs of those sizes could not be made.
void check_memory(const Signature& signature, const DimSizes& sizes);

}  // namespace burnish
