#include "workflow/sources/onnx_input.h"

#include <algorithm>

#include "base/atomic_file.h"
#include "base/interrupt.h"
#include "base/mapped_file.h"
#include "models/generation_settings.h"
#include "models/layout.h"
#include "models/task.h"
#include "workflow/sources/source.h"

namespace burnish {

namespace fs = std::filesystem;

bool has_usable_settings(const fs::path& folder, Progress& progress) {
  try {
    metadata_from_settings(folder);
    if (has_tokenizer(folder)) text_settings(folder);
    return true;
  } catch (const Error& error) {
    progress.warn(text("the config and tokenizer in '{}' are left out: {}", folder, error.what()));
    return false;
  }
}

std::map<std::string, std::string> metadata_from_settings(const fs::path& folder) {
  const auto config = models::Config::read_if_present(models::Layout(folder).transformer / "config.json");
  const std::optional<models::Task> task = models::task_of_class(models::saved_class(config));
  std::map<std::string, std::string> metadata = {{"task", task ? to_string(*task) : ""},
                                                 {"architecture", config["model_type"].string("")},
                                                 {"problem_type", config["problem_type"].string("")},
                                                 {kVocabularyKey, vocabulary_fingerprint(folder)}};
  if (generates(metadata["task"])) metadata[kGenerationKey] = generation_settings(folder);
  std::erase_if(metadata, [](const auto& entry) { return entry.second.empty(); });
  return metadata;
}

std::vector<fs::path> names_for_copies(std::span<const fs::path> files, std::span<const fs::path> taken) {
  const fs::path folder = fs::absolute(files.front()).lexically_normal().parent_path();
  std::vector<fs::path> names = {kOnnxName};
  for (const fs::path& file : files.subspan(1)) {
    const fs::path name = fs::absolute(file).lexically_normal().lexically_relative(folder);
    const auto clashes = [&](const fs::path& other) { return *other.begin() == *name.begin(); };
    const bool hidden_or_outside = name.empty() || name.native().starts_with('.') || name.native().contains('\n');
    if (hidden_or_outside || clashes(kOnnxName) || std::ranges::any_of(taken, clashes)) return {};
    names.push_back(name);
  }
  return names;
}

void copy_contents(const fs::path& source, const fs::path& target) {
  constexpr int64_t kPiece = 8 << 20;
  const MappedFile from(source);
  AtomicFile to(target);
  for (int64_t done = 0; done < from.size(); done += kPiece) {
    check_interrupt();
    const auto piece = from.range(done, std::min(kPiece, from.size() - done));
    to.write(piece);
    from.release(piece);
  }
  to.commit();
}

}  // namespace burnish
