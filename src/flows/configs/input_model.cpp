#include <algorithm>
#include <set>

#include "flows/configs/reader.h"
#include "flows/data/arrays.h"
#include "flows/steps/kind.h"
#include "models/diffusion/parts.h"
#include "models/generation_settings.h"
#include "models/task.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;
using Kind = InputModel::Kind;

constexpr std::string_view kTypes =
    "HfModel ONNXModel DiffusersModel CompositeModel PyTorchModel OptimumModel CompositeOnnxModel";
constexpr std::string_view kOtherTypes =
    "OpenVINOModel TensorFlowModel QNNModel SNPEModel QairtModel QairtPreparedModel DistributedOnnxModel "
    "DistributedHfModel DistributedPyTorchModel";

std::string path_in(const Field& path, Reading& reading) {
  if (!path.is_object()) {
    const std::string spelled = path.string("");
    const std::string_view address = "https://huggingface.co/";
    if (spelled.starts_with("azureml://"))
      reading.workflow.obstacles.push_back(
          path.remark("Burnish fetches nothing from Azure; download the model, and name its folder"));
    return spelled.starts_with(address) ? spelled.substr(address.size()) : spelled;
  }
  Section section(path, "config");
  if (section.take("type").string("").starts_with("azureml"))
    return path_in(Field("azureml://").at(path.path()), reading);
  return section.take({"path", "name"}).string();
}

std::string task_in(const Field& task) {
  std::string name = task.string("");
  if (name == "sentiment-analysis") return "text-classification";
  if (name == "ner") return "token-classification";
  if (!name.ends_with("image") && !name.contains("diffusion"))
    with_context(task.path(), [&] { return models::parse_task(name); });
  return name;
}

std::vector<std::string> parts_in(const Field& names) {
  std::vector<std::string> parts = names.strings();
  for (std::string& part : parts) {
    if (part.ends_with(".onnx")) part = fs::path(part).stem();
  }
  return parts;
}

void read_loading(const Field& arguments, Reading& reading) {
  Section section(arguments, "extra_args");
  reading.workflow.model.revision = section.take("revision").string("");
  if (const Field dtype = section.take({"torch_dtype", "dtype"});
      dtype.present() && dtype.string() != "auto" && !dtype.string().ends_with("float32")) {
    reading.warnings().push_back(
        dtype.remark("it is not honoured: the graph starts in float32, and a pass sets its precision"));
  }
  section.pass_over("attn_implementation _attn_implementation device_map max_memory low_cpu_mem_usage use_safetensors");
  section.excuse("trust_remote_code", "Burnish runs no code from a checkpoint", reading.warnings());
  section.excuse("quantization_method", "a pass quantizes the model", reading.warnings());
  section.warn_of_rest(reading.warnings());
}

void read_io_config(const Field& config, const Hook& script, Reading& reading) {
  InputModel& model = reading.workflow.model;
  if (config.is_string()) {
    model.io_config_function = hook_in(script, config);
    return;
  }
  if (!config.present()) return;
  Section section(config);
  section.pass_over(
      "input_names output_names input_shapes input_types dynamic_axes dynamic_shapes output_shapes output_types "
      "string_to_int_dim_params");
  if (const Field cache = section.take("kv_cache"); cache.is_object())
    reading.warnings().push_back(cache.remark("it is not honoured: caches have Optimum's names"));
  section.refuse_rest();
  vet_input_lists(config);
  config["output_names"].strings();
  for (const auto& [name, axes] : config["dynamic_axes"].members()) {
    for (const auto& [axis, dimension] : axes.is_list() ? Field::Members() : axes.members())
      Field(axis).at(dimension.path()).integer();
  }
  model.io_config = config;
}

void read_hf_config(const Field& config, Reading& reading) {
  InputModel& model = reading.workflow.model;
  Section section(config);
  if (const Field name = section.take("model_name"); model.path.empty()) model.path = name.string("");
  model.task = task_in(section.take({"task", "feature"}));
  const std::optional<models::Task> of_class = models::task_of_class(section.take("model_class").string(""));
  if (model.task.empty() && of_class && !config["model_class"].string().starts_with("Auto"))
    model.task = to_string(*of_class);
  read_loading(section.take({"from_pretrained_args", "model_loading_args"}), reading);
  section.excuse("components", "the model has Optimum's parts", reading.warnings());
  if (const Field data = section.take("dataset"); data.present()) {
    reading.named_data[kDataOfModel] =
        Field::object({{"type", "HuggingfaceContainer"}, {"params_config", data}}).at(data.path());
  }
  section.refuse_rest();
}

// Olive's Stable Diffusion script names its loaders after the parts.
std::string part_loaded_by(const std::string& loader) {
  const auto found =
      std::ranges::find_if(kDiffusionParts, [&](std::string_view part) { return loader == text("{}_load", part); });
  return found == kDiffusionParts.end() ? "" : std::string(*found);
}

void read_pytorch(Section& section, const Hook& script, Reading& reading) {
  InputModel& model = reading.workflow.model;
  const Field hf_config = section.take("hf_config");
  const Field loader = section.take("model_loader");
  if (hf_config.present()) read_hf_config(hf_config, reading);
  section.pass_over("model_file_format");
  const std::string part = part_loaded_by(loader.string(""));
  const fs::path path = model.path;
  const bool is_pickled =
      std::ranges::count(words_of(".pt .pth .bin .pkl .ckpt .jit .ts .torchscript"), path.extension().native()) > 0;
  if (!part.empty() && !is_pickled) {
    model.components = {part};
    model.as_in_script = true;
    reading.warnings().push_back(
        loader.remark("{} is not run: Burnish builds the {} from the checkpoint", loader.string(), part));
  } else if ((loader.present() && path.extension() != ".onnx") || is_pickled) {
    model.kind = Kind::kPyTorch;
    model.loader = loader.present() ? hook_in(script, loader) : script;
  }
  const Field dummy = section.take("dummy_inputs_func");
  if (model.kind == Kind::kPyTorch) model.dummy_inputs = hook_in(script, dummy);
}

void read_composite(Section& section, Reading& reading) {
  InputModel& model = reading.workflow.model;
  const Field components = section.require("model_components");
  const Field names = section.take("model_component_names");
  model.kind = Kind::kComposite;
  model.components = parts_in(names);
  for (const Field& each : components.items()) {
    Section own(each.is_object() ? each : Field::object({{"model_path", each}}).at(each.path()), "config");
    own.take("type").one_of(words_of("ONNXModel"), "ONNXModel");
    fs::path file = path_in(own.require("model_path"), reading);
    if (const std::string name = own.take("onnx_file_name").string(""); !name.empty() && file.extension() != ".onnx")
      file /= name;
    model.files.push_back(file);
    if (!names.present())
      model.components.push_back(file.stem() == "model" ? text("model_{}", model.components.size())
                                                        : file.stem().string());
  }
  const std::set<std::string> distinct(model.components.begin(), model.components.end());
  if (model.files.empty() || distinct.size() != model.files.size())
    names.refuse("expected a different name for each of the {} components", model.files.size());
}

}  // namespace

void read_input_model(const Field& config, const std::string& other_path, Reading& reading) {
  InputModel& model = reading.workflow.model;
  Section section(config, "config");
  const Field spelled = section.take("type");
  const std::string type = spelled.one_of(words_of(text("{} {}", kTypes, kOtherTypes)), "HfModel");
  const Field path = section.take("model_path");
  model.path = other_path.empty() ? path_in(path, reading) : other_path;
  model.description =
      Field::object({{"type", type}, {"config", config["config"].otherwise(Field(config).erase("type"))}});
  if (std::ranges::count(words_of(kOtherTypes), type) > 0)
    return reading.workflow.obstacles.push_back(spelled.remark("Burnish does not read a {}", type));

  const Hook script{.script = section.take("model_script").string(""),
                    .script_dir = section.take("script_dir").string("")};
  model.task = task_in(section.take("task"));
  model.adapter = path_in(section.take("adapter_path"), reading);
  read_loading(section.take("load_kwargs"), reading);
  if (type == "PyTorchModel" || type == "OptimumModel") read_pytorch(section, script, reading);
  if (type == "OptimumModel" || type == "DiffusersModel")
    model.components = parts_in(section.take({"components", "model_components"}));
  if (type.starts_with("Composite") && other_path.empty()) read_composite(section, reading);
  if (const std::string name = section.take("onnx_file_name").string("");
      !name.empty() && other_path.empty() && !model.path.ends_with(".onnx"))
    model.path = fs::path(model.path) / name;
  read_io_config(section.take("io_config"), script, reading);
  if (!model.io_config_function.empty() && model.kind != Kind::kPyTorch) {
    reading.warnings().push_back(text("{}.io_config: {} is not run; the model has Optimum's names", section.path(),
                                      std::exchange(model.io_config_function, {}).function));
  }
  model.inference_settings = section.take("inference_settings");
  model.inference_settings["session_options"].members();
  section.pass_over("model_attributes model_variant model_components model_component_names generative");
  for (const char* key : {"use_ort_extensions", "external_initializers_file_name", "constant_inputs_file_name",
                          "test_model_path", "test_model_config"}) {
    section.excuse(key, "Burnish has no such setting", reading.warnings());
  }
  if (model.path.empty() && model.kind != Kind::kComposite && model.loader.empty()) section.require("model_path");
  section.refuse_rest();
  if (!other_path.empty()) model.description.set("config", model.description["config"].with("model_path", other_path));
}

void suit_model_to_passes(Workflow& workflow) {
  InputModel& model = workflow.model;
  for (const Flow& flow : workflow.flows) {
    for (const std::vector<Step>& place : flow.places) {
      const Step& step = place.front();
      if (step.type == kConversion) model.export_options = step.options;
      if (step.type == "OptimumMerging") model.splits_decoder = true;
      if (step.type == "ModelBuilder") model.prefers_generation = true;
      if (step.type != "OptimumConversion") continue;
      if (step.options["components"].present()) model.components = parts_in(step.options["components"]);
      Section extra(step.options["extra_args"]);
      model.task = task_in(extra.take("task").otherwise(model.task));
      model.splits_decoder = extra.take("legacy").flag(false) || model.splits_decoder;
      extra.pass_over("no_post_process do_validation framework library_name");
      extra.warn_of_rest(workflow.warnings);
    }
  }
  const auto takes = [&](const char* part) { return std::ranges::count(model.components, part) > 0; };
  model.splits_decoder = model.splits_decoder || takes("decoder_model") || takes("decoder_with_past_model");
  const bool needs_cache = model.prefers_generation || takes("decoder_with_past_model") ||
                           (model.splits_decoder && model.components.empty());
  if (needs_cache && !model.task.empty() && !model.task.ends_with(models::kWithPast) &&
      generates(to_string(*models::parse_task(model.task))))
    model.task += models::kWithPast;
}

}  // namespace burnish::flows
