#include "workflow/page/probe_script.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "measure/noise_floor.h"
#include "workflow/page/snippet.h"
#include "workflow/reports/probe_limits.h"
#include "workflow/reports/stored_probes.h"
#include "workflow/sources/source.h"

namespace burnish {
namespace {

constexpr std::string_view kLoad = R"py(

def load(file, options, provider_options):
    if provider not in ort.get_available_providers():
        raise SystemExit(f"This ONNX Runtime has no {provider}, only {ort.get_available_providers()}")
    # CUDA takes the nodes that TensorRT leaves.
    behind = ["CUDAExecutionProvider"] * provider.startswith("Tensorrt")
    try:
        session = ort.InferenceSession(str(folder / file), options, [provider, *behind], [provider_options] + [{}] * len(behind))
    except Exception as error:
        raise SystemExit(f"{file} did not load on {provider}: {error}")
    if session.get_providers()[0] != provider:
        raise SystemExit(f"{provider} did not start, so {file} would run on the CPU")
    session.disable_fallback()
    return session
)py";

constexpr std::string_view kCheck = R"py(

def check(session, file, limits, masks={}):
    """Each output's root mean square error on the stored probes, as a share of the output's own."""
    probes = np.load(folder / file)
    types = {"tensor(float16)": np.float16}
    wrong, whole = dict.fromkeys(limits, 0.0), dict.fromkeys(limits, 0.0)
    for probe in sorted({key.split(".")[0] for key in probes}):
        inputs = {each.name: np.asarray(probes[f"{probe}.input.{each.name}"], types.get(each.type))
                  for each in session.get_inputs()}
        for name, actual in zip(limits, session.run(list(limits), inputs)):
            expected = probes[f"{probe}.output.{name}"]
            if actual.shape != expected.shape:
                raise SystemExit(f"{file}: {name} has the shape {actual.shape}, not {expected.shape}")
            kept = inputs[masks[name]] != 0 if name in masks else ...
            actual, expected = actual[kept], expected[kept]
            differ = actual != expected
            if expected.dtype.kind == "f":
                wrong[name] += np.square(actual[differ].astype(float) - expected[differ]).sum()
                whole[name] += np.square(expected[np.isfinite(expected)].astype(float)).sum()
            else:
                wrong[name] += differ.sum()
                whole[name] += differ.size
    for name, limit in limits.items():
        error = np.sqrt(wrong[name] / (whole[name] or 1))
        if not error <= limit:
            raise SystemExit(f"WRONG on {provider}: {file}: {name} is off by {error:.2g}, and the limit is {limit}")
        print(f"Right on {provider}: {file}: {name} is off by {error:.2g}, and the limit is {limit}")
)py";

// The script has one measure. So a loss budget becomes the error at which a tensor reaches it, and the share of
// integers that differ becomes its root.
double limit_of(const WrittenOnnx& file, const OutputRole& role) {
  const Candidate& candidate = *file.candidate;
  const bool integers = role.kind == OutputKind::kIntegers;
  if (candidate.method.empty()) {
    const double floor = file.report->check.noise_floor.value_or(0);
    return integers ? 0 : kMarginOfAnotherCpu * std::max(kLosslessTolerance, floor);
  }
  const double allowed = allowed_probe_error(candidate, role.name, candidate.emulated);
  if (integers) return std::sqrt(std::max(allowed, role.budget));
  const bool has_own = role.kind == OutputKind::kTensor && role.counted;
  return std::max(allowed, std::sqrt(2 * (has_own ? role.budget : default_budget(OutputKind::kTensor))));
}

std::string call_of_check(const WrittenOnnx& file, const std::string& session) {
  std::vector<std::string> limits;
  std::vector<std::string> masks;
  for (const OutputRole& role : file.report->outputs) {
    const double limit = limit_of(file, role);
    const std::string name = python_literal(role.name);
    limits.push_back(std::isfinite(limit) ? text("{}: {:.2g}", name, limit) : name + ": np.inf");
    if (role.per_token && !file.candidate->method.empty() && !file.report->mask.empty())
      masks.push_back(text("{}: {}", name, python_literal(file.report->mask)));
  }
  return text("check({}, {},\n      {{{}}}{})\n", session, python_literal(file.path_of(kProbesFile)), join(limits),
              masks.empty() ? "" : text(", {{{}}}", join(masks)));
}

}  // namespace

std::string probe_script(const Report& report, std::span<const WrittenOnnx> files, const SessionCode& code) {
  std::string calls;
  bool checks = false;
  for (size_t index = 0; const WrittenOnnx& file : files) {
    const auto& [options, provider_options] = code.names_of(index++);
    const std::string session = text("load({}, {}, {})", python_literal(file.path()), options, provider_options);
    const bool is_random = std::ranges::count(file.report->notes, kRandomnessNote) > 0;
    const bool checked = has_file(report, file.path_of(kProbesFile)) && !is_random;
    calls += checked
                 ? call_of_check(file, session)
                 : text("{} = {}  # Its answers are not checked.\n", file.part.empty() ? "model" : file.part, session);
    checks = checks || checked;
  }
  return text("from pathlib import Path\n\n{}import onnxruntime as ort\n\nfolder = Path({})\n{}{}{}\n\n{}",
              checks ? "import numpy as np\n" : "", python_literal(report.output.string()), code.statements(), kLoad,
              checks ? kCheck : "", calls);
}

}  // namespace burnish
