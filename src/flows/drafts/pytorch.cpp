#include "flows/drafts/pytorch.h"

#include "base/folder.h"
#include "flows/adapters.h"
#include "flows/examples.h"
#include "flows/fitting.h"
#include "flows/venue.h"
#include "formats/onnx/reader.h"
#include "measure/comparison.h"
#include "passes/settle_randomness.h"
#include "workflow/sources/source.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

// Its first example is a call, and its second the outputs.
constexpr const char* kTrace = "trace.npz";
constexpr const char* kCall = "call.npz";
// Two libraries add up in different orders, and no noise floor can be measured in PyTorch.
constexpr double kTolerance = 1e-3;

void check_export(Host& host, const fs::path& folder, Progress& progress) {
  const std::vector<Example> trace = read_examples(folder / kTrace);
  const Graph graph = read_onnx(folder / kOnnxName).graph;
  const auto runner = Venue(host, {}, {}).open_onnx(folder / kOnnxName, graph, Purpose::kRightValues);
  const Example call{fit_to(runner->signature(), trace.front().inputs)};
  const std::vector<Tensor> outputs = runner->run(call.inputs);
  write_examples({&call, 1}, folder / kCall);
  if (has_randomness(graph))
    return progress.warn("the model draws random numbers, so its export was not compared with PyTorch");
  const Batch& expected = trace.back().inputs;
  if (expected.size() != outputs.size())
    fail("PyTorch gives {} outputs, and its export {}", expected.size(), outputs.size());
  for (size_t position = 0; position < outputs.size(); ++position) {
    const Difference difference =
        compare(Tensor::cast_of(expected[position].tensor, outputs[position].dtype), outputs[position]);
    if (difference.error > kTolerance)
      fail("PyTorch's export is wrong: '{}' {}", runner->signature().outputs[position].name, difference.description);
  }
}

}  // namespace

Component export_with_pytorch(Host& host, Cache& cache, const InputModel& model, Progress& progress) {
  progress.step("loading the model with PyTorch");
  const Field loaded = call_adapter(host, "pytorch_load",
                                    Field::object({{"path", model.path},
                                                   {"loader", field_of(model.loader)},
                                                   {"dummy_inputs", field_of(model.dummy_inputs)},
                                                   {"io_config_function", field_of(model.io_config_function)},
                                                   {"io_config", model.io_config}}));
  const CacheKey key =
      cache.key("pytorch", loaded["fingerprint"].string(), is_file(model.path) ? cache.content_of(model.path) : "",
                fingerprint_of(model.loader, cache), model.export_options.dump());
  const Field handle = Field::object({{"handle", loaded["handle"]}});
  const CacheEntry entry =
      cache.get(key.digest(), {"export", text("{}, by PyTorch", model.path)}, [&](const fs::path& folder) {
        progress.step("exporting it with PyTorch");
        call_adapter(host, "pytorch_export",
                     handle.with("options", model.export_options)
                         .with("file", folder / kOnnxName)
                         .with("trace", folder / kTrace));
        check_export(host, folder, progress);
        fs::remove(folder / kTrace);
      });
  call_adapter(host, "release", handle);
  return {.name = "model", .file = entry.folder / kOnnxName, .workload = entry.folder / kCall};
}

}  // namespace burnish::flows
