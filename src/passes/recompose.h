#pragma once

// Other interfaces around the graphs of a checkpoint, which have neither subgraphs nor foreign operators.
#include "ir/graph.h"

namespace burnish {

/// A decoder as Optimum's older files have it: it counts its positions in `attention_mask`, and has no `position_ids`.
/// Without `takes_past` it has no past inputs either, and so serves only the first step.
Graph legacy_decoder(const Graph& decoder, bool takes_past);

/// An encoder and the decoder of its first step as one graph. It takes the encoder's inputs and `decoder_input_ids`,
/// and gives `logits` and `encoder_last_hidden_state`.
Graph join_encoder_and_decoder(const Graph& encoder, const Graph& decoder);

}  // namespace burnish
