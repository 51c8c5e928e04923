#include "workflow/media/inputs.h"

#include <algorithm>
#include <ranges>

#include "workflow/media/audio.h"
#include "workflow/media/image.h"
#include "workflow/media/waveform.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kUsualSamples = 5 * 16000;
// Of Wav2Vec2's first frame, and of the largest patch in use.
constexpr int64_t kSamplesInAFrame = 400;
constexpr int64_t kPatchSide = 32;

// Copies `part`, from `axis` on, into the start of a block that has the sizes `whole`.
void place(const std::byte* part, const Extents& shape, std::byte* block, const Extents& whole, int axis, DType dtype) {
  const int rank = shape.rank();
  if (std::equal(shape.begin() + axis + 1, shape.end(), whole.begin() + axis + 1)) {
    std::copy_n(part, byte_size(dtype, shape.count(axis, rank)), block);
    return;
  }
  for (int64_t index = 0; index < shape[axis]; ++index) {
    place(part + byte_size(dtype, index * shape.count(axis + 1, rank)), shape,
          block + byte_size(dtype, index * whole.count(axis + 1, rank)), whole, axis + 1, dtype);
  }
}

MediaReader float_reader(Host& host, const Port& port, const fs::path& folder, std::optional<int64_t> most_seconds) {
  if (port.name == kPixelValues) {
    return [&host, images = ImageProcessor(folder), grey = port.type.dim(1) == 1](const fs::path& file) {
      return images.read(host, file, grey);
    };
  }
  if (port.name == kInputFeatures) {
    return [&host, mel = LogMel(folder)](const fs::path& file) {
      return mel.window(read_audio(host, file, mel.sample_rate()));
    };
  }
  return [&host, wave = Waveform(folder), fixed = port.type.dim(1).value(), most_seconds](const fs::path& file) {
    std::vector<float> samples = read_audio(host, file, wave.sample_rate());
    const int64_t count = std::ssize(samples);
    if (most_seconds) samples.resize(std::min(count, fixed.value_or(*most_seconds * wave.sample_rate())));
    return wave.values(samples);
  };
}

}  // namespace

const Port* media_input(const Signature& signature) {
  const auto found = std::ranges::find_if(signature.inputs, [](const Port& port) {
    const int64_t rank = port.type.shape && is_floating(port.type.dtype) ? port.type.rank() : 0;
    return (port.name == kPixelValues && rank == 4) || (port.name == kInputFeatures && rank == 3) ||
           (port.name == kInputValues && rank == 2);
  });
  return found == signature.inputs.end() ? nullptr : &*found;
}

std::optional<Medium> medium_of(const Signature& signature) {
  const Port* port = media_input(signature);
  if (port == nullptr) return std::nullopt;
  return port->name == kPixelValues ? Medium::kImage : Medium::kAudio;
}

Signature text_beside_images(const Signature& signature) {
  Signature rest = signature;
  std::erase_if(rest.inputs, [](const Port& port) { return port.name == kPixelValues; });
  return medium_of(signature) == Medium::kImage && token_input(rest) != nullptr ? rest : Signature();
}

std::optional<int64_t> usual_media_length(const Signature& signature, const fs::path& folder) {
  const Port* port = media_input(signature);
  if (port != nullptr && port->name == kInputValues) return kUsualSamples;
  if (port == nullptr || port->name != kPixelValues || port->type.dim(2).value() || folder.empty()) return std::nullopt;
  try {
    const int64_t height = ImageProcessor(folder).usual_size().height;
    return height > 0 ? std::optional(height) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // Made-up inputs need no settings.
  }
}

int64_t media_probe_length(const Signature& signature, int64_t tokens) {
  const Port* port = media_input(signature);
  if (port != nullptr && port->name == kInputValues) return tokens * kSamplesInAFrame;
  // Sizes for an ONNX file are found by trying.
  const bool takes_any_picture =
      port != nullptr && port->name == kPixelValues && signature.names_bind && !port->type.dim(2).value();
  return takes_any_picture ? tokens + kPatchSide : tokens;
}

MediaReader media_reader(Host& host, const Signature& signature, const fs::path& folder, Medium medium,
                         std::optional<int64_t> most_seconds) {
  const std::string_view kind = medium == Medium::kImage ? "images" : "audio";
  if (medium_of(signature) != medium) {
    fail("the model does not take {}; its inputs are: {}", kind,
         join(signature.inputs | std::views::transform(&Port::name)));
  }
  if (folder.empty()) fail("preparing {} needs the model's own preprocessor_config.json, which is not beside it", kind);
  const Port& port = *media_input(signature);
  return [read = float_reader(host, port, folder, most_seconds), dtype = port.type.dtype](const fs::path& file) {
    const Tensor row = read(file);
    return row.dtype == dtype ? row : Tensor::cast_of(row, dtype);
  };
}

Batch media_batch(const Signature& signature, std::span<const Tensor> rows) {
  const Port& port = *media_input(signature);
  Batch batch = {{port.name, stacked(rows)}};
  const auto mask = std::ranges::find(signature.inputs, kTokenMask, &Port::name);
  if (port.name != kInputValues || mask == signature.inputs.end() || mask->optional) return batch;
  std::vector<Tensor> ones;
  ones.reserve(rows.size());
  for (const Tensor& row : rows) ones.push_back(Tensor::of(row.shape, std::vector<int64_t>(row.count(), 1)));
  batch.push_back({mask->name, Tensor::cast_of(stacked(ones), mask->type.dtype)});
  return batch;
}

Tensor stacked(std::span<const Tensor> parts) {
  if (parts.size() == 1) return parts.front();
  Extents shape = parts.front().shape;
  if (shape.rank() == 0) fail("an output with no rows cannot be given for several files");
  for (const Tensor& part : parts.subspan(1)) {
    shape[0] += part.shape[0];
    for (int axis = 1; axis < shape.rank(); ++axis) shape[axis] = std::max(shape[axis], part.shape[axis]);
  }
  Tensor whole = Tensor::allocate(parts.front().dtype, shape);
  std::fill_n(whole.bytes(), whole.size_bytes(), std::byte{0});
  std::byte* next = whole.bytes();
  for (const Tensor& part : parts) {
    place(part.bytes(), part.shape, next, shape, 0, whole.dtype);
    next += byte_size(whole.dtype, part.shape[0] * shape.count(1, shape.rank()));
  }
  return whole;
}

}  // namespace burnish
