#include "flows/running_model.h"

#include <algorithm>

#include "flows/chain.h"
#include "flows/fitting.h"
#include "flows/openvino.h"
#include "formats/onnx/reader.h"
#include "workflow/samples/cases.h"
#include "workflow/samples/input_hints.h"

namespace burnish::flows {

RunningModel::RunningModel(const Workplace& place, const Stage& stage, const Field& settings)
    : place_(place), stage_(stage) {
  Field all = stage.attributes[attribute::kInferenceSettings];
  for (const auto& [key, value] : settings.members()) all.set(key, value);
  for (const Component& each : stage.components) {
    workers_.push_back(stage.format == Format::kOnnx
                           ? place.venue.open_onnx(each.file, read_onnx(each.file).graph, Purpose::kServing, all)
                       : stage.format == Format::kOpenVino
                           ? open_openvino(place.host, each.file, place.venue.limits().threads)
                           : place.venue.open_engine_file(each.file, each.name));
  }
  if (!stage.is_chain) return;
  auto chain = std::make_unique<Chain>(std::exchange(workers_, {}));
  workers_.push_back(std::move(chain));
}

const Runner& RunningModel::runner() const {
  if (workers_.size() > 1)
    fail("the model has {} parts, and this needs one; a custom metric can run them together", workers_.size());
  return *workers_.front();
}

Batch RunningModel::fitted(const Example& example) const {
  return fit_to(runner().signature(), example.inputs, stage_.attributes[attribute::kInputNames]);
}

Batch RunningModel::usual_call(size_t index, int64_t rows) const {
  const Component& component = stage_.components[index];
  const Signature& signature = workers_[index]->signature();
  if (!component.workload.empty() && !stage_.is_chain)
    return fit_to(signature, read_examples(component.workload).front().inputs);
  std::optional<Graph> graph;
  if (stage_.format == Format::kOnnx && !stage_.is_chain) graph = read_onnx(component.file).graph;
  const Graph* hints = graph ? &*graph : nullptr;
  const Signature named = signature_for_samples(signature, hints);
  const bool has_rows =
      !named.inputs.empty() && named.inputs[0].type.rank() > 0 && named.inputs[0].type.dim(0).name() != nullptr;
  Samples samples(place_.host, signature, {}, {}, hints);
  return choose_workload(samples, has_rows ? DimSizes{{*named.inputs[0].type.dim(0).name(), rows}} : DimSizes(),
                         workers_[index].get())
      .inputs;
}

int64_t RunningModel::prepare_timing(const DataSet* data, int64_t rows) {
  timed_calls_.clear();
  const bool has_data = data != nullptr && !data->folder.empty();
  const Example example = has_data ? example_to_time(*data) : Example();
  for (size_t index = 0; index < workers_.size(); ++index) {
    Batch& call = timed_calls_.emplace_back();
    try {
      if (has_data)
        call = fit_to(workers_[index]->signature(), example.inputs, stage_.attributes[attribute::kInputNames]);
    } catch (const Error& error) {
      // No data suits all parts of a model.
      if (workers_.size() == 1) fail("{} does not suit the model: {}", data->name, error.what());
    }
    if (call.empty()) call = usual_call(index, rows);
  }
  return rows_of(timed_calls_.front());
}

std::vector<double> RunningModel::time(int repeats) const {
  std::vector<double> seconds(repeats);
  for (size_t index = 0; index < workers_.size() && repeats > 0; ++index) {
    std::ranges::transform(seconds, workers_[index]->time(timed_calls_[index], {}, repeats), seconds.begin(),
                           std::plus());
  }
  return seconds;
}

bool can_be_timed(const Venue& venue, const Stage& stage) {
  return stage.format != Format::kOnnx || venue.absence().empty();
}

}  // namespace burnish::flows
