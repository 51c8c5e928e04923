#pragma once

#include "formats/onnx/proto.h"

namespace burnish::onnx {

/// Puts the nodes of each graph and function in an order that makes every value before its use, which is the file's
/// own where that does. Fails for a cycle, and for a name that is undefined or that one graph defines twice.
void sort_nodes(ModelProto& model);

}  // namespace burnish::onnx
