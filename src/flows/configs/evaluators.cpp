#include <algorithm>

#include "flows/configs/reader.h"

namespace burnish::flows {
namespace {

using Kind = Metric::Kind;

constexpr std::string_view kTimes = "avg max min p50 p75 p90 p95 p99 p999";
constexpr std::string_view kScores = "accuracy_score accuracy f1_score f1 precision recall auroc roc_auc perplexity";
constexpr std::string_view kOtherScores = "wer rtfx exact_match relaxed_accuracy word_sort_ratio";

// The place of a name among those of an enumeration's values.
template <class Enum>
Enum one_named(const Field& name, std::string_view words) {
  const std::vector<std::string> names = words_of(words);
  return static_cast<Enum>(std::ranges::find(names, name.one_of(names)) - names.begin());
}

Goal read_goal(const Field& goal) {
  Section section(goal);
  const Goal result{one_named<Goal::Kind>(
                        section.require("type"),
                        "threshold max-degradation min-improvement percent-max-degradation percent-min-improvement"),
                    section.require("value").number()};
  section.refuse_rest();
  return result;
}

// Empty for a score that Olive has and Burnish does not.
std::string figure_name(const Field& name, const Metric& metric) {
  if (metric.kind == Kind::kCustom) return name.string();
  if (metric.kind != Kind::kAccuracy) return name.one_of(words_of(metric.is_timed() ? kTimes : "bytes"));
  const std::vector<std::string> scores = words_of(kScores);
  const bool is_foreign = std::ranges::count(words_of(kOtherScores), name.string()) > 0 ||
                          (metric.as_in_evaluate && !are_alike(name.string(), nearest_name(name.string(), scores)));
  return is_foreign ? "" : name.one_of(scores);
}

void read_figure(const Field& sub_type, Metric& metric, Reading& reading) {
  Section section(sub_type.is_object() ? sub_type : Field::object({{"name", sub_type}}).at(sub_type.path()));
  const Field name = section.require("name");
  Figure figure{figure_name(name, metric), section.take("priority").integer(-1)};
  const Field direction = section.take("higher_is_better");
  if (metric.kind == Kind::kCustom && figure.priority > 0 && !direction.present())
    direction.refuse("it is missing, and a custom figure that is ranked needs it");
  figure.higher_is_better = direction.flag(metric.kind == Kind::kThroughput || metric.kind == Kind::kCustom ||
                                           (metric.kind == Kind::kAccuracy && figure.name != "perplexity"));
  if (const Field goal = section.take("goal"); goal.present()) figure.goal = read_goal(goal);
  figure.settings = section.take("metric_config");
  section.refuse_rest();

  Section settings(figure.settings);
  settings.take("warmup_num").integer_in(0, 1'000'000, 0);
  settings.take("repeat_test_num").integer_in(1, 1'000'000, 1);
  settings.take("task").one_of(words_of("binary multiclass multilabel"), "");
  settings.pass_over("num_classes num_labels average compute_params load_params result_key");
  settings.excuse("sleep_num", "the calls follow each other at once", reading.warnings());
  settings.warn_of_rest(reading.warnings());
  if (figure.name.empty()) {
    const std::string finding = name.remark("Burnish does not compute {}; a custom metric can", name.string());
    return (figure.priority > 0 ? reading.workflow.obstacles : reading.warnings()).push_back(finding);
  }
  metric.figures.push_back(std::move(figure));
}

void read_custom(Section& section, const Field& old_settings, const Hook& script, Metric& metric, Reading& reading) {
  const auto hook_for = [&](const std::string& key) {
    const Field arguments = section.take(key + "_kwargs").otherwise(old_settings["func_kwargs"][key]);
    return hook_in(script, section.take(key), arguments);
  };
  metric.of_model = hook_for("evaluate_func");
  metric.of_predictions = hook_for("metric_func");
  if (metric.kind == Kind::kCustom && metric.of_model.empty() && metric.of_predictions.empty())
    section.require("evaluate_func");
  if (metric.kind != Kind::kCustom) metric.of_model = metric.of_predictions = {};
  if (!metric.of_model.empty() && old_settings["data_dir"].present())
    metric.data_dir = std::filesystem::path(reading.data_root) / old_settings["data_dir"].string();
}

void read_metric(const Field& config, const Hook& outer_script, Reading& reading) {
  Section section(config, "user_config");
  Metric metric{.name = section.require("name").string()};
  metric.kind = one_named<Kind>(section.require("type"), "latency throughput accuracy size_on_disk custom");
  metric.as_in_evaluate =
      section.take("backend").one_of(words_of("torch_metrics huggingface_metrics"), "") == "huggingface_metrics";
  const Field usual = metric.kind == Kind::kSize ? Field("bytes") : metric.is_timed() ? Field("avg") : Field();
  const Field sub_types =
      usual.present() ? section.take({"sub_types", "sub_type"}).otherwise(usual) : section.require("sub_types");
  for (const Field& sub_type : sub_types.items()) read_figure(sub_type, metric, reading);

  const Field old_settings = Section(config, "user_config").rest();
  const Hook script = read_script(section, outer_script);
  read_custom(section, old_settings, script, metric, reading);
  metric.batch_size = old_settings["batch_size"].integer_in(1, 1 << 20, 1);
  const DataIndex data = read_data_reference(section, script, reading);
  if (metric.kind != Kind::kSize && metric.of_model.empty()) metric.data = data;
  const Field settings = section.take("inference_settings");
  metric.inference_settings = settings["onnx"].otherwise(settings);
  // A device's inputs are always bound while it is timed.
  section.pass_over("io_bind");
  for (const char* key : {"shared_kv_buffer", "run_kwargs", "sample_log_num", "sample_log_dir"})
    section.excuse(key, "Burnish has no such setting", reading.warnings());
  section.refuse_rest();
  if (!metric.data && metric.of_model.empty() && (metric.kind == Kind::kAccuracy || metric.kind == Kind::kCustom))
    config["data_config"].refuse("it is missing, and this metric needs labelled data");
  if (std::ranges::count(reading.workflow.metrics, metric.name, &Metric::name) > 0)
    config["name"].refuse("another metric is named '{}'", metric.name);
  if (!metric.figures.empty()) reading.workflow.metrics.push_back(std::move(metric));
}

void settle_priorities(Workflow& workflow) {
  if (workflow.metrics.size() == 1 && workflow.metrics[0].figures.size() == 1)
    workflow.metrics[0].figures[0].priority = 1;
  for (const Metric& metric : workflow.metrics) {
    for (const Figure& figure : metric.figures) {
      if (figure.goal && figure.priority <= 0)
        workflow.warnings.push_back(
            text("the goal of {} is not honoured, as in Olive: it has no priority", metric.key_of(figure)));
    }
  }
}

}  // namespace

void read_evaluator(const Field& evaluators, const Field& chosen, Reading& reading) {
  std::vector<std::string> names;
  for (const auto& [name, evaluator] : evaluators.members()) names.push_back(name);
  if (!chosen.present()) return;
  Section section(chosen.is_string() ? evaluators[chosen.one_of(names)] : chosen, "type_args");
  const Field type = section.take("type");
  const Hook script = read_script(section);
  if (type.present() &&
      std::ranges::count(words_of("OnnxEvaluator PyTorchEvaluator OpenVINOEvaluator"), type.string()) == 0) {
    return reading.warnings().push_back(type.remark(
        "{} is not honoured, so nothing is evaluated; a custom metric can call its library", type.string()));
  }
  section.pass_over("name");
  for (const Field& metric : section.require("metrics").items()) read_metric(metric, script, reading);
  section.refuse_rest();
  settle_priorities(reading.workflow);
}

void read_search(const Field& strategy, Reading& reading) {
  if (!strategy.present() || (!strategy.is_object() && !strategy.flag())) return;
  if (reading.workflow.metrics.empty() && reading.workflow.obstacles.empty())
    strategy.refuse("a search needs an evaluator with metrics");
  Search& search = reading.workflow.search.emplace();
  if (!strategy.is_object()) return;
  Section section(strategy,
                  strategy["search_algorithm_config"].present() ? "search_algorithm_config" : "sampler_config");
  search.pass_by_pass = section.take("execution_order").one_of(words_of("joint pass-by-pass"), "joint") != "joint";
  const std::string sampler =
      section.take({"sampler", "search_algorithm"}).one_of(words_of("sequential exhaustive random tpe"), "sequential");
  search.sampler = sampler == "tpe"      ? Search::Sampler::kTpe
                   : sampler == "random" ? Search::Sampler::kRandom
                                         : Search::Sampler::kSequential;
  // The older samplers took one sample unless they were told more.
  const int64_t usual =
      strategy["search_algorithm"].present() && search.sampler != Search::Sampler::kSequential ? 1 : 0;
  search.most_trials = section.take({"max_samples", "num_samples"}).integer_in(0, 1'000'000, usual);
  const int64_t most_iterations = section.take("max_iter").integer_in(0, 1'000'000, 0);
  if (most_iterations > 0 && (search.most_trials == 0 || most_iterations < search.most_trials))
    search.most_trials = most_iterations;
  if (const Field seconds = section.take("max_time"); seconds.present()) search.most_seconds = seconds.number();
  search.stops_at_goals = section.take("stop_when_goals_met").flag(false);
  search.seed = section.take("seed").integer_in(0, std::numeric_limits<uint32_t>::max(), 1);
  search.most_results = section.take("output_model_num").integer_in(0, 1'000'000, 0);
  search.searches_options = section.take("include_pass_params").flag(true);
  for (const char* key : {"multivariate", "group"}) search.tpe_options.set(key, section.take(key).flag(true));
  section.excuse("with_replacement", "no point is tried twice", reading.warnings());
  section.pass_over("sampler_config search_algorithm_config");
  section.refuse_rest();
}

}  // namespace burnish::flows
