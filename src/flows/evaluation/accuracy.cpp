#include "flows/evaluation/accuracy.h"

#include <algorithm>

#include "base/temporary_folder.h"
#include "flows/adapters.h"
#include "flows/evaluation/scores.h"
#include "ir/caches.h"

namespace burnish::flows {
namespace {

// Of a model's outputs, what its user reads, with any logits first.
std::vector<std::string> read_outputs(const Signature& signature) {
  std::vector<std::string> names;
  for (const Port& port : signature.outputs) {
    if (!port.name.starts_with(kPresentPrefix)) names.push_back(port.name);
  }
  std::ranges::stable_partition(names, [](const std::string& name) { return name == "logits"; });
  return names;
}

// Its `inputs` are the model's outputs.
Example answer(const RunningModel& model, const Example& example, const std::vector<std::string>& names,
               const DataSet& data) {
  const Batch call = with_context(text("{} does not suit the model", data.name), [&] { return model.fitted(example); });
  const std::vector<Tensor> outputs = model.runner().run(call, names);
  Example answered{.label = example.label};
  for (size_t index = 0; index < names.size(); ++index) answered.inputs.push_back({names[index], outputs[index]});
  return answered;
}

Average average_for(const Figure& figure, const Metric& metric, const Tally& tally) {
  const std::string named =
      figure.settings["average"].otherwise(figure.settings["compute_params"]["average"]).string("");
  const std::string task = figure.settings["task"].string(tally.is_binary() ? "binary" : "multiclass");
  if (named == "macro" || named == "weighted")
    return task == "binary" && !metric.as_in_evaluate ? Average::kBinary
           : named == "macro"                         ? Average::kMacro
                                                      : Average::kWeighted;
  if (named == "micro" && metric.as_in_evaluate) return Average::kMicro;
  if (task == "multiclass" && metric.as_in_evaluate)
    fail("{} has more than two classes, so its metric_config needs an average", figure.name);
  return task == "multiclass" ? Average::kMicro : Average::kBinary;
}

double value_of(const Figure& figure, const Metric& metric, const Tally& tally) {
  const std::string& name = figure.name;
  if (name == "perplexity") return tally.perplexity();
  if (name == "auroc" || name == "roc_auc") return tally.area_under_roc();
  if (name.starts_with("accuracy"))
    return figure.settings["average"].string("") == "macro" ? tally.score("recall", Average::kMacro) : tally.accuracy();
  return tally.score(name.starts_with("f1") ? "f1" : name, average_for(figure, metric, tally));
}

}  // namespace

Figures figures_in(const Field& returned, const Metric& metric) {
  Figures figures;
  for (const Figure& figure : metric.figures) {
    const Field value = returned.is_object() ? returned[figure.name] : metric.figures.size() == 1 ? returned : Field();
    if (!value.present())
      fail("the function returned {}, which has no finite number for '{}'", returned.dump(), figure.name);
    figures[figure.name] = value.number();
  }
  return figures;
}

Figures score_predictions(Host& host, const RunningModel& model, const Metric& metric, const DataSet& data) {
  const auto is_perplexity = [](const Figure& figure) { return figure.name == "perplexity"; };
  Tally tally;
  const auto count = [&](const Example& answered) {
    if (!answered.label.present()) fail("{} has no labels", data.name);
    const Tensor& predictions = answered.inputs.front().tensor;
    if (std::ranges::any_of(metric.figures, is_perplexity)) tally.add_next_tokens(predictions, answered.label);
    if (!std::ranges::all_of(metric.figures, is_perplexity)) tally.add(predictions, answered.label);
  };
  std::vector<std::string> names = read_outputs(model.runner().signature());
  if (data.post_process.empty() && metric.of_predictions.empty()) {
    names.resize(1);
    for_each_example(data.folder, [&](const Example& example) { count(answer(model, example, names, data)); });
  } else {
    const TemporaryFolder scratch;
    ExampleWriter writer(scratch.path() / "outputs");
    for_each_example(data.folder, [&](const Example& example) { writer.add(answer(model, example, names, data)); });
    writer.finish();
    const Field request =
        Field::object({{"post_process", field_of(data.post_process)}, {"outputs", scratch.path() / "outputs"}});
    if (!metric.of_predictions.empty())
      return figures_in(
          call_adapter(host, "metric_of_predictions", request.with("hook", field_of(metric.of_predictions))), metric);
    call_adapter(host, "post_process", request.with("folder", scratch.path()));
    for_each_example(scratch.path(), count);
  }
  Figures figures;
  for (const Figure& figure : metric.figures) figures[figure.name] = value_of(figure, metric, tally);
  return figures;
}

}  // namespace burnish::flows
