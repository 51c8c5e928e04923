#include "formats/onnx/reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "formats/onnx/carried.h"
#include "formats/onnx/graph_reader.h"
#include "formats/onnx/limits.h"
#include "formats/onnx/order.h"
#include "formats/onnx/standard.h"

namespace burnish::onnx {
namespace {

// Empty when the start of the file suggests nothing.
std::string_view other_format(std::string_view contents) {
  const auto at = [&](size_t offset, std::string_view mark) {
    return contents.size() >= offset && contents.substr(offset).starts_with(mark);
  };
  if (at(0, "PK\x03\x04")) return "a zip archive, such as a PyTorch checkpoint";
  if (at(0, "\x1F\x8B")) return "a gzip archive";
  if (at(0, "GGUF")) return "a GGUF file";
  if (at(0, "\x89HDF")) return "an HDF5 file";
  if (at(0, "\x93NUMPY")) return "a NumPy array";
  if (at(4, "ORTM")) return "in ONNX Runtime's own format";
  if (at(4, "TFL3")) return "a TensorFlow Lite model";
  if (at(4, {"\0\0\0\0{", 5})) return "a safetensors file";
  const std::string_view start = contents.substr(0, 256);
  const auto is_text = [](unsigned char byte) { return byte >= ' ' || byte == '\n' || byte == '\r' || byte == '\t'; };
  if (!std::ranges::all_of(start, is_text)) return "";
  return at(0, "{") ? "JSON text" : "text";
}

ModelProto parse_file(const MappedFile& file) {
  if (file.size() == 0) fail("the file is empty");
  if (is_lfs_pointer(file)) fail("it is a Git LFS pointer, not the model; fetch that with 'git lfs pull'");
  try {
    return parse_model(contents_of(file));
  } catch (const Error&) {
    const std::string_view format = other_format(contents_of(file));
    if (format.empty()) throw;
    fail("it is {}, not a binary ONNX model", format);
  }
}

void count_operators(const GraphProto& graph, std::map<std::string, int64_t>& counts) {
  for (const NodeProto& node : graph.nodes) {
    ++counts[node.domain.empty() ? std::string(node.op) : text("{}.{}", node.domain, node.op)];
    for (const AttributeProto& attribute : node.attributes) {
      for (const GraphProto& inner : attribute.graphs) count_operators(inner, counts);
    }
  }
}

class ModelReader {
 public:
  explicit ModelReader(const std::shared_ptr<const MappedFile>& file)
      : model_(parse_file(*file)), tensors_(file), nodes_(model_, tensors_, builder_, *origin_) {
    result_.files = {file->path()};
  }

  OnnxFile read() {
    read_header();
    count_operators(model_.graph, result_.operator_counts);
    sort_nodes(model_);
    GraphReader::Scope scope;
    read_inputs(scope);
    read_outputs(nodes_.read_body(model_.graph, scope));
    result_.graph = builder_.finish();
    if (const int64_t needed = ir_version_of_types(result_.graph); needed > model_.ir_version) {
      carry(carried::kIrVersionOfTypes, std::to_string(needed));
    }
    result_.files.insert(result_.files.end(), tensors_.data_paths().begin(), tensors_.data_paths().end());
    return std::move(result_);
  }

 private:
  void carry(std::string_view key, std::string_view bytes) {
    if (!bytes.empty()) origin_->encoded[std::string(key)] = bytes;
  }

  void read_header() {
    const auto standard = model_.opsets.find("");
    const int64_t opset = standard == model_.opsets.end() ? kOldestOpset : standard->second;
    // Models that have only the operators of another domain often import opset 1 of this one.
    const auto node = std::ranges::find(model_.graph.nodes, "", &NodeProto::domain);
    if (opset < kOldestOpset && node != model_.graph.nodes.end()) {
      fail("{} has opset {}, and Burnish reads opset {} and later; onnx.version_converter can raise it", *node, opset,
           kOldestOpset);
    }
    if (opset > kNewestOpset) {
      result_.notes.push_back(text("opset {} is newer than Burnish knows ({}), so its operators are carried unchanged",
                                   opset, kNewestOpset));
    }
    if (model_.has_training_info) result_.notes.emplace_back("the model's training information is left out");
    origin_->ir_version = model_.ir_version;
    origin_->opsets = model_.opsets;
    origin_->metadata = model_.metadata;
    std::erase_if(origin_->metadata, [](const auto& entry) { return is_limit(entry.first); });
    carry(carried::kModelFields, model_.others);
    carry(carried::kGraphFields, model_.graph.others);
    carry(carried::kGraphName, model_.graph.name);
    builder_.set_origin(origin_);
  }

  TensorType read_input_type(const ValueInfoProto& input, const ConstantPtr& preset) {
    if (input.type.empty() && !preset) fail("it has no type");
    TensorType type = input.type.empty() ? TensorType{preset->dtype()} : parse_type(input.type);
    if (type.dtype != DType::kOpaque) type.shape = parse_shape(input.type);
    if (preset && preset->dtype() != type.dtype)
      fail("it is {}, but its initializer is {}", type.dtype, preset->dtype());
    if (!type.shape) return type;
    origin_->input_shapes[std::string(input.name)] = *type.shape;
    const auto fits = [](const Dim& dim, int64_t size) { return dim.value().value_or(size) == size; };
    if (preset && !std::ranges::equal(*type.shape, preset->shape(), fits)) {
      fail("it has the shape {}, but its initializer has {}", *type.shape, preset->shape());
    }
    Extents numbers;
    for (Dim& size : *type.shape) {
      numbers.push_back(size.value().value_or(1));
      if (!size.value()) size = Dim::unknown();
    }
    byte_size(type.dtype, numbers.count());  // Refuses a size that overflows.
    return type;
  }

  void read_inputs(GraphReader::Scope& scope) {
    std::unordered_map<std::string_view, const GraphProto::Initializer*> initializers;
    for (const auto& initializer : model_.graph.initializers) initializers[initializer.name] = &initializer;
    Signature limits;
    for (const ValueInfoProto& input : model_.graph.inputs) limits.inputs.push_back({std::string(input.name)});
    restore_limits(model_.metadata, limits);
    for (const auto& [name, limit] : limits.dim_limits) builder_.limit_dim(name, limit);
    int64_t presets = 0;
    for (size_t position = 0; position < limits.inputs.size(); ++position) {
      const ValueInfoProto& input = model_.graph.inputs[position];
      const auto initializer = initializers.find(input.name);
      if (initializer != initializers.end() && model_.ir_version < kIrVersionOfPresets) continue;
      const ConstantPtr preset =
          initializer != initializers.end() ? nodes_.read_initializer(*initializer->second) : nullptr;
      const TensorType type =
          with_context(text("the input '{}'", input.name), [&] { return read_input_type(input, preset); });
      const bool integers = is_real(type.dtype) && !is_floating(type.dtype) && !is_packed(type.dtype);
      scope.values[input.name] = builder_.input(std::string(input.name), type,
                                                integers ? limits.inputs[position].range : std::nullopt, preset);
      carry(carried::port_fields("input", input.name), input.others);
      presets += preset ? 1 : 0;
    }
    if (presets == 0) return;
    result_.notes.push_back(text(
        "{} of the model's initializers are also inputs, which a call may replace, so they cannot be folded; remove "
        "them from the inputs if they are weights",
        presets));
  }

  void read_outputs(const Values& values) {
    if (values.empty()) fail("its graph has no outputs");
    for (size_t position = 0; position < values.size(); ++position) {
      const ValueInfoProto& output = model_.graph.outputs[position];
      const std::string name(output.name);
      builder_.output(name, values[position]);
      const auto shape = with_context(text("the output '{}'", name), [&] { return parse_shape(output.type); });
      if (shape) origin_->output_shapes[name] = *shape;
      if (builder_.type(values[position]).dtype == DType::kOpaque) carry(carried::output_type(name), output.type);
      carry(carried::port_fields("output", name), output.others);
    }
  }

  ModelProto model_;
  TensorReader tensors_;
  Builder builder_;
  std::shared_ptr<Origin> origin_ = std::make_shared<Origin>();
  GraphReader nodes_;
  OnnxFile result_;
};

}  // namespace
}  // namespace burnish::onnx

namespace burnish {

OnnxFile read_onnx(const std::filesystem::path& path) {
  // Opening a pipe would wait for a writer.
  if (std::error_code error; std::filesystem::exists(path, error) && !is_file(path)) {
    fail("cannot read '{}': it is not a regular file", path);
  }
  const auto file = std::make_shared<const MappedFile>(path);
  return with_context(text("'{}'", path), [&] { return onnx::ModelReader(file).read(); });
}

}  // namespace burnish
