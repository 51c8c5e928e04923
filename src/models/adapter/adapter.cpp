#include "models/adapter/adapter.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <regex>

#include "base/folder.h"
#include "models/adapter/low_rank.h"
#include "models/config.h"

namespace burnish::models {
namespace {

constexpr std::string_view kWrapper = "base_model.model.";
constexpr std::string_view kWrappedLayer = ".base_layer";
constexpr std::string_view kUnmergeable[] = {"alora_invocation_tokens", "layer_replication", "target_parameters",
                                             "trainable_token_indices"};
// Any other switch or group of settings that is on is a variant of LoRA.
constexpr std::string_view kUnderstood[] = {"use_dora", "use_rslora", "eva_config", "runtime_config"};
// The others change the base model's weights.
constexpr std::string_view kStartingValues[] = {"true", "false", "gaussian", "eva", "orthogonal"};

/// What an adapter has for one module.
struct Factors {
  /// The name of one of the tensors.
  std::string origin;
  ConstantPtr a, b, embedding_a, embedding_b, bias, lengths;
};

constexpr std::pair<std::string_view, ConstantPtr Factors::*> kEndings[] = {
    {".lora_A.weight", &Factors::a},
    {".lora_B.weight", &Factors::b},
    {".lora_embedding_A", &Factors::embedding_a},
    {".lora_embedding_B", &Factors::embedding_b},
    {".lora_B.bias", &Factors::bias},
    {".lora_magnitude_vector", &Factors::lengths},
    {".lora_magnitude_vector.weight", &Factors::lengths},
};

Config read_settings(const std::filesystem::path& adapter) {
  if (!is_file(adapter / kAdapterConfig)) fail("'{}' is not a PEFT adapter: it has no {}", adapter, kAdapterConfig);
  Config settings = Config::read(adapter / kAdapterConfig);
  if (settings["peft_type"].string() != "LORA") settings["peft_type"].refuse("LORA");
  for (const auto& [key, value] : settings.members()) {
    const bool is_variant =
        (key.starts_with("use_") || key.ends_with("_config")) && std::ranges::count(kUnderstood, key) == 0;
    if (value.truthy() && (is_variant || std::ranges::count(kUnmergeable, key) > 0)) value.refuse();
  }
  const Config start = settings["init_lora_weights"];
  if (start.present() && std::ranges::count(kStartingValues, start.as_text()) == 0) start.refuse(join(kStartingValues));
  return settings;
}

// The first pattern that matches the module's name, from its start or from a dot.
double alpha_of(const Config& settings, const std::string& module) {
  for (const auto& [pattern, alpha] : settings["alpha_pattern"].members()) {
    try {
      if (std::regex_match(module, std::regex(text(R"((.*\.)?({}))", pattern)))) return alpha.real();
    } catch (const std::regex_error&) {
      alpha.refuse("keys that are plain regular expressions");
    }
  }
  return settings["lora_alpha"].real(8);
}

// GPT-2's layers hold [inputs, outputs]. PEFT too goes by the layer, and overrules fan_in_fan_out where it is wrong.
bool has_inputs_first(std::string_view module) {
  return module.ends_with(".c_attn") || module.ends_with(".c_proj") || module.ends_with(".c_fc");
}

// A is [rank, inputs, ...] and B is [outputs, rank, 1...], which gives the rank whatever rank_pattern says.
void merge_module(const Config& settings, const std::string& module, const Factors& factors, Weights& weights) {
  const bool is_table = factors.embedding_a != nullptr;
  const ConstantPtr a = is_table ? factors.embedding_a : factors.a;
  const ConstantPtr b = is_table ? factors.embedding_b : factors.b;
  if (!a || !b || a->shape().count() == 0 || a->rows() != b->columns() ||
      settings["use_dora"].flag(false) != (factors.lengths != nullptr)) {
    fail("the adapter's tensors for '{}' are incomplete, or do not fit together", module);
  }
  const auto rank = static_cast<double>(a->rows());
  const auto scale =
      static_cast<float>(alpha_of(settings, module) / (settings["use_rslora"].flag(false) ? std::sqrt(rank) : rank));
  const bool flipped = is_table || has_inputs_first(module);
  const auto expect_fit = [module, outputs = b->rows(), inputs = a->columns()](bool fits, const Constant& stored) {
    if (fits) return;
    fail("the adapter is for another model: its '{}' has {} inputs and {} outputs, and the model's has the shape {}",
         module, inputs, outputs, stored.shape());
  };
  weights.adapt(module + ".weight", factors.origin, [=, lengths = factors.lengths](const ConstantPtr& stored) {
    const ConstantPtr left = flipped ? Constant::transposed(a) : b;
    const ConstantPtr right = flipped ? Constant::transposed(b) : a;
    expect_fit(stored->rows() == left->rows() && stored->columns() == right->columns() &&
                   (!lengths || lengths->shape().count() == b->rows()),
               *stored);
    const ConstantPtr merged = plus_product(stored, left, right, scale);
    return lengths ? with_lengths(merged, lengths, flipped) : merged;
  });
  if (!factors.bias) return;
  weights.adapt(module + ".bias", factors.origin, [=, bias = factors.bias](const ConstantPtr& stored) {
    expect_fit(stored->shape() == bias->shape(), *stored);
    return plus_product(stored, bias, Constant::of(Tensor::of<float>({1, 1}, {1})), scale);
  });
}

// PEFT trains a copy of such a module, so what was tied to it stays as it was.
bool is_copied(const Config& settings, const std::string& name) {
  return std::ranges::any_of(settings["modules_to_save"].items(),
                             [&](const Config& module) { return name.contains(module.string() + '.'); });
}

}  // namespace

void check_adapter(const std::filesystem::path& adapter) { read_settings(adapter); }

void merge_adapter(const std::filesystem::path& adapter, Weights& weights) {
  const Config settings = read_settings(adapter);
  const NamedConstants tensors = read_weights(adapter, kAdapterStem);
  if (tensors.empty()) fail("the adapter in '{}' has no tensors", adapter);
  std::map<std::string, Factors> modules;
  for (const auto& [stored_name, tensor] : tensors) {
    std::string name = stored_name.substr(stored_name.starts_with(kWrapper) ? kWrapper.size() : 0);
    if (const size_t at = name.find(kWrappedLayer); at != std::string::npos) name.erase(at, kWrappedLayer.size());
    const auto* ending = std::ranges::find_if(kEndings, [&](const auto& each) { return name.ends_with(each.first); });
    if (ending != std::end(kEndings)) {
      Factors& factors = modules[name.substr(0, name.size() - ending->first.size())];
      factors.origin = stored_name;
      factors.*ending->second = Constant::cast(tensor, DType::kFloat32);
    } else if (is_copied(settings, name) && weights.has(weights.plain_name(name))) {
      weights.adapt(name, stored_name, [copy = tensor](const ConstantPtr& /*stored*/) { return copy; });
    } else {
      weights.put(name, tensor);
    }
  }
  for (const auto& [module, factors] : modules) merge_module(settings, module, factors, weights);
}

}  // namespace burnish::models
