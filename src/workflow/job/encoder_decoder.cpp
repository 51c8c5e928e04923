#include "workflow/job/encoder_decoder.h"

#include <ranges>

#include "base/error.h"
#include "ir/seq2seq_parts.h"
#include "workflow/samples/input_hints.h"
#include "workflow/samples/made_up_steps.h"
#include "workflow/samples/rehearsed_steps.h"

namespace burnish {

bool is_encoder_decoder(const Project& project) {
  return project.has_several_parts() && project.parts.front().name() == kEncoderPart;
}

void supply_steps(Project& project, const std::optional<Samples>& sources, Progress& progress) {
  const Subject& encoder = project.parts.front();
  const auto decoders = project.parts | std::views::drop(1);
  Model model = encoder.model;
  std::map<std::string, Calls> calls;
  for (const Subject& decoder : decoders) {
    const Signature signature = signature_for_samples(signature_of(decoder.graph()), &decoder.graph());
    calls[decoder.name()] = with_context(
        decoder.name(), [&] { return made_up_steps(signature, decoder.folder, decoder.options.workload); });
    model.parts.push_back(decoder.model.parts.front());
  }
  if (const BuildOptions& options = encoder.options; sources) {
    rehearse_steps(calls, model, *sources, {encoder.folder, options.precision != "fp32", options.threads}, progress);
  }
  for (Subject& decoder : decoders) decoder.calls = std::move(calls.at(decoder.name()));
}

}  // namespace burnish
