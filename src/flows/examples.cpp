#include "flows/examples.h"

#include <algorithm>

#include "base/folder.h"
#include "base/interrupt.h"
#include "formats/npz.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLabel = "label";
constexpr std::string_view kInput = "input/";

fs::path file_in(const fs::path& folder, int64_t number) { return folder / text("{}.npz", number); }

}  // namespace

void write_examples(std::span<const Example> examples, const fs::path& file) {
  std::vector<NamedTensor> arrays;
  for (size_t index = 0; index < examples.size(); ++index) {
    for (const auto& [name, tensor] : examples[index].inputs) {
      // NumPy has no such type, and every use casts what it reads.
      arrays.push_back({text("{}/{}{}", index, kInput, name),
                        tensor.dtype == DType::kBFloat16 ? Tensor::cast_of(tensor, DType::kFloat32) : tensor});
    }
    if (examples[index].label.present()) arrays.push_back({text("{}/{}", index, kLabel), examples[index].label});
  }
  write_npz(arrays, file);
}

std::vector<Example> read_examples(const fs::path& file) {
  std::vector<Example> examples;
  std::string number;
  for (auto& [name, tensor] : read_npz(file)) {
    const size_t end = name.find('/');
    if (std::exchange(number, name.substr(0, end)) != name.substr(0, end)) examples.emplace_back();
    if (name.substr(end + 1) == kLabel) {
      examples.back().label = std::move(tensor);
    } else {
      examples.back().inputs.push_back({name.substr(end + 1 + kInput.size()), std::move(tensor)});
    }
  }
  return examples;
}

ExampleWriter::ExampleWriter(fs::path folder) : folder_(std::move(folder)) { fs::create_directories(folder_); }

void ExampleWriter::add(Example example) {
  constexpr int64_t kFileBytes = 64 << 20;
  for (const NamedTensor& input : example.inputs) bytes_ += input.tensor.size_bytes();
  pending_.push_back(std::move(example));
  if (bytes_ >= kFileBytes) finish();
}

void ExampleWriter::finish() {
  if (!pending_.empty()) write_examples(pending_, file_in(folder_, files_++));
  pending_.clear();
  bytes_ = 0;
}

void for_each_example(const fs::path& folder, FunctionRef<void(const Example&)> visit) {
  for (int64_t number = 0; is_file(file_in(folder, number)); ++number) {
    for (const Example& example : read_examples(file_in(folder, number))) {
      check_interrupt();
      visit(example);
    }
  }
}

Example example_to_time(const DataSet& data) {
  return read_examples(is_file(data.folder / kTimedFile) ? data.folder / kTimedFile : file_in(data.folder, 0)).front();
}

std::vector<Example> spread_examples(const DataSet& data, int64_t rows) {
  int64_t count = 0;
  int64_t all_rows = 0;
  for_each_example(data.folder, [&](const Example& example) {
    ++count;
    all_rows += rows_of(example.inputs);
  });
  const int64_t taken =
      std::clamp<int64_t>(rows * count / std::max<int64_t>(all_rows, 1), std::min<int64_t>(count, 2), count);
  std::vector<Example> examples;
  int64_t index = 0;
  for_each_example(data.folder, [&](const Example& example) {
    if (index++ == std::ssize(examples) * count / taken) examples.push_back(example);
  });
  return examples;
}

}  // namespace burnish::flows
