#pragma once

#include "ir/graph.h"

namespace burnish {

/// Spells each QuantizedLinear of integer weights as ONNX Runtime runs it: the transformation of its input in plain
/// operators, a MatMulNBits, and an Add for its bias. The weights keep their values exactly. A GatherQuantized becomes
/// a GatherBlockQuantized, which shares the weights of a tied MatMulNBits.
///
/// MatMulNBits has one block size, a power of two from 16 to 256, for its weights and for int8 activations. It gets the
/// largest that divides both of the operator's, and has no norm limit. A node that no such size suits is left alone,
/// and so is one of 5 or 6 bits, or of 8 whose zero points are no bytes.
Graph spell_as_nbits(const Graph& graph);

}  // namespace burnish
