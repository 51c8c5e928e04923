#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runners/worker.h"
#include "workflow/devices/device.h"
#include "workflow/sessions/session.h"
#include "workflow/verify/verify.h"

namespace burnish {

/// A model, and where `verify` runs its parts. An empty name means the first part.
class Venue {
 public:
  /// In this process: on ONNX Runtime where `session` names providers, and else on the engine. `host` must outlive
  /// this.
  Venue(Host& host, Source source, SessionOptions session);

  /// ONNX files that were written for a target then run in a worker: on its provider with their settings, or emulated
  /// where that is absent. Nothing changes where `options` name another provider. Fails where they name the absent one.
  void move_to_target(const VerifyOptions& options);

  const Source& source() const { return source_; }
  const Model& model() const { return model_; }
  std::vector<std::string> parts() const;
  /// It has one part with no name of its own, as an ONNX file has, which then answers to any name.
  bool is_nameless() const;
  const Part& part(const std::string& name) const;
  /// The file that holds that part, or the checkpoint.
  Source source_of(const std::string& part) const;
  /// Such as "'out/unet/model.onnx'" or "the unet of 'out/model.burnish'".
  std::string describe(const std::string& part) const;

  /// Of its parts, for `rehearse` and `make_picture`. None unless it is a diffusion model.
  std::map<std::string, Signature> diffusion_signatures() const;

  /// Set by `move_to_target`: what the files were written for, and why that is emulated, if it is.
  const std::optional<StoredSettings>& written_for() const { return written_for_; }
  bool is_on_device() const { return device_ && device_->absence.empty(); }
  bool is_emulated() const { return device_ && !device_->absence.empty(); }
  std::string absence() const { return device_ ? device_->absence : ""; }

  std::unique_ptr<Runner> open(const std::string& part) const;
  /// Another graph, in the way that `part` runs.
  std::unique_ptr<Runner> open(const std::string& part, const Graph& graph) const;

 private:
  std::unique_ptr<Runner> start(const std::string& part, const std::filesystem::path& file) const;

  Host& host_;
  Source source_;
  SessionOptions session_;
  Model model_;
  std::optional<StoredSettings> written_for_;
  std::optional<Device> device_;
  WorkerOptions worker_;
};

}  // namespace burnish
