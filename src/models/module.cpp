#include "models/module.h"

#include "ir/ops/normalization.h"

namespace burnish::models {
namespace {

using enum Activation;

constexpr std::pair<std::string_view, Activation> kActivations[] = {
    {"gelu", kGelu},
    {"gelu_python", kGelu},
    {"gelu_new", kGeluTanh},
    {"gelu_fast", kGeluTanh},
    {"gelu_accurate", kGeluTanh},
    {"gelu_pytorch_tanh", kGeluTanh},
    {"gelu_python_tanh", kGeluTanh},
    {"relu", kRelu},
    {"leaky_relu", kLeakyRelu},
    {"silu", kSilu},
    {"swish", kSilu},
    {"sigmoid", kSigmoid},
    {"tanh", kTanh},
    {"linear", kIdentity},
    {"quick_gelu", kQuickGelu},
};

constexpr double kLeakySlope = 0.01;  // PyTorch's default, which no config can change.
constexpr double kQuickGeluSteepness = 1.702;

}  // namespace

Activation read_activation(const Config& setting, std::string_view fallback) {
  return activation_named(setting.string(fallback), setting);
}

Activation activation_named(std::string_view name, const Config& setting) {
  return setting.look_up(name, kActivations);
}

ValueId activate(Builder& b, ValueId x, Activation activation) {
  switch (activation) {
    case kGelu: return b.op("Gelu", {x});
    case kGeluTanh: return b.op("Gelu", {x}, {{"approximate", "tanh"}});
    case kRelu: return b.op("Relu", {x});
    case kLeakyRelu: return b.op("Max", {x, b.op("Mul", {x, b.scalar(kLeakySlope, DType::kFloat32)})});
    case kSilu: return b.op("Silu", {x});
    case kSigmoid: return b.op("Sigmoid", {x});
    case kTanh: return b.op("Tanh", {x});
    case kQuickGelu:
      return b.op("Mul", {x, b.op("Sigmoid", {b.op("Mul", {x, b.scalar(kQuickGeluSteepness, DType::kFloat32)})})});
    case kIdentity: break;
  }
  return x;
}

Module Module::operator[](std::string_view name) const {
  Module inner = *this;
  inner.name_ = name_.empty() ? std::string(name) : text("{}.{}", name_, name);
  return inner;
}

ValueId Module::parameter(const Extents& shape) const {
  Weight weight = stored(shape);
  return builder_->constant(std::move(weight.constant), std::move(weight.stored_name));
}

ValueId Module::linear(ValueId x, int64_t outputs, bool bias) const {
  const ValueId weight = (*this)["weight"].parameter({outputs, builder_->type(x).fixed(-1)});
  return builder_->op("Linear", {x, weight, bias ? (*this)["bias"].parameter({outputs}) : ValueId::kNone});
}

ValueId Module::layer_norm(ValueId x, float epsilon, bool bias) const {
  const int64_t width = builder_->type(x).fixed(-1);
  const ValueId scale = (*this)["weight"].parameter({width});
  const ValueId shift = bias ? (*this)["bias"].parameter({width}) : ops::filled(*builder_, width, 0, DType::kFloat32);
  return builder_->op("LayerNorm", {x, scale, shift}, {{"epsilon", epsilon}});
}

ValueId Module::rms_norm(ValueId x, float epsilon) const {
  return builder_->op("RMSNorm", {x, (*this)["weight"].parameter({builder_->type(x).fixed(-1)})},
                      {{"epsilon", epsilon}});
}

ValueId Module::group_norm(ValueId x, int64_t groups, float epsilon) const {
  const Extents shape = {builder_->type(x).fixed(1)};
  return builder_->op("GroupNorm", {x, (*this)["weight"].parameter(shape), (*this)["bias"].parameter(shape)},
                      {{"epsilon", epsilon}, {"groups", groups}});
}

ValueId Module::convolution(ValueId x, int64_t outputs, int64_t kernel, const Attributes& window) const {
  const ValueId weight = (*this)["weight"].parameter({outputs, builder_->type(x).fixed(1), kernel, kernel});
  Attributes attributes = {{"kernel_shape", Integers(2, kernel)}, {"pads", Integers(4, (kernel - 1) / 2)}};
  for (const auto& [name, value] : window) attributes.set(name, value);
  return builder_->op("Conv", {x, weight, (*this)["bias"].parameter({outputs})}, attributes);
}

ValueId Module::embedding(ValueId ids, int64_t rows, int64_t width) const {
  return builder_->op("Gather", {(*this)["weight"].parameter({rows, width}), ids});
}

}  // namespace burnish::models
