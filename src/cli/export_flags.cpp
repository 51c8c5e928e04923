// The flags of `export`, most of which are Optimum's.
#include <algorithm>

#include "cli/flags.h"
#include "formats/onnx/standard.h"

namespace burnish::flags {
namespace {

// Python's keywords arrive with hyphens, where Optimum has underscores.
std::string both_spellings(const std::string& name) {
  std::string hyphenated = name;
  std::ranges::replace(hyphenated, '_', '-');
  return hyphenated == name ? "--" + name : text("--{},--{}", hyphenated, name);
}

// Those of Optimum's flags that are about PyTorch and its tracing.
void add_idle_export_flags(CLI::App& app, ExportFlags& flags) {
  constexpr const char* kGroup = "Taken for Optimum's sake";
  for (const auto& [flag, why] : {std::pair("--trust-remote-code", "no code of a model's is ever run"),
                                  {"--no-constant-folding", "the graph is built, and has nothing to fold"},
                                  {"--slim", "the graph is always as small as Burnish can make it"},
                                  {"--dynamo", "PyTorch is not used"}}) {
    const std::string note = text("{} changes nothing: {}.", flag, why);
    app.add_flag_callback(
           flag, [&flags, note] { flags.notes.push_back(note); }, text("Changes nothing: {}", why))
        ->group(kGroup);
  }
  const Take nothing = [](const std::string&) {};
  add(app, "--framework", "pt", "The only one", one_of({"pt"}, nothing))->group(kGroup);
  add(app, "--variant", "default", "The only one", one_of({"default"}, nothing))->group(kGroup);
  add(app, "--model-kwargs", "{}", "There is no forward() to give any to", [](const std::string& value) {
    if (value != "{}") fail("there is no forward() to give '{}' to, as the graph is built from the config", value);
  })->group(kGroup);
  add(app, "--device", "DEVICE", "cpu or cuda; the files are the same", [&](const std::string& value) {
    if (value != "cpu" && !value.starts_with("cuda")) fail("expected cpu or cuda, got '{}'", value);
    flags.device = value;
  })->group(kGroup);
  for (const std::string name :
       {"batch_size", "sequence_length", "num_choices", "width", "height", "num_channels", "feature_size",
        "nb_max_frames", "audio_sequence_length", "point_batch_size", "nb_points_per_image", "visual_seq_length"}) {
    add(app, both_spellings(name), "N", "A size for --no-dynamic-axes", [&flags, name](const std::string& value) {
      flags.example_sizes[name] = parse_size(value);
    })->group(kGroup);
  }
}

void add_export_flags(CLI::App& app, ExportFlags& flags) {
  add(app, "--layout", "LAYOUT", "optimum (default) or transformers.js",
      one_of({std::string(kOptimumLayout), std::string(kTransformersJsLayout)}, assign(flags.layout)));
  app.add_flag("--legacy", flags.legacy, "Write a decoder as three files: plain, with past, and merged");
  app.add_flag("--no-post-process", flags.no_post_process, "Write no merged decoder");
  app.add_flag("--monolith", flags.monolith, "Write an encoder-decoder as one file, with no cache");
  add(app, "--opset", "N", text("The opset to write (default: {})", onnx::kOwnOpset), [&](const std::string& value) {
    flags.opset = parse_number(value, onnx::kOldestOpset, onnx::kNewestOpset,
                               text("a number from {} to {}", onnx::kOldestOpset, onnx::kNewestOpset));
  });
  add(app, "--dtype", "TYPE", "fp32 (default), fp16 or bf16, for weights, inputs and outputs",
      one_of({"fp32", "fp16", "bf16"}, assign(flags.dtype)));
  app.add_flag_callback("--fp16", [&] { flags.dtype = "fp16"; }, "The same as --dtype fp16")->excludes("--dtype");
  add(app, "--optimize", "LEVEL", "O2 or O3 writes ONNX Runtime's fused operators for the CPU",
      one_of({"O1", "O2", "O3", "O4"}, assign(flags.optimize)));
  app.add_flag("--no-dynamic-axes", flags.no_dynamic_axes,
               "Fix all sizes, at --batch_size, --sequence_length and so on");
  add(app, "--atol", "X", "Warn when a value is further than this from the engine's",
      [&](const std::string& value) { flags.atol = parse_number(value, 0.0, 1e30, "a number that is not negative"); });
  add(app, "--library-name", "NAME", "transformers leaves out a sentence-transformers folder's pooling",
      one_of({"transformers", "diffusers", "timm", "sentence_transformers"}, assign(flags.library)));
  add(app, "--rename-output", "OLD=NEW", "Give an output another name; may repeat", [&](const std::string& value) {
    const size_t separator = value.find('=');
    if (separator == std::string::npos || separator + 1 == value.size()) fail("expected OLD=NEW, got '{}'", value);
    flags.renamed_outputs[value.substr(0, separator)] = value.substr(separator + 1);
  });
  add(app, both_spellings("pad_token_id"), "N", "The padding token to name in the written settings",
      [&](const std::string& value) {
        flags.pad_token_id = parse_number<int64_t>(value, 0, INT32_MAX, "a token's id");
      });
  add(app, both_spellings("cache_dir"), "DIR", "Where to keep what is downloaded from the hub",
      assign(flags.cache_dir));
  add_idle_export_flags(app, flags);
}

}  // namespace

void add_export(CLI::App& root, Request& request) {
  BuildOptions& options = request.build;
  CLI::App& app = add_command(
      root, "export", "Write a checkpoint as ONNX in Optimum's layout, simplify an ONNX file, or merge two decoders",
      Command::kExport, request);
  const auto words = std::make_shared<std::vector<std::string>>();
  add(app, "MODEL-DIR", "", "The model and the folder to write, or `onnx -m MODEL DIR`", append(*words))
      ->allow_extra_args();
  add(app, "-m,--model", "MODEL", kModelHelp, assign(options.model));
  add(app, "-o,--output", "DIR", "The folder to write", assign(options.output));
  add_build_flags(app, options);
  add_export_flags(app, request.export_flags);
  app.usage("Usage: burnish export [OPTIONS] MODEL DIR");
  app.callback([&request, &options, words] {
    request.command = Command::kExport;
    const size_t missing = (options.model.empty() ? 1 : 0) + (options.output.empty() ? 1 : 0);
    // Optimum's spelling starts with the format.
    const size_t extra = !words->empty() && words->front() == "onnx" ? 1 : 0;
    if (words->size() != missing + extra) fail("export takes a model and a folder: burnish export MODEL DIR");
    if (options.model.empty()) options.model = (*words)[extra];
    if (options.output.empty()) options.output = words->back();
  });
}

}  // namespace burnish::flags
