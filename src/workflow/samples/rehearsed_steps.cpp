#include "workflow/samples/rehearsed_steps.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/machine.h"
#include "ir/caches.h"
#include "ir/seq2seq_parts.h"
#include "measure/weights.h"
#include "models/config.h"
#include "pipelines/rows.h"
#include "runners/engine_runner.h"
#include "workflow/samples/made_up_steps.h"
#include "workflow/samples/sample_split.h"

namespace burnish {
namespace {

using models::Config;

constexpr int64_t kLongestAnswer = 32;
constexpr int64_t kSamplesToCheck = 6;
// A third each to calibrate, to select and to judge. The least is what `auto` asks for, with a few to spare.
constexpr int64_t kSamplesToJudge = 128;
constexpr int64_t kLeastSamplesToJudge = 36;
constexpr int64_t kMostBytesOfSamples = int64_t{1} << 30;
// The cached decoder's samples hold every layer's keys of the source, and calibrate nothing.
constexpr int64_t kMostBytesOfCachedSamples = int64_t{256} << 20;
constexpr size_t kLeastCachedSamples = 3;

Tensor slice(const Tensor& tensor, int axis, int64_t first, int64_t count) {
  Extents shape = tensor.shape;
  const int64_t available = std::exchange(shape[axis], count);
  const int64_t place_bytes = byte_size(tensor.dtype, shape.count(axis + 1, shape.rank()));
  Tensor result = Tensor::allocate(tensor.dtype, shape);
  for (int64_t run = 0; run < shape.count(0, axis); ++run) {
    std::copy_n(tensor.bytes() + (run * available + first) * place_bytes, count * place_bytes,
                result.bytes() + run * count * place_bytes);
  }
  return result;
}

// The likeliest token after each row, as [B, 1].
Tensor likeliest(const Tensor& logits) {
  const Tensor last = Tensor::cast_of(slice(logits, 1, logits.shape[1] - 1, 1), DType::kFloat32);
  std::vector<int64_t> tokens(logits.shape[0]);
  for (int64_t row = 0; row < logits.shape[0]; ++row) {
    const auto scores = last.elements<float>().subspan(row * logits.shape[2], logits.shape[2]);
    tokens[row] = std::ranges::max_element(scores) - scores.begin();
  }
  return Tensor::of({logits.shape[0], 1}, tokens);
}

int64_t size_bytes(const Batch& call) {
  int64_t bytes = 0;
  for (const NamedTensor& input : call) bytes += input.tensor.size_bytes();
  return bytes;
}

/// A group of rows while they are answered: all that a decoder may take, by its name.
using Inputs = std::map<std::string, Tensor>;

class Rehearsal {
 public:
  Rehearsal(const Model& model, const StepWishes& wishes) {
    const Config config = Config::read(wishes.folder / "config.json");
    const Config generation = Config::read_if_present(wishes.folder / "generation_config.json");
    start_ = generation["decoder_start_token_id"].otherwise(config["decoder_start_token_id"]).index(0);
    const Config stop = generation["eos_token_id"].otherwise(config["eos_token_id"]);
    for (const Config& id : stop.is_list() || !stop.present() ? stop.items() : std::vector{stop})
      stops_.insert(id.index());
    const Config positions = config["max_target_positions"].otherwise(config["max_position_embeddings"]);
    longest_ = std::clamp<int64_t>(positions.size(kLongestAnswer), 2, kLongestAnswer);

    int64_t needed = 0;
    for (const Part& part : model.parts) needed += weight_bytes(part.graph);
    if (needed > available_memory()) fail("its parts would not fit in memory together");
    for (const Part& part : model.parts) {
      runners_[part.name] = open_engine(model, {.threads = wishes.threads, .part = part.name});
    }
  }

  /// Adds a sample for each of the first `rows` rows.
  void answer(const Batch& source, int64_t rows) {
    Inputs inputs = {{kEncoderStates, runners_.at(kEncoderPart)->run(source).front()}};
    if (const Tensor* mask = find_tensor(source, std::string(kTokenMask))) inputs[kEncoderMask] = *mask;
    const int64_t all_rows = rows_of(source);
    Tensor next = Tensor::of({all_rows, 1}, std::vector<int64_t>(all_rows, start_));
    std::vector<Tensor> columns;
    std::vector<int64_t> lengths(rows, 0);
    while (std::ranges::count(lengths, 0) > 0) {
      check_interrupt();
      columns.push_back(next);
      const int64_t length = std::ssize(columns);
      for (int64_t row = 0; row < rows; ++row) {
        const bool ends = length == longest_ || (length > 1 && stops_.contains(next.integer_at(row)));
        if (lengths[row] == 0 && ends) lengths[row] = length;
      }
      const bool cached = length > 1 && runners_.contains(kCachedDecoderPart);
      inputs[std::string(kTokenIds)] = cached ? next : joined(columns, 1);
      next = likeliest(step(*runners_.at(cached ? kCachedDecoderPart : kDecoderPart), inputs));
    }
    inputs[std::string(kTokenIds)] = joined(columns, 1);
    for (int64_t row = 0; row < rows; ++row) keep(inputs, row, lengths[row]);
  }

  /// What its samples take, with the baseline's logits for them.
  int64_t bytes() const { return bytes_; }
  std::map<std::string, std::vector<Batch>>& samples() { return samples_; }

 private:
  // Gives the logits, and makes the presents the next step's pasts.
  static Tensor step(const Runner& decoder, Inputs& inputs) {
    const Signature& signature = decoder.signature();
    Batch call;
    for (const Port& port : signature.inputs) {
      if (inputs.contains(port.name)) call.push_back({port.name, inputs.at(port.name)});
    }
    const std::vector<Tensor> outputs = decoder.run(call);
    for (size_t index = 0; index < outputs.size(); ++index) {
      const std::string& name = signature.outputs[index].name;
      if (name.starts_with(kPresentPrefix))
        inputs[text("{}{}", kPastPrefix, name.substr(kPresentPrefix.size()))] = outputs[index];
    }
    return outputs[signature.output_index("logits")];
  }

  // The first decoder reads a row's whole answer, and the cached one what follows its first half.
  void keep(const Inputs& inputs, int64_t row, int64_t length) {
    const Signature& first = runners_.at(kDecoderPart)->signature();
    const Batch& whole = samples_[kDecoderPart].emplace_back(call_of(first, inputs, row, 0, length));
    const int64_t vocabulary = first.outputs[first.output_index("logits")].type.dim(2).value().value_or(0);
    bytes_ += size_bytes(whole) + byte_size(DType::kFloat32, length * vocabulary);

    if (!runners_.contains(kCachedDecoderPart)) return;
    std::vector<Batch>& kept = samples_[kCachedDecoderPart];
    if (kept.size() >= kLeastCachedSamples && cached_bytes_ > kMostBytesOfCachedSamples) return;
    const Signature& later = runners_.at(kCachedDecoderPart)->signature();
    const int64_t past = length / 2;
    kept.push_back(call_of(later, inputs, row, past, takes_several_tokens(later) ? length - past : 1));
    cached_bytes_ += size_bytes(kept.back());
  }

  static Batch call_of(const Signature& signature, const Inputs& inputs, int64_t row, int64_t past, int64_t tokens) {
    // Padding would count in the calibration of the source's keys.
    int64_t source = inputs.at(kEncoderStates).shape[1];
    if (inputs.contains(kEncoderMask) && !fixed_size(signature, kEncoderMask, 1)) {
      const Tensor mask = slice(inputs.at(kEncoderMask), 0, row, 1);
      while (source > 1 && mask.real_at(source - 1) == 0) --source;
    }
    Rows call;
    for (const auto& [name, all] : inputs) {
      if (find_input(signature, name) == nullptr) continue;
      const Tensor own = slice(all, 0, row, 1);
      if (name.starts_with(kPastPrefix)) {
        call.push_back({name, slice(own, kCacheAxis, 0, name.contains(".encoder.") ? source : past)});
      } else {
        call.push_back({name, name == kTokenIds ? slice(own, 1, past, tokens) : slice(own, 1, 0, source)});
      }
    }
    Batch taken = fitted(signature, call);
    signature.check(taken);
    return taken;
  }

  int64_t start_;
  std::set<int64_t> stops_;
  int64_t longest_;
  std::map<std::string, std::unique_ptr<Runner>> runners_;
  std::map<std::string, std::vector<Batch>> samples_;
  int64_t bytes_ = 0;
  int64_t cached_bytes_ = 0;
};

// In rounds, each of which is spread over all of the sources, so that it may stop after any.
std::vector<std::vector<int64_t>> rounds_of(const Samples& sources, int64_t wanted) {
  std::set<uint64_t> seen;
  std::vector<int64_t> distinct;
  for (int64_t sample = 0; sample < sources.size(); ++sample) {
    if (seen.insert(sources.fingerprint(sample)).second) distinct.push_back(sample);
  }
  const int64_t count = std::min(wanted, std::ssize(distinct));
  std::vector<std::vector<int64_t>> rounds(std::max<int64_t>(count / kLeastSamplesToJudge, 1));
  for (int64_t index = 0; index < count; ++index) {
    rounds[index % rounds.size()].push_back(distinct[index * distinct.size() / count]);
  }
  return rounds;
}

std::map<std::string, std::vector<Batch>> samples_of(const Model& model, const Samples& sources,
                                                     const StepWishes& wishes, Progress& progress) {
  Rehearsal rehearsal(model, wishes);
  const auto rounds =
      rounds_of(sources, wishes.for_precision && sources.realistic() ? kSamplesToJudge : kSamplesToCheck);
  for (size_t round = 0; round < rounds.size(); ++round) {
    // All rounds take about the same memory.
    if (round > 0 && rehearsal.bytes() / round * (round + 1) > kMostBytesOfSamples) break;
    const auto groups = group_samples(sources, rounds[round]);
    for (size_t done = 0; const std::vector<int64_t>& group : groups) {
      // A fixed number of rows is filled by repeating.
      rehearsal.answer(sources.batch_of(group), std::ssize(std::set(group.begin(), group.end())));
      progress.advance((round + 1.0 * ++done / groups.size()) / rounds.size());
    }
  }
  return std::move(rehearsal.samples());
}

}  // namespace

void rehearse_steps(std::map<std::string, Calls>& calls, const Model& model, const Samples& sources,
                    const StepWishes& wishes, Progress& progress) {
  progress.step("generating answers, for the decoders' samples");
  try {
    for (auto& [part, samples] : samples_of(model, sources, wishes, progress)) {
      if (!calls.contains(part)) continue;
      Calls& own = calls.at(part);
      own.samples = std::move(samples);
      own.realistic = sources.realistic();
      own.description = text("{} of the model's own answers to {}", own.samples.size(), sources.description());
    }
  } catch (const Error& error) {
    progress.warn(text("the decoders get made-up inputs, as the model generated no answers: {}", error.what()));
  }
}

}  // namespace burnish
