// Changes to a model's shapes, types and labels.

#include <algorithm>
#include <regex>

#include "base/version.h"
#include "flows/steps/kind.h"
#include "formats/onnx/carried.h"
#include "passes/fix_dimensions.h"
#include "passes/simplify.h"
#include "targets/lower.h"
#include "workflow/samples/input_hints.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

void vet_shapes(const Field& options) {
  for (const auto& [names, sizes] : {std::pair("dim_param", "dim_value"), {"input_name", "input_shape"}}) {
    const size_t count = options[names].items().size();
    if (options[sizes].items().size() != count)
      options[sizes].refuse("expected one for each of the {} in {}", count, names);
    for (const Field& each : options[sizes].items()) {
      for (const Field& size : each.items()) size.integer_in(1, std::numeric_limits<int32_t>::max());
    }
  }
  if (!options["dim_param"].present() && !options["input_name"].present())
    options.refuse("it needs dim_param and dim_value, or input_name and input_shape");
}

// Those of the names that are formulas too, such as "past + length", follow from the others.
DimSizes sizes_for(const Graph& graph, const DimSizes& given) {
  const Signature declared = signature_of(graph);
  const Signature solved = signature_for_samples(declared, &graph);
  DimSizes sizes;
  for (const Port& port : solved.inputs) {
    const TensorType& type = std::ranges::find(declared.inputs, port.name, &Port::name)->type;
    for (int64_t axis = 0; type.shape && axis < type.rank(); ++axis) {
      const std::string* name = type.dim(axis).name();
      if (name == nullptr) continue;
      bool known = name->contains('+');
      const int64_t size = port.type.dim(axis).evaluate([&](const std::string& each) {
        known = known && given.contains(each);
        return known ? given.at(each) : 0;
      });
      if (known || given.contains(*name)) sizes[*name] = given.contains(*name) ? given.at(*name) : size;
    }
  }
  return sizes;
}

void fix_shapes(StepWork& work, Draft& draft) {
  const Field& options = work.options;
  DimSizes given;
  const std::vector<int64_t> values = options["dim_value"].integers();
  for (size_t index = 0; const std::string& name : options["dim_param"].strings()) given[name] = values[index++];
  DimSizes unused = given;
  std::set<std::string> known;
  for (Piece& piece : draft.pieces) {
    known.merge(dim_names(signature_for_samples(signature_of(piece.graph), nullptr)));
    const DimSizes sizes = sizes_for(piece.graph, given);
    for (const auto& [name, size] : sizes) unused.erase(name);
    piece.graph = fix_dimensions(piece.graph, sizes);
    for (size_t index = 0; const std::string& name : options["input_name"].strings()) {
      const std::vector<int64_t> shape = options["input_shape"].items()[index++].integers();
      if (draft.pieces.size() == 1 || find_input(piece.graph, name) != nullptr)
        piece.graph = fix_input_shape(piece.graph, name, shape);
    }
    piece.graph = lower_to_plain_onnx(simplify(piece.graph));
  }
  for (const auto& [name, size] : unused) {
    const std::string finding = text("the model has no dimension '{}'; its dimensions are: {}", name,
                                     known.empty() ? "all fixed" : join(known));
    if (unused.size() == given.size()) fail("{}", finding);
    work.warn("{}", finding);
  }
}

std::regex pattern_of(const Field& options) {
  try {
    return std::regex(options["name_pattern"].string("logits"));
  } catch (const std::regex_error& error) {
    options["name_pattern"].refuse("it is no regular expression: {}", error.what());
  }
}

DType dtype_in(const Field& option, DType usual) {
  const std::optional<DType> dtype = dtype_from_number(option.integer(static_cast<int64_t>(usual)));
  if (!dtype || !is_real(*dtype)) option.refuse("{} is not one of ONNX's numbers for a numeric type", option.dump());
  return *dtype;
}

void vet_types(const Field& options) {
  pattern_of(options);
  for (const char* key : {"source_dtype", "target_dtype"}) dtype_in(options[key], DType::kFloat32);
}

void convert_types(StepWork& work, Draft& draft) {
  const std::regex pattern = pattern_of(work.options);
  const DType source = dtype_in(work.options["source_dtype"], DType::kFloat16);
  const DType target = dtype_in(work.options["target_dtype"], DType::kFloat32);
  draft.is_lossy = is_floating(source) && (!is_floating(target) || bit_width(target) <= bit_width(source));
  bool any = false;
  const auto is_meant = [&](const Port& port) {
    const bool matches = port.type.dtype == source && std::regex_search(port.name, pattern);
    any = any || matches;
    return matches;
  };
  for (Piece& piece : draft.pieces) {
    const Signature signature = signature_of(piece.graph);
    for (const Port& port : signature.inputs) {
      if (is_meant(port)) piece.graph = with_input_type(piece.graph, port.name, target);
    }
    for (const Port& port : signature.outputs) {
      if (is_meant(port)) piece.graph = with_output_type(piece.graph, port.name, target);
    }
  }
  if (!any)
    work.warn("no input or output of {} has a name like '{}'", source, work.options["name_pattern"].string("logits"));
}

void add_metadata(StepWork& work, Draft& draft) {
  for (Piece& piece : draft.pieces) {
    Origin origin = *piece.graph.origin;
    origin.encoded[std::string(onnx::carried::kGraphName)] = work.options["graph_name"].string();
    origin.metadata["burnish_version"] = version();
    if (work.options["add_optimization_info"].flag(true)) {
      origin.metadata["model_hash"] = work.input.contents;
      origin.metadata["precision"] = draft.attributes[attribute::kPrecision].string("");
    }
    for (const auto& [key, value] : work.options["custom_metadata"].members()) origin.metadata[key] = value.as_text();
    piece.graph.origin = std::make_shared<const Origin>(std::move(origin));
  }
}

}  // namespace

std::vector<StepKind> edits() {
  return {
      {.name = "DynamicToFixedShape",
       .options = with_file_options(
           {{"dim_param", kTexts}, {"dim_value", kIntegers}, {"input_name", kTexts}, {"input_shape"}}),
       .vet = vet_shapes,
       .apply = fix_shapes},
      {.name = "OnnxIODataTypeConverter",
       .old_names = "OnnxIOFloat16ToFloat32",
       .options = with_file_options({{"name_pattern", kText}, {"source_dtype", kInteger}, {"target_dtype", kInteger}}),
       .vet = vet_types,
       .apply = convert_types},
      {.name = "AddOliveMetadata",
       .options = with_file_options({{.name = "graph_name", .type = kText, .required = true},
                                     {"custom_metadata"},
                                     {"add_optimization_info", kFlag}}),
       .vet = [](const Field& options) { options["custom_metadata"].members(); },
       .apply = add_metadata},
  };
}

}  // namespace burnish::flows
