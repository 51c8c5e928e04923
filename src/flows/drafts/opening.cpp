#include "flows/drafts/opening.h"

#include "flows/drafts/storing.h"
#include "flows/openvino.h"
#include "passes/settle_randomness.h"
#include "targets/lower.h"

namespace burnish::flows {

std::unique_ptr<Worker> Opener::start(const Draft& draft, const Piece& piece, Purpose purpose) const {
  const Venue& venue = place_.venue;
  if (draft.format == Format::kOpenVino) return open_openvino(place_.host, piece.file, venue.limits().threads);
  if (draft.format != Format::kOnnx) return venue.open_engine_file(piece.file, piece.name);
  const Field settings = purpose == Purpose::kRightValues ? Field() : draft.attributes[attribute::kInferenceSettings];
  return venue.open_onnx(piece.file, piece.graph, purpose, settings);
}

std::unique_ptr<Worker> Opener::start_copy(const Draft& draft, const Graph& graph, Purpose purpose) {
  Draft copy{
      .format = draft.format, .pieces = {{"model", graph}}, .attributes = draft.attributes, .opset = draft.opset};
  std::vector<std::string> unheard;
  write_pieces(copy, scratch_ / std::to_string(copies_++), find_target("cpu"),
               Field::object({{"save_as_external_data", true}}), unheard);
  return start(copy, copy.pieces.front(), purpose);
}

std::unique_ptr<Worker> Opener::open_file(const Draft& draft, const Piece& piece, Purpose purpose) {
  std::unique_ptr<Worker> worker = start(draft, piece, purpose);
  if (!has_randomness(piece.graph) || draft.format == Format::kOpenVino) return worker;
  worker.reset();  // The file itself has shown that it loads.
  return start_copy(draft, settle_randomness(piece.graph), purpose);
}

std::unique_ptr<Runner> Opener::open_witness(const Draft& draft, const Piece& piece) {
  if (draft.format == Format::kOnnx) return open_file(draft, piece, Purpose::kRightValues);
  return open_like_witness(draft, has_randomness(piece.graph) ? settle_randomness(piece.graph) : piece.graph);
}

std::unique_ptr<Runner> Opener::open_like_witness(const Draft& draft, const Graph& graph) {
  if (draft.format == Format::kOnnx) return start_copy(draft, lower_to_plain_onnx(graph), Purpose::kRightValues);
  return open_engine(Model{.parts = {{.graph = graph}}}, {.threads = place_.venue.limits().threads});
}

}  // namespace burnish::flows
