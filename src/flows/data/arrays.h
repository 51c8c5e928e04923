#pragma once

#include "flows/workflow.h"

namespace burnish::flows {

/// One call whose elements are all ones.
void write_dummy_example(const DataConfig& config, const std::filesystem::path& folder);

/// From files that each hold the bare elements of one input of one sample.
void write_raw_examples(const DataConfig& config, const std::filesystem::path& folder);

/// Fails on a mistake in the `input_names`, `input_shapes` and `input_types` of either, or of an io_config.
void vet_input_lists(const Field& lists);

}  // namespace burnish::flows
