#pragma once

#include "compiler/usual_calls.h"
#include "ir/rewriter.h"

namespace burnish {

/// A rule that turns ONNX Runtime's GroupQueryAttention into DecoderAttention, where its lengths are counted from a
/// mask. The two differ on padding and on a past with room to spare, so `call` learns to exclude those.
bool assume_no_padding(Rewriter& b, const Node& node, UsualCall& call);

}  // namespace burnish
