#pragma once

#include <filesystem>
#include <list>

#include "capi/burnish.h"
#include "pipelines/tokens/config.h"

namespace burnish::capi {

/// A model as the C API holds it. Thread-safe.
class OpenModel {
 public:
  /// These two throw Refusals.
  OpenModel(const std::filesystem::path& path, const burnish_options& options);
  const GenerationConfig& generation() const;

  /// Of an encoder-decoder that was opened whole, the encoder.
  const Runner& runner() const { return *parts_.front(); }
  TokenModel token_model() const;

  const std::vector<burnish_tensor>& inputs() const { return inputs_; }
  const std::vector<burnish_tensor>& outputs() const { return outputs_; }

 private:
  std::vector<burnish_tensor> describe(const std::vector<Port>& ports);

  std::vector<std::unique_ptr<Runner>> parts_;
  std::optional<GenerationConfig> generation_;
  std::list<Integers> shapes_;
  std::vector<burnish_tensor> inputs_;
  std::vector<burnish_tensor> outputs_;
};

}  // namespace burnish::capi
