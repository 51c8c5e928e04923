#include "formats/onnx/writer.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <list>

#include "base/disk_space.h"
#include "base/error.h"
#include "base/version.h"
#include "formats/onnx/carried.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/graph_writer.h"
#include "formats/onnx/limits.h"
#include "formats/onnx/standard.h"

namespace burnish::onnx {
namespace {

constexpr int64_t kMaxMessageBytes = std::numeric_limits<int32_t>::max();
// Leaves room for the nodes.
constexpr int64_t kMostInlineBytes = 2'000'000'000;

Origin own_origin(int64_t opset) {
  using namespace model_field;
  Origin origin{.ir_version = first_ir_version_with(opset), .opsets = {{"", opset}}};
  origin.encoded[std::string(carried::kModelFields)] =
      Message().string(kProducerName, kProducer).string(kProducerVersion, version()).bytes();
  return origin;
}

int64_t ir_version_for(const SpelledGraph& spelled, const Origin& origin) {
  const int64_t of_opset = spelled.cause.empty() ? 0 : first_ir_version_with(spelled.opset);
  const int64_t of_types = ir_version_of_types(spelled.graph);
  // A file whose own types were too new for it is left as it was.
  const std::string* tolerated = carried::find(&origin, carried::kIrVersionOfTypes);
  const bool as_it_was = tolerated != nullptr && of_types <= std::stoll(*tolerated);
  return std::max({origin.ir_version, of_opset, as_it_was ? 0 : of_types});
}

Message encode_model(const Graph& graph, const OnnxWriteOptions& options, TensorWriter& tensors) {
  using namespace model_field;
  const Origin own = own_origin(options.opset > 0 ? options.opset : kOwnOpset);
  const Origin& origin = graph.origin ? *graph.origin : own;
  const auto note = [&](std::string sentence) {
    if (options.notes != nullptr) options.notes->push_back(std::move(sentence));
  };
  auto opsets = origin.opsets;
  const int64_t opset = opsets.contains("") ? opsets[""] : 0;
  const SpelledGraph spelled = spell(graph, std::max(opset, kOldestOpset));
  const int64_t ir_version = ir_version_for(spelled, origin);
  GraphWriter writer(spelled, ir_version, tensors);
  Message model;
  model.integer(kIrVersion, ir_version);
  if (const std::string* others = carried::find(&origin, carried::kModelFields)) model.fields(*others);
  model.message(kGraph, writer.encode());
  if (options.node_count != nullptr) *options.node_count = writer.node_count();

  for (const std::string& domain : writer.domains()) {
    const auto given = options.domain_versions.find(domain);
    opsets.try_emplace(domain, given != options.domain_versions.end() ? given->second : 1);
  }
  if (writer.domains().contains("") && spelled.opset > opset) {
    opsets[""] = spelled.opset;
    const std::string cause = spelled.cause.empty() ? "a standard operator" : spelled.cause;
    if (opset > 0) note(text("the opset is raised from {} to {}, which {} needs", opset, spelled.opset, cause));
  }
  if (graph.origin && ir_version > origin.ir_version) {
    note(text("the IR version is raised from {} to {}, which the opset or an element type needs", origin.ir_version,
              ir_version));
  }
  for (const auto& [domain, number] : opsets) {
    model.message(kOpsetImport, Message().string(opset_field::kDomain, domain).integer(opset_field::kVersion, number));
  }
  Metadata metadata = limits_as_metadata(signature_of(graph));
  metadata.insert(options.metadata.begin(), options.metadata.end());
  metadata.insert(origin.metadata.begin(), origin.metadata.end());
  for (const auto& [key, value] : metadata) model.message(kMetadata, encode_entry(key, value));
  return model;
}

struct Encoding {
  TensorWriter tensors;
  std::vector<Message> models;

  int64_t size() const {
    int64_t bytes = tensors.data_size();
    for (const Message& model : models) bytes += model.size();
    return bytes;
  }
};

Encoding encode_models(std::span<const OnnxOutput> outputs, const OnnxWriteOptions& options) {
  const OnnxOutput& first = outputs.front();
  const bool external =
      outputs.size() > 1 || weight_bytes(first.graph) > std::min(options.max_inline_bytes, kMostInlineBytes);
  const std::string name = options.data_name.empty() ? first.path.filename().string() + "_data" : options.data_name;
  Encoding encoding{TensorWriter(external ? name : "", options.max_data_file_bytes)};
  for (const OnnxOutput& output : outputs) {
    encoding.models.push_back(encode_model(output.graph, options, encoding.tensors));
  }
  return encoding;
}

}  // namespace
}  // namespace burnish::onnx

namespace burnish {

std::vector<std::filesystem::path> write_onnx(std::span<const OnnxOutput> outputs, const OnnxWriteOptions& options) {
  const onnx::Encoding encoding = onnx::encode_models(outputs, options);
  check_disk_space(outputs.front().path, encoding.size());
  const auto& [tensors, models] = encoding;
  std::vector<std::filesystem::path> paths;
  std::list<AtomicFile> files;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const std::filesystem::path& path = paths.emplace_back(outputs[index].path);
    if (models[index].size() > onnx::kMaxMessageBytes) {
      fail("cannot write '{}': it would have {} bytes, and an ONNX file holds less than 2 GiB", path,
           models[index].size());
    }
    models[index].write_to(files.emplace_back(path), options.watch);
  }
  // First, so that no model appears without its weights.
  std::ranges::copy(tensors.write_data(outputs.front().path.parent_path(), options.watch), std::back_inserter(paths));
  for (AtomicFile& file : files) file.commit();
  return paths;
}

std::vector<std::filesystem::path> write_onnx(const Graph& graph, const std::filesystem::path& path,
                                              const OnnxWriteOptions& options) {
  const OnnxOutput output{graph, path};
  return write_onnx({&output, 1}, options);
}

int64_t onnx_size(std::span<const OnnxOutput> outputs, const OnnxWriteOptions& options) {
  return onnx::encode_models(outputs, options).size();
}

int64_t onnx_size(const Graph& graph, const std::filesystem::path& path, const OnnxWriteOptions& options) {
  const OnnxOutput output{graph, path};
  return onnx_size({&output, 1}, options);
}

}  // namespace burnish
