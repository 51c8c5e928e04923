#include "workflow/job/kept_by_user.h"

#include <algorithm>

#include "base/error.h"
#include "workflow/job/forms.h"
#include "workflow/job/plain_form.h"

namespace burnish {

std::map<const Layer*, std::string> layers_kept_by_user(const Graph& given, const Graph& raised,
                                                        std::span<const Layer> layers, const BuildOptions& options) {
  std::map<const Layer*, std::string> kept;
  if (options.keep_nodes.empty() && options.keep_operators.empty()) return kept;
  const PlainForm plain(raised, given);
  const auto keep = [&](const PlainForm::Match& match, std::string_view flag, const std::string& name) {
    bool found = match.found;
    for (const Layer& layer : layers) {
      const auto is_in_layer = [&](size_t place) { return std::ranges::count(layer.nodes, plain.whole_of(place)) > 0; };
      if (layer.name != name && std::ranges::none_of(match.places, is_in_layer)) continue;
      kept.try_emplace(&layer, text("{} {}", flag, name));
      found = true;
    }
    if (!found) fail("{}: the model has no '{}' to keep", flag, name);
  };
  for (const std::string& name : options.keep_nodes) keep(plain.named(name), "--keep-node", name);
  for (const std::string& op : options.keep_operators) keep(plain.of_operator(op), "--keep-op", op);
  return kept;
}

void check_names_to_keep(const Graph& given, const BuildOptions& options) {
  if (options.keep_nodes.empty() && options.keep_operators.empty()) return;
  const Graph raised = Forms(given, find_target("cpu")).of(Form::kEngine);
  layers_kept_by_user(given, raised, layers_of(raised), options);
}

}  // namespace burnish
