#include "runners/ort_runner.h"

#include <algorithm>

#include "base/error.h"
#include "base/temporary_folder.h"
#include "formats/onnx/reader.h"
#include "runners/ort/session.h"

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

class OrtRunner : public Runner {
 public:
  OrtRunner(std::filesystem::path model, OrtOptions options)
      : ort_(ort::Library::load(options.library)),
        model_(std::move(model)),
        options_(resolved(std::move(options))),
        host_memory_(
            ort_.make(ort_->ReleaseMemoryInfo, ort_->CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault)),
        session_(open(ort::session_options(ort_, options_))),
        signature_(
            with_context(text("cannot run '{}'", model_), [&] { return ort::read_signature(ort_, session_.get()); })) {}

  std::string runtime() const override { return "onnxruntime"; }
  std::string device() const override { return options_.providers.front().name; }
  const Signature& signature() const override { return signature_; }

 private:
  OrtOptions resolved(OrtOptions options) const {
    options.providers = ort::resolve_providers(ort_, std::move(options.providers));
    options.for_checking = options.for_checking && !answers_depend_on_packing(model_);
    return options;
  }

  Owned<OrtSession> open(const Owned<OrtSessionOptions>& options) const {
    return with_context(text("cannot open '{}'", model_), [&] {
      return ort_.make(ort_->ReleaseSession, ort_->CreateSession, ort_.environment(), model_.c_str(), options.get());
    });
  }

  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& options) const override {
    if (!options_.profiling || options.profile == nullptr) return run_on(session_.get(), inputs, outputs);
    // A session hands over its profile only once, so each of these calls needs its own, and a run to warm it up.
    const TemporaryFolder folder;
    const auto profiled_options = ort::session_options(ort_, options_);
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
    ort_.check(ort_->Run(session, nullptr, input_names.data(), input_values.data(), inputs.size(), output_names.data(),
                         outputs.size(), output_values.data()));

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
  OrtOptions options_;
  Owned<OrtMemoryInfo> host_memory_;
  Owned<OrtSession> session_;
  Signature signature_;
};

}  // namespace

std::unique_ptr<Runner> open_onnxruntime(const std::filesystem::path& model, const OrtOptions& options) {
  return std::make_unique<OrtRunner>(model, options);
}

std::string onnxruntime_version(const std::filesystem::path& library) { return ort::Library::load(library).version(); }

}  // namespace burnish
