#include "flows/outputs/delivery.h"

#include <algorithm>

#include "base/atomic_file.h"
#include "base/disk_space.h"
#include "flows/outputs/package.h"
#include "workflow/sources/onnx_input.h"
#include "workflow/sources/source.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;
using Era = OutputSettings::Era;

// The names of passes are the user's text.
std::string as_folder_name(std::string name) {
  constexpr size_t kLongest = 200;
  std::ranges::replace_if(name, [](char letter) { return letter == '/' || (letter >= 0 && letter < ' '); }, '_');
  if (name.size() > kLongest) name = CacheKey(name).digest();
  return name.empty() || name.starts_with('.') ? "model" + name : name;
}

}  // namespace

Delivery::Delivery(const Workflow& workflow, const Stage& input, Progress& progress)
    : workflow_(workflow),
      settings_(workflow.output),
      progress_(progress),
      records_(workflow, input),
      output_(settings_.folder, progress) {
  for (const fs::path& file : input.files) {
    const fs::path name = fs::weakly_canonical(file).lexically_relative(fs::weakly_canonical(settings_.folder));
    if (!name.empty() && *name.begin() != ".." && !output_.would_stay(name))
      fail("the output '{}' would replace the input '{}'; choose another place", settings_.folder, file);
  }
  std::vector<fs::path> names = {kPageFile};
  names.insert(names.end(), settings_.packages.begin(), settings_.packages.end());
  for (const Accelerator& accelerator : workflow.accelerators) {
    if (settings_.has_artifacts)
      names.push_back(name_of(accelerator, settings_.era == Era::kLater ? "footprint.json" : "footprints.json"));
    for (const Flow& flow : workflow.flows) {
      const fs::path folder = folder_of(accelerator, flow);
      const std::string own = prefix_of(accelerator) + "_model";
      names.push_back(folder / (settings_.era == Era::kUpTo06 ? own + ".json" : "model_config.json"));
      names.push_back(folder / (!settings_.model_name.empty()   ? settings_.model_name.string()
                                : settings_.era == Era::kUpTo06 ? own + ".onnx"
                                                                : std::string(kOnnxName)));
    }
  }
  output_.claim(names);
}

std::string Delivery::prefix_of(const Accelerator& accelerator) const {
  return text("{}{}{}", settings_.prefix, settings_.prefix.empty() ? "" : "_", accelerator.label());
}

fs::path Delivery::name_of(const Accelerator& accelerator, std::string_view file) const {
  if (settings_.era == Era::kUpTo06) return text("{}_{}", prefix_of(accelerator), file);
  return fs::path(workflow_.accelerators.size() > 1 ? accelerator.label() : "") / file;
}

fs::path Delivery::folder_of(const Accelerator& accelerator, const Flow& flow) const {
  if (settings_.era == Era::kUpTo06) return settings_.model_name.empty() ? as_folder_name(flow.name) : "";
  fs::path folder = name_of(accelerator, settings_.era == Era::k07 ? "output_model" : "");
  return workflow_.flows.size() > 1 && !workflow_.search ? folder / as_folder_name(flow.name) : folder;
}

void Delivery::stage_json(const fs::path& name, const Field& document) {
  write_file(output_.stage(name), document.pretty() + '\n');
}

void Delivery::stage_model(const Accelerator& accelerator, Attempt& attempt) {
  const Stage& stage = attempt.result.stage();
  const bool is_old = settings_.era == Era::kUpTo06;
  const std::string own = prefix_of(accelerator) + "_model";
  const fs::path folder = folder_of(accelerator, workflow_.flows[attempt.flow]);
  const bool is_lone_file = is_old && stage.format == Format::kOnnx && stage.model_files().size() == 1;
  const fs::path place = is_old && !is_lone_file ? folder / own : folder;
  const auto name_for = [&](const fs::path& file) {
    const bool is_the_model =
        file == stage.model_path() && stage.format == Format::kOnnx && stage.components.size() == 1;
    if (is_the_model && !settings_.model_name.empty()) return place / settings_.model_name;
    return place / (is_lone_file ? fs::path(own + ".onnx") : file.lexically_relative(stage.folder));
  };

  check_disk_space(settings_.folder, stage.model_bytes());
  for (const fs::path& file : stage.model_files()) copy_contents(file, output_.stage(name_for(file)));
  for (const fs::path& file : is_lone_file ? std::vector<fs::path>() : stage.side_files()) {
    if (output_.would_stay(name_for(file))) {
      progress_.warn(text("the model's own {} is not written, as '{}' is not Burnish's", file.filename(),
                          settings_.folder / name_for(file)));
    } else {
      copy_contents(file, output_.stage(name_for(file)));
    }
  }
  Stage delivered = stage;
  if (is_lone_file) delivered.files = stage.model_files();
  const fs::path root = fs::absolute(settings_.folder);
  move_paths(delivered, [&](const fs::path& path) {
    return (root / (path == stage.folder ? place : name_for(path))).lexically_normal();
  });
  if (!delivered.folder.has_filename()) delivered.folder = delivered.folder.parent_path();
  if (is_lone_file) delivered.attributes.erase(attribute::kSideFiles);
  // The attributes are read from the config, which is not in the output yet.
  delivered.attributes.set(attribute::kModelAttributes, model_attributes_of(stage));
  stage_json(folder / (is_old ? own + ".json" : "model_config.json"), records_.model_config(delivered));
  if (settings_.has_artifacts && !attempt.result.measured.empty()) {
    stage_json(folder / (is_old ? prefix_of(accelerator) + "_metrics.json" : "metrics.json"),
               records_.metrics(attempt.result.measured));
  }
  attempt.delivered = std::move(delivered);
}

void Delivery::stage_records(const Exploration& found, std::span<const size_t> results) {
  const Accelerator& accelerator = found.accelerator;
  std::vector<size_t> front = found.ranking;
  std::erase_if(front, [&](size_t index) { return !found.attempts[index].is_on_front; });
  // A config does not tell 0.8 and 0.9 from the releases that made these names singular, so it gets both.
  for (const bool is_newest : {false, true}) {
    if (is_newest && settings_.era != Era::kLater) continue;
    const std::string ending = is_newest ? "footprint.json" : "footprints.json";
    stage_json(name_of(accelerator, ending), records_.footprints(found, is_newest));
    if (workflow_.search) {
      stage_json(name_of(accelerator, "pareto_frontier_" + ending), records_.footprints_of(found, front, is_newest));
    } else if (settings_.era != Era::kUpTo06) {
      stage_json(name_of(accelerator, "output_" + ending), records_.footprints_of(found, results, is_newest));
    }
  }
  if (!found.baseline().empty())
    stage_json(name_of(accelerator, "input_model_metrics.json"), records_.metrics(found.baseline()));
  const fs::path history = settings_.era == Era::kUpTo06 ? fs::path(text("run_history_{}.txt", accelerator.label()))
                                                         : name_of(accelerator, "run_history.txt");
  write_file(output_.stage(history), records_.run_history(found));
}

void Delivery::stage(std::span<Exploration> explorations) {
  for (Exploration& found : explorations) {
    // With no search, each flow's model is a result.
    const auto results =
        std::span(found.ranking)
            .first(workflow_.search ? std::min<size_t>(found.ranking.size(), 1) : found.ranking.size());
    for (const size_t index : results) stage_model(found.accelerator, found.attempts[index]);
    if (settings_.has_artifacts || results.size() < (workflow_.search ? 1 : workflow_.flows.size()))
      stage_records(found, results);
  }
  const auto has_model = [](const Exploration& each) { return !each.ranking.empty(); };
  for (const std::string& name :
       std::ranges::any_of(explorations, has_model) ? settings_.packages : std::vector<std::string>()) {
    write_package(workflow_, records_, explorations, output_.stage(name));
  }

  // Configs with an output_name or a model's own name share a folder, as Stable Diffusion's four do.
  const bool keeps_all = !std::ranges::all_of(explorations, has_model) || !settings_.model_name.empty();
  output_.keep_earlier([this, keeps_all](const fs::path& name) {
    const auto is_ours = [&](const Accelerator& each) {
      return ("/" + name.native()).contains(text("/{}_", prefix_of(each)));
    };
    return keeps_all || (settings_.era == Era::kUpTo06 && std::ranges::none_of(workflow_.accelerators, is_ours));
  });
}

std::vector<fs::path> Delivery::files() const {
  std::vector<fs::path> names = output_.staged();
  names.emplace_back(kPageFile);
  return names;
}

void Delivery::publish(const std::string& page) {
  write_file(output_.stage(kPageFile), page);
  output_.publish();
}

}  // namespace burnish::flows
