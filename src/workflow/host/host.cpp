#include "workflow/host/host.h"

#include "base/environment.h"
#include "base/error.h"

namespace burnish {
namespace {

[[noreturn]] void need_package(std::string_view job) {
  fail("{} needs the `burnish` command of the Python package; this is the plain executable", job);
}

}  // namespace

std::filesystem::path Host::download(const std::string& /*model_id*/, const std::string& /*revision*/,
                                     Files /*files*/) {
  need_package("downloading from the hub");
}

std::vector<Tokens> Host::tokenize(const std::string& /*tokenizer_json*/, const std::vector<TextSample>& /*texts*/,
                                   const TextSettings& /*settings*/) {
  need_package("tokenizing text");
}

std::unique_ptr<TextCodec> Host::open_codec(const std::string& /*tokenizer_json*/) { need_package("tokenizing text"); }

std::string Host::render_template(const std::string& /*jinja*/, const std::string& /*variables*/) {
  need_package("a chat template");
}

Tensor Host::read_image(const std::filesystem::path& /*file*/) { need_package("reading an image"); }

Tensor Host::resize_image(const Tensor& /*image*/, int64_t /*height*/, int64_t /*width*/, int64_t /*filter*/) {
  need_package("resizing an image");
}

std::pair<Tensor, int64_t> Host::read_audio(const std::filesystem::path& /*file*/) {
  need_package("reading audio other than WAV");
}

std::string Host::encode_image(const std::string& /*rgb*/, int64_t /*height*/, int64_t /*width*/,
                               const std::string& /*extension*/) {
  need_package("writing an image");
}

std::string Host::adapt(const std::string& /*function*/, const std::string& /*arguments*/) {
  need_package("this part of a workflow");
}

std::filesystem::path Host::onnxruntime_library() { return environment_variable("BURNISH_ORT_LIBRARY"); }

std::filesystem::path Host::worker_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace burnish
