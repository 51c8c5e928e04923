#include "workflow/page/report_document.h"

#include "workflow/page/usage.h"
#include "workflow/reports/document_fields.h"

namespace burnish {
namespace {

using burnish::json_of;

Json json_of(const LossMeaning& meaning) {
  Json json = {{"flips", Json()},      {"neighbours", Json()},     {"accuracy", Json()},
               {"perplexity", Json()}, {"top1_agreement", Json()}, {"answers", Json()}};
  if (const auto& flips = meaning.flips) {
    json["flips"] = {{"count", flips->count}, {"of", flips->of}, {"examples", Json::array()}};
    for (const Flip& flip : flips->examples) {
      json["flips"]["examples"].push_back({{"sample", flip.sample},
                                           {"text", flip.is_private ? Json() : or_null(flip.text)},
                                           {"before", flip.before},
                                           {"after", flip.after}});
    }
  }
  if (const auto& found = meaning.neighbours) {
    json["neighbours"] = {{"kept", found->kept}, {"queries", found->queries}, {"among", found->among}};
  }
  if (const auto& accuracy = meaning.accuracy) {
    json["accuracy"] = {{"before", accuracy->before}, {"after", accuracy->after}, {"of", accuracy->of}};
  }
  if (const auto& next = meaning.next_tokens) {
    json["perplexity"] = {{"before", next->perplexity_before}, {"after", next->perplexity_after}, {"of", next->tokens}};
    json["top1_agreement"] = next->top1_agreement;
  }
  for (const auto& [prompt, before, after] : meaning.answers) {
    json["answers"].push_back({{"prompt", prompt}, {"before", before}, {"after", after}});
  }
  return json;
}

Json json_of(const SplitRecord& split) {
  return {{"calibration", split.calibration}, {"selection", split.selection}, {"held_out", split.held_out}};
}

Json fields_of(const Candidate& candidate, const Report& report) {
  Json json = {{"name", candidate.name},
               {"runtime", candidate.runtime},
               {"precision", candidate.precision},
               {"status", to_string(candidate.status)},
               {"reason", or_null(candidate.reason)},
               {"loss", or_null(candidate.loss)},
               {"budget", or_null(report.budget(candidate))},
               {"max_error", or_null(candidate.max_error)},
               {"latency_ms", or_null(candidate.latency_ms)},
               {"spread", or_null(candidate.spread)},
               {"speedup", or_null(report.speedup(candidate))},
               {"size_bytes", or_null(candidate.size_bytes)},
               {"nodes", or_null(candidate.nodes)},
               {"files", candidate.files}};
  json["tokens_per_second"] = json_of(candidate.speed);
  json["method"] = or_null(candidate.method);
  json["share_in_precision"] = or_null(candidate.share_in_precision);
  json["kept"] = Json::array();
  for (const auto& [name, reason, loss] : candidate.kept) {
    json["kept"].push_back({{"name", name}, {"reason", reason}, {"loss", or_null(loss)}});
  }
  json["meaning"] = json_of(candidate.meaning);
  json["probe_errors"] = candidate.probe_errors;
  json["checksums"] = candidate.checksums;
  json["profile"] = Json::array();
  for (const OperatorTime& time : candidate.profile) json["profile"].push_back(json_of(time));
  json["fused"] = candidate.fused;
  json["decomposed"] = candidate.decomposed;
  json["emulated"] = candidate.emulated;
  json["placement"] = json_of(candidate.placement);
  json["provider_options"] = candidate.settings.provider_options;
  json["session_options"] = candidate.settings.session_options;
  return json;
}

Json json_of(const Candidate& candidate, const Report& report) {
  Json json = fields_of(candidate, report);
  json["picture_loss"] = or_null(candidate.picture_loss);
  const auto add_part = [&](const Candidate& own, const Report& part) {
    Json fields = fields_of(own, part);
    fields["name"] = part.part;
    fields["candidate"] = own.name;
    json["parts"].push_back(std::move(fields));
  };
  if (candidate.parts.empty()) add_part(candidate, report);
  for (size_t index = 0; index < candidate.parts.size(); ++index) add_part(candidate.parts[index], report.parts[index]);
  return json;
}

Json json_of(const PictureRequest& request) {
  return {{"prompt", request.prompt},      {"seed", request.seed},
          {"steps", request.steps},        {"guidance", or_null(request.guidance)},
          {"height", request.height},      {"width", request.width},
          {"scheduler", request.scheduler}};
}

Json json_of(const OutputRole& role) {
  return {{"name", role.name},
          {"kind", to_string(role.kind)},
          {"per_token", role.per_token},
          {"counted", role.counted},
          {"budget", role.counted ? Json(role.budget) : Json()}};
}

Json json_of(const CheckRecord& check) {
  return {{"values_from", or_null(check.values_from)},
          {"probes", check.probes},
          {"samples", check.samples},
          {"samples_from", or_null(check.samples_description)},
          {"noise_floor", or_null(check.noise_floor)},
          {"settled_by_reference", check.settled_by_reference},
          {"not_checked", check.not_checked}};
}

Json json_of(const WorkloadRecord& workload) {
  return {{"sizes", workload.sizes}, {"outputs", workload.outputs}, {"padding", workload.padding}};
}

Json json_of(const PaddingGain& gain) {
  return {{"outputs", gain.outputs},
          {"exact_ms", gain.exact_ms},
          {"skip_ms", gain.skip_ms},
          {"speedup", gain.exact_ms / gain.skip_ms}};
}

Json json_of(const RewriteRecord& rewrite) {
  Json json = {{"nodes_before", rewrite.nodes_before},
               {"nodes_after", or_null(rewrite.nodes_after)},
               {"fused", rewrite.patterns ? Json(rewrite.patterns->fused) : Json()},
               {"near_matches", Json::array()},
               {"missing_operators", rewrite.missing_operators}};
  if (!rewrite.patterns) return json;
  for (const auto& [pattern, node, reason] : rewrite.patterns->near_matches) {
    json["near_matches"].push_back({{"pattern", pattern}, {"node", node}, {"reason", reason}});
  }
  return json;
}

// What one part takes and gives, and how it was measured.
void add_measures(Json& json, const Report& report) {
  json["inputs"] = report.inputs;
  json["padding_mask"] = or_null(report.mask);
  json["outputs"] = Json::array();
  for (const OutputRole& role : report.outputs) json["outputs"].push_back(json_of(role));
  json["check"] = json_of(report.check);
  json["split"] = report.split ? json_of(*report.split) : Json();
  json["workload"] = report.workload ? json_of(*report.workload) : Json();
  json["padding_gain"] = report.padding_gain ? json_of(*report.padding_gain) : Json();
  json["rewrite"] = report.rewrite ? json_of(*report.rewrite) : Json();
}

}  // namespace

std::string document(const Report& report) {
  Json json = start_document(report.command, report.ok);
  json["model"] = report.model;
  json["revision"] = or_null(report.revision);
  json["architecture"] = or_null(report.architecture);
  json["task"] = or_null(report.task);
  json["target"] = report.target;
  json["arch"] = or_null(report.arch);
  json["provider"] = report.provider;
  json["absence"] = or_null(report.absence);
  json["precision"] = report.precision;
  json["shape"] = report.shape;
  json["padding"] = report.skip_padding ? "skip" : "exact";
  json["output"] = report.output.string();
  json["files"] = report.files;
  json["baseline"] = or_null(report.baseline);
  json["best"] = or_null(report.best);
  for (const Candidate& candidate : report.candidates) json["candidates"].push_back(json_of(candidate, report));
  add_measures(json, report);
  json["parts"] = Json::array();
  for (const Report& part : report.parts) {
    Json entry = {{"name", part.part}, {"shape", part.shape}, {"best", or_null(part.best)}};
    add_measures(entry, part);
    json["parts"].push_back(std::move(entry));
  }
  json["picture"] = report.picture ? json_of(*report.picture) : Json();
  const Programs usage = usage_of(report);
  json["usage"] = {{"burnish", or_null(usage.burnish)},
                   {"diffusers", or_null(usage.diffusers)},
                   {"optimum", or_null(usage.optimum)},
                   {"onnxruntime", or_null(usage.onnxruntime)}};
  add_environment(json, report.environment);
  json["notes"] = report.notes;
  json["warnings"] = report.warnings;
  return format_json(json);
}

}  // namespace burnish
