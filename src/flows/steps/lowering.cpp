#include "flows/steps/lowering.h"

#include <algorithm>

#include "flows/steps/node_names.h"
#include "passes/precision/nbits.h"
#include "passes/raise_linears.h"
#include "targets/lower.h"
#include "targets/refused.h"
#include "workflow/job/plain_form.h"
#include "workflow/lossy/half_method.h"
#include "workflow/sources/obstacles.h"

namespace burnish::flows {
namespace {

Graph raised(const Graph& graph, Lowering::Raises raises) {
  if (!graph.origin) return graph;
  return raises == Lowering::Raises::kLinears ? raise_linears(graph)
                                              : Forms(graph, find_target("cpu")).of(Form::kEngine);
}

}  // namespace

Lowering::Lowering(StepWork& work, const Draft& draft, const Piece& piece, Raises raises)
    : work_(work),
      draft_(draft),
      piece_(piece),
      raises_(raises),
      raised_(raised(piece.graph, raises)),
      options_{.threads = work.place.venue.limits().threads},
      workpiece_{.graph = raised_,
                 .layers = layers_of(raised_),
                 .options = options_,
                 .progress = work.place.progress,
                 .given = &piece.graph,
                 .target = work.target()} {
  std::set<std::string>& fusions = workpiece_.target.only_fusions.emplace();
  for (const auto& [name, count] : fused_operators(piece.graph)) fusions.insert(name);
  // What is left of a packed attention whose products are rounded.
  if (fusions.contains("Attention")) fusions.insert("MultiHeadAttention");
}

const Workpiece& Lowering::workpiece() {
  if (specimens_) return workpiece_;
  specimens_ = specimens_for(work_.place.host, draft_, piece_, work_.data);
  workpiece_.calibration = {specimens_->calibration.size(),
                            [this](size_t index) { return specimens_->calibration[index]; },
                            subject_of(draft_, piece_).mask};
  workpiece_.realistic = specimens_->realistic;
  workpiece_.runs_on_engine = !specimens_->calibration.empty() && engine_obstacle(piece_.graph).empty();
  return workpiece_;
}

std::set<const Node*> Lowering::nodes_wanted(const Field& excluded, const Field& included) {
  std::set<const Node*> wanted;
  const bool includes_all = included.items().empty();
  for (const Layer& layer : includes_all ? std::span(layers()) : std::span<const Layer>())
    wanted.insert(layer.nodes.begin(), layer.nodes.end());
  if (includes_all && excluded.items().empty()) return wanted;
  const PlainForm plain(raised_, piece_.graph);
  for (const Field* list : {&included, &excluded}) {
    for (const std::string& name :
         own_node_names(piece_.graph.origin ? piece_.graph : plain.graph(), *list, work_.warnings)) {
      for (const size_t place : plain.named(name).places) {
        if (list == &included) wanted.insert(plain.whole_of(place));
        if (list == &excluded) wanted.erase(plain.whole_of(place));
      }
    }
  }
  return wanted;
}

void Lowering::warn_of_lost_operators(const Graph& result) {
  const std::string op = "GroupQueryAttention";
  if (fused_operators(piece_.graph).contains(op) && !fused_operators(result).contains(op)) {
    work_.warn("{} is written in other operators, so a runtime copies the cache at each step", op);
  }
}

Graph Lowering::finished(const Graph& changed) {
  const Graph spelled = spell_as_nbits(changed);
  Graph result = raises_ == Raises::kLinears && changed.origin ? lower_to_plain_onnx(spelled)
                                                               : lower_for_target(spelled, target());
  warn_of_lost_operators(result);
  return result;
}

Graph Lowering::in_half(DType dtype) {
  std::vector<const Layer*> all(layers().size());
  std::ranges::transform(layers(), all.begin(), [](const Layer& layer) { return &layer; });
  Lowered lowered = onnx_half_method(workpiece(), dtype)->lower(all);
  // These passes take no data.
  for (const std::string& warning : lowered.warnings)
    work_.warnings.push_back(warning.substr(0, warning.find("; give --data")));
  warn_of_lost_operators(lowered.graph);
  return std::move(lowered.graph);
}

}  // namespace burnish::flows
