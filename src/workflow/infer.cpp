#include "workflow/infer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "formats/npz.h"
#include "measure/comparison.h"
#include "models/text_settings.h"
#include "workflow/media/ctc.h"
#include "workflow/media/inputs.h"
#include "workflow/output/output_folder.h"
#include "workflow/samples/samples.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

void check_options(const InferOptions& options) {
  const std::array given = {!options.texts.empty() || !options.images.empty(), !options.audio.empty(),
                            !options.inputs.empty()};
  if (std::ranges::count(given, true) != 1) {
    fail("give the model either --text, --image, --audio or --input; one that compares images with texts takes both");
  }
  if (!options.pairs.empty() && options.pairs.size() != options.texts.size()) {
    fail("each --text needs its --pair, but there are {} and {}", options.texts.size(), options.pairs.size());
  }
  if (!options.output.empty() && options.output.extension() != ".npz") {
    fail("the output '{}' must be an .npz file", options.output);
  }
}

Batch read_inputs(const InferOptions& options) {
  Batch batch;
  for (const std::string& argument : options.inputs) {
    const size_t separator = fs::exists(argument) ? std::string::npos : argument.find('=');
    const bool named = separator != std::string::npos;
    const fs::path file = named ? argument.substr(separator + 1) : argument;
    if (!options.output.empty()) check_apart(file, options.output);
    if (named || file.extension() == ".npy") {
      batch.push_back({named ? argument.substr(0, separator) : file.stem().string(), read_npy(file)});
    } else {
      std::ranges::move(read_npz(file), std::back_inserter(batch));
    }
  }
  return batch;
}

std::vector<TextSample> text_samples(const InferOptions& options) {
  std::vector<TextSample> samples;
  for (size_t index = 0; index < options.texts.size(); ++index) {
    samples.push_back({options.texts[index]});
    if (!options.pairs.empty()) samples.back().second = options.pairs[index];
  }
  return samples;
}

Batch image_batch(Host& host, const Signature& signature, const Source& source, const InferOptions& options) {
  const MediaReader read = media_reader(host, signature, source.folder, Medium::kImage);
  const Signature words = text_beside_images(signature);
  if (words.inputs.empty() && !options.texts.empty()) fail("the model takes images, and no --text");
  if (!words.inputs.empty() && options.texts.empty()) fail("the model compares images with texts, so give --text too");
  std::vector<Tensor> rows;
  for (const std::string& file : options.images) {
    rows.push_back(read(file));
    if (rows.back().shape == rows.front().shape) continue;
    fail("'{}' becomes {} and '{}' becomes {}, so they cannot share a batch", options.images.front(),
         rows.front().shape, file, rows.back().shape);
  }
  Batch batch = media_batch(signature, rows);
  if (options.texts.empty()) return batch;
  std::ranges::move(batch_of_texts(host, words, text_folder(source), text_samples(options)), std::back_inserter(batch));
  return batch;
}

// The place of the largest in each run of the last axis.
Integers likeliest(const Tensor& logits) {
  const int64_t width = logits.shape.back();
  Integers places;
  for (int64_t first = 0; first < logits.count(); first += width) {
    std::vector<double> scores;
    append_elements(logits, first, width, scores);
    places.push_back(std::ranges::max_element(scores) - scores.begin());
  }
  return places;
}

// Each clip runs alone, since padding changes what some models hear.
std::vector<Tensor> run_on_audio(Host& host, const Session& session, const InferOptions& options,
                                 Inference& inference) {
  const Signature& signature = session.runner->signature();
  const fs::path& folder = session.source.folder;
  const MediaReader read = media_reader(host, signature, folder, Medium::kAudio);
  std::vector<std::vector<Tensor>> rows(signature.outputs.size());
  for (const std::string& file : options.audio) {
    const Batch batch = media_batch(signature, std::array{read(file)});
    const std::vector<Tensor> results = with_context(text("'{}'", file), [&] { return session.runner->run(batch); });
    for (size_t output = 0; output < results.size(); ++output) {
      rows[output].push_back(results[output]);
      if (signature.outputs[output].name != "logits" || results[output].shape.rank() != 3) continue;
      if (auto heard = ctc_text(likeliest(results[output]), folder)) inference.transcripts.push_back(std::move(*heard));
    }
  }
  std::vector<Tensor> outputs(rows.size());
  std::ranges::transform(rows, outputs.begin(), stacked);
  return outputs;
}

std::vector<std::string> likeliest_labels(const Tensor& logits, const std::vector<std::string>& names) {
  if (std::ssize(names) != logits.shape[1]) return {};
  std::vector<std::string> labels;
  for (const int64_t place : likeliest(logits)) labels.push_back(names[place]);
  return labels;
}

std::vector<double> softmax_of_row(const Tensor& logits, int64_t row) {
  std::vector<double> scores;
  append_elements(logits, row * logits.shape[1], logits.shape[1], scores);
  const double largest = std::ranges::max(scores);
  for (double& score : scores) score = std::exp(score - largest);
  const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= sum;
  return scores;
}

void add_labels(Inference& inference, const InferOptions& options, const fs::path& folder) {
  const Tensor* logits = find_tensor(inference.outputs, "logits");
  if (logits != nullptr && logits->shape.rank() == 2 && logits->shape[1] > 1) {
    inference.labels = likeliest_labels(*logits, text_settings(folder).labels);
  }
  logits = find_tensor(inference.outputs, "logits_per_image");
  if (logits == nullptr || logits->shape != Extents{std::ssize(options.images), std::ssize(options.texts)}) return;
  inference.texts = options.texts;
  inference.labels = likeliest_labels(*logits, options.texts);
  for (int64_t row = 0; row < logits->shape[0]; ++row) inference.scores.push_back(softmax_of_row(*logits, row));
}

}  // namespace

Inference infer(Host& host, const InferOptions& options, Progress& progress) {
  check_options(options);
  Batch inputs = read_inputs(options);
  const Session session = open_session(host, options.model, options.session);
  if (!session.warning.empty()) progress.warn(session.warning);
  const Runner& runner = *session.runner;
  const Signature& signature = runner.signature();
  if (!options.images.empty()) {
    inputs = image_batch(host, signature, session.source, options);
  } else if (!options.texts.empty()) {
    if (!text_beside_images(signature).inputs.empty())
      fail("the model compares texts with images, so give --image too");
    inputs = batch_of_texts(host, signature, text_folder(session.source), text_samples(options));
  }

  Inference inference{.runtime = runner.runtime(),
                      .device = runner.device(),
                      .placement = runner.placement(),
                      .output = options.output};
  for (Tensor& result : options.audio.empty() ? runner.run(inputs) : run_on_audio(host, session, options, inference)) {
    const std::string& name = signature.outputs[inference.outputs.size()].name;
    const std::optional<std::string> found = find_non_finite(result);
    // A model from another tool may mean it, as with masked logits.
    if (found && !signature.names_bind) {
      progress.warn(text("the output '{}' is not finite: it holds {}", name, *found));
    } else if (found) {
      fail("the output '{}' is not finite: it holds {}, so the weights or the inputs are broken", name, *found);
    }
    inference.outputs.push_back({name, std::move(result)});
  }
  if (options.inputs.empty()) add_labels(inference, options, session.source.folder);
  if (!options.output.empty()) write_npz(inference.outputs, options.output);
  return inference;
}

}  // namespace burnish
