// Steps that end in another runtime's format.

#include <algorithm>

#include "flows/adapters.h"
#include "flows/steps/lowering.h"
#include "workflow/lossy/methods.h"
#include "workflow/sources/obstacles.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

Graph lowered_for_engine(StepWork& work, Lowering& lowering) {
  lowering.options().precision = work.options["precision"].string();
  lowering.target() = find_target("cpu");
  const std::vector<std::unique_ptr<Method>> methods = methods_for(lowering.workpiece());
  Method& method = **std::ranges::find(methods, Form::kEngine, [](const auto& each) { return each->traits().form; });
  const std::set<const Node*> wanted = lowering.nodes_wanted(work.options["nodes_to_exclude"], {});
  std::vector<const Layer*> chosen;
  for (const Layer& layer : lowering.layers()) {
    if (method.takes(layer) &&
        std::ranges::all_of(layer.nodes, [&](const Node* node) { return wanted.contains(node); }))
      chosen.push_back(&layer);
  }
  if (chosen.empty())
    work.warn("it is not in {}: the model has no float32 Linear layer to lower", lowering.options().precision);
  return method.lower(chosen).graph;
}

void compile(StepWork& work, Draft& draft) {
  draft.is_lossy = work.options["precision"].string("fp32") != "fp32";
  for (Piece& piece : draft.pieces) {
    if (const std::string obstacle = engine_obstacle(piece.graph); !obstacle.empty()) fail("{}", obstacle);
    Lowering lowering(work, draft, piece);
    piece.graph = draft.is_lossy ? lowered_for_engine(work, lowering) : lowering.graph();
  }
  draft.format = Format::kEngine;
  draft.attributes.erase(attribute::kInferenceSettings);
  std::erase_if(draft.side_files, [](const SideFile& file) { return file.name == "genai_config.json"; });
}

void settle_compilation(Field& options, const Accelerator& accelerator, std::vector<std::string>& warnings) {
  if (accelerator.device != "cpu")
    warnings.push_back(options.remark("the engine runs on the CPU, and not on {}", accelerator.label()));
}

void convert_for_openvino(StepWork& work, Draft& draft) {
  const Field& options = work.options;
  // It may also compute in bfloat16, where the CPU has that.
  draft.is_lossy = true;
  std::filesystem::create_directories(work.folder);
  for (Piece& piece : draft.pieces) {
    const Signature signature = signature_of(piece.graph);
    const std::vector<Field> shapes = options["input_shapes"].items();
    if (shapes.size() > signature.inputs.size())
      fail("input_shapes has {} shapes, and the model {} inputs", shapes.size(), signature.inputs.size());
    for (size_t position = 0; position < shapes.size(); ++position)
      piece.graph = fix_input_shape(piece.graph, signature.inputs[position].name, shapes[position].integers());
    const std::filesystem::path file =
        work.folder / ((draft.pieces.size() == 1 ? options["model_name"].string("ov_model") : piece.name) + ".xml");
    call_adapter(work.place.host, "openvino_convert",
                 Field::object({{"source", piece.file},
                                {"file", file},
                                {"shapes", options["input_shapes"]},
                                {"compress", options["compress_to_fp16"].flag(true)}}));
    piece.file = file;
  }
  draft.format = Format::kOpenVino;
  draft.attributes.erase(attribute::kInferenceSettings);
}

void vet_openvino(const Field& options) {
  for (const Field& shape : options["input_shapes"].items()) shape.integers();
  if (options["model_name"].string("").contains('/'))
    options["model_name"].refuse("expected the name of a file, with no folder");
}

}  // namespace

std::vector<StepKind> compilations() {
  constexpr std::string_view kFromOnnx = "the model is converted from ONNX, which needs no example";
  return {
      {.name = "BurnishCompile",
       .needs_onnx = false,
       .gives = StepKind::Gives::kLastFormat,
       .takes_data = true,
       .options = {{"precision", kText, "fp32 fp16 bf16 int8 int4", R"(["fp32","int8","int4"])"},
                   {"nodes_to_exclude", kTexts}},
       .settle = settle_compilation,
       .apply = compile},
      {.name = "OpenVINOConversion",
       .gives = StepKind::Gives::kLastFormat,
       .package = "openvino",
       .extra = "openvino-ir",
       .options = {{.name = "input_shapes", .old_name = "input"},
                   {"compress_to_fp16", kFlag},
                   {.name = "model_name", .type = kText, .old_name = "output_model"},
                   not_honoured("static", "false", "input_shapes or the model's io_config fix the shapes"),
                   not_honoured("extra_configs", "{}", kFromOnnx),
                   not_honoured("example_input_func", "null", kFromOnnx),
                   not_honoured("user_script", "null", kFromOnnx),
                   not_honoured("script_dir", "null", kFromOnnx)},
       .vet = vet_openvino,
       .apply = convert_for_openvino},
  };
}

}  // namespace burnish::flows
