#pragma once

#include "workflow/reports/report.h"

namespace burnish {

inline Candidate timed_candidate(const std::string& name, double loss, std::optional<double> latency_ms) {
  const bool lossy = loss > 1e-9;
  return {.name = name,
          .runtime = name.starts_with("engine") ? "burnish" : "onnxruntime",
          .precision = lossy ? "int8" : "fp32",
          .status = Status::kOk,
          .loss = loss,
          .latency_ms = latency_ms,
          .size_bytes = lossy ? 23'000'000 : 90'000'000,
          .method = lossy ? "int8 weights and activations" : ""};
}

/// An embedder, whose last candidate is the best, in mixed precision.
inline Report mixed_report() {
  Candidate rejected = timed_candidate("engine-int4", 0.02, std::nullopt);
  rejected.status = Status::kRejected;
  rejected.reason = "its loss is over the budget";
  Candidate best = timed_candidate("engine-int8", 0.0004, 10);
  best.files = {"model.burnish"};
  best.share_in_precision = 0.875;
  best.kept = {{"layer.5.output", "it is the most sensitive", 0.0021}, {"pooler", "--keep-node names it"}};
  best.meaning.neighbours = {0.962, 120, 119};
  best.profile = {{"QuantizedLinear", 24, 7.5, 0.75}, {"Attention", 6, 2.5, 0.25}};
  return {.command = "optimize",
          .ok = true,
          .model = "some/model",
          .task = "feature-extraction",
          .target = "cpu",
          .output = "out",
          .files = {"model.burnish", "tokenizer.json"},
          .candidates = {timed_candidate("onnx", 0, 40), timed_candidate("engine", 1e-13, 20), rejected, best},
          .baseline = "onnx",
          .best = "engine-int8",
          .inputs = {"input_ids", "attention_mask"},
          .outputs = {{.name = "sentence_embedding", .budget = 0.001}},
          .split = SplitRecord{130, 110, 120}};
}

/// One fp16 file for ROCm, which ran there.
inline Report device_report() {
  Candidate best = timed_candidate("onnx-fp16", 2e-6, 10);
  best.precision = "fp16";
  best.method = "fp16 weights and activations";
  best.files = {"model.onnx"};
  best.probe_errors = {{"out_sample", 0.002}};
  best.fused = {{"GroupNorm", 61}, {"NhwcConv", 98}};
  best.decomposed = {"MultiHeadAttention"};
  best.placement = {{"ROCMExecutionProvider", {{"GroupNorm", 61}, {"NhwcConv", 98}}},
                    {"CPUExecutionProvider", {{"Gather", 2}, {"Shape", 1}}}};
  best.settings.provider_options = {{"tunable_op_enable", "1"}};
  return {.command = "optimize",
          .ok = true,
          .model = "some/unet",
          .part = "unet",
          .target = "rocm",
          .arch = "gfx90a",
          .provider = "ROCMExecutionProvider",
          .output = "my out",
          .files = {"model.onnx", "probes.npz"},
          .candidates = {timed_candidate("onnx", 0, 40), best},
          .baseline = "onnx",
          .best = "onnx-fp16",
          .inputs = {"sample"},
          .outputs = {{.name = "out_sample", .budget = 0.001}}};
}

/// The same, made where there is no ROCm.
inline Report absent_report() {
  Report report = device_report();
  report.absence = "this ONNX Runtime has no such provider";
  for (Candidate& each : report.candidates) {
    each.status = Status::kUnverified;
    each.reason = report.absence;
    each.emulated = true;
    each.latency_ms.reset();
    each.placement.clear();
    each.decomposed.clear();
  }
  return report;
}

/// A pipeline whose UNet and VAE decoder are each as in `like`.
inline Report pipeline_report(const Report& like) {
  Report whole = like;
  whole.part.clear();
  whole.inputs.clear();
  whole.outputs.clear();
  whole.files = {"model_index.json"};
  whole.picture = {.seed = 7, .steps = 4, .height = 64, .width = 96};
  for (Candidate& each : whole.candidates) {
    each = {each.name, each.runtime, each.precision, each.status, each.reason, each.loss, 0.001};
    each.emulated = !like.absence.empty();
  }
  whole.candidates.back().picture_loss = 3e-5;
  for (const std::string name : {"unet", "vae_decoder"}) {
    Report& part = whole.parts.emplace_back(like);
    part.part = name;
    part.candidates.back().files = {name + "/model.onnx"};
    part.candidates.back().kept = {{name + ".conv_out", "it would overflow"}};
    whole.files.insert(whole.files.end(), {name + "/model.onnx", name + "/probes.npz"});
    for (size_t place = 0; place < like.candidates.size(); ++place) {
      part.candidates[place].part = name;
      whole.candidates[place].parts.push_back(part.candidates[place]);
    }
    whole.candidates.back().files.push_back(name + "/model.onnx");
  }
  return whole;
}

/// That pipeline, with no result for its VAE decoder.
inline Report unfinished_report() {
  Report report = pipeline_report(device_report());
  for (Report* each : {&report, &report.parts.back()}) {
    each->ok = false;
    each->best.clear();
    each->candidates.back().status = Status::kFailed;
    each->candidates.back().reason = "the worker process crashed";
  }
  report.parts.back().candidates.back().files.clear();
  report.candidates.back().picture_loss.reset();
  return report;
}

}  // namespace burnish
