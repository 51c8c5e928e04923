#include "flows/drafts/specimens.h"

#include <algorithm>

#include "flows/fitting.h"
#include "workflow/calls/decoder_calls.h"

namespace burnish::flows {
namespace {

// Ranges and covariances settle long before a data set ends. One in five of these is held out.
constexpr int64_t kMostRows = 160;
constexpr int64_t kMostPassages = 40;
constexpr size_t kHeldOutEvery = 5;
constexpr int64_t kTextsInBatch = 4;

Specimens shared_out(std::vector<Batch> calls, bool realistic, const std::string& source) {
  Specimens specimens{.realistic = realistic};
  const size_t every = std::min(kHeldOutEvery, calls.size());
  int64_t rows = 0;
  for (size_t index = 0; index < calls.size(); ++index) {
    const bool held = index % every == every - 1;
    if (!held || every == 1) specimens.calibration.push_back(calls[index]);
    if (held) rows += rows_of(specimens.held_out.emplace_back(calls[index]));
  }
  specimens.description =
      text("{} sample{} of {}{}", rows, rows == 1 ? "" : "s", source, every == 1 ? ", which calibration saw too" : "");
  return specimens;
}

}  // namespace

Specimens specimens_for(Host& host, const Draft& draft, const Piece& piece, const DataSet* data) {
  const Signature signature = signature_of(piece.graph);
  const bool generates = is_language_model(signature);
  std::vector<Batch> calls;
  if (data != nullptr && !data->folder.empty()) {
    try {
      for (const Example& example : spread_examples(*data, generates ? kMostPassages : kMostRows)) {
        calls.push_back(fit_to(signature, example.inputs, draft.attributes[attribute::kInputNames]));
      }
      return shared_out(std::move(calls), !data->is_dummy, data->name);
    } catch (const Error& error) {
      // No data suits all parts of a model.
      if (draft.pieces.size() == 1) fail("{} does not suit the model: {}", data->name, error.what());
    }
  }
  if (token_input(signature) != nullptr) {
    const Samples samples(host, signature, draft.folder, {}, &piece.graph);
    const int64_t rows = generates ? 1 : kTextsInBatch;
    const size_t count = samples.batch_count(rows);
    calls.resize(samples.realistic() ? std::min<size_t>(count, generates ? kMostPassages : kMostRows / rows) : 0);
    for (size_t index = 0; index < calls.size(); ++index)
      calls[index] = samples.batch(index * count / calls.size(), rows);
    if (!calls.empty()) return shared_out(std::move(calls), true, "built-in text");
  }
  return {piece.probes, piece.probes, false, "made-up inputs"};
}

}  // namespace burnish::flows
