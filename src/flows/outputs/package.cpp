#include "flows/outputs/package.h"

#include <algorithm>

#include "base/interrupt.h"
#include "formats/zip.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

void add_json(ZipWriter& zip, const fs::path& name, const Field& document) {
  const std::string json = document.pretty() + '\n';
  zip.add(name, std::array{std::as_bytes(std::span(json))});
}

// Returns its model_config, with paths inside the package.
Field add_candidate(ZipWriter& zip, const fs::path& folder, const Records& records, const Exploration& found,
                    const Attempt& attempt) {
  const Stage& stage = attempt.result.stage();
  for (const fs::path& file : stage.files) {
    check_interrupt();
    const MappedFile mapped(file);
    zip.add(folder / file.lexically_relative(stage.folder), std::array{mapped.bytes()});
  }
  Stage packed = stage;
  move_paths(packed, [&](const fs::path& path) {
    return path == stage.folder ? folder : folder / path.lexically_relative(stage.folder);
  });
  packed.attributes.set(attribute::kModelAttributes, model_attributes_of(stage));
  const Field config = records.model_config(packed);
  add_json(zip, folder / "inference_config.json",
           stage.attributes[attribute::kInferenceSettings].otherwise(Field::object()));
  add_json(zip, folder / "configurations.json", records.configurations(found, attempt));
  add_json(zip, folder / "metrics.json",
           Field::object({{"input_model_metrics", records.metrics(attempt.result.baseline)},
                          {"candidate_model_metrics", records.metrics(attempt.result.measured)}}));
  add_json(zip, folder / "model_info.json", config);
  return config;
}

}  // namespace

void write_package(const Workflow& workflow, const Records& records, std::span<const Exploration> explorations,
                   const fs::path& file) {
  const std::vector<Objective> objectives = objectives_of(workflow.metrics);
  const int64_t most = workflow.search ? workflow.search->most_results : 0;
  ZipWriter zip(file);
  std::vector<std::pair<const Attempt*, Field>> packed;
  for (const Exploration& found : explorations) {
    int64_t rank = 0;
    for (const size_t index : found.ranking) {
      const Attempt& attempt = found.attempts[index];
      if ((workflow.search && !attempt.is_on_front) || (most > 0 && rank == most)) continue;
      const fs::path folder =
          fs::path("CandidateModels") / found.accelerator.label() / text("BestCandidateModel_{}", ++rank);
      packed.emplace_back(&attempt, add_candidate(zip, folder, records, found, attempt));
    }
  }
  // One that was not timed cannot be said to beat one that was.
  std::ranges::stable_sort(packed, std::greater(), [&](const auto& each) {
    return std::pair(each.first->result.measured.size(), merits_of(objectives, each.first->result.measured));
  });
  Field ranks = Field::list();
  for (int rank = 0; const auto& [attempt, config] : packed) {
    ranks.push(Field::object(
        {{"rank", ++rank}, {"model_config", config}, {"metrics", records.metrics(attempt->result.measured)}}));
  }
  add_json(zip, "models_rank.json", ranks);
  zip.commit();
}

}  // namespace burnish::flows
