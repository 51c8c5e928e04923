#include "flows/data/arrays.h"

#include <algorithm>

#include "base/machine.h"
#include "base/mapped_file.h"
#include "flows/adapters.h"
#include "flows/examples.h"
#include "formats/npz.h"
#include "measure/delimited_text.h"
#include "measure/text_file.h"
#include "workflow/media/inputs.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

// With room for their elements.
Batch inputs_of(const Field& lists) {
  const std::vector<std::string> names = lists["input_names"].strings();
  const std::vector<std::string> types = lists["input_types"].strings();
  Batch inputs;
  for (const Field& shape : lists["input_shapes"].items()) {
    const size_t index = inputs.size();
    const DType dtype = types.empty() ? DType::kFloat32 : dtype_from_name(types[index]).value();
    const Extents extents(shape.integers());
    if (byte_size(dtype, extents.count()) > available_memory()) shape.refuse("it would not fit in memory");
    inputs.push_back({names.empty() ? text("#{}", index) : names[index], Tensor::allocate(dtype, extents)});
  }
  return inputs;
}

std::vector<fs::path> sample_names(const Field& load, const fs::path& first_folder) {
  std::vector<fs::path> names;
  if (load["input_order_file"].present()) {
    for (const Record& line :
         lines_of(read_text_file(fs::path(load["data_dir"].string()) / load["input_order_file"].string())))
      names.emplace_back(line.cells.front());
    return names;
  }
  const fs::path annotations = load["annotations_file"].string("");
  for (const fs::path& file : files_under(first_folder)) {
    if (file.native().ends_with(load["input_suffix"].string("")) && file.filename() != annotations.filename())
      names.push_back(file.lexically_relative(first_folder));
  }
  if (names.empty()) fail("there is no file of samples in '{}'", first_folder);
  return names;
}

Tensor with_batch_axis(Tensor sample) {
  std::vector<int64_t> sizes = {1};
  sizes.insert(sizes.end(), sample.shape.begin(), sample.shape.end());
  sample.shape = Extents(sizes);
  return sample;
}

Tensor rows_in(const Tensor& all, int64_t first, int64_t count) {
  TensorView rows = all;
  rows.shape[0] = count;
  rows.data = all.bytes() + first * (all.size_bytes() / all.shape[0]);
  return Tensor::copy_of(rows);
}

}  // namespace

void vet_input_lists(const Field& lists) {
  static const std::vector<std::string> kTypes =
      words_of("float32 float16 float64 int64 int32 int16 int8 uint8 uint16 uint32 uint64 bool");
  const size_t names = lists["input_names"].strings().size();
  for (const char* key : {"input_shapes", "input_types"}) {
    const size_t expected = names > 0 ? names : lists["input_shapes"].items().size();
    if (lists[key].present() && lists[key].items().size() != expected)
      lists[key].refuse("expected one for each of the {} inputs", expected);
  }
  for (const Field& type : lists["input_types"].items()) {
    if (type.one_of(kTypes) != type.string()) type.refuse("expected '{}'", type.one_of(kTypes));
  }
  for (const Field& shape : lists["input_shapes"].items()) {
    if (!shape.is_list() || shape.items().size() > kMaxRank)
      shape.refuse("expected a list of at most {} sizes", kMaxRank);
  }
}

void write_dummy_example(const DataConfig& config, const fs::path& folder) {
  Example example{inputs_of(config.load)};
  for (NamedTensor& input : example.inputs) {
    input.tensor = Tensor::cast_of(Tensor::of(input.tensor.shape, std::vector<uint8_t>(input.tensor.count(), 1)),
                                   input.tensor.dtype);
  }
  ExampleWriter writer(folder);
  writer.add(std::move(example));
  writer.finish();
}

void write_raw_examples(const DataConfig& config, const fs::path& folder) {
  const Field& load = config.load;
  const fs::path root = load["data_dir"].string();
  const Batch forms = inputs_of(load);
  std::vector<std::string> folders = load["input_dirs"].strings();
  folders.resize(forms.size(), ".");
  const std::vector<fs::path> names = sample_names(load, root / folders.front());
  const Tensor labels =
      load["annotations_file"].present() ? read_npy(root / load["annotations_file"].string()) : Tensor();
  if (labels.present() && (labels.shape.rank() == 0 || labels.shape[0] != std::ssize(names)))
    fail("there are {} samples, and annotations of shape {}", names.size(), labels.shape);

  ExampleWriter writer(folder);
  for (int64_t first = 0; first < std::ssize(names); first += config.batch_size) {
    const int64_t count = std::min(config.batch_size, std::ssize(names) - first);
    Example example{.label = labels.present() ? rows_in(labels, first, count) : Tensor()};
    for (size_t input = 0; input < forms.size(); ++input) {
      std::vector<Tensor> rows;
      for (const fs::path& name : std::span(names).subspan(first, count)) {
        const MappedFile file(root / folders[input] / name);
        TensorView sample = forms[input].tensor;
        if (file.size() != sample.size_bytes())
          fail("'{}' has {} bytes, and {} of {} takes {}", file.path(), file.size(), sample.shape, sample.dtype,
               sample.size_bytes());
        sample.data = const_cast<std::byte*>(file.bytes().data());
        rows.push_back(with_batch_axis(Tensor::copy_of(sample)));
      }
      example.inputs.push_back({forms[input].name, stacked(rows)});
    }
    writer.add(std::move(example));
  }
  writer.finish();
}

}  // namespace burnish::flows
