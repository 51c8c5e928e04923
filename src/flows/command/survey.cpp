#include "flows/command/survey.h"

#include <algorithm>

#include "base/folder.h"
#include "flows/adapters.h"
#include "flows/data/data_sets.h"
#include "flows/data/tables.h"
#include "flows/steps/kind.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

class Surveyor {
 public:
  Surveyor(Host& host, Workflow& workflow) : host_(host), workflow_(workflow) {}

  std::vector<std::string> run(bool anything_is_timed, bool uses_ray) {
    look_at_model();
    const std::vector<Need> needs = needs_of(workflow_, anything_is_timed);
    for (size_t index = 0; index < needs.size(); ++index) look_at_data(workflow_.data[index], needs[index]);
    for (Metric& metric : workflow_.metrics) {
      for (Hook* hook : {&metric.of_model, &metric.of_predictions})
        need_script(*hook, text("the metric '{}'", metric.name));
      if (!metric.data_dir.empty()) metric.data_dir = fs::absolute(metric.data_dir).lexically_normal();
    }
    for (const Flow& flow : workflow_.flows) {
      for (const std::vector<Step>& place : flow.places) {
        for (const Step& step : place)
          need_package(step_kind(step.type).package, step_kind(step.type).extra, step.type);
      }
    }
    if (uses_ray) need_package("ray", "ray", "--ray");
    if (uses_ray && !workflow_.system.python_folder.empty())
      block("a PythonEnvironment is on this machine, so it does not go with --ray");
    if (workflow_.search && workflow_.search->sampler == Search::Sampler::kTpe && lacks("optuna", "optuna")) {
      workflow_.warnings.emplace_back(
          "tpe needs Burnish's extra `optuna`, so the points are drawn at random, as tpe's own first ten are");
      workflow_.search->sampler = Search::Sampler::kRandom;
    }
    return std::move(extras_);
  }

 private:
  void block(std::string obstacle) {
    if (std::ranges::count(workflow_.obstacles, obstacle) == 0) workflow_.obstacles.push_back(std::move(obstacle));
  }

  bool lacks(std::string_view package, std::string_view extra) {
    if (package.empty() || is_installed(host_, package)) return false;
    if (!extra.empty() && std::ranges::count(extras_, extra) == 0) extras_.emplace_back(extra);
    return true;
  }

  void need_package(std::string_view package, std::string_view extra, std::string_view user) {
    if (lacks(package, extra))
      block(text("{} needs the package {}{}", user, package,
                 extra.empty() ? "" : text(", which Burnish's extra `{}` brings", extra)));
  }

  // Its paths come to start at the root, so that they mean the same on a cluster's nodes.
  void need_script(Hook& hook, std::string_view user) {
    if (!hook.script.empty() && !is_file(hook.script)) {
      if (!is_file(hook.script_dir / hook.script))
        return block(
            text("{} needs the script '{}', which is not there; paths start at the working folder", user, hook.script));
      hook.script = hook.script_dir / hook.script;
    }
    for (fs::path* path : {&hook.script, &hook.script_dir}) {
      if (!path->empty()) *path = fs::absolute(*path).lexically_normal();
    }
  }

  void look_at_model() {
    InputModel& model = workflow_.model;
    if (model.kind != InputModel::Kind::kPyTorch) return;
    need_package("torch", "", "a model that only PyTorch loads");
    for (Hook* hook : {&model.loader, &model.dummy_inputs, &model.io_config_function})
      need_script(*hook, "the input model");
    if (model.loader.empty() && !is_file(model.path)) block(text("the input model '{}' is not there", model.path));
  }

  void look_at_data(DataConfig& data, Need need) {
    if (need == Need::kNothing) return;
    if (is_replaced(data, need) && !is_file(data.hook.script_dir / data.hook.script)) {
      return workflow_.warnings.push_back(
          text("the script '{}' is not there, so inputs of the usual sizes are timed in place of {}", data.hook.script,
               data.name));
    }
    need_script(data.hook, data.name);
    if (need == Need::kEverything) need_script(data.post_process, data.name);
    if (need != Need::kEverything) data.post_process = {};
    const bool uses_datasets = data.kind == DataConfig::Kind::kTable
                                   ? !is_read_natively(data.load)
                                   : data.load["type"].string("") == "huggingface_dataset";
    if (uses_datasets) need_package("datasets", "datasets", data.name);
  }

  Host& host_;
  Workflow& workflow_;
  std::vector<std::string> extras_;
};

}  // namespace

std::vector<std::string> survey(Host& host, Workflow& workflow, bool anything_is_timed, bool uses_ray) {
  return Surveyor(host, workflow).run(anything_is_timed, uses_ray);
}

std::map<std::string, std::string> variables_of(Host& host, const System& system) {
  std::map<std::string, std::string> variables = system.variables;
  if (system.python_folder.empty()) return variables;
  const Field request =
      Field::object({{"folder", system.python_folder}, {"variables", Field::object_of(system.variables)}});
  variables["BURNISH_ORT_LIBRARY"] = call_adapter(host, "onnxruntime_of_environment", request).string();
  return variables;
}

}  // namespace burnish::flows
