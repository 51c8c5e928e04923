#include "flows/evaluation/evaluate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "flows/adapters.h"
#include "flows/evaluation/accuracy.h"
#include "flows/evaluation/scores.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

// "p999" is 0.999. A throughput's extremes are the latency's other ones.
double statistic(const std::vector<double>& values, std::string_view name, bool inverts) {
  if (name == "avg") return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  if (name == "min" || name == "max") return percentile(values, (name == "max") != inverts ? 1 : 0);
  return percentile(values, std::stod(text("0.{}", name.substr(1))));
}

Field describe_model(const Stage& stage, const Venue& venue) {
  const bool is_here = venue.absence().empty();
  Field components = Field::object();
  for (const Component& each : stage.components) components.set(each.name, each.file);
  return Field::object({{"model_path", stage.model_path()},
                        {"runtime", stage.runtime()},
                        {"components", components},
                        {"device", is_here ? venue.accelerator().device : "cpu"},
                        {"provider", is_here ? venue.accelerator().provider : Accelerator().provider},
                        {"inference_settings", is_here ? stage.attributes[attribute::kInferenceSettings] : Field()}});
}

class Evaluation {
 public:
  Evaluation(const Workplace& place, const Stage& stage, std::span<const DataSet> data, bool fresh)
      : place_(place), stage_(stage), data_(data), fresh_(fresh) {}

  Figures measure(const Metric& metric) {
    if (metric.kind == Metric::Kind::kSize) return {{"bytes", static_cast<double>(stage_.model_bytes())}};
    if (metric.is_timed()) return can_be_timed(place_.venue, stage_) ? time(metric) : Figures();
    CacheKey key = key_for(metric).add(metric.as_in_evaluate);
    for (const Figure& figure : metric.figures) key.add(figure.name, figure.settings.dump());
    for (const Hook* hook :
         {&metric.of_model, &metric.of_predictions, metric.data ? &data_[*metric.data].post_process : nullptr}) {
      if (hook != nullptr && !hook->empty()) key.add(fingerprint_of(*hook, place_.cache));
    }
    // The user's function may well time the model.
    if (!metric.of_model.empty())
      key.add(machine_identity(), place_.cache.content_of(files_under(metric.data_dir)), metric.batch_size);
    return figures_in(remembered(key, metric, [&] { return Field::object_of(score(metric)); }), metric);
  }

 private:
  CacheKey key_for(const Metric& metric) const {
    return place_.cache.key("metric", stage_.contents, stage_.attributes[attribute::kInferenceSettings].dump(),
                            metric.inference_settings.dump(), place_.venue.identity(),
                            metric.data ? data_[*metric.data].fingerprint : "");
  }

  Field remembered(const CacheKey& key, const Metric& metric, FunctionRef<Field()> measure) const {
    constexpr const char* kFile = "values.json";
    const auto make = [&](const fs::path& folder) {
      place_.progress.step(text("measuring {}", metric.name));
      write_file(folder / kFile, measure().dump());
    };
    const CacheLabel label{"metric", text("{} on {}", metric.name, place_.venue.accelerator().label())};
    return Field::parse(read_file(place_.cache.get(key.digest(), label, make, fresh_).folder / kFile));
  }

  RunningModel& model_for(const Metric& metric) {
    if (!model_ || metric.inference_settings != settings_)
      model_.emplace(place_, stage_, settings_ = metric.inference_settings);
    return *model_;
  }

  Figures score(const Metric& metric) {
    if (metric.of_model.empty()) return score_predictions(place_.host, model_for(metric), metric, data_[*metric.data]);
    model_.reset();
    const auto turn = turn_to_time();
    return figures_in(call_adapter(place_.host, "metric_of_model",
                                   Field::object({{"hook", field_of(metric.of_model)},
                                                  {"model", describe_model(stage_, place_.venue)},
                                                  {"data_dir", metric.data_dir},
                                                  {"batch_size", metric.batch_size}})),
                      metric);
  }

  Figures time(const Metric& metric) {
    const Field& settings = metric.figures.front().settings;
    const auto warm_ups = static_cast<int>(settings["warmup_num"].integer(10));
    const auto repeats = static_cast<int>(settings["repeat_test_num"].integer(20));
    const CacheKey key = key_for(metric).add("time", machine_identity(), place_.venue.limits().threads, warm_ups,
                                             repeats, metric.batch_size);
    const Field timing = remembered(key, metric, [&] {
      RunningModel& model = model_for(metric);
      const int64_t rows = model.prepare_timing(metric.data ? &data_[*metric.data] : nullptr, metric.batch_size);
      const auto turn = turn_to_time();
      // In one request, so that its threads do not rest between the two.
      const std::vector<double> seconds = model.time(warm_ups + repeats);
      return Field::object({{"rows", rows}, {"seconds", Field::list_of(std::span(seconds).subspan(warm_ups))}});
    });
    std::vector<double> seconds;
    std::ranges::transform(timing["seconds"].items(), std::back_inserter(seconds),
                           [](const Field& each) { return each.number(); });
    const bool is_rate = metric.kind == Metric::Kind::kThroughput;
    Figures figures;
    for (const Figure& figure : metric.figures) {
      const double call = statistic(seconds, figure.name, is_rate);
      figures[figure.name] = std::round(1e5 * (is_rate ? timing["rows"].number() / call : 1000 * call)) / 1e5;
    }
    return figures;
  }

  const Workplace& place_;
  const Stage& stage_;
  std::span<const DataSet> data_;
  bool fresh_;
  Field settings_;
  std::optional<RunningModel> model_;
};

}  // namespace

Measurements evaluate(const Workplace& place, const Stage& stage, std::span<const Metric> metrics,
                      std::span<const DataSet> data, bool fresh) {
  Evaluation evaluation(place, stage, data, fresh);
  Measurements measurements;
  for (const Metric& metric : metrics) {
    const Figures figures =
        with_context(text("the metric '{}'", metric.name), [&] { return evaluation.measure(metric); });
    for (const Figure& figure : metric.figures) {
      if (figures.contains(figure.name)) measurements[metric.key_of(figure)] = figures.at(figure.name);
    }
  }
  return measurements;
}

}  // namespace burnish::flows
