#pragma once

#include <map>
#include <optional>

#include "passes/precision/moments.h"
#include "workflow/lossy/method.h"

namespace burnish {

/// What the samples show of each Linear layer's input. It is measured once for all methods.
class LayerMoments {
 public:
  explicit LayerMoments(const Workpiece& work) : work_(work) {}

  /// Null for any other layer, and where there are no realistic samples.
  const InputMoments* of(const Layer& layer);
  /// Whether GPTQ has what it needs.
  bool has_products() const;

 private:
  const Workpiece& work_;
  std::optional<std::vector<InputMoments>> measured_;
  std::map<const Layer*, size_t> places_;
};

}  // namespace burnish
