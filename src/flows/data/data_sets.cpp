#include "flows/data/data_sets.h"

#include <algorithm>

#include "base/folder.h"
#include "flows/adapters.h"
#include "flows/data/arrays.h"
#include "flows/data/tables.h"
#include "flows/data/texts.h"
#include "flows/steps/kind.h"
#include "models/checkpoint_files.h"
#include "workflow/host/hub.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;
using Kind = DataConfig::Kind;

// Enough to spread calibration over, without reading a set that has no end.
constexpr int64_t kMostSampledRows = 4096;
constexpr int64_t kMostScriptedRows = 512;

fs::path tokenizer_folder(Host& host, const DataConfig& config, const Stage& model) {
  for (const fs::path& folder : {model.adapter, model.folder}) {
    if (!folder.empty() && has_tokenizer(folder)) return folder;
  }
  const std::string named = config.pre_process["model_name"].string("");
  if (named.empty())
    fail("its text needs a tokenizer, and the model has none; name one with model_name in pre_process_data_config");
  return fs::is_directory(named) ? fs::path(named) : download_named(host, named, "", Host::Files::kSettings);
}

void run_script(Host& host, const DataConfig& config, Need need, const Stage& model, const fs::path& folder) {
  const Field most_rows = need == Need::kOneBatch  ? Field(1)
                          : need == Need::kSamples ? Field(kMostScriptedRows)
                                                   : Field();
  const Field request =
      Field::object({{"hook", field_of(config.hook)},
                     {"data_dir", config.data_dir},
                     {"batch_size", config.batch_size},
                     {"most_rows", most_rows},
                     {"load", config.load},
                     {"pre_process", config.pre_process},
                     {"loader", config.loader},
                     {"model_name", model.format == Format::kCheckpoint ? model.source : model.folder},
                     {"task", model.metadata.contains("task") ? model.metadata.at("task") : ""},
                     {"folder", folder}});
  fs::create_directories(folder);
  call_adapter(host, config.kind == Kind::kFunction ? "run_loader_function" : "run_data_components", request);
}

CacheEntry cached_examples(Host& host, Cache& cache, const DataConfig& config, Need need, const Stage& model,
                           Progress& progress) {
  CacheKey key = cache.key("data", static_cast<int>(config.kind), config.load.dump(), config.pre_process.dump(),
                           config.batch_size);
  const auto get = [&](FunctionRef<void(const fs::path&)> make) {
    return cache.get(key.digest(), {"data", config.name}, [&](const fs::path& folder) {
      progress.step(text("reading {}", config.name));
      make(folder);
    });
  };
  if (config.kind == Kind::kDummy) return get([&](const fs::path& folder) { write_dummy_example(config, folder); });
  if (config.kind == Kind::kRaw) {
    key.add(cache.content_of(files_under(config.load["data_dir"].string())));
    return get([&](const fs::path& folder) { write_raw_examples(config, folder); });
  }
  const fs::path tokenizer = tokenizer_folder(host, config, model);
  std::vector<fs::path> settings = checkpoint_files(tokenizer);
  std::erase_if(settings,
                [](const fs::path& file) { return file.extension() == ".safetensors" || file.extension() == ".bin"; });
  const std::string task =
      config.pre_process["task"].string(model.metadata.contains("task") ? model.metadata.at("task") : "");
  const std::optional<int64_t> most_rows = need == Need::kEverything ? std::nullopt : std::optional(kMostSampledRows);
  key.add(cache.content_of(local_files_of(config.load)), cache.content_of(settings), task, most_rows.value_or(0));
  return get([&](const fs::path& folder) {
    const bool generates =
        task.starts_with("text-generation") || config.pre_process["type"].string("").starts_with("text_generation");
    const std::optional<int64_t> limit = !generates && config.pre_process["max_samples"].present()
                                             ? config.pre_process["max_samples"].integer()
                                             : most_rows;
    const std::vector<Field> rows = read_table(host, config.load, limit);
    (generates ? write_passages : write_labelled_texts)(host, config, rows, tokenizer, folder);
  });
}

}  // namespace

std::vector<Need> needs_of(const Workflow& workflow, bool anything_is_timed) {
  std::vector<Need> needs(workflow.data.size(), Need::kNothing);
  const Need of_timing = anything_is_timed ? Need::kOneBatch : Need::kNothing;
  const auto note = [&](const DataIndex& index, Need need) {
    if (index) needs[*index] = std::max(needs[*index], need);
  };
  for (const Metric& metric : workflow.metrics) note(metric.data, metric.is_timed() ? of_timing : Need::kEverything);
  for (const Flow& flow : workflow.flows) {
    for (const std::vector<Step>& place : flow.places) {
      for (const Step& step : place) note(step.data, step_kind(step.type).is_timed ? of_timing : Need::kSamples);
    }
  }
  return needs;
}

bool is_replaced(const DataConfig& config, Need need) {
  return need == Need::kOneBatch && !config.hook.script.empty() && !is_file(config.hook.script);
}

DataSet load_data(Host& host, Cache& cache, const DataConfig& config, Need need, const Stage& model,
                  const fs::path& scratch, Progress& progress) {
  DataSet data{.name = config.name, .is_dummy = config.kind == Kind::kDummy, .post_process = config.post_process};
  if (need == Need::kNothing || config.kind == Kind::kMadeUp || is_replaced(config, need)) return data;
  with_context(config.name, [&] {
    if (config.kind == Kind::kFunction || config.kind == Kind::kComponents) {
      progress.step(text("reading {}", config.name));
      run_script(host, config, need, model, data.folder = scratch);
    } else {
      data.folder = cached_examples(host, cache, config, need, model, progress).folder;
    }
    std::vector<fs::path> files = files_under(data.folder);
    std::erase_if(files, [](const fs::path& file) { return file.extension() != ".npz"; });
    if (files.empty()) fail("it has no samples");
    data.fingerprint = cache.content_of(files);
  });
  return data;
}

}  // namespace burnish::flows
