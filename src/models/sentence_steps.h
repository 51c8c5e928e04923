#pragma once

// The modules that sentence-transformers runs after the transformer.
#include "ir/builder.h"
#include "models/layout.h"

namespace burnish::models {

/// The sentence embedding [B, D] of `tokens` [B, S, H]. Pooling leaves out the first `prompt_length` tokens, an int64
/// scalar, where one is given.
ValueId embed_sentences(Builder& b, const Layout& layout, ValueId tokens, ValueId mask,
                        ValueId prompt_length = ValueId::kNone);

}  // namespace burnish::models
