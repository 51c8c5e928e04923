#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

struct Port {
  std::string name;
  TensorType type;
  std::optional<IntegerRange> range;
  /// Whether a call may leave this input out.
  bool optional = false;
};

/// What a model takes and gives, and the limits of what it takes.
struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, DimLimit> dim_limits;
  /// Whether axes of one name must be of one size. The names in other tools' files are often false.
  bool names_bind = true;

  /// Fails with one message that names the cause when an input is missing, unknown, repeated, mistyped or
  /// misshapen, or breaks a limit. Allocates nothing otherwise.
  void check(std::span<const NamedTensor> given) const;

  /// Fails, listing the outputs, when there is no such one.
  size_t output_index(const std::string& name) const;
};

/// For a graph with an origin: the names that its file declares, and the numbers that are proved.
Signature signature_of(const Graph& graph);

/// Null when there is none of that name.
const Tensor* find_tensor(std::span<const NamedTensor> tensors, const std::string& name);

}  // namespace burnish
