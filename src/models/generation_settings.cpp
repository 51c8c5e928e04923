#include "models/generation_settings.h"

#include <nlohmann/json.hpp>

#include "models/architecture.h"

namespace burnish {
namespace {

using namespace models;

// Zero where the config sets none.
int64_t decoder_context(const Config& config) {
  try {
    if (const Architecture* known = find_architecture(config)) return known->check(config);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): another tool may have exported what is not built here.
  }
  return config["max_position_embeddings"].otherwise(config["n_positions"]).index(0);
}

void add_rotary_limit(Json& limits, const Config& config) {
  const Config rotary = config["rope_scaling"].otherwise(config["rope_parameters"]);
  const std::string kind = rotary["rope_type"].otherwise(rotary["type"]).string("");
  const Config whole = config["max_position_embeddings"];
  if (kind == "dynamic") limits["plain_rotary_length"] = whole.size();
  if (kind != "longrope" && kind != "su") return;
  const char* key = "original_max_position_embeddings";
  limits["plain_rotary_length"] = config[key].otherwise(rotary[key]).otherwise(whole).size();
  limits["rotary_switches"] = true;
}

Json limits_of(const Config& config, const Config& genai) {
  Json limits = {{"vocab_size", config["vocab_size"].otherwise(genai["vocab_size"]).index(0)}};
  if (config["is_encoder_decoder"].truthy() || config["decoder_layers"].present()) {
    limits["encoder_length"] = config["max_position_embeddings"].index(0);
    limits["context_length"] = config["max_target_positions"].otherwise(config["max_position_embeddings"]).index(0);
  } else {
    limits["context_length"] = genai["context_length"].index(decoder_context(config));
    limits["head_size"] = genai["decoder"]["head_size"].index(0);
    add_rotary_limit(limits, config);
  }
  return limits;
}

}  // namespace

bool generates(const std::string& task) {
  const std::optional<Task> known = parse_task(task);
  return known == Task::kTextGeneration || known == Task::kTextToText || known == Task::kSpeechRecognition;
}

std::string generation_settings(const std::filesystem::path& folder) {
  const Config config = Config::read_if_present(folder / "config.json");
  const Config genai = Config::read_if_present(folder / "genai_config.json")["model"];
  const Config own = Config::read_if_present(folder / "generation_config.json");
  Json settings = Json::object();
  const auto take = [&](const std::string& key, const Config& value) {
    if (!value.present() || settings.contains(key)) return;
    settings[key] = value.is_string() ? Json(value.string()) : parse_json(value.as_text());
  };
  for (const auto& [key, value] : own.otherwise(config).otherwise(genai).members()) take(key, value);
  for (const char* key : {"decoder_start_token_id", "forced_decoder_ids"}) take(key, config[key]);
  settings["model"] = limits_of(config, genai);
  return settings.dump();
}

}  // namespace burnish
