#include <algorithm>

#include "flows/configs/reader.h"
#include "flows/data/arrays.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;
using Kind = DataConfig::Kind;

constexpr std::string_view kContainers =
    "DataContainer HuggingfaceContainer DummyDataContainer RawDataContainer TransformersDummyDataContainer "
    "TransformersPromptDummyDataContainer TransformersTokenDummyDataContainer";
// Olive's own functions, which are done here with no script.
constexpr std::string_view kOwnFunctions =
    "huggingface_dataset dummy_dataset raw_dataset huggingface_pre_process text_generation_huggingface_pre_process "
    "skip_pre_process pre_process "
    "text_classification_post_process text_generation_post_process skip_post_process post_process default_dataloader "
    "no_auto_batch_dataloader "
    "default_calibration_dataloader dataloader_with_ignored_batch_fields";
constexpr std::string_view kTextOptions =
    "type model_name task trust_remote_code input_cols label_col label_cols max_samples max_length padding truncation "
    "strategy text_cols text_template "
    "max_seq_len source_max_len add_special_tokens pad_to_max_len padding_side drop_short_sequences use_attention_mask "
    "stride joiner random_seed";
constexpr std::string_view kLoadOptions =
    "data_name subset split data_dir data_files streaming revision input_names input_shapes input_types input_dirs "
    "input_suffix input_order_file annotations_file";

bool is_the_users(const Field& component) {
  const std::string type = component["type"].string("");
  return !type.empty() && std::ranges::none_of(words_of(kOwnFunctions),
                                               [&](const std::string& own) { return equal_in_any_case(own, type); });
}

// Its parameters beside its "type".
Field flattened(const Field& component) {
  Section section(component, "params");
  const Field type = section.take({"type", "name"});
  Field flat = section.rest();
  return type.present() ? flat.set("type", type) : flat;
}

std::string under_root(const std::string& folder, const Reading& reading) {
  return reading.data_root.empty() ? folder : (fs::path(reading.data_root) / folder).string();
}

struct Components {
  Field load, pre_process, post_process, loader;
};

Components read_components(Section& section) {
  const Field old = section.take("components");
  const auto component = [&](std::string_view key, std::string_view old_key) {
    return flattened(old[old_key].present() ? old[old_key] : section.take(key));
  };
  Components parts{
      component("load_dataset_config", "load_dataset"), component("pre_process_data_config", "pre_process_data"),
      component("post_process_data_config", "post_process_data"), component("dataloader_config", "dataloader")};
  // Older configs have one bag for all four.
  Section bag(section.take("params_config"));
  const Field by_component = bag.take("component_kwargs");
  for (const auto& [key, value] : bag.rest().members()) {
    (key == "batch_size"                                   ? parts.loader
     : std::ranges::count(words_of(kLoadOptions), key) > 0 ? parts.load
                                                           : parts.pre_process)
        .set(key, value);
  }
  for (const auto& [key, value] : by_component["load_dataset"].members()) parts.load.set(key, value);
  for (const auto& [key, value] : by_component["pre_process_data"].members()) parts.pre_process.set(key, value);
  return parts;
}

Kind kind_of(const std::string& container, const Components& parts) {
  if (is_the_users(parts.load) || is_the_users(parts.pre_process) || is_the_users(parts.loader))
    return Kind::kComponents;
  const std::string load = parts.load["type"].string("");
  if (container == "HuggingfaceContainer" || load == "huggingface_dataset") return Kind::kTable;
  if (container == "DummyDataContainer" || load == "dummy_dataset") return Kind::kDummy;
  if (container == "RawDataContainer" || load == "raw_dataset") return Kind::kRaw;
  return container.starts_with("Transformers") ? Kind::kMadeUp : Kind::kComponents;
}

void vet(const DataConfig& data, Reading& reading) {
  Section load(data.load);
  if (data.kind == Kind::kTable) {
    load.require("data_name").string();
    Section options(data.pre_process);
    options.pass_over(kTextOptions);
    options.excuse("align_labels", "labels are taken as they are", reading.warnings());
    options.warn_of_rest(reading.warnings());
  }
  if (data.kind == Kind::kRaw) load.require("data_dir").string();
  if (data.kind != Kind::kDummy && data.kind != Kind::kRaw) return;
  load.require("input_shapes");
  vet_input_lists(data.load);
  for (const Field& shape : data.load["input_shapes"].items()) {
    for (const Field& size : shape.items()) size.integer_in(0, std::numeric_limits<int32_t>::max());
  }
}

size_t add(DataConfig data, Reading& reading) {
  vet(data, reading);
  reading.workflow.data.push_back(std::move(data));
  return reading.workflow.data.size() - 1;
}

size_t read_data_config(const Field& config, const std::string& name, Reading& reading) {
  Section section(config);
  section.pass_over("name default_components default_components_type");
  const std::string container = section.take("type").one_of(words_of(kContainers), "DataContainer");
  const Hook script = read_script(section);
  Components parts = read_components(section);
  section.refuse_rest();
  if (parts.load["data_dir"].present())
    parts.load.set("data_dir", under_root(parts.load["data_dir"].string(), reading));

  DataConfig data{kind_of(container, parts), text("the data '{}'", name), parts.load, parts.pre_process, parts.loader};
  data.batch_size = parts.loader["batch_size"].integer_in(1, 1 << 20, 1);
  if (data.kind == Kind::kComponents) {
    if (script.script.empty())
      config["user_script"].refuse("it is missing, and nothing else says how to load this data");
    if (container == "HuggingfaceContainer" && !data.load["type"].present())
      data.load.set("type", "huggingface_dataset");
    data.hook = script;
  }
  if (data.kind == Kind::kMadeUp)
    reading.warnings().push_back(
        config.remark("its sizes are not honoured: the model gets a prompt of the usual length"));
  if (is_the_users(parts.post_process)) {
    data.post_process = hook_in(script, parts.post_process["type"], Field(parts.post_process).erase("type"));
  }
  return add(std::move(data), reading);
}

size_t data_named(const Field& reference, Reading& reading) {
  if (reference.is_object()) return read_data_config(reference, reference["name"].string(reference.path()), reading);
  std::vector<std::string> names;
  names.reserve(reading.named_data.size());
  for (const auto& [name, config] : reading.named_data) names.push_back(name);
  const std::string name =
      reading.named_data.contains(reference.string()) ? reference.string() : reference.one_of(names);
  if (!reading.data_indices.contains(name)) {
    const size_t index =
        read_data_config(reading.named_data.at(name), name == kDataOfModel ? "hf_config.dataset" : name, reading);
    reading.data_indices[name] = index;
  }
  return reading.data_indices.at(name);
}

}  // namespace

Hook read_script(Section& section, const Hook& outer) {
  return {.script = section.take("user_script").string(outer.script.native()),
          .script_dir = section.take("script_dir").string(outer.script_dir.native())};
}

Hook hook_in(Hook script, const Field& function, const Field& arguments) {
  if (!function.present()) return {};
  script.function = function.string();
  script.arguments = arguments;
  arguments.members();
  // The Python package names so a function that it was given itself.
  if (script.function.starts_with('<')) script.script.clear();
  if (script.script.empty() && !script.function.starts_with('<'))
    function.refuse("it names a function, and no script is given for it");
  return script;
}

void note_data_configs(const Field& configs, Reading& reading) {
  Field::Members named = configs.is_object() ? configs.members() : Field::Members();
  for (const Field& config : configs.is_object() ? std::vector<Field>() : configs.items())
    named.emplace_back(Section(config).require("name").string(), config);
  for (const auto& [name, config] : named) {
    if (!reading.named_data.emplace(name, config).second) config.refuse("another data config is named '{}'", name);
  }
}

DataIndex read_data_reference(Section& section, const Hook& script, Reading& reading) {
  const Field reference = section.take("data_config");
  const Field all_arguments = section.take("func_kwargs");
  const auto hook_for = [&](const std::string& key) {
    const Field arguments = section.take(key + "_kwargs").otherwise(all_arguments[key]);
    return hook_in(script, section.take(key), arguments);
  };
  DataConfig own{.kind = Kind::kFunction,
                 .load = Field::object().at(section.path()),
                 .hook = hook_for("dataloader_func"),
                 .post_process = hook_for("post_processing_func")};
  own.name = text("the data of {}", own.hook.empty() ? section.path() : own.hook.function);
  const Field folder = section.take("data_dir");
  own.data_dir = folder.present() ? under_root(folder.string(), reading) : "";
  own.batch_size = section.take("batch_size").integer_in(1, 1 << 20, 1);
  for (const char* key : {"input_names", "input_shapes", "input_types"}) {
    if (const Field list = section.take(key); list.present()) own.load.set(key, list);
  }
  if (!own.hook.empty()) return add(std::move(own), reading);
  if (!reference.present() && own.load["input_shapes"].present()) {
    own.kind = Kind::kDummy;
    return add(std::move(own), reading);
  }
  if (!reference.present() && !reading.named_data.contains(kDataOfModel)) return std::nullopt;
  const size_t index = data_named(reference.otherwise(kDataOfModel), reading);
  if (own.post_process.empty()) return index;
  DataConfig with_own_ending = reading.workflow.data[index];
  with_own_ending.post_process = own.post_process;
  reading.workflow.data.push_back(std::move(with_own_ending));
  return reading.workflow.data.size() - 1;
}

}  // namespace burnish::flows
