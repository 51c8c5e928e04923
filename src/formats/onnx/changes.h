#pragma once

#include <span>
#include <string_view>

#include "formats/onnx/forms.h"

namespace burnish::onnx {

/// One way in which an opset changed an operator, with both directions. Each gives false where it cannot be exact.
struct Change {
  using Step = bool (*)(const Change&, const Site&);

  /// By their newest names.
  std::string_view ops;
  int opset;
  /// Null where every older node means the same in this opset.
  Step forward;
  Step back;
  /// What the steps act on, where they serve several changes.
  std::string_view attributes = {};
  size_t input = 0;
  std::string_view values = {};
};

/// Oldest first.
std::span<const Change> changes_of(std::string_view op);

}  // namespace burnish::onnx
