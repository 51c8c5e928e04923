#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "workflow/host/host.h"

namespace burnish::python {

namespace nb = nanobind;

/// Calls the functions of `burnish._host`. Its methods take the GIL themselves.
class PythonHost : public Host {
 public:
  std::filesystem::path download(const std::string& model_id, const std::string& revision, Files files) override;
  bool can_tokenize() override { return true; }
  std::vector<Tokens> tokenize(const std::string& tokenizer_json, const std::vector<TextSample>& texts,
                               const TextSettings& settings) override;
  std::unique_ptr<TextCodec> open_codec(const std::string& tokenizer_json) override;
  std::string render_template(const std::string& jinja, const std::string& variables) override;
  Tensor read_image(const std::filesystem::path& file) override;
  Tensor resize_image(const Tensor& image, int64_t height, int64_t width, int64_t filter) override;
  std::pair<Tensor, int64_t> read_audio(const std::filesystem::path& file) override;
  std::string encode_image(const std::string& rgb, int64_t height, int64_t width,
                           const std::string& extension) override;
  std::string adapt(const std::string& function, const std::string& arguments) override;
  std::filesystem::path onnxruntime_library() override;
  std::filesystem::path worker_executable() override;
};

/// From a sequence of the `tokenizers` library's encodings.
std::vector<Tokens> tokens_of(nb::handle encodings);

/// Paths and arguments cross as bytes, since they need not be UTF-8.
inline std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline nb::bytes bytes_of(std::string_view characters) { return nb::bytes(characters.data(), characters.size()); }

}  // namespace burnish::python
