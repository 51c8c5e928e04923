#include "flows/chain.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace burnish::flows {

Chain::Chain(std::vector<std::unique_ptr<Worker>> links) : links_(std::move(links)), signature_{.names_bind = false} {
  std::set<std::string> known;
  for (const auto& link : links_) {
    const Signature& own = link->signature();
    std::ranges::copy_if(own.inputs, std::back_inserter(signature_.inputs),
                         [&](const Port& port) { return known.insert(port.name).second; });
    for (const Port& port : own.outputs) known.insert(port.name);
    // The last part's come first, as they are the model's own.
    signature_.outputs.insert(signature_.outputs.begin(), own.outputs.begin(), own.outputs.end());
    signature_.dim_limits.insert(own.dim_limits.begin(), own.dim_limits.end());
  }
}

std::vector<Batch> Chain::calls_for(std::span<const NamedTensor> inputs) const {
  Batch values(inputs.begin(), inputs.end());
  std::vector<Batch> calls;
  for (const auto& link : links_) {
    Batch& call = calls.emplace_back();
    for (const Port& port : link->signature().inputs) {
      if (const Tensor* value = find_tensor(values, port.name)) call.push_back({port.name, *value});
    }
    const std::vector<Tensor> results = link->run(call);
    for (size_t position = 0; position < results.size(); ++position)
      values.push_back({link->signature().outputs[position].name, results[position]});
  }
  calls.push_back(std::move(values));
  return calls;
}

std::vector<Tensor> Chain::compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                                   const RunOptions& /*options*/) const {
  const Batch values = calls_for(inputs).back();
  std::vector<Tensor> results(outputs.size());
  std::ranges::transform(outputs, results.begin(),
                         [&](size_t position) { return *find_tensor(values, signature_.outputs[position].name); });
  return results;
}

std::vector<double> Chain::time(std::span<const NamedTensor> inputs, std::span<const std::string> /*outputs*/,
                                int repeats) const {
  const std::vector<Batch> calls = calls_for(inputs);
  std::vector<double> seconds(repeats);
  for (size_t index = 0; index < links_.size(); ++index) {
    std::ranges::transform(seconds, links_[index]->time(calls[index], {}, repeats), seconds.begin(), std::plus());
  }
  return seconds;
}

std::vector<StreamTime> Chain::time_stream(const Steps& /*steps*/, int /*repeats*/) const {
  fail("a split model keeps no state");
}

}  // namespace burnish::flows
