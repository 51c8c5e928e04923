#pragma once

// Hugging Face checkpoint folders: the door to this layer.
#include <filesystem>
#include <string>
#include <vector>

#include "ir/model.h"

namespace burnish {

/// The checkpoint's fp32 graph, over lazy views of its files. `task` is one of Optimum's names; empty or "auto" finds
/// it from the checkpoint. The metadata holds "task", "architecture" and any "problem_type". Reads no weight's elements
/// but small ones, and tied ones that are stored twice.
/// `adapter` is the folder of a PEFT LoRA adapter to merge in.
Model build_model(const std::filesystem::path& folder, const std::string& task = "",
                  const std::filesystem::path& adapter = {});

/// Fails as `build_model` would on an unsupported architecture or config value. Needs no weights.
void check_architecture(const std::filesystem::path& folder);

/// The steps of a sentence-transformers folder that follow its transformer, for a pooling that leaves out the prompt:
/// (token_embeddings, attention_mask, prompt_length) to sentence_embedding. Needs none of the transformer's weights.
/// Any other encoder gets the mean that sentence-transformers would add, with no prompt_length.
Part build_pooling(const std::filesystem::path& folder);

/// A file that travels with a model.
struct SideFile {
  std::filesystem::path name;    // Relative to the model's folder.
  std::filesystem::path source;  // Empty when it was generated, and `contents` holds it.
  std::string contents;
};

/// The config, tokenizer, chat template and sentence-transformers files, with a tokenizer.json built from the
/// vocabulary files where the folder has none. A transformer's subfolder is dissolved into the folder itself.
std::vector<SideFile> side_files(const std::filesystem::path& folder);

}  // namespace burnish
