#include "workflow/lossy/kept_by_user.h"

#include <algorithm>

#include "base/error.h"
#include "workflow/lossy/plain_form.h"

namespace burnish {

std::map<const Layer*, std::string> layers_kept_by_user(const Workpiece& work) {
  std::map<const Layer*, std::string> kept;
  if (work.options.keep_nodes.empty() && work.options.keep_operators.empty()) return kept;
  const PlainForm plain(work.graph, *work.given);
  const auto keep = [&](const PlainForm::Match& match, std::string_view flag, const std::string& name) {
    bool found = match.found;
    for (const Layer& layer : work.layers) {
      const auto is_in_layer = [&](size_t place) { return std::ranges::count(layer.nodes, plain.whole_of(place)) > 0; };
      if (layer.name != name && std::ranges::none_of(match.places, is_in_layer)) continue;
      kept.try_emplace(&layer, text("{} {}", flag, name));
      found = true;
    }
    if (!found) fail("{}: the model has no '{}' to keep", flag, name);
  };
  for (const std::string& name : work.options.keep_nodes) keep(plain.named(name), "--keep-node", name);
  for (const std::string& op : work.options.keep_operators) keep(plain.of_operator(op), "--keep-op", op);
  return kept;
}

}  // namespace burnish
