#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "measure/data_file.h"
#include "models/text_settings.h"

namespace burnish {

struct Tokens {
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;
};

/// A tokenizer that stays open, and neither cuts nor pads.
class TextCodec {
 public:
  virtual ~TextCodec() = default;
  virtual std::vector<int64_t> encode(const std::string& text, bool add_special_tokens) const = 0;
  /// Bytes that are not yet a whole character become U+FFFD.
  virtual std::string decode(std::span<const int64_t> ids, bool skip_special_tokens) const = 0;
};

/// What the field's Python libraries do for Burnish. The Python package overrides these; as they are, they serve the
/// plain executable, and fail with a message that points to the package where they need it.
class Host {
 public:
  enum class Files : uint8_t { kSettings, kWeights, kOnnx };

  virtual ~Host() = default;

  /// The local folder of a hub model, named after its commit, with the small files that building it needs or else with
  /// the weights. An empty revision is the default one. For kOnnx it is the model's ONNX file instead, fetched with its
  /// data (for a pipeline, its folder), and empty where the repository has none or has weights too.
  /// The message of a failure completes "'ID' is not a local file or folder, and ...".
  virtual std::filesystem::path download(const std::string& model_id, const std::string& revision, Files files);

  virtual bool can_tokenize() { return false; }
  /// By the contents of a tokenizer.json: unpadded, with special tokens, and lower-cased and cut as `settings` say.
  virtual std::vector<Tokens> tokenize(const std::string& tokenizer_json, const std::vector<TextSample>& texts,
                                       const TextSettings& settings);

  virtual std::unique_ptr<TextCodec> open_codec(const std::string& tokenizer_json);
  /// A chat template's text, as transformers renders it. `variables` is a JSON object.
  virtual std::string render_template(const std::string& jinja, const std::string& variables);

  /// As uint8 [height, width, 3], upright.
  virtual Tensor read_image(const std::filesystem::path& file);
  /// `filter` is one of pillow's numbers, as in a preprocessor_config.json.
  virtual Tensor resize_image(const Tensor& image, int64_t height, int64_t width, int64_t filter);
  /// As float32 [frames, channels], and the frames in a second.
  virtual std::pair<Tensor, int64_t> read_audio(const std::filesystem::path& file);

  /// The contents of an image file with an `extension` such as ".png". `rgb` has three bytes for each pixel, by rows.
  virtual std::string encode_image(const std::string& rgb, int64_t height, int64_t width, const std::string& extension);

  /// Calls the function of that name in python/burnish/_workflows, which describes each. The arguments and the result
  /// are JSON, and tensors travel in files.
  virtual std::string adapt(const std::string& function, const std::string& arguments);

  /// BURNISH_ORT_LIBRARY, else the installed ONNX Runtime's library, else empty.
  virtual std::filesystem::path onnxruntime_library();

  /// The plain executable, to start workers from.
  virtual std::filesystem::path worker_executable();
};

}  // namespace burnish
