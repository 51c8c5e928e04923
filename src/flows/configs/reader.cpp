#include "flows/configs/reader.h"

#include <algorithm>

#include "flows/steps/kind.h"

namespace burnish::flows {
namespace {

using Era = OutputSettings::Era;

bool has_key(const Field& object, std::string_view key) { return object.is_object() && object[key].present(); }

// By spellings that later releases dropped.
Era era_of(const Field& config) {
  const Field engine = config["engine"];
  const Field model = config["input_model"];
  const auto in_engine = [&](std::string_view key) { return has_key(engine, key) || has_key(config, key); };
  const std::string type = model["type"].string("");
  if (in_engine("output_name") || in_engine("execution_providers") || config["data_configs"].is_object() ||
      has_key(model, "hf_config") || has_key(model["config"], "hf_config") || equal_in_any_case(type, "OptimumModel") ||
      (has_key(engine, "output_dir") && has_key(model, "config") && !equal_in_any_case(type, "HfModel"))) {
    return Era::kUpTo06;
  }
  const auto pins_itself = [](const auto& pass) { return has_key(pass.second, "disable_search"); };
  const bool is_07 = has_key(config, "pass_flows") || std::ranges::any_of(config["passes"].members(), pins_itself) ||
                     has_key(engine["search_strategy"].otherwise(config["search_strategy"]), "search_algorithm");
  return is_07 ? Era::k07 : Era::kLater;
}

std::string file_name_in(const Field& name, std::string_view otherwise) {
  std::string spelled = name.string(otherwise);
  if (spelled.contains('/') || spelled.contains('\n') || spelled.starts_with('.'))
    name.refuse("expected the name of a file, with no folder");
  return spelled;
}

void read_packages(const Field& configs, Reading& reading) {
  for (const Field& each : configs.items()) {
    Section section(each, "config");
    const Field type = section.take("type");
    const std::string name = file_name_in(section.take("name"), "OutputModels");
    if (type.one_of(words_of("Zipfile Dockerfile AzureMLModels AzureMLData AzureMLDeployment"), "Zipfile") !=
        "Zipfile") {
      reading.warnings().push_back(type.remark("{} is not honoured: the only package is Zipfile", type.string()));
      continue;
    }
    for (const char* key :
         {"export_in_mlflow_format", "include_runtime_packages", "include_sample_code", "generative"}) {
      section.excuse(key, "the package holds the models and their figures", reading.warnings());
    }
    section.warn_of_rest(reading.warnings());
    reading.workflow.output.packages.push_back(name + ".zip");
  }
}

void read_output(Section& top, const Overrides& overrides, Reading& reading) {
  OutputSettings& output = reading.workflow.output;
  const std::string named = top.take("output_dir").string(".");
  output.folder = !overrides.output.empty() ? overrides.output : std::filesystem::path(named.empty() ? "." : named);
  if (output.folder.extension() == ".onnx") {
    output.model_name = output.folder.filename();
    output.folder = output.folder.has_parent_path() ? output.folder.parent_path() : ".";
  }
  output.prefix = file_name_in(top.take("output_name"), "");
  output.has_artifacts = !top.take("no_artifacts").flag(false);
  read_packages(top.take("packaging_config"), reading);
}

void read_cache(Section& top, Reading& reading) {
  Workflow& workflow = reading.workflow;
  Section inner(top.take("cache_config"));
  for (Section* section : {&top, &inner}) {
    for (const Field& folder : section->take("cache_dir").items()) {
      if (folder.string().contains("://")) {
        reading.warnings().push_back(folder.remark("it is not honoured: the cache is a folder"));
      } else if (workflow.cache_folder.empty()) {
        workflow.cache_folder = folder.string();
      }
    }
    workflow.fresh = section->take("clean_cache").flag(false) || workflow.fresh;
    workflow.fresh_measurements = section->take("clean_evaluation_cache").flag(false) || workflow.fresh_measurements;
    section->excuse("enable_shared_cache", "runs share a cache by naming one folder", reading.warnings());
  }
  inner.pass_over("account_name container_name update_shared_cache");
  inner.refuse_rest();
}

// With no passes, Olive chose some itself, which is what `optimize` does.
Field passes_for_auto_optimizer(const Field& settings) {
  const std::vector<Field> precisions = settings["precisions"].items();
  Field pass = Field::object({{"type", kOptimization}});
  if (precisions.size() == 1) pass.set("precision", precisions.front());
  return Field::object({{"auto_optimizer", pass}}).at("passes");
}

void check_optimization(Workflow& workflow) {
  const auto is_it = [](const Step& step) { return step.type == kOptimization; };
  for (const Flow& flow : workflow.flows) {
    if (std::ranges::none_of(flow.places, [&](const auto& place) { return std::ranges::any_of(place, is_it); }))
      continue;
    if (workflow.flows.size() > 1 || flow.places.size() > 1 || flow.places[0].size() > 1 ||
        workflow.accelerators.size() > 1 || workflow.model.kind != InputModel::Kind::kModel) {
      workflow.obstacles.push_back(
          text("{} must be the only pass, for one accelerator and a checkpoint or an ONNX file", kOptimization));
    } else if (!workflow.metrics.empty() || !workflow.output.packages.empty()) {
      workflow.warnings.push_back(text(
          "the evaluator, search and packaging are not honoured: {} measures and chooses by itself", kOptimization));
    }
    return;
  }
}

}  // namespace

Workflow read_workflow(const Field& config, const Overrides& overrides) {
  if (!config.is_object()) fail("a config is an object, with input_model and passes");
  Reading reading;
  Workflow& workflow = reading.workflow;
  Section top(config, "engine");
  // All are taken before any is read, so that a misspelled key is named, and not what follows from its absence.
  const Field model = top.require("input_model").at("input_model");
  std::map<std::string, Field> parts;
  for (const std::string& key : words_of("systems host target execution_providers data_configs evaluators evaluator "
                                         "search_strategy passes pass_flows builds auto_optimizer_config data_root")) {
    parts[key] = top.take(key);
  }
  workflow.evaluates_input = top.take("evaluate_input_model").flag(true);
  read_output(top, overrides, reading);
  read_cache(top, reading);
  top.pass_over("$schema workflow_id verbose log_severity_level ort_log_severity_level ort_py_log_severity_level");
  top.excuse("log_to_file", "progress goes to stderr", reading.warnings());
  top.excuse("plot_pareto_frontier", "report.html marks the front", reading.warnings());
  top.excuse("max_concurrent_builds", "builds run one after another, or on a cluster with --ray", reading.warnings());
  for (const char* key : {"azureml_client", "workflow_host"})
    top.excuse(key, "the workflow runs here", reading.warnings());
  top.refuse_rest();

  workflow.output.era = era_of(config);
  reading.data_root = overrides.data_root.empty() ? parts["data_root"].string("") : overrides.data_root;
  note_data_configs(parts["data_configs"], reading);
  read_input_model(model, overrides.model, reading);
  read_systems(parts["systems"], parts["host"], parts["target"], parts["execution_providers"], reading);
  read_evaluator(parts["evaluators"], parts["evaluator"], reading);
  read_search(parts["search_strategy"], reading);
  const Field automatic = parts["auto_optimizer_config"];
  const bool chooses =
      parts["passes"].members().empty() && automatic.present() && !automatic["disable_auto_optimizer"].flag(false);
  read_passes(chooses ? passes_for_auto_optimizer(automatic) : parts["passes"], parts["pass_flows"], parts["builds"],
              reading);
  suit_model_to_passes(workflow);
  check_optimization(workflow);
  return std::move(workflow);
}

}  // namespace burnish::flows
