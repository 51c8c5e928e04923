#include "flows/outputs/records.h"

#include <algorithm>

#include "base/mapped_file.h"
#include "measure/text_file.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;
using Era = OutputSettings::Era;

constexpr size_t kIdDigits = 8;

std::string grid_of(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows)
    std::ranges::transform(widths, row, widths.begin(),
                           [](size_t width, const std::string& cell) { return std::max(width, cell.size()); });
  const auto rule = [&](char mark) {
    std::string line = "+";
    for (const size_t width : widths) line += std::string(width + 2, mark) + '+';
    return line + '\n';
  };
  std::string grid = rule('-');
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      grid += text("| {}{} ", row[column], std::string(widths[column] - row[column].size(), ' '));
    grid += "|\n" + rule(&row == rows.data() ? '=' : '-');
  }
  return grid;
}

}  // namespace

Field model_attributes_of(const Stage& stage) {
  if (const Field noted = stage.attributes[attribute::kModelAttributes]; noted.present()) return noted;
  const fs::path config = stage.folder / "config.json";
  Field attributes = Field::object();
  try {
    if (std::ranges::count(stage.side_files(), config) > 0)
      attributes = Field::object_of(Field::parse(read_file(config)).members());
  } catch (const Error&) {
    attributes.set("config_error", "config.json is not plain JSON");
  }
  if (stage.metadata.contains("task")) attributes.set("hf_task", stage.metadata.at("task"));
  return attributes;
}

Field Records::model_config(const Stage& stage) const {
  if (stage.components.empty()) return workflow_.model.description;
  const bool is_old = workflow_.output.era == Era::kUpTo06;
  const Field attributes = model_attributes_of(stage).with("additional_files", Field::list_of(stage.side_files()));
  const auto described = [](std::string_view type, const Field& config) {
    return Field::object({{"type", type}, {"config", config}});
  };
  const auto of_file = [&](const fs::path& file) {
    Field config = Field::object({{"model_path", file},
                                  {"onnx_file_name", Field()},
                                  {"inference_settings", stage.attributes[attribute::kInferenceSettings]},
                                  {"use_ort_extensions", false}});
    if (!is_old) config.set("external_initializers_file_name", Field()).set("constant_inputs_file_name", Field());
    return described("ONNXModel", config.with("model_attributes", attributes));
  };
  if (stage.format != Format::kOnnx) {
    const bool is_openvino = stage.format == Format::kOpenVino;
    return described(is_openvino ? "OpenVINOModel" : "BurnishModel",
                     Field::object({{"model_path", is_openvino ? stage.folder : stage.model_path()},
                                    {"model_attributes", attributes}}));
  }
  if (stage.components.size() == 1) return of_file(stage.components.front().file);
  Field components = Field::list();
  Field names = Field::list();
  for (const Component& each : stage.components) {
    components.push(of_file(each.file));
    names.push(each.name);
  }
  Field config = Field::object(
      {{"model_components", components}, {"model_component_names", names}, {"model_attributes", attributes}});
  return described(is_old ? "CompositeOnnxModel" : "CompositeModel",
                   is_old ? config : config.with("model_path", stage.folder));
}

Field Records::metrics(const Measurements& measured) const {
  Field values = Field::object();
  for (const Metric& metric : workflow_.metrics) {
    for (const Figure& figure : metric.figures) {
      const std::string key = metric.key_of(figure);
      if (measured.contains(key))
        values.set(key, Field::object({{"value", measured.at(key)},
                                       {"priority", figure.priority},
                                       {"higher_is_better", figure.higher_is_better}}));
    }
  }
  return values;
}

// The input model's, and then each step's. Steps that gave the same files after other options are told apart by those
// before them.
std::vector<std::string> Records::ids_of(const Exploration& found, const Attempt& attempt) const {
  std::vector<std::string> ids = {input_.contents.substr(0, kIdDigits)};
  std::string parent = ids.front();
  for (const StepResult& step : attempt.result.steps) {
    const std::string own = CacheKey(parent, step.digest).digest().substr(0, kIdDigits);
    const bool is_old = workflow_.output.era == Era::kUpTo06;
    ids.push_back(
        is_old ? text("{}_{}-{}-{}-{}", ids.size() - 1, step.step.spelled_type, parent, own, found.accelerator.label())
               : own);
    parent = own;
  }
  return ids;
}

Field Records::node(const Attempt& attempt, const std::vector<std::string>& ids, size_t index,
                    bool in_lower_case) const {
  const TrialResult& result = attempt.result;
  const StepResult* step = index == 0 ? nullptr : &result.steps[index - 1];
  const bool is_last = index == result.steps.size() && step != nullptr;
  const Measurements measured = step == nullptr ? result.baseline : is_last ? result.measured : Measurements();
  Field directions = Field::object();
  for (const Objective& each : objectives_of(workflow_.metrics))
    directions.set(each.key, each.figure.higher_is_better ? 1 : -1);
  const bool meets_goals = step == nullptr ? misses_of(objectives_of(workflow_.metrics), measured, measured).empty()
                                           : is_last && attempt.meets_goals();
  const Field figures =
      Field::object({{"value", metrics(measured)}, {"cmp_direction", directions}, {"if_goals_met", meets_goals}});

  Field fields = Field::object({{"parent_model_id", step != nullptr ? Field(ids[index - 1]) : Field()},
                                {"model_id", ids[index]},
                                {"model_config", workflow_.model.description},
                                {"from_pass", Field()},
                                {"pass_run_config", Field()},
                                {"is_pareto_frontier", is_last && attempt.is_on_front && workflow_.search},
                                {"metrics", measured.empty() ? Field() : figures},
                                {"start_time", 0},
                                {"end_time", 0}});
  if (step != nullptr) {
    fields.set("model_config", step->stage ? model_config(*step->stage) : Field::object({{"is_pruned", true}}));
    fields.set("from_pass", in_lower_case ? lower_case(step->step.spelled_type) : step->step.spelled_type)
        .set("pass_run_config", step->step.options);
    fields.set("start_time", step->started).set("end_time", step->started + step->seconds);
  }
  if (is_last && !result.error.empty()) fields.set("error", result.error);
  return in_lower_case ? fields.with("model_config_data", fields["model_config"]) : fields;
}

Field Records::footprints(const Exploration& found, bool in_lower_case) const {
  Field nodes = Field::object();
  for (const Attempt& attempt : found.attempts) {
    const std::vector<std::string> ids = ids_of(found, attempt);
    for (size_t index = 0; index < ids.size(); ++index) {
      const Field own = node(attempt, ids, index, in_lower_case);
      if (!nodes[ids[index]].present() || own["metrics"].present()) nodes.set(ids[index], own);
    }
  }
  return nodes;
}

Field Records::footprints_of(const Exploration& found, std::span<const size_t> attempts, bool in_lower_case) const {
  Field nodes = Field::object();
  for (const size_t index : attempts) {
    Attempt attempt = found.attempts[index];
    if (attempt.delivered) attempt.result.steps.back().stage = attempt.delivered;
    const std::vector<std::string> ids = ids_of(found, attempt);
    nodes.set(ids.back(), node(attempt, ids, ids.size() - 1, in_lower_case));
  }
  return nodes;
}

std::string Records::run_history(const Exploration& found) const {
  std::vector<std::vector<std::string>> rows = {words_of("model_id parent_model_id from_pass duration_sec metrics")};
  for (const auto& [id, fields] : footprints(found, workflow_.output.era == Era::kLater).members()) {
    Field values = Field::object();
    for (const auto& [key, figure] : fields["metrics"]["value"].members()) values.set(key, figure["value"]);
    const double seconds = fields["end_time"].number() - fields["start_time"].number();
    rows.push_back({id, fields["parent_model_id"].string(""), fields["from_pass"].string(""),
                    fields["from_pass"].present() ? text("{:.3f}", seconds) : "",
                    fields["error"].present()  ? fields["error"].dump()
                    : values.members().empty() ? ""
                                               : values.dump()});
  }
  return grid_of(rows);
}

Field Records::configurations(const Exploration& found, const Attempt& attempt) const {
  const std::vector<std::string> ids = ids_of(found, attempt);
  Field all = Field::object();
  for (size_t index = 1; index < ids.size(); ++index) all.set(ids[index], attempt.result.steps[index - 1].step.options);
  return all;
}

}  // namespace burnish::flows
