#include "workflow/generate.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/atomic_file.h"
#include "base/interrupt.h"
#include "models/diffusion/parts.h"
#include "workflow/diffusion/text_to_image.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kImageExtensions[] = {".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff"};

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

// Tries all that writing the picture takes, short of giving the file its name.
void check_output(Host& host, const fs::path& path) {
  if (std::ranges::count(kImageExtensions, extension_of(path)) == 0) {
    fail("the output '{}' must end in one of {}", path, join(kImageExtensions));
  }
  if (path.has_parent_path() && !fs::is_directory(path.parent_path())) {
    fail("there is no folder '{}' to write the picture in", path.parent_path());
  }
  if (fs::is_directory(path)) fail("the output '{}' is a folder", path);
  AtomicFile(path).write(host.encode_image(std::string(3, '\0'), 1, 1, extension_of(path)));
}

// Rounded as diffusers does.
std::string rgb_of(const Tensor& pixels) {
  const std::span<const float> values = pixels.elements<const float>();
  const size_t plane = values.size() / 3;
  std::string rgb(values.size(), '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    rgb[i % plane * 3 + i / plane] = static_cast<char>(std::lrint(std::clamp(values[i] / 2 + 0.5F, 0.0F, 1.0F) * 255));
  }
  return rgb;
}

Signatures signatures_of(const Source& source, const GenerateOptions& options) {
  Signatures signatures;
  for (const Part& part : read_model(source, options.session.task).parts) {
    signatures[part.name] = signature_of(part.graph);
  }
  if (signatures.size() == 1) {
    fail("'{}' is a single model, and generate takes a whole Stable Diffusion pipeline: a folder with a {}",
         options.model, kPipelineIndex);
  }
  return signatures;
}

}  // namespace

void check_picture_options(Host& host, const GenerateOptions& options) {
  if (!options.output.empty()) check_output(host, options.output);
  if (!options.request.scheduler.empty()) scheduler_named(options.request.scheduler);
}

Generation generate_picture(Host& host, const Source& source, const GenerateOptions& options, Progress& progress) {
  if (!options.text_flags.empty())
    fail("{} is for text, and '{}' makes pictures", options.text_flags[0], options.model);
  if (options.text.prompts.size() != 1) fail("a picture needs one PROMPT, and got {}", options.text.prompts.size());
  const Signatures signatures = signatures_of(source, options);
  const TextToImage pipeline = with_context(text("'{}' cannot make a picture from a prompt", options.model),
                                            [&] { return TextToImage(host, source.folder, signatures); });
  if (options.output.empty()) fail("name the picture's file, as in -o image.png");
  Generation result{.request = pipeline.completed(options.request), .output = options.output};
  const PictureRequest& request = result.request;
  for (const std::string& warning : pipeline.warnings(options.request)) progress.warn(warning);

  const PartOpener open = [&](const std::string& part) {
    progress.minor_step(text("Opening the {}", part));
    SessionOptions of_part = options.session;
    of_part.part = part;
    Session session = open_session(host, source, of_part);
    if (!session.warning.empty()) progress.warn(session.warning);
    if (part == kUnet) {
      result.runtime = session.runner->runtime();
      result.device = session.runner->device();
      progress.step(text("Denoising, in {} step{}", request.steps, request.steps == 1 ? "" : "s"));
    } else {
      progress.step(text("Running the {}", part));
    }
    return std::move(session.runner);
  };
  const auto start = std::chrono::steady_clock::now();
  const Picture picture = pipeline.paint(request, open, [&](double done) { progress.advance(done); });
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  const std::string image =
      host.encode_image(rgb_of(picture.pixels), request.height, request.width, extension_of(options.output));
  check_interrupt();
  write_file(options.output, image);
  progress.clear();
  result.warnings = progress.warnings();
  return result;
}

}  // namespace burnish
