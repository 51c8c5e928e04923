#include "models/family.h"

namespace burnish::models {
namespace {

constexpr std::pair<std::string_view, Family (*)()> kFamilies[] = {
    {"bert", bert},   {"distilbert", distilbert}, {"electra", electra},
    {"mpnet", mpnet}, {"roberta", roberta},       {"xlm-roberta", xlm_roberta},
};

}  // namespace

Family family_of(const Config& config) {
  if (std::optional<Family> family = find_family(config)) return *std::move(family);
  std::vector<std::string_view> supported;
  for (const auto& [model_type, define] : kFamilies) supported.push_back(model_type);
  fail("the architecture '{}' is not supported; supported: {}", config["model_type"].string(), join(supported));
}

std::optional<Family> find_family(const Config& config) {
  for (const auto& [model_type, define] : kFamilies) {
    if (model_type == config["model_type"].string("")) return define();
  }
  return std::nullopt;
}

}  // namespace burnish::models
