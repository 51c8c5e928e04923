#include "compiler/call_forms.h"

#include "compiler/decoding/decomposed_attention.h"
#include "passes/raise.h"
#include "passes/simplify.h"

namespace burnish {

Graph prepared_for_engine(const Graph& graph) { return raise_decoder_attention(raise_operators(simplify(graph))); }

}  // namespace burnish
