#include "workflow/verify/losses_between.h"

#include <algorithm>
#include <cmath>

#include "base/interrupt.h"
#include "workflow/job/subject.h"
#include "workflow/sources/onnx_input.h"

namespace burnish {
namespace {

// With the roles and the mask that `optimize` would find.
Subject subject_of(const Examinee& model, Progress& progress) {
  const Source& source = model.source();
  std::map<std::string, std::string> metadata = model.metadata();
  if (source.kind == Source::Kind::kOnnx && has_usable_settings(source.folder, progress))
    metadata = metadata_from_settings(source.folder);
  const Graph& graph = model.graph();
  Subject subject{.model = {.parts = {{.graph = graph}}}};
  subject.outputs = output_roles(graph, metadata["task"], metadata["problem_type"] == "multi_label_classification");
  subject.mask = padding_mask_of(graph);
  if (graph.origin) subject.rewrite.emplace();
  look_for_patterns(subject);
  return subject;
}

}  // namespace

std::vector<Verification::Loss> losses_between(const Examinee& expected, const Examinee& actual,
                                               std::span<const Case> cases, Progress& progress) {
  Subject subject = subject_of(expected, progress);
  std::erase_if(subject.outputs, [&](const OutputRole& role) {
    return !role.counted || std::ranges::count(actual.runner().signature().outputs, role.name, &Port::name) == 0;
  });
  if (subject.outputs.empty()) return {};
  std::vector<std::string> names;
  std::vector<std::optional<LossMeter>> meters;
  for (const OutputRole& role : subject.outputs) {
    names.push_back(role.name);
    meters.emplace_back(LossMeter(role.kind));
  }
  const bool has_samples = std::ranges::any_of(cases, &Case::is_sample);
  for (const Case& each : cases) {
    if (has_samples && !each.is_sample) continue;
    check_interrupt();
    const std::vector<Tensor> wanted = expected.runner().run(each.inputs, names);
    const std::vector<Tensor> found = actual.runner().run(actual.share_of(each.inputs), names);
    for (size_t index = 0; index < names.size(); ++index) {
      if (wanted[index].shape != found[index].shape) meters[index].reset();
      const Tensor* mask = subject.outputs[index].per_token ? find_tensor(each.inputs, subject.mask) : nullptr;
      if (meters[index]) meters[index]->add(wanted[index], found[index], mask);
    }
  }
  std::vector<Verification::Loss> losses;
  for (size_t index = 0; index < names.size(); ++index) {
    const OutputRole& role = subject.outputs[index];
    if (!meters[index] || !std::isfinite(meters[index]->mean())) continue;
    losses.push_back({role.name, role.kind, meters[index]->mean(), role.budget, meters[index]->fits(role.budget)});
  }
  return losses;
}

}  // namespace burnish
