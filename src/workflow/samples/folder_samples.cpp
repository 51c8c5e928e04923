#include "workflow/samples/folder_samples.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/interrupt.h"
#include "workflow/media/files.h"
#include "workflow/media/inputs.h"
#include "workflow/samples/samples.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

// About as many as choosing a precision has time for, in a few hundred megabytes at most.
constexpr size_t kMostFiles = 256;
constexpr int64_t kMostSeconds = 30;
// Every call encodes them all again.
constexpr size_t kMostCaptions = 32;
constexpr std::string_view kSubjects[] = {"a person",  "an animal", "a building", "a vehicle",
                                          "some food", "a plant",   "a document", "a landscape"};

// Empty for a file that is in the folder itself.
std::string subfolder_of(const fs::path& file, const fs::path& folder) {
  return file.lexically_relative(folder).parent_path().filename();
}

}  // namespace

FolderSamples::FolderSamples(Host& host, Signature signature, const fs::path& model_folder, const DataSource& data)
    : signature_(std::move(signature)) {
  const std::optional<Medium> medium = medium_of(signature_);
  if (!medium) {
    fail("'{}' is a folder, which is for images or audio, and the model's inputs are: {}", data.path,
         join(signature_.inputs | std::views::transform(&Port::name)));
  }
  if (!data.columns.empty() || !data.label_column.empty()) {
    fail("--{}column is for a table, and '{}' is a folder", data.columns.empty() ? "label-" : "", data.path);
  }
  const MediaReader read = media_reader(host, signature_, model_folder, *medium, kMostSeconds);
  const std::vector<fs::path> all = media_files(data.path, *medium);
  std::vector<fs::path> files(std::min(all.size(), kMostFiles));
  LabelColumn labels{.name = "the subfolders' names"};
  for (size_t index = 0; index < files.size(); ++index) {
    check_interrupt();
    files[index] = all[index * all.size() / files.size()];
    rows_.push_back(read(files[index]));
    labels.cells.push_back(subfolder_of(files[index], data.path));
  }
  if (std::ranges::min(labels.cells) != std::ranges::max(labels.cells)) labels_ = std::move(labels);
  add_captions(host, model_folder);

  const int64_t rows = media_input(signature_)->type.dim(0).value().value_or(1);
  for (int64_t index = 0; index < std::ssize(files); ++index) {
    with_context(text("'{}'", files[index]), [&] { signature_.check(batch_of(std::vector(rows, index))); });
  }
  const fs::path name = (fs::absolute(data.path).lexically_normal() / "").parent_path().filename();
  description_ = text("{}{} {}{} in '{}'", files.size() < all.size() ? text("{} of the ", files.size()) : "",
                      all.size(), medium == Medium::kImage ? "image" : "audio file", all.size() == 1 ? "" : "s", name);
}

// One for each subfolder where they are few, and an image's label is then the number of its own.
void FolderSamples::add_captions(Host& host, const fs::path& model_folder) {
  const Signature words = text_beside_images(signature_);
  if (words.inputs.empty()) return;
  std::set<std::string> subjects;
  if (labels_) subjects.insert(labels_->cells.begin(), labels_->cells.end());
  subjects.erase("");
  if (subjects.size() < 2 || subjects.size() > kMostCaptions) {
    subjects.clear();
    for (const std::string_view subject : kSubjects) subjects.emplace(subject);
    labels_.reset();
  } else {
    for (std::string& cell : labels_->cells) {
      if (!cell.empty()) cell = std::to_string(std::distance(subjects.begin(), subjects.find(cell)));
    }
  }
  std::vector<TextSample> captions;
  for (std::string subject : subjects) {
    std::ranges::replace(subject, '_', ' ');
    captions.push_back({text("a photo of {}", subject)});
  }
  captions_ = batch_of_texts(host, words, model_folder, captions);
}

bool FolderSamples::sizes_differ() const {
  return std::ranges::any_of(rows_, [&](const Tensor& row) { return row.shape != rows_.front().shape; });
}

Batch FolderSamples::batch_of(std::span<const int64_t> samples) const {
  std::vector<Tensor> chosen;
  chosen.reserve(samples.size());
  for (const int64_t sample : samples) chosen.push_back(rows_[sample]);
  Batch batch = media_batch(signature_, chosen);
  batch.insert(batch.end(), captions_.begin(), captions_.end());
  std::ranges::stable_sort(batch, {}, [&](const NamedTensor& input) {
    return std::ranges::find(signature_.inputs, input.name, &Port::name);
  });
  return batch;
}

}  // namespace burnish
