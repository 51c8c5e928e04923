#include "workflow/job/pipeline_options.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "models/config.h"
#include "models/diffusion/parts.h"
#include "pipelines/denoise.h"
#include "workflow/job/part_options.h"
#include "workflow/samples/input_hints.h"

namespace burnish {
namespace {

using models::Config;

const Subject* find_part(std::span<const Subject> parts, std::string_view name) {
  const auto found = std::ranges::find(parts, name, &Subject::name);
  return found == parts.end() ? nullptr : &*found;
}

int64_t vae_factor(std::span<const Subject> parts) {
  return Geometry(parts.front().folder, signatures_of(parts)).pixels_per_latent;
}

// Adds the other two names of a side that was given by one.
void complete_side(DimSizes& sizes, const std::string& side, int64_t factor) {
  std::optional<int64_t> pixels;
  const std::map<std::string, int64_t> scales = {{side, factor}, {"latent_" + side, factor}, {"sample_" + side, 1}};
  for (const auto& [name, scale] : scales) {
    if (!sizes.contains(name)) continue;
    const int64_t own = sizes[name] * scale;
    if (own % factor != 0) fail("{} must be a multiple of {}, not {}", name, factor, own);
    if (pixels && own != pixels)
      fail("{}={} is for pictures of {} pixels, and another size for {}", name, sizes[name], own, *pixels);
    pixels = own;
  }
  for (const auto& [name, scale] : scales) {
    if (pixels) sizes[name] = *pixels / scale;
  }
}

void warn_of_sizes(std::span<const Subject> parts, Progress& progress) {
  const Subject* unet = find_part(parts, kUnet);
  if (unet == nullptr) return;
  const DimSizes& sizes = unet->options.shape;
  const Config usual = part_config(unet->folder, kUnet)["sample_size"];
  for (const char* side : {"height", "width"}) {
    constexpr int64_t kFarOff = 4;
    if (!sizes.contains(side) || !usual.present() || usual.is_list() || sizes.at(side) < kFarOff * usual.size())
      continue;
    progress.warn(text("--shape {0} is the latent's, so pictures get a {0} of {1} pixels; sample_{0} is in pixels",
                       side, sizes.at(side) * vae_factor(parts)));
  }
  const Subject* decoder = find_part(parts, kVaeDecoder);
  const auto rows = sizes.find("batch_size");
  if (decoder == nullptr || rows == sizes.end() || !decoder->options.shape.contains(rows->first)) return;
  if (decoder->options.shape.at(rows->first) != rows->second) return;
  progress.warn(text(
      "with guidance, Optimum and diffusers give the UNet twice the batch; for them add --shape unet.batch_size={}",
      2 * rows->second));
}

// Where no range will be measured, the config must tell. Only XL pipelines heed this flag, which is set by default.
void keep_overflowing_vae(std::span<Subject> parts, Progress& progress) {
  const BuildOptions& options = parts.back().options;
  if (options.precision != "fp16" || options.check || find_part(parts, kVaeDecoder) == nullptr) return;
  const bool heeded = find_part(parts, kUnet) == nullptr || find_part(parts, kSecondTextEncoder) != nullptr;
  if (!heeded || !part_config(parts.back().folder, kVaeDecoder)["force_upcast"].flag(true)) return;
  progress.warn(
      "the VAE stays in fp32: its config's force_upcast says that it may overflow fp16, and --no-check measures "
      "nothing");
  for (Subject& subject : parts) {
    if (subject.name() == kVaeDecoder || subject.name() == kVaeEncoder) subject.options.precision = "fp32";
  }
}

}  // namespace

std::optional<std::string> diffusion_part_like(const Signature& signature) {
  std::set<std::string> inputs;
  for (const Port& input : signature.inputs) {
    if (!input.type.shape || (input.name.ends_with(kSampleInput) && input.type.rank() != 4)) return std::nullopt;
    if (!input.optional) inputs.insert(input.name);
  }
  const auto are = [&](std::initializer_list<std::string> names) { return inputs == std::set(names); };
  if (are({kLatentInput})) return kVaeDecoder;
  if (are({kSampleInput}) && std::ranges::count(signature.outputs, "latent_parameters", &Port::name) > 0)
    return kVaeEncoder;
  for (const char* optional : {kPooledPromptInput, kSizesInput, kGuidanceInput}) inputs.erase(optional);
  if (are({kSampleInput, kTimestepInput, kPromptInput})) return kUnet;
  return std::nullopt;
}

Signatures signatures_of(std::span<const Subject> parts) {
  Signatures signatures;
  for (const Subject& subject : parts) {
    const Graph& graph = subject.graph();
    // Exporters leave open the widths that weights fix.
    signatures[subject.name()] =
        graph.origin ? signature_for_samples(signature_of(graph), &graph) : signature_of(graph);
  }
  return signatures;
}

bool is_diffusion_model(std::span<const Subject> parts) {
  return std::ranges::all_of(parts,
                             [](const Subject& part) { return std::ranges::count(kDiffusionParts, part.name()) > 0; });
}

void share_out_pipeline_options(std::span<Subject> parts, Progress& progress) {
  share_out_options(parts, kUnet, [&](DimSizes& sizes) {
    for (const char* side : {"height", "width"}) complete_side(sizes, side, vae_factor(parts));
  });
  warn_of_sizes(parts, progress);
  keep_overflowing_vae(parts, progress);
}

}  // namespace burnish
