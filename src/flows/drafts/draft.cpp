#include "flows/drafts/draft.h"

#include <algorithm>

namespace burnish::flows {
namespace {

// `known` leads from older names to those that `names` change.
void follow(Renames& known, const Renames& names) {
  Renames unmatched = names;
  for (auto& [old_name, name] : known) {
    if (!names.contains(name)) continue;
    unmatched.erase(name);
    name = names.at(name);
  }
  known.merge(unmatched);
}

}  // namespace

void Piece::rename_inputs(const Renames& names) {
  graph = burnish::rename_inputs(std::move(graph), names);
  follow(inputs, names);
}

void Piece::rename_outputs(const Renames& names) {
  graph = burnish::rename_outputs(std::move(graph), names);
  follow(outputs, names);
}

Batch Piece::translated(Batch call) const {
  if (added_inputs) std::ranges::move(added_inputs(call), std::back_inserter(call));
  for (NamedTensor& input : call) {
    if (inputs.contains(input.name)) input.name = inputs.at(input.name);
  }
  return call;
}

void Draft::add_side_file(const std::filesystem::path& name, std::string contents) {
  std::erase_if(side_files, [&](const SideFile& file) { return file.name == name; });
  side_files.push_back({.name = name, .contents = std::move(contents)});
}

void Draft::note_input_names() {
  Renames names;
  for (const auto& [first, present] : attributes[attribute::kInputNames].members()) names[first] = present.string();
  Renames changes;
  for (const Piece& piece : pieces) changes.insert(piece.inputs.begin(), piece.inputs.end());
  follow(names, changes);
  if (!names.empty()) attributes.set(attribute::kInputNames, Field::object_of(names));
}

Subject subject_of(const Draft& draft, const Piece& piece) {
  Subject subject{.model = {{{piece.name, piece.graph}}, draft.metadata}, .folder = draft.folder};
  if (piece.graph.origin) subject.rewrite.emplace();
  Progress unheard(true);
  subject.options.skip_padding =
      std::ranges::any_of(piece.graph.body.nodes, [](const Node& node) { return node.is("ZeroPadding"); });
  apply_options(subject, unheard);
  look_for_patterns(subject);
  return subject;
}

}  // namespace burnish::flows
