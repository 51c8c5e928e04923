#include "models/sentence_steps.h"

#include "models/module.h"

namespace burnish::models {
namespace {

struct Pooling {
  std::string_view old_flag;
  std::string_view mode;  // Of the Pool operator.
  bool weighs_by_place = false;
};

// In the order in which the old flags concatenate them.
constexpr std::pair<std::string_view, Pooling> kPoolings[] = {
    {"cls", {"pooling_mode_cls_token", "first"}},
    {"max", {"pooling_mode_max_tokens", "max"}},
    {"mean", {"pooling_mode_mean_tokens", "mean"}},
    {"mean_sqrt_len_tokens", {"pooling_mode_mean_sqrt_len_tokens", "mean_sqrt"}},
    {"weightedmean", {"pooling_mode_weightedmean_tokens", "mean", true}},
    {"lasttoken", {"pooling_mode_lasttoken", "last"}},
};

constexpr std::pair<std::string_view, Activation> kTorchActivations[] = {
    {"Identity", Activation::kIdentity},   {"Tanh", Activation::kTanh}, {"ReLU", Activation::kRelu},
    {"LeakyReLU", Activation::kLeakyRelu}, {"GELU", Activation::kGelu}, {"SiLU", Activation::kSilu},
    {"Sigmoid", Activation::kSigmoid},
};

constexpr double kLeastNorm = 1e-12;  // As in torch.nn.functional.normalize.

std::vector<Pooling> read_poolings(const Config& settings) {
  std::vector<Pooling> poolings;
  if (const Config named = settings["pooling_mode"]; named.present()) {
    for (const Config& name : named.is_list() ? named.items() : std::vector{named}) {
      poolings.push_back(name.look_up(name.string(), kPoolings));
    }
    if (poolings.empty()) named.refuse();
    return poolings;
  }
  for (const auto& [name, pooling] : kPoolings) {
    if (settings[pooling.old_flag].truthy()) poolings.push_back(pooling);
  }
  if (poolings.empty()) poolings.push_back({.mode = "mean"});
  return poolings;
}

// 1, 2, ... from each row's first real token on, and zero before it.
ValueId places(Builder& b, ValueId mask) {
  const ValueId one = b.scalar(1, DType::kInt64);
  return b.op("CumSum", {b.op("Min", {b.op("CumSum", {mask, one}), one}), one});
}

ValueId pool(Builder& b, const Config& settings, ValueId tokens, ValueId mask, ValueId prompt_length) {
  ValueId pooled = mask;
  if (prompt_length != ValueId::kNone) {
    pooled = b.op("Mul", {mask, b.cast(b.op("Greater", {places(b, mask), prompt_length}), DType::kInt64)});
  }
  Values parts;
  for (const Pooling& pooling : read_poolings(settings)) {
    const ValueId weights = pooling.weighs_by_place ? b.op("Mul", {pooled, places(b, mask)}) : pooled;
    parts.push_back(b.op("Pool", {tokens, weights}, {{"mode", std::string(pooling.mode)}}));
  }
  return parts.size() == 1 ? parts.front() : b.op("Concat", parts, {{"axis", 1}});
}

void expect_sentence_level(const Config& settings) {
  settings["module_input_name"].allow_only("sentence_embedding");
  settings["module_output_name"].allow_only("sentence_embedding");
}

ValueId dense(Builder& b, const Layout& layout, const Step& step, ValueId x) {
  const Config settings = layout.step_settings(step);
  expect_sentence_level(settings);
  const Config named = settings["activation_function"];
  const Activation activation = named.look_up(torch_class(named.string("torch.nn.Tanh")), kTorchActivations);
  const int64_t inputs = b.type(x).fixed(1);
  const int64_t outputs = settings["out_features"].size();
  if (settings["in_features"].size() != inputs) {
    fail("'{}' takes {} features, but the module before it gives {}", layout.root / step.subfolder,
         settings["in_features"].size(), inputs);
  }

  Weights weights(layout.root / step.subfolder);
  weights.qualify_names(step.subfolder.string());
  const Module module(b, weights);
  ValueId y = activate(b, module["linear"].linear(x, outputs, settings["bias"].flag(true)), activation);
  if (settings["use_residual"].flag(false)) {
    y = b.op("Add", {y, inputs == outputs ? x : module["residual"].linear(x, outputs, /*bias=*/false)});
  }
  weights.check_all_accounted_for();
  return y;
}

ValueId normalize(Builder& b, const Layout& layout, const Step& step, ValueId x) {
  expect_sentence_level(Config::read_if_present(layout.root / step.subfolder / "config.json"));
  const ValueId norm = b.op("Sqrt", {b.op("ReduceSum", {b.op("Mul", {x, x}), b.integers({1})})});
  return b.op("Div", {x, b.op("Max", {norm, b.scalar(kLeastNorm, DType::kFloat32)})});
}

}  // namespace

ValueId embed_sentences(Builder& b, const Layout& layout, ValueId tokens, ValueId mask, ValueId prompt_length) {
  ValueId x = ValueId::kNone;
  for (const Step& step : layout.steps) {
    b.set_scope(step.subfolder.string());
    const bool pooled = x != ValueId::kNone;
    if (step.type == "Pooling" && !pooled) {
      x = pool(b, layout.step_settings(step), tokens, mask, prompt_length);
    } else if (step.type == "Dense" && pooled) {
      x = dense(b, layout, step, x);
    } else if (step.type == "Normalize" && pooled) {
      x = normalize(b, layout, step, x);
    } else {
      fail(
          "'{}': the module {} is not supported in its place; supported: Transformer, Pooling, and then any Dense and "
          "Normalize",
          layout.root / "modules.json", step.type);
    }
  }
  return x;
}

}  // namespace burnish::models
