#include "flows/steps/blocks.h"

#include <algorithm>
#include <bit>

#include "flows/steps/node_names.h"
#include "passes/edit/decoders.h"
#include "passes/precision/narrow_linears.h"
#include "workflow/lossy/layer_moments.h"

namespace burnish::flows {

BlockFormat BlockFormat::changed_by(const Field& settings) const {
  const BlockFormat format{settings["bits"].integer(bits), settings["group_size"].integer(size),
                           settings["sym"].otherwise(settings["symmetric"]).flag(symmetric)};
  if (format.bits != 4 && format.bits != 8) settings["bits"].refuse("expected 4 or 8, got {}", format.bits);
  if (format.size > 0 &&
      (format.size < 16 || format.size > 256 || !std::has_single_bit(static_cast<uint64_t>(format.size)))) {
    settings["group_size"].refuse("expected -1 or a power of two from 16 to 256, got {}", format.size);
  }
  return format;
}

Field BlockFormat::settings() const {
  return Field::object({{"bits", bits}, {"group_size", size}, {"sym", symmetric}});
}

std::vector<Weights> weights_of(const Graph& graph, const Layer& layer) {
  const Node* head = output_product(graph);
  const bool gives_tokens =
      head != nullptr && graph.type(head->output()).shape && graph.type(head->output()).rank() == 3;
  std::vector<Weights> all;
  for (const Node* node :
       layer.kind == Layer::Kind::kConvolution ? std::span<const Node* const>() : std::span(layer.nodes)) {
    all.push_back({*node, node == head && gives_tokens ? std::string(kHeadModule) : module_of(graph, *node),
                   layer.kind == Layer::Kind::kTable});
  }
  return all;
}

Graph round_in_blocks(StepWork& work, Lowering& lowering, const FormatChooser& choose, bool by_gptq) {
  struct Group {
    const Layer* whole;
    Layer own;
    BlockFormat format;
  };
  const Graph& graph = lowering.graph();
  std::vector<Group> groups;
  for (const Layer& layer : lowering.layers()) {
    for (const Weights& weights : weights_of(graph, layer)) {
      const std::optional<BlockFormat> format = choose(weights);
      if (!format) continue;
      if (groups.empty() || groups.back().whole != &layer || (groups.back().format != format && !weights.is_table)) {
        groups.push_back({&layer, {.kind = layer.kind, .input = layer.input, .tied = layer.tied}, *format});
      }
      groups.back().own.nodes.push_back(&weights.node);
    }
  }
  for (Group& table : groups) {
    if (table.own.kind != Layer::Kind::kTable) continue;
    if (!table.format.symmetric)
      work.warn("embeddings, and an output layer that shares them, are rounded symmetrically");
    const auto head = std::ranges::find_if(
        groups, [&](const Group& each) { return std::ranges::count(each.own.nodes, table.own.tied) > 0; });
    if (head == groups.end()) table.own.tied = nullptr;
    (head == groups.end() ? table : *head).format.symmetric = true;
  }
  if (groups.empty()) return graph;

  std::optional<LayerMoments> moments;
  if (by_gptq && !moments.emplace(lowering.workpiece()).has_products()) {
    work.warn("weights are rounded to the nearest, as GPTQ needs real samples and the memory for their covariances");
  }
  ThreadPool pool(lowering.options().threads);
  NarrowLinears made;
  std::vector<const Layer*> chosen;
  for (const auto& [whole, own, format] : groups) {
    chosen.push_back(&own);
    if (own.tied != nullptr) continue;
    const LinearFormat linear{.weights = format.bits == 4 ? DType::kInt4 : DType::kInt8,
                              .activations = DType::kFloat32,
                              .block_size = std::max<int64_t>(format.size, 0),
                              .rotates = false,
                              .symmetric = format.symmetric};
    made.merge(narrow_layer(graph, own, linear, moments ? moments->of(*whole) : nullptr, pool));
    work.place.progress.advance(static_cast<double>(chosen.size()) / static_cast<double>(groups.size()));
  }
  return with_narrow_linears(graph, chosen, made);
}

void settle_bits(Field& options, std::string_view key, std::vector<std::string>& warnings) {
  if (options[key].integer(4) != 2) return;
  warnings.push_back(options[key].remark("corrected to 4, as Burnish rounds to no fewer bits"));
  options.set(key, 4);
}

}  // namespace burnish::flows
