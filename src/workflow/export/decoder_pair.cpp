#include "workflow/export/decoder_pair.h"

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "ir/caches.h"
#include "workflow/sources/decoder_files.h"
#include "workflow/sources/source.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

std::optional<fs::path> folder_of_pair(const fs::path& folder) {
  for (const std::string_view better :
       {kArtifactName, std::string_view("model.safetensors"), std::string_view("model.safetensors.index.json"),
        std::string_view("pytorch_model.bin"), std::string_view("pytorch_model.bin.index.json")}) {
    if (is_file(folder / better)) return std::nullopt;
  }
  for (const fs::path& place : {folder, folder / "onnx"}) {
    if (is_file(place / kDecoderFile) && is_file(place / kDecoderWithPastFile)) return place;
  }
  return std::nullopt;
}

// Of a matrix of integers: `kept` of its last columns, and then one that `next` makes of the last.
Tensor continued(const Tensor& matrix, int64_t kept, int64_t (*next)(int64_t last)) {
  if (matrix.shape.rank() != 2) fail("expected a matrix, got {}", matrix.shape);
  const int64_t columns = matrix.shape[1];
  std::vector<int64_t> values;
  for (int64_t end = columns; end <= matrix.count(); end += columns) {
    for (int64_t index = end - kept; index < end; ++index) values.push_back(matrix.integer_at(index));
    values.push_back(next(matrix.integer_at(end - 1)));
  }
  return Tensor::cast_of(Tensor::of<int64_t>({matrix.shape[0], kept + 1}, values), matrix.dtype);
}

Tensor next_input(const Port& port, const Batch& first, const Runner& first_decoder) {
  if (port.name.starts_with(kPastPrefix)) {
    const std::string present = text("{}{}", kPresentPrefix, port.name.substr(kPastPrefix.size()));
    return first_decoder.run(first, {&present, 1}).front();
  }
  if (port.name == "cache_position") return Tensor::of<int64_t>({1}, {first.front().tensor.shape[1]});
  const Tensor* earlier = find_tensor(first, port.name);
  if (earlier == nullptr) fail("only the decoder with past takes '{}', and nothing says what that holds", port.name);
  if (port.name == kTokenIds) return continued(*earlier, 0, [](int64_t last) { return last; });
  if (port.name == "position_ids") return continued(*earlier, 0, [](int64_t last) { return last + 1; });
  if (port.name == kTokenMask) return continued(*earlier, earlier->shape[1], [](int64_t) { return int64_t{1}; });
  return *earlier;
}

}  // namespace

std::optional<Project> load_decoder_pair(Host& host, const BuildOptions& options, const Device& device,
                                         Progress& progress) {
  const std::optional<fs::path> folder = folder_of_pair(options.model);
  if (!folder) return std::nullopt;
  if (!options.shape.empty()) fail("--shape needs a checkpoint or one ONNX file: a pair of decoders is only merged");
  check_apart(options.model, options.output);
  Project project;
  for (const std::string_view name : {kEncoderFile, kDecoderFile, kDecoderWithPastFile}) {
    if (!is_file(*folder / name)) continue;
    BuildOptions of_file = options;
    of_file.model = *folder / name;
    Project alone = load_project(host, of_file, device, progress);
    project.side_files = std::move(alone.side_files);
    Subject& subject = project.parts.emplace_back(std::move(alone.parts.front()));
    subject.options.model = options.model;
    subject.model.parts.front().name = fs::path(name).stem();
  }
  return project;
}

std::vector<Case> next_steps(const Signature& with_past, std::span<const Case> first_steps,
                             const Runner& first_decoder) {
  std::vector<Case> steps;
  for (const Case& first : first_steps) {
    Batch& inputs = steps.emplace_back().inputs;
    for (const Port& port : with_past.inputs) {
      if (!port.optional) inputs.push_back({port.name, next_input(port, first.inputs, first_decoder)});
    }
  }
  return steps;
}

}  // namespace burnish
