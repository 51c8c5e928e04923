#include "workflow/export/client_settings.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/format.h"
#include "base/json.h"
#include "base/mapped_file.h"
#include "ir/caches.h"
#include "workflow/sources/source.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kGenerationFile = "generation_config.json";

// onnxruntime-genai runs any other as a plain "decoder". Its own "gpt2" expects other inputs.
constexpr auto kGenaiTypes =
    std::to_array<std::string_view>({"gemma2", "gemma3_text", "llama", "mistral", "phi3", "qwen2", "qwen3"});
constexpr auto kGenaiTargets = std::to_array<std::string_view>({"cpu", "cuda", "webgpu"});

Json read_object(const fs::path& file) {
  const Json document = is_file(file) ? read_json(file) : Json();
  return document.is_object() ? document : Json::object();
}

void edit_if_present(const fs::path& file, FunctionRef<void(Json&)> edit) {
  if (!is_file(file)) return;
  Json document = read_object(file);
  edit(document);
  write_file(file, format_json(document) + '\n');
}

// The first of the keys that is there and not null; else null.
Json first_of(const Json& object, std::initializer_list<const char*> keys) {
  const auto* key = std::ranges::find_if(keys, [&](const char* each) { return !object.value(each, Json()).is_null(); });
  return key == keys.end() ? Json() : object[*key];
}

// A key that is null would be an error there.
Json without_nulls(const Json& object) {
  Json result = Json::object();
  result.merge_patch(object);
  return result;
}

const Port* port_named(const std::vector<Port>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? nullptr : &*found;
}

Json size_of(const Port& port, int64_t rank, int64_t axis) {
  const bool fixed = port.type.shape && port.type.rank() == rank && port.type.dim(axis).value();
  return fixed ? Json(port.type.fixed(axis)) : Json();
}

Json genai_decoder(const Subject& subject, const Json& config) {
  const Signature signature = signature_of(subject.graph());
  const std::vector<CachePair> caches = cache_pairs(signature);
  const Port& past = *port_named(signature.inputs, caches.front().past);
  Json inputs = {{"past_key_names", "past_key_values.%d.key"}, {"past_value_names", "past_key_values.%d.value"}};
  for (const char* name : {"input_ids", "attention_mask", "position_ids"}) {
    if (port_named(signature.inputs, name) != nullptr) inputs[name] = name;
  }
  Json providers = Json::array();
  if (const Target& target = subject.device.target; !target.is_cpu()) {
    providers.push_back(Json::object({{std::string(target.name), Json::object()}}));
  }
  return {
      {"filename", kOnnxName},
      {"session_options", {{"log_id", "onnxruntime-genai"}, {"provider_options", providers}}},
      {"head_size", size_of(past, 4, 3)},
      {"hidden_size", first_of(config, {"hidden_size", "n_embd"})},
      {"num_attention_heads", first_of(config, {"num_attention_heads", "n_head"})},
      {"num_key_value_heads", size_of(past, 4, 1)},
      {"num_hidden_layers", caches.size() / 2},
      {"inputs", inputs},
      {"outputs",
       {{"logits", "logits"}, {"present_key_names", "present.%d.key"}, {"present_value_names", "present.%d.value"}}}};
}

}  // namespace

bool suits_genai(const Project& project) {
  const Subject& subject = project.parts.front();
  if (project.has_several_parts() || std::ranges::count(kGenaiTargets, subject.device.target.name) == 0) return false;
  const Signature signature = signature_of(subject.graph());
  const auto is_fed = [](const Port& input) {
    return input.name.starts_with(kPastPrefix) || input.name == kTokenIds || input.name == kTokenMask ||
           input.name == "position_ids";
  };
  return port_named(signature.inputs, "past_key_values.0.key") != nullptr && !cache_pairs(signature).empty() &&
         port_named(signature.outputs, "logits") != nullptr && std::ranges::all_of(signature.inputs, is_fed);
}

void stage_genai_config(const Project& project, OutputFolder& output) {
  if (!suits_genai(project) || !is_file(output.stage(kOnnxName)) || !is_file(output.stage(kConfigFile))) return;
  write_file(output.stage(kGenaiConfigFile),
             genai_config(project.parts.front(), output.stage(kConfigFile).parent_path()));
}

std::string genai_config(const Subject& subject, const fs::path& folder) {
  const Json config = read_object(folder / kConfigFile);
  Json settings = config;
  settings.update(without_nulls(read_object(folder / kGenerationFile)));
  const auto& metadata = subject.model.metadata;
  const Json context = metadata.contains("context_length")
                           ? Json(std::stoll(metadata.at("context_length")))
                           : first_of(config, {"max_position_embeddings", "n_positions"});
  const Json type = first_of(config, {"model_type"});
  const bool is_known = type.is_string() && std::ranges::count(kGenaiTypes, type.get<std::string>()) > 0;
  const Json padding = first_of(settings, {"pad_token_id", "eos_token_id"});
  const Signature signature = signature_of(subject.graph());
  const Json model = {{"type", is_known ? type : Json("decoder")},
                      {"vocab_size", size_of(*port_named(signature.outputs, "logits"), 3, 2)},
                      {"context_length", context},
                      {"bos_token_id", first_of(settings, {"bos_token_id"})},
                      {"eos_token_id", first_of(settings, {"eos_token_id"})},
                      {"pad_token_id", padding.is_array() && !padding.empty() ? padding.front() : padding},
                      {"decoder", genai_decoder(subject, config)}};
  // A cache that grows by concatenation cannot be its own output.
  Json search = {{"max_length", context}, {"past_present_share_buffer", false}};
  for (const char* key : {"do_sample", "temperature", "top_k", "top_p", "repetition_penalty"}) {
    search[key] = first_of(settings, {key});
  }
  if (search["do_sample"] == true && search["top_k"].is_null()) search["top_k"] = 50;  // transformers' default.
  return format_json(without_nulls({{"model", model}, {"search", search}})) + '\n';
}

void note_cache_shape(const Project& project, Report& report) {
  const Model& model = project.parts.front().model;
  if (!suits_genai(project) || !model.metadata.contains("head_size")) return;
  const auto size = [&](const char* key) { return std::stoll(model.metadata.at(key)); };
  const std::string& type = model.metadata.at("architecture");
  const bool misses_size =
      size("head_size") * size("num_attention_heads") != size("hidden_size") && !type.starts_with("gemma3");
  const bool misses_heads =
      size("num_key_value_heads") != size("num_attention_heads") && (type == "gemma2" || type == "phi3");
  if (!misses_size && !misses_heads) return;
  report.notes.push_back(
      text("Optimum 0.1 guesses this model's cache wrongly, for its own export too. After loading it there, set "
           "model.num_key_value_heads = {} and model.embed_size_per_head = {}.",
           size("num_key_value_heads"), size("head_size")));
}

void set_pad_token(int64_t id, OutputFolder& output) {
  for (const char* name : {kConfigFile, kGenerationFile}) {
    edit_if_present(output.stage(name), [&](Json& settings) { settings["pad_token_id"] = id; });
  }
}

void announce_to_transformers_js(std::string_view dtype, OutputFolder& output) {
  std::map<std::string, int> data_files;
  for (const fs::path& name : output.staged()) {
    if (name.extension().native().starts_with(".onnx_data")) ++data_files[name.stem().string() + ".onnx"];
  }
  // Told nothing, it asks for 8-bit files in a browser.
  Json settings = {{"dtype", dtype}};
  if (dtype == "fp16") settings["kv_cache_dtype"] = {{"fp16", "float16"}};
  if (!data_files.empty()) settings["use_external_data_format"] = data_files;
  edit_if_present(output.stage(kConfigFile), [&](Json& config) { config["transformers.js_config"] = settings; });
  const fs::path chat = output.stage("chat_template.jinja");
  if (!is_file(chat)) return;
  edit_if_present(output.stage("tokenizer_config.json"),
                  [&](Json& config) { config["chat_template"] = read_file(chat); });
}

}  // namespace burnish
