#include "python/python_host.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/error.h"
#include "base/interrupt.h"
#include "python/arrays.h"
#include "workflow/host/hub_cache.h"

namespace burnish::python {
namespace {

// Gives `work` the module, under the GIL, and turns Python's exceptions into those that a job expects.
template <class Work>
auto with_adapters(const Work& work) {
  const nb::gil_scoped_acquire gil;
  try {
    return work(nb::module_::import_("burnish._host"));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw Interrupted();
    const std::string message = nb::str(error.value()).c_str();
    throw Error(message.empty() ? nb::type_name(error.type()).c_str() : message);
  }
}

template <class... Args>
std::filesystem::path path_from(const char* function, const Args&... arguments) {
  return with_adapters([&](const nb::module_& adapters) {
    return string_of(nb::cast<nb::bytes>(adapters.attr(function)(bytes_of(arguments)...)));
  });
}

nb::object media_adapter(const char* function) { return nb::module_::import_("burnish._media").attr(function); }

// A copy, which unlike the array may be dropped without the GIL.
Tensor copy_of_array(nb::handle array) { return Tensor::copy_of(borrow_array(array).value()); }

class PythonCodec : public TextCodec {
 public:
  explicit PythonCodec(nb::object codec) : codec_(std::move(codec)) {}
  PythonCodec(const PythonCodec&) = delete;
  PythonCodec& operator=(const PythonCodec&) = delete;
  ~PythonCodec() override {
    const nb::gil_scoped_acquire gil;
    codec_.reset();
  }

  std::vector<int64_t> encode(const std::string& words, bool add_special_tokens) const override {
    return with_adapters([&](const nb::module_&) {
      return nb::cast<std::vector<int64_t>>(codec_.attr("encode")(bytes_of(words), add_special_tokens));
    });
  }

  std::string decode(std::span<const int64_t> ids, bool skip_special_tokens) const override {
    return with_adapters([&](const nb::module_&) {
      const std::vector<int64_t> list(ids.begin(), ids.end());
      return string_of(nb::cast<nb::bytes>(codec_.attr("decode")(list, skip_special_tokens)));
    });
  }

 private:
  nb::object codec_;
};

}  // namespace

std::filesystem::path PythonHost::download(const std::string& model_id, const std::string& revision, Files files) {
  with_adapters(
      [](const nb::module_& adapters) { adapters.attr("use_hub_cache")(bytes_of(HubCacheScope::current().native())); });
  if (files == Files::kOnnx) return path_from("download_onnx", model_id, revision);
  return path_from(files == Files::kWeights ? "download_weights" : "download_settings", model_id, revision);
}

std::vector<Tokens> PythonHost::tokenize(const std::string& tokenizer_json, const std::vector<TextSample>& texts,
                                         const TextSettings& settings) {
  return with_adapters([&](const nb::module_& adapters) {
    nb::list samples;
    for (const auto& [first, second] : texts) {
      samples.append(second ? nb::make_tuple(bytes_of(first), bytes_of(*second)) : nb::make_tuple(bytes_of(first)));
    }
    return tokens_of(adapters.attr("tokenize")(bytes_of(tokenizer_json), samples, nb::cast(TextSettings(settings))));
  });
}

std::unique_ptr<TextCodec> PythonHost::open_codec(const std::string& tokenizer_json) {
  return with_adapters([&](const nb::module_& adapters) {
    return std::make_unique<PythonCodec>(adapters.attr("open_codec")(bytes_of(tokenizer_json)));
  });
}

std::string PythonHost::render_template(const std::string& jinja, const std::string& variables) {
  return with_adapters([&](const nb::module_& adapters) {
    return string_of(nb::cast<nb::bytes>(adapters.attr("render_template")(bytes_of(jinja), bytes_of(variables))));
  });
}

Tensor PythonHost::read_image(const std::filesystem::path& file) {
  return with_adapters(
      [&](const nb::module_&) { return copy_of_array(media_adapter("read_image")(bytes_of(file.native()))); });
}

Tensor PythonHost::resize_image(const Tensor& image, int64_t height, int64_t width, int64_t filter) {
  return with_adapters([&](const nb::module_&) {
    return copy_of_array(media_adapter("resize_image")(array_of(image), height, width, filter));
  });
}

std::pair<Tensor, int64_t> PythonHost::read_audio(const std::filesystem::path& file) {
  return with_adapters([&](const nb::module_&) {
    const nb::object sound = media_adapter("read_audio")(bytes_of(file.native()));
    return std::pair(copy_of_array(sound[0]), nb::cast<int64_t>(sound[1]));
  });
}

std::string PythonHost::encode_image(const std::string& rgb, int64_t height, int64_t width,
                                     const std::string& extension) {
  return with_adapters([&](const nb::module_& adapters) {
    return string_of(nb::cast<nb::bytes>(adapters.attr("encode_image")(bytes_of(rgb), height, width, extension)));
  });
}

std::string PythonHost::adapt(const std::string& function, const std::string& arguments) {
  return with_adapters([&](const nb::module_& adapters) {
    return string_of(nb::cast<nb::bytes>(adapters.attr("adapt")(function, bytes_of(arguments))));
  });
}

std::filesystem::path PythonHost::onnxruntime_library() {
  const std::filesystem::path named = Host::onnxruntime_library();
  return named.empty() ? path_from("onnxruntime_library") : named;
}

std::filesystem::path PythonHost::worker_executable() { return path_from("worker_executable"); }

std::vector<Tokens> tokens_of(nb::handle encodings) {
  std::vector<Tokens> rows;
  for (const nb::handle encoding : encodings) {
    rows.push_back({nb::cast<std::vector<int64_t>>(encoding.attr("ids")),
                    nb::cast<std::vector<int64_t>>(encoding.attr("type_ids"))});
  }
  return rows;
}

}  // namespace burnish::python
