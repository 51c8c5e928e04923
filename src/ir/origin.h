#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/type.h"

namespace burnish {

/// What an ONNX file says of itself, which a file written from its graph says again.
struct Origin {
  int64_t ir_version = 0;
  /// By domain; the standard one is "".
  std::map<std::string, int64_t> opsets;
  std::map<std::string, std::string> metadata;
  /// The shapes that it declares, by name. Each name of a dimension is a lone symbol. These names are often false, so
  /// they are kept apart from the graph's types, and nothing is proved from them.
  std::map<std::string, Shape> input_shapes;
  std::map<std::string, Shape> output_shapes;
  /// The fields that Burnish only carries, such as the producer and doc strings, under keys of the reader's choice.
  std::map<std::string, std::string> encoded;
};

}  // namespace burnish
