#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/builder.h"
#include "models/config.h"
#include "models/weights.h"

namespace burnish::models {

enum class Activation : uint8_t { kIdentity, kGelu, kGeluTanh, kRelu, kLeakyRelu, kSilu, kSigmoid, kTanh, kQuickGelu };

/// By transformers' name for it. `fallback` serves when the setting is absent.
Activation read_activation(const Config& setting, std::string_view fallback = "gelu");
/// By a name that is derived from `setting`, which a failure blames.
Activation activation_named(std::string_view name, const Config& setting);
ValueId activate(Builder& b, ValueId x, Activation activation);

/// One place in a checkpoint's tree of PyTorch modules, which adds that module's computation to a graph.
class Module {
 public:
  /// The root. Both must outlive it and the modules inside it.
  Module(Builder& builder, Weights& weights) : builder_(&builder), weights_(&weights) {}

  /// `name` may have several steps, as in "output.dense".
  Module operator[](std::string_view name) const;
  Module operator[](int64_t index) const { return (*this)[std::to_string(index)]; }
  Builder& builder() const { return *builder_; }
  /// Labels the nodes that follow with this module's name.
  void begin_scope() const { builder_->set_scope(name_); }

  /// Whether the checkpoint has a tensor of this name.
  bool is_stored() const { return weights_->has(name_); }
  /// The tensor of this name, as a value of the graph.
  ValueId parameter(const Extents& shape) const;
  /// The same, for computing another constant from it.
  Weight stored(const Extents& shape) const { return weights_->take(name_, shape); }
  /// Accounts for a tensor of this name that has no use, if there is one.
  void dismiss() const { weights_->dismiss(name_); }

  ValueId linear(ValueId x, int64_t outputs, bool bias = true) const;
  ValueId layer_norm(ValueId x, float epsilon, bool bias = true) const;
  ValueId rms_norm(ValueId x, float epsilon) const;
  ValueId group_norm(ValueId x, int64_t groups, float epsilon) const;
  /// Of [B, C, H, W], by a square kernel. It pads so as to keep the size, unless `window` has pads or strides.
  ValueId convolution(ValueId x, int64_t outputs, int64_t kernel, const Attributes& window = {}) const;
  ValueId embedding(ValueId ids, int64_t rows, int64_t width) const;

 private:
  Builder* builder_;
  Weights* weights_;
  std::string name_;
};

}  // namespace burnish::models
