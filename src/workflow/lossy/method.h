#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "measure/taps.h"
#include "passes/precision/layers.h"
#include "workflow/job/forms.h"
#include "workflow/job/subject.h"
#include "workflow/lossy/exam.h"

namespace burnish {

/// What every method works on. It outlives them.
struct Workpiece {
  /// With its large operators raised.
  const Graph& graph;
  std::vector<Layer> layers;
  /// Never empty, but made up where `realistic` is false.
  BatchStream calibration;
  bool realistic = false;
  /// Whether the engine can run the graph here, which measuring anything inside it needs.
  bool runs_on_engine = true;
  const BuildOptions& options;
  Progress& progress;
  /// Before it was simplified and raised, with the names that the user knows.
  const Graph* given = nullptr;
  Target target = find_target("cpu");
  /// Whether it is a language model or feeds one, so that its speed is mostly a matter of its bytes.
  bool generates = false;
  /// A few samples with a runner's answers. Empty where running them once for each layer would take too long.
  std::function<Exam(const Runner&)> quick_exam;
  /// Set where the model has other parts with the same weights.
  SharedLayers* shared_layers = nullptr;
  /// Whether the engine's file is for a GPU.
  bool is_for_gpu_engine = false;
};

/// A lossy model, ready for the writer of its form.
struct Lowered {
  Graph graph;
  /// What the method itself left in fp32, beyond the layers that it was not given.
  std::vector<KeptPart> kept;
  std::vector<std::string> notes;
  /// Said to the user if this becomes a result.
  std::vector<std::string> warnings;
  /// The layers that it was given, and yet left in fp32.
  std::vector<const Layer*> refused;
};

/// One way to lower the precision of a model's layers. It measures what it needs once, when it first needs it.
class Method {
 public:
  using Chosen = std::span<const Layer* const>;

  struct Traits {
    /// The candidate's, such as "onnx-int8-qdq".
    std::string name;
    std::string precision;
    /// kEngine, or kFusedOnnx for any ONNX file.
    Form form = Form::kFusedOnnx;
    /// A phrase for the report, such as "static int8 as QDQ, calibrated by percentile".
    std::string description;
    /// Nodes outside layers are lowered too, and a CPU's runtime may refuse the file, or hide its rounding.
    bool computes_in_half = false;
    /// It gives sensitive layers more bits, and leaves none in fp32.
    bool spreads_bits = false;
  };

  virtual ~Method() = default;

  virtual Traits traits() const = 0;
  virtual bool takes(const Layer& layer) const = 0;
  /// Gives layers more bits until their loss is likely to be `enough` budgets, or the model has reached its largest
  /// size. Tells whether there is room for more.
  virtual bool spread_bits(Chosen /*chosen*/, double /*enough*/) { return false; }
  /// A graph on which the engine gives the answers of `lower(chosen)`, to within rounding. It is asked for once for
  /// each layer when a mix is searched for, so it should compute no weight twice.
  virtual Graph emulate(Chosen chosen) = 0;
  /// With the `chosen` layers, which it takes, in its precision, and the others in fp32.
  virtual Lowered lower(Chosen chosen) = 0;
};

}  // namespace burnish
