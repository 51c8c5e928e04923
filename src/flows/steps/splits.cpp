// Cutting a model into parts that run one after another.

#include <algorithm>

#include "flows/steps/kind.h"
#include "flows/steps/node_names.h"
#include "measure/delimited_text.h"
#include "measure/text_file.h"
#include "passes/edit/decoders.h"
#include "passes/edit/split.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

// With the modules around it or without.
bool lies_in(const std::string& module, const std::string& outer) {
  return text(".{}.", module).contains(text(".{}.", outer));
}

// "model.layers.3" for what is inside that. Without a `block`, the first list of modules counts.
std::string layer_of(const std::string& module, const std::vector<std::string>& blocks) {
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = module.find('.', start);
    const std::string part = module.substr(start, end - start);
    const auto is_its_list = [&](const std::string& block) {
      return start > 0 && is_module(module.substr(0, start - 1), block);
    };
    const bool is_number = !part.empty() && part.find_first_not_of("0123456789") == std::string::npos;
    if (blocks.empty() ? is_number : std::ranges::any_of(blocks, is_its_list)) return module.substr(0, end);
  }
  return "";
}

std::vector<std::string> layers_in(const Graph& graph, const Field& blocks) {
  std::vector<std::string> layers;
  for (const Node& node : graph.body.nodes) {
    const std::string layer = layer_of(module_of(graph, node), blocks.strings());
    if (!layer.empty() && std::ranges::count(layers, layer) == 0) layers.push_back(layer);
  }
  if (layers.empty())
    fail("the model has no {}",
         blocks.present() ? text("modules in {}", join(blocks.strings())) : "numbered modules to split by");
  return layers;
}

Field evenly(const Graph& graph, const Field& options) {
  const std::vector<std::string> layers = layers_in(graph, options["block_to_split"]);
  const int64_t count = options["num_splits"].integer();
  if (count > std::ssize(layers)) fail("num_splits is {}, and the model has only {} layers", count, layers.size());
  const bool ends_apart = options["unique_embeds_lm_head_splits"].flag(false);
  Field parts = Field::object();
  for (int64_t part = 0, next = 0; part < count; ++part) {
    const int64_t size = std::ssize(layers) / count + (part < std::ssize(layers) % count ? 1 : 0);
    for (int64_t left = size; left > 0; --left) parts.set(layers[next++], part + (ends_apart ? 1 : 0));
  }
  if (ends_apart) parts.set("embeddings", 0).set("lm_head", count + 1);
  return parts;
}

// Each part takes modules until the next would pass the accelerator's memory.
Field by_cost(const Field& options) {
  const std::vector<Record> rows = parse_delimited(options["cost_table"].string(), ',');
  const size_t column = std::ranges::find(rows.at(0).cells, "num_bytes") - rows[0].cells.begin();
  if (column == rows[0].cells.size()) fail("the cost model has no column num_bytes");
  Field parts = Field::object();
  int64_t part = 0;
  double bytes = 0;
  for (const Record& row : std::span(rows).subspan(1)) {
    const double own = Field(column < row.cells.size() ? row.cells[column] : "")
                           .at(text("line {} of the cost model", row.line))
                           .number();
    if (bytes > 0 && bytes + own > options["memory"].number()) std::tie(part, bytes) = std::pair(part + 1, 0.0);
    bytes += own;
    parts.set(row.cells.front(), part);
  }
  return parts;
}

void capture(StepWork& work, Draft& draft) {
  if (draft.pieces.size() > 1) fail("the model has several parts already");
  draft.attributes.set(attribute::kSplits, work.options["num_splits"].present()
                                               ? evenly(draft.pieces.front().graph, work.options)
                                               : by_cost(work.options));
}

void vet_capture(const Field& options) {
  options["num_splits"].integer_in(1, 1 << 16, 1);
  if (!options["num_splits"].present() && !options["cost_model"].present())
    options.refuse("it needs num_splits or cost_model");
}

// The table takes its file's place, so that the cache follows its contents.
void settle_capture(Field& options, const Accelerator& accelerator, std::vector<std::string>& /*warnings*/) {
  if (options["num_splits"].present()) return;
  if (accelerator.memory == 0) options["cost_model"].refuse("it needs the accelerator's memory");
  options.set("cost_table", with_context(options["cost_model"].path(),
                                         [&] { return read_text_file(options["cost_model"].string()); }));
  options.set("memory", accelerator.memory).erase("cost_model");
}

std::map<std::string, int64_t> assignments_in(const Field& given) {
  std::map<std::string, int64_t> parts;
  if (!given.is_string()) {
    for (const auto& [module, part] : given.members()) parts[module] = part.integer_in(0, 1 << 16);
    return parts;
  }
  std::string entries = given.string();
  std::ranges::replace(entries, ';', ' ');
  for (const std::string& entry : words_of(entries)) {
    if (!entry.empty())
      parts[entry.substr(0, entry.find('='))] =
          Field(entry.substr(entry.find('=') + 1)).at(given.path()).integer_in(0, 1 << 16);
  }
  return parts;
}

std::vector<std::optional<int64_t>> wishes_of(const Graph& graph, const std::map<std::string, int64_t>& parts) {
  const Node* head = output_product(graph);
  std::vector<std::optional<int64_t>> wishes;
  for (const Node& node : graph.body.nodes) {
    const bool embeds =
        node.op.starts_with("Gather") && graph.constant(node.input(0)) && is_floating(graph.type(node.output()).dtype);
    const std::string module = &node == head ? "lm_head" : module_of(graph, node) + (embeds ? ".embeddings" : "");
    const auto found = std::ranges::find_if(parts, [&](const auto& entry) { return lies_in(module, entry.first); });
    wishes.push_back(found == parts.end() ? std::nullopt : std::optional(found->second));
  }
  return wishes;
}

void split(StepWork& work, Draft& draft) {
  if (draft.pieces.size() > 1) fail("the model has several parts already");
  const Piece whole = draft.pieces.front();
  const auto& metadata = whole.graph.origin->metadata;
  const Field stored = metadata.contains("split_assignments") ? Field(metadata.at("split_assignments")) : Field();
  const Field given =
      work.options["split_assignments"].otherwise(draft.attributes[attribute::kSplits]).otherwise(stored);
  if (!given.present()) fail("nothing says where to split; put CaptureSplitInfo before it, or give split_assignments");
  std::vector<Graph> graphs = split_graph(whole.graph, wishes_of(whole.graph, assignments_in(given)));
  if (graphs.size() < 2) return work.warn("the model stays whole, as all of its nodes belong to one part");
  draft.pieces.clear();
  draft.is_chain = true;
  for (Graph& graph : graphs)
    draft.pieces.push_back(
        {.name = text("split_{}", draft.pieces.size()), .graph = std::move(graph), .stands_for = {whole.name}});
  std::erase_if(draft.side_files, [](const SideFile& file) { return file.name == "genai_config.json"; });
}

}  // namespace

std::vector<StepKind> splits() {
  return {
      {.name = "CaptureSplitInfo",
       .needs_onnx = false,
       .gives = StepKind::Gives::kAttributes,
       .options = {{"num_splits", kInteger},
                   {"block_to_split", kTexts},
                   {"cost_model", kPath},
                   {"unique_embeds_lm_head_splits", kFlag}},
       .vet = vet_capture,
       .settle = settle_capture,
       .apply = capture},
      {.name = "SplitModel",
       .options = with_file_options({{"split_assignments"}}),
       .vet = [](const Field& options) { assignments_in(options["split_assignments"]); },
       .apply = split},
  };
}

}  // namespace burnish::flows
