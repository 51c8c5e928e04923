#pragma once

// The graphs that several tests run, and that together use every kernel.
#include "gpu/gpu_check.h"

namespace burnish {

/// Ragged on every axis, and deeper than any ring of stages.
void add_product(Specimen& s, int64_t rows = 133, int64_t depth = 520, int64_t columns = 132);
void add_convolution(Specimen& s);
void add_masked_attention(Specimen& s, int64_t head_size = 64, int64_t length = 139);
/// Causal, with grouped heads that come first, a bias, a bias by distance and a gate.
void add_biased_attention(Specimen& s, int64_t head_size = 24);
/// With embeddings, fast GELU and a mask.
void add_bert(Specimen& s);
void add_image_block(Specimen& s);
void add_movements(Specimen& s);
void add_folds(Specimen& s);
void add_functions(Specimen& s);

}  // namespace burnish
