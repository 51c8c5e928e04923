#include "workflow/media/image.h"

#include <algorithm>
#include <string_view>

#include "base/mapped_file.h"
#include "workflow/media/preprocessor.h"

namespace burnish {
namespace {

using models::Config;
using Size = ImageProcessor::Size;
using Colour = std::array<double, 3>;

// pillow's numbers.
constexpr int64_t kBilinear = 2;
constexpr int64_t kBicubic = 3;
constexpr int64_t kLastFilter = 5;

constexpr int64_t kLongestSide = 1 << 13;
constexpr int64_t kMostPixels = 1 << 27;
// From this size on, ConvNeXt squeezes the whole picture into a square.
constexpr int64_t kUncroppedSide = 384;

/// What a class of processor does where its file is silent.
struct Kind {
  int64_t side = 224;
  /// A lone number is the shorter side's size, and not both sides'.
  bool keeps_aspect = true;
  bool crops = false;
  bool crops_by_share = false;
  int64_t filter = kBicubic;
  Colour mean = {0.5, 0.5, 0.5};
  Colour deviation = {0.5, 0.5, 0.5};
};

constexpr Kind kClip = {
    .crops = true, .mean = {0.48145466, 0.4578275, 0.40821073}, .deviation = {0.26862954, 0.26130258, 0.27577711}};

constexpr std::pair<std::string_view, Kind> kKinds[] = {
    {"Bit", kClip},
    {"CLIP", kClip},
    {"ConvNext", {.side = kUncroppedSide, .crops_by_share = true}},
    {"ViT", {.keeps_aspect = false, .filter = kBilinear}},
};

// For the oldest files, which name no class.
constexpr std::pair<std::string_view, std::string_view> kKindsOfModels[] = {
    {"clip", "CLIP"}, {"clip_vision_model", "CLIP"}, {"dinov2", "Bit"}, {"resnet", "ConvNext"}, {"vit", "ViT"}};

Kind find_kind(const Config& settings, const std::filesystem::path& folder) {
  const Config named = settings["image_processor_type"].otherwise(settings["feature_extractor_type"]);
  if (!named.present()) {
    const Config type = Config::read_if_present(folder / "config.json")["model_type"];
    return with_context("the image processor's class is not named",
                        [&] { return type.look_up(type.look_up(type.string(), kKindsOfModels), kKinds); });
  }
  const std::string name = named.string();
  return named.look_up(name.substr(0, std::min(name.find("ImageProcessor"), name.find("FeatureExtractor"))), kKinds);
}

int64_t read_side(const Config& side) {
  if (side.size() > kLongestSide) side.refuse(text("at most {}", kLongestSide));
  return side.size();
}

struct SizeSetting {
  Size size;
  bool is_shorter_side;
};

// A number, a list of two, or an object.
SizeSetting read_size(const Config& setting, int64_t fallback, bool number_is_shorter_side) {
  const auto square = [](int64_t side, bool shorter) { return SizeSetting{{side, side}, shorter}; };
  if (!setting.present()) return square(fallback, number_is_shorter_side);
  if (setting.is_list()) {
    const std::vector<Config> sides = setting.items();
    if (sides.size() != 2) setting.refuse("a height and a width");
    return {{read_side(sides[0]), read_side(sides[1])}, false};
  }
  if (!setting.as_text().starts_with('{')) return square(read_side(setting), number_is_shorter_side);
  const auto given = std::ranges::count_if(setting.members(), [](const auto& each) { return each.second.present(); });
  if (given == 1 && setting["shortest_edge"].present()) return square(read_side(setting["shortest_edge"]), true);
  if (given != 2 || !setting["height"].present()) setting.refuse("shortest_edge alone, or height and width");
  return {{read_side(setting["height"]), read_side(setting["width"])}, false};
}

Colour read_colour(const Config& setting, const Colour& fallback) {
  if (!setting.present()) return fallback;
  const std::vector<Config> values = setting.is_list() ? setting.items() : std::vector{setting};
  if (values.size() == 1) return {values[0].real(), values[0].real(), values[0].real()};
  if (values.size() != 3) setting.refuse("one number or three");
  return {values[0].real(), values[1].real(), values[2].real()};
}

// pillow's weights, which leave a grey as it is.
uint8_t brightness(const uint8_t* rgb) { return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16; }

}  // namespace

ImageProcessor::ImageProcessor(const std::filesystem::path& folder) {
  const Config settings = read_preprocessor(folder, Medium::kImage);
  const Kind kind = find_kind(settings, folder);
  for (const char* key : {"do_pad", "use_square_size"}) {
    if (settings[key].truthy()) settings[key].refuse();
  }
  if (settings["do_center_crop"].flag(kind.crops)) {
    const SizeSetting crop = read_size(settings["crop_size"], kind.side, false);
    if (crop.is_shorter_side) settings["crop_size"].refuse("height and width");
    if (kind.crops_by_share) settings["do_center_crop"].refuse();
    crop_ = crop.size;
  }
  if (settings["do_resize"].flag(true)) {
    const bool number_is_shorter_side = !settings["default_to_square"].flag(!kind.keeps_aspect);
    const auto [size, is_shorter_side] = read_size(settings["size"], kind.side, number_is_shorter_side);
    resize_ = size;
    keeps_aspect_ = is_shorter_side && !(kind.crops_by_share && size.height >= kUncroppedSide);
    if (kind.crops_by_share && !is_shorter_side) settings["size"].refuse("shortest_edge");
    if (kind.crops_by_share && keeps_aspect_) {
      const double share = settings["crop_pct"].real(0.875);
      if (share < 0.1 || share > 2) settings["crop_pct"].refuse("0.1 to 2");
      crop_ = size;
      resize_.height = resize_.width = static_cast<int64_t>(static_cast<double>(size.height) / share);
    }
    filter_ = settings["resample"].index(kind.filter);
    if (filter_ > kLastFilter) settings["resample"].refuse(text("0 to {}", kLastFilter));
  }

  const double factor = settings["do_rescale"].flag(true) ? settings["rescale_factor"].real(1.0 / 255) : 1;
  const bool normalizes = settings["do_normalize"].flag(true);
  const Colour mean = normalizes ? read_colour(settings["image_mean"], kind.mean) : Colour{0, 0, 0};
  const Colour deviation = normalizes ? read_colour(settings["image_std"], kind.deviation) : Colour{1, 1, 1};
  if (std::ranges::count(deviation, 0.0) > 0) settings["image_std"].refuse("numbers other than zero");
  for (size_t channel = 0; channel < levels_.size(); ++channel) {
    for (int byte = 0; byte < std::ssize(levels_[channel]); ++byte) {
      // Rounded where transformers rounds.
      levels_[channel][byte] = (static_cast<float>(byte * factor) - static_cast<float>(mean[channel])) /
                               static_cast<float>(deviation[channel]);
    }
  }
}

Tensor ImageProcessor::resized(Host& host, const Tensor& image) const {
  if (resize_.height == 0) return image;
  const int64_t height = image.shape[0];
  const int64_t width = image.shape[1];
  const int64_t shorter = std::min(height, width);
  const Size size = keeps_aspect_ ? Size{resize_.height * height / shorter, resize_.width * width / shorter} : resize_;
  if (size.height * size.width > kMostPixels) fail("at {} x {} it is too narrow to resize", width, height);
  return host.resize_image(image, size.height, size.width, filter_);
}

Tensor ImageProcessor::read(Host& host, const std::filesystem::path& file, bool one_channel) const {
  const bool is_empty = MappedFile(file).size() == 0;
  const Tensor image = with_context(text("'{}'", file), [&] {
    if (is_empty) fail("the file is empty");
    return resized(host, host.read_image(file));
  });
  const Size whole{image.shape[0], image.shape[1]};
  const Size size = crop_.height > 0 ? crop_ : whole;
  // Rounded down, also where the crop is the larger and shows black around the picture.
  const int64_t top = (whole.height - size.height) >> 1;
  const int64_t left = (whole.width - size.width) >> 1;

  Tensor result = Tensor::allocate(DType::kFloat32, {1, one_channel ? 1 : 3, size.height, size.width});
  const uint8_t* pixels = image.elements<uint8_t>().data();
  float* next = result.elements<float>().data();
  for (int64_t channel = 0; channel < result.shape[1]; ++channel) {
    for (int64_t y = top; y < top + size.height; ++y) {
      for (int64_t x = left; x < left + size.width; ++x) {
        uint8_t byte = 0;
        if (y >= 0 && y < whole.height && x >= 0 && x < whole.width) {
          const uint8_t* pixel = pixels + 3 * (y * whole.width + x);
          byte = one_channel ? brightness(pixel) : pixel[channel];
        }
        *next++ = levels_[channel][byte];
      }
    }
  }
  return result;
}

}  // namespace burnish
