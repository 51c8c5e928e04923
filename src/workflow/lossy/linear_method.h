#pragma once

#include <memory>
#include <optional>

#include "passes/precision/narrow_linears.h"
#include "workflow/lossy/method.h"

namespace burnish {

/// What the samples show of each Linear layer's input. It is measured once for all methods.
class LayerMoments {
 public:
  explicit LayerMoments(const Workpiece& work) : work_(work) {}

  /// Null where there are no realistic samples.
  const InputMoments* of(const Layer& layer);
  /// Whether GPTQ has what it needs.
  bool has_products() const;

 private:
  const Workpiece& work_;
  std::optional<std::map<const Layer*, InputMoments>> measured_;
};

/// Makes QuantizedLinears, for the engine as they are, or for an ONNX file as MatMulNBits with quantized embeddings.
std::unique_ptr<Method> linear_method(const Workpiece& work, Form form, const LinearFormat& format,
                                      std::shared_ptr<LayerMoments> moments);

/// As `--precision` spells a type of weights.
std::string precision_name(DType weights);

}  // namespace burnish
