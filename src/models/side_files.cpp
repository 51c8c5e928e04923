#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/folder.h"
#include "models/checkpoint.h"
#include "models/diffusion/pipeline_files.h"
#include "models/layout.h"
#include "models/text_settings.h"
#include "models/weights.h"

namespace burnish {
namespace {

using namespace models;

constexpr const char* kTransformerFiles[] = {
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "sentencepiece.bpe.model",
    "spiece.model",
    "spm.model",
    "tokenizer.model",
    "source.spm",
    "target.spm",
    "target_vocab.json",
    "normalizer.json",
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "chat_template.jinja",
    "chat_template.json",
};

std::vector<std::filesystem::path> additional_chat_templates(const std::filesystem::path& folder) {
  const std::filesystem::path subfolder = "additional_chat_templates";
  std::vector<std::filesystem::path> names;
  std::error_code absent;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder / subfolder, absent)) {
    if (file.extension() == ".jinja") names.push_back(subfolder / file.filename());
  }
  std::ranges::sort(names);
  return names;
}

// The transformer's files go to the top of the folder, beside the model, which is where every loader looks.
std::string flat_listing(const Layout& layout) {
  Json modules = read_json(layout.root / "modules.json");
  modules[0]["path"] = "";
  return format_json(modules);
}

}  // namespace

std::vector<SideFile> side_files(const std::filesystem::path& folder) {
  if (has_part_folders(folder)) return pipeline_side_files(folder);
  const Layout layout(folder);
  std::vector<SideFile> files;
  const auto copy = [&](const std::filesystem::path& base, const std::filesystem::path& name) {
    const bool listed = std::ranges::count(files, name, &SideFile::name) > 0;
    if (!listed && is_file(base / name)) files.push_back({name, base / name});
  };

  for (const char* name : kTransformerFiles) copy(layout.transformer, name);
  for (const auto& name : additional_chat_templates(layout.transformer)) copy(layout.transformer, name);
  for (const char* name : kTransformerSettingsFiles) copy(layout.transformer, name);
  if (!is_file(layout.transformer / "tokenizer.json") && has_tokenizer(folder)) {
    files.push_back({.name = "tokenizer.json", .contents = tokenizer_json(folder)});
  }

  if (layout.transformer != layout.root) files.push_back({.name = "modules.json", .contents = flat_listing(layout)});
  copy(layout.root, "modules.json");
  copy(layout.root, "config_sentence_transformers.json");
  for (const Step& step : layout.steps) {
    if (step.subfolder.empty()) continue;
    copy(layout.root, step.subfolder / "config.json");
    const std::filesystem::path weights = find_weights(layout.root / step.subfolder, kTransformersStem);
    if (!weights.empty()) copy(layout.root, step.subfolder / weights.filename());
  }
  return files;
}

}  // namespace burnish
