#include "models/diffusion/pipeline.h"

#include <algorithm>

#include "base/folder.h"
#include "models/diffusion/parts.h"
#include "models/diffusion/unet.h"
#include "models/diffusion/vae.h"
#include "models/media/clip_text.h"
#include "models/text_settings.h"

namespace burnish::models {
namespace {

namespace fs = std::filesystem;

// Whether each is of the XL kind, which reads its text encoders' inner layers.
constexpr std::pair<std::string_view, bool> kPipelines[] = {
    {"StableDiffusionPipeline", false},         {"StableDiffusionImg2ImgPipeline", false},
    {"StableDiffusionInpaintPipeline", false},  {"StableDiffusionXLPipeline", true},
    {"StableDiffusionXLImg2ImgPipeline", true}, {"StableDiffusionXLInpaintPipeline", true},
    {"LatentConsistencyModelPipeline", false},  {"LatentConsistencyModelImg2ImgPipeline", false},
};

// Whether each has a projection.
constexpr std::pair<std::string_view, bool> kTextEncoders[] = {{"CLIPTextModel", false},
                                                               {"CLIPTextModelWithProjection", true}};

// Optimum's names. All give the same parts.
constexpr std::string_view kTasks[] = {"text-to-image",    "image-to-image",      "inpainting",
                                       "stable-diffusion", "stable-diffusion-xl", "latent-consistency"};

template <class Settings>
struct Component {
  fs::path folder;
  Settings config;
};

// All that a folder's settings say. Reading it needs no weights.
struct Components {
  std::string architecture;
  std::vector<Component<ClipTextConfig>> text_encoders;
  std::optional<Component<UnetConfig>> unet;
  std::optional<Component<VaeConfig>> vae;
};

// An entry of the index is [library, class], and both are null for a component that the pipeline does without.
Config class_of(const Config& index, std::string_view name) {
  const std::vector<Config> entry = index[name].items();
  if (index[name].present() && entry.size() != 2) index[name].refuse("[library, class]");
  return entry.empty() ? index[name] : entry.back();
}

[[noreturn]] void fail_lacking(const fs::path& folder, std::string_view name, std::string_view file) {
  fail("the pipeline in '{}' lacks its {}: there is no {}/{}", folder, name, name, file);
}

Config read_component(const fs::path& folder, std::string_view name, std::string_view file = "config.json") {
  if (!is_file(folder / name / file)) fail_lacking(folder, name, file);
  return Config::read(folder / name / file);
}

void add_text_encoder(const fs::path& folder, const Config& index, const char* name, const char* tokenizer, bool is_xl,
                      Components& components) {
  const Config type = class_of(index, name);
  ClipTextConfig config =
      read_clip_text_config(read_component(folder, name), type.look_up(type.string(), kTextEncoders));
  config.gives_hidden_states = is_xl;
  if (!has_tokenizer(folder / tokenizer))
    fail_lacking(folder, tokenizer, "tokenizer.json, nor CLIP's vocab.json, merges.txt and tokenizer_config.json");
  components.text_encoders.push_back({folder / name, config});
}

Components read_pipeline(const fs::path& folder) {
  const Config index = Config::read(folder / kPipelineIndex);
  Components components{.architecture = index["_class_name"].as_text()};
  const bool is_xl = index["_class_name"].look_up(components.architecture, kPipelines);
  const auto expect_listed = [&](const char* name) {
    if (!class_of(index, name).present()) fail("'{}' names no {}", folder / kPipelineIndex, name);
  };
  for (const char* name : {is_xl ? kSecondTextEncoder : kTextEncoder, kUnet, "vae", "scheduler"}) expect_listed(name);
  read_component(folder, "scheduler", "scheduler_config.json");

  // SDXL's refiner has only the second.
  if (class_of(index, kTextEncoder).present())
    add_text_encoder(folder, index, kTextEncoder, "tokenizer", is_xl, components);
  if (is_xl) add_text_encoder(folder, index, kSecondTextEncoder, "tokenizer_2", is_xl, components);
  const UnetConfig unet =
      read_unet_config(read_component(folder, kUnet), components.text_encoders.back().config.projection_dim);
  components.unet = {folder / kUnet, unet};
  components.vae = {folder / "vae", read_vae_config(read_component(folder, "vae"))};

  int64_t text_width = 0;
  for (const auto& encoder : components.text_encoders) text_width += encoder.config.encoder.hidden_size;
  if (text_width != unet.cross_attention_dim) {
    fail("the pipeline in '{}' has text encoders that give vectors of {}, and a UNet that takes vectors of {}", folder,
         text_width, unet.cross_attention_dim);
  }
  return components;
}

Components read_components(const fs::path& folder) {
  if (is_file(folder / kPipelineIndex)) return read_pipeline(folder);
  const Config config = Config::read(folder / "config.json");
  const std::string type = config["_class_name"].string();
  if (type == "UNet2DConditionModel") return {.architecture = type, .unet = {{folder, read_unet_config(config)}}};
  if (type == "AutoencoderKL") return {.architecture = type, .vae = {{folder, read_vae_config(config)}}};
  config["_class_name"].refuse("UNet2DConditionModel, AutoencoderKL");
}

}  // namespace

bool is_diffusers_folder(const fs::path& folder) {
  if (is_file(folder / kPipelineIndex)) return true;
  const Config config = Config::read_if_present(folder / "config.json");
  return config["_class_name"].present() && !config["model_type"].present();
}

Model build_diffusion_model(const fs::path& folder, const std::string& task) {
  if (!task.empty() && task != "auto" && std::ranges::count(kTasks, task) == 0) {
    fail("the task '{}' is not supported for a diffusion model; supported: {}", task, join(kTasks));
  }
  const auto [architecture, text_encoders, unet, vae] = read_components(folder);
  Model model{
      .metadata = {{"task", text_encoders.empty() ? "" : std::string(kTasks[0])}, {"architecture", architecture}}};
  model.parts.reserve(kDiffusionParts.size());
  for (const auto& [place, config] : text_encoders)
    model.parts.push_back({place.filename(), build_clip_text(Weights(place, kClipTextPrefix), config)});
  if (unet) model.parts.push_back({kUnet, build_unet(unet->folder, unet->config)});
  if (vae) std::ranges::move(build_vae(vae->folder, vae->config), std::back_inserter(model.parts));
  return model;
}

void check_diffusion_model(const fs::path& folder) { read_components(folder); }

}  // namespace burnish::models
