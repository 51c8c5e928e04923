#include "runners/ort_runner.h"

#include <algorithm>

#include "base/error.h"
#include "base/temporary_folder.h"
#include "formats/onnx/reader.h"
#include "runners/ort/binding.h"
#include "runners/ort/lineup.h"
#include "runners/ort/placement.h"
#include "runners/ort/session.h"
#include "runners/provider_runner.h"
#include "runners/providers.h"

namespace burnish {
namespace {

using ort::Owned;

// Unless its weights are packed, MatMulNBits ignores its accuracy level, and a check would see another model than users
// do. ONNX Runtime also makes that operator from a DequantizeLinear and a MatMul.
bool answers_depend_on_packing(const std::filesystem::path& model) {
  try {
    const auto counts = read_onnx(model).operator_counts;
    return counts.contains("com.microsoft.MatMulNBits") || counts.contains("DequantizeLinear");
  } catch (const Error&) {
    return true;  // Whether the file opens is for ONNX Runtime to say.
  }
}

OrtOptions for_model(OrtOptions options, const std::filesystem::path& model) {
  // Packing copies every weight, and only many runs repay it.
  if (options.for_checking && !answers_depend_on_packing(model))
    options.session_options["session.disable_prepacking"] = std::string("1");
  return options;
}

class OrtRunner : public ProviderRunner {
 public:
  OrtRunner(std::filesystem::path model, const OrtOptions& options, ExplainFailure explain)
      : ort_(ort::Library::load(options.library)),
        model_(std::move(model)),
        profiling_(options.profiling),
        explain_(std::move(explain)),
        lineup_(ort_, for_model(options, model_)),
        host_memory_(
            ort_.make(ort_->ReleaseMemoryInfo, ort_->CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault)),
        run_options_(ort_.make(ort_->ReleaseRunOptions, ort_->CreateRunOptions)),
        recorder_(ort_),
        session_(start()),
        signature_(
            with_context(text("cannot run '{}'", model_), [&] { return ort::read_signature(ort_, session_.get()); })) {
    // Else runs would be as verbose as a session that records its placement.
    ort_.check(ort_->RunOptionsSetRunLogSeverityLevel(run_options_.get(), ORT_LOGGING_LEVEL_FATAL));
  }

  std::string runtime() const override { return "onnxruntime"; }
  std::string device() const override { return lineup_.providers().front().name; }
  const Signature& signature() const override { return signature_; }
  std::vector<std::string> providers() const override { return lineup_.names(); }
  std::vector<Placement> placement() const override { return recorder_.read(session_.get(), providers(), model_); }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> warnings = lineup_.warnings();
    if (device() == kCpuProvider) return warnings;
    const std::vector<Placement> places = placement();
    if (!places.front().operators.empty()) return warnings;
    const auto busy = std::ranges::find_if(places, [](const Placement& place) { return !place.operators.empty(); });
    if (busy == places.end()) return warnings;
    warnings.push_back(text("{} got none of the model's nodes, so it runs on {}", device(), busy->provider));
    return warnings;
  }

  std::function<void()> bind(std::span<const NamedTensor> inputs, std::span<const std::string> outputs) const override {
    if (device() == kCpuProvider) return nullptr;
    signature_.check(inputs);
    auto binding = std::make_shared<ort::Binding>(ort_, session_.get(), lineup_.providers().front());
    for (const auto& [name, tensor] : inputs) binding->add_input(name, borrow(tensor));
    for (const std::string& name : outputs) binding->add_output(name, signature_.output_index(name));
    for (size_t position = 0; outputs.empty() && position < signature_.outputs.size(); ++position) {
      binding->add_output(signature_.outputs[position].name, position);
    }
    binding->wait_for_inputs();
    return [this, binding] { explaining([&] { binding->run(run_options_.get()); }); };
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> explaining(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      if (const std::string words = explain_ ? explain_(device(), error.what()) : ""; !words.empty())
        throw Error(words);
      throw;
    }
  }

  Owned<OrtSession> start() {
    while (true) {
      try {
        const Owned<OrtSessionOptions> options = lineup_.session_options();
        recorder_.attach(options.get(), providers());
        return open(options);
      } catch (const Error&) {
        if (!lineup_.drop_those_that_fail()) explaining([] { throw; });
      }
    }
  }

  Owned<OrtSession> open(const Owned<OrtSessionOptions>& options) const {
    return with_context(text("cannot open '{}'", model_), [&] {
      return ort_.make(ort_->ReleaseSession, ort_->CreateSession, ort_.environment(), model_.c_str(), options.get());
    });
  }

  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& options) const override {
    if (!profiling_ || options.profile == nullptr) {
      return explaining([&] { return run_on(session_.get(), inputs, outputs); });
    }
    // A session hands over its profile only once, so each of these calls needs its own, and a run to warm it up.
    const TemporaryFolder folder;
    const auto profiled_options = lineup_.session_options();
    ort_.check(ort_->EnableProfiling(profiled_options.get(), (folder.path() / "profile").c_str()));
    const Owned<OrtSession> session = open(profiled_options);
    run_on(session.get(), inputs, outputs);
    std::vector<Tensor> results = run_on(session.get(), inputs, outputs);
    ort::add_last_run(ort_.get_text(ort_->SessionEndProfiling, session.get()), *options.profile);
    return results;
  }

  std::vector<Tensor> run_on(OrtSession* session, std::span<const NamedTensor> inputs,
                             std::span<const size_t> outputs) const {
    std::vector<Owned<OrtValue>> owned;
    std::vector<const char*> input_names;
    std::vector<const OrtValue*> input_values;
    for (const auto& [name, tensor] : inputs) {
      input_names.push_back(name.c_str());
      input_values.push_back(owned.emplace_back(borrow(tensor)).get());
    }
    std::vector<const char*> output_names;
    for (const size_t position : outputs) output_names.push_back(signature_.outputs[position].name.c_str());
    std::vector<OrtValue*> output_values(outputs.size());
    ort_.check(ort_->Run(session, run_options_.get(), input_names.data(), input_values.data(), inputs.size(),
                         output_names.data(), outputs.size(), output_values.data()));

    std::vector<Tensor> results(outputs.size());
    for (size_t i = 0; i < results.size(); ++i)
      results[i].owner = Owned<OrtValue>(output_values[i], ort_->ReleaseValue);
    for (size_t i = 0; i < results.size(); ++i) {
      static_cast<TensorView&>(results[i]) = view_of(output_values[i]);
      const auto shares_memory = [&](const NamedTensor& input) { return input.tensor.data == results[i].data; };
      if (results[i].data == nullptr || std::ranges::any_of(inputs, shares_memory)) {
        results[i] = Tensor::copy_of(results[i]);
      }
    }
    return results;
  }

  Owned<OrtValue> borrow(const TensorView& tensor) const {
    return ort_.make(ort_->ReleaseValue, ort_->CreateTensorWithDataAsOrtValue, host_memory_.get(), tensor.data,
                     tensor.size_bytes(), tensor.shape.begin(), tensor.shape.rank(),
                     static_cast<ONNXTensorElementDataType>(tensor.dtype));
  }

  TensorView view_of(OrtValue* value) const {
    const auto info = ort_.make(ort_->ReleaseTensorTypeAndShapeInfo, ort_->GetTensorTypeAndShape, value);
    return {ort::element_type(ort_, info.get()), ort::extents(ort_, info.get()),
            ort_.get<void*>(ort_->GetTensorMutableData, value)};
  }

  const ort::Library& ort_;
  std::filesystem::path model_;
  bool profiling_;
  ExplainFailure explain_;
  ort::Lineup lineup_;
  Owned<OrtMemoryInfo> host_memory_;
  Owned<OrtRunOptions> run_options_;
  ort::PlacementRecorder recorder_;
  Owned<OrtSession> session_;
  Signature signature_;
};

}  // namespace

std::unique_ptr<Runner> open_onnxruntime(const std::filesystem::path& model, const OrtOptions& options) {
  return open_on_providers(model, options);
}

std::unique_ptr<ProviderRunner> open_on_providers(const std::filesystem::path& model, const OrtOptions& options,
                                                  ExplainFailure explain) {
  return std::make_unique<OrtRunner>(model, options, std::move(explain));
}

std::string onnxruntime_version(const std::filesystem::path& library) { return ort::Library::load(library).version(); }

}  // namespace burnish
