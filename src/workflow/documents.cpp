#include "workflow/documents.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "workflow/reports/document_fields.h"

namespace burnish {
namespace {

using burnish::json_of;

Json json_of(const BenchResult& result) {
  Json json = {{"model", result.model},     {"runtime", result.runtime},
               {"device", result.device},   {"workload", result.sizes},
               {"outputs", result.outputs}, {"latency_ms", result.latency_ms},
               {"spread", result.spread},   {"samples_per_second", result.samples_per_second},
               {"speedup", result.speedup}, {"placement", json_of(result.placement)}};
  json["tokens_per_second"] = json_of(result.speed);
  for (const OperatorTime& time : result.profile) json["profile"].push_back(json_of(time));
  return json;
}

Json json_of(const Port& port) {
  Json shape;
  if (port.type.shape) shape = Json::array();
  for (const Dim& dim : port.type.shape.value_or(Shape())) {
    shape.push_back(dim.value() ? Json(*dim.value()) : dim.known() ? Json(to_string(dim)) : Json());
  }
  return {{"name", port.name}, {"dtype", to_string(port.type.dtype)}, {"shape", shape}};
}

// JSON's numbers have no infinity.
Json number_or_text(const std::optional<double>& value) {
  return value && !std::isfinite(*value) ? Json(text("{}", *value)) : or_null(value);
}

Json json_of(const Mismatch& mismatch) {
  return {{"message", mismatch.message},
          {"part", or_null(mismatch.part)},
          {"output", or_null(mismatch.output)},
          {"value", or_null(mismatch.value)},
          {"node", or_null(mismatch.node)},
          {"operator", or_null(mismatch.op)},
          {"index", mismatch.index ? Json(Integers(mismatch.index->begin(), mismatch.index->end())) : Json()},
          {"expected", number_or_text(mismatch.expected)},
          {"actual", number_or_text(mismatch.actual)}};
}

Json nested_values(const TensorView& tensor, int axis, int64_t& next) {
  if (axis == tensor.shape.rank()) {
    if (tensor.dtype == DType::kBool) return tensor.integer_at(next++) != 0;
    return is_floating(tensor.dtype) ? Json(tensor.real_at(next++)) : Json(tensor.integer_at(next++));
  }
  Json list = Json::array();
  for (int64_t index = 0; index < tensor.shape[axis]; ++index) list.push_back(nested_values(tensor, axis + 1, next));
  return list;
}

// Those of its parts too.
Json findings_of(const Inspection& inspection, std::vector<Violation> TargetCheck::* which) {
  Json json = Json::array();
  const auto add = [&](const Inspection& one) {
    if (!one.check) return;
    for (const Violation& each : *one.check.*which) {
      json.push_back(
          {{"node", each.node}, {"operator", each.op}, {"reason", each.reason}, {"part", or_null(one.part)}});
    }
  };
  add(inspection);
  for (const Inspection& part : inspection.parts) add(part);
  return json;
}

Json json_of(const Inspection& inspection) {
  Json json;
  json["format"] = inspection.format;
  json["ir_version"] = inspection.origin ? Json(inspection.origin->ir_version) : Json();
  json["opsets"] = inspection.origin ? Json(inspection.origin->opsets) : Json();
  json["inputs"] = Json::array();
  for (const Port& input : inspection.signature.inputs) {
    json["inputs"].push_back(json_of(input));
    json["inputs"].back()["optional"] = input.optional;
  }
  for (const Port& output : inspection.signature.outputs) json["outputs"].push_back(json_of(output));
  json["nodes"] = total_of(inspection.operators);
  json["operators"] = inspection.operators;
  json["missing_operators"] = inspection.missing_operators;
  json["parameters"] = inspection.parameters;
  const double flops = inspection.flops.count;
  json["flops"] = flops < 0x1p63 ? Json(static_cast<int64_t>(flops)) : Json(flops);
  json["flops_at"] = inspection.sizes;
  json["flops_is_lower_bound"] = !inspection.flops.gaps.empty();
  json["flops_gaps"] = inspection.flops.gaps;
  json["size_bytes"] = inspection.size_bytes;
  json["weight_bytes"] = inspection.weight_bytes;
  json["notes"] = inspection.notes;
  if (!inspection.check) return json;
  json["target"] = inspection.check->target.name;
  json["arch"] = or_null(inspection.check->target.arch);
  json["provider"] = inspection.check->target.provider;
  json["provider_options"] = inspection.check->settings.provider_options;
  json["session_options"] = inspection.check->settings.session_options;
  json["violations"] = findings_of(inspection, &TargetCheck::violations);
  json["unchecked"] = findings_of(inspection, &TargetCheck::doubts);
  return json;
}

}  // namespace

std::string document(const Inference& inference) {
  Json json = start_document("infer", true);
  json["runtime"] = inference.runtime;
  json["device"] = inference.device;
  json["placement"] = json_of(inference.placement);
  json["output"] = or_null(inference.output.string());
  if (!inference.labels.empty()) json["labels"] = inference.labels;
  if (!inference.scores.empty()) json["scores"] = inference.scores;
  if (!inference.transcripts.empty()) json["transcripts"] = inference.transcripts;
  for (const auto& [name, tensor] : inference.outputs) {
    Json& entry = json["outputs"][name];
    entry = {{"dtype", to_string(tensor.dtype)}, {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())}};
    int64_t next = 0;
    if (inference.output.empty()) entry["values"] = nested_values(tensor, 0, next);
  }
  return format_json(json);
}

std::string document(const Generation& generation) {
  const PictureRequest& request = generation.request;
  Json json = start_document("generate", true);
  json["output"] = generation.output.string();
  json["runtime"] = generation.runtime;
  json["device"] = generation.device;
  json["scheduler"] = request.scheduler;
  json["steps"] = request.steps;
  json["guidance"] = or_null(request.guidance);
  json["seed"] = request.seed;
  json["height"] = request.height;
  json["width"] = request.width;
  json["seconds"] = generation.seconds;
  json["warnings"] = generation.warnings;
  return format_json(json);
}

std::string document(const Benchmark& benchmark) {
  Json json = start_document("bench", true);
  for (const BenchResult& result : benchmark.results) json["results"].push_back(json_of(result));
  add_environment(json, benchmark.environment);
  return format_json(json);
}

std::string document(const Diagnosis& diagnosis) {
  Json json = start_document("doctor", true);
  add_environment(json, diagnosis.environment);
  json["onnxruntime"] = {{"library", or_null(diagnosis.library.string())},
                         {"packages", diagnosis.packages},
                         {"problem", or_null(diagnosis.problem)}};
  for (const ProviderHealth& health : diagnosis.providers) {
    json["providers"].push_back({{"provider", health.provider},
                                 {"target", or_null(health.target)},
                                 {"listed", health.listed},
                                 {"works", health.problem.empty()},
                                 {"problem", or_null(health.problem)}});
  }
  for (const GpuHealth& health : diagnosis.gpus) {
    json["devices"].push_back({{"device", health.device},
                               {"name", or_null(health.name)},
                               {"arch", or_null(health.arch)},
                               {"problem", or_null(health.problem)},
                               {"compiler_problem", or_null(health.compiler_problem)}});
  }
  json["targets"] = diagnosis.working_targets();
  json["warnings"] = diagnosis.warnings;
  return format_json(json);
}

std::string document(const Inspection& inspection) {
  Json json = start_document("inspect", inspection.ok());
  json["model"] = inspection.model;
  json.update(json_of(inspection));
  json["parts"] = Json::array();
  for (const Inspection& part : inspection.parts) {
    json["parts"].push_back({{"name", part.part}, {"ok", part.ok()}});
    json["parts"].back().update(json_of(part));
  }
  return format_json(json);
}

std::string document(const Verification& verification) {
  Json json = start_document("verify", !verification.mismatch);
  json["models"] = Json::array();
  for (const Verification::Side& side : verification.sides) {
    json["models"].push_back({{"model", side.model},
                              {"part", or_null(side.part)},
                              {"runtime", side.runtime},
                              {"device", side.device},
                              {"emulated", side.emulated},
                              {"placement", json_of(side.placement)},
                              {"latency_ms", or_null(side.latency_ms)},
                              {"precision", or_null(side.precision)}});
  }
  json["target"] = or_null(verification.target);
  json["verified_on_device"] = or_null(verification.verified_on_device);
  json["calls"] = verification.calls;
  json["inputs_from"] = or_null(verification.inputs_from);
  json["max_error"] = or_null(verification.max_error);
  json["noise_floor"] = or_null(verification.noise_floor);
  json["mismatch"] = verification.mismatch ? json_of(*verification.mismatch) : Json();
  json["losses"] = Json::array();
  for (const auto& [output, kind, loss, budget, fits, part] : verification.losses) {
    json["losses"].push_back(
        {{"output", output}, {"kind", to_string(kind)}, {"loss", loss}, {"budget", budget}, {"fits", fits}});
    if (!part.empty()) json["losses"].back()["part"] = part;
  }
  json["pictures"] = Json::array();
  for (const auto& [model, request, loss, limit] : verification.pictures) {
    json["pictures"].push_back({{"model", model}, {"loss", number_or_text(loss)}, {"limit", limit}});
  }
  add_environment(json, verification.environment);
  json["notes"] = verification.notes;
  json["warnings"] = verification.warnings;
  return format_json(json);
}

std::string error_document(const std::string& message) {
  return format_json({{"format_version", kFormatVersion}, {"ok", false}, {"error", message}});
}

}  // namespace burnish
