#include "cli/arguments.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/version.h"
#include "cli/flags.h"

namespace burnish {
namespace {

using namespace flags;

void add_engine_flags(CLI::App& app, BuildOptions& options) {
  add(app, "--precision", "P", "auto, fp32, fp16, bf16, int8 or int4 (default: auto; compile takes that as fp32)",
      [&](const std::string& name) {
        // Olive tells these apart, and Burnish takes whichever sign the target runs fastest.
        const bool is_unsigned = name == "uint8" || name == "uint4";
        one_of({"auto", "fp32", "fp16", "bf16", "int8", "int4"},
               assign(options.precision))(name.substr(is_unsigned ? 1 : 0));
      });
  add(app, "--keep-op", "OP", "An operator to leave in fp32; may repeat", append(options.keep_operators));
  add(app, "--keep-node", "NAME", "A node or layer to leave in fp32; may repeat", append(options.keep_nodes));
  add(app, "--padding", "MODE", "exact (default), or skip: per-token outputs are zero at padding, which is faster",
      one_of({"exact", "skip"}, [&](const std::string& value) { options.skip_padding = value == "skip"; }));
}

void add_data_flags(CLI::App& app, const std::string& purpose, DataSource& data) {
  add(app, "--data", "PATH",
      text("Samples to {}: .txt, .csv, .tsv, .jsonl, .json, .npz, or a folder of images or audio", purpose),
      assign(data.path))
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add(app, "--column", "NAME", "The column of --data with the text, by name or number from 1; twice for pairs",
      [&](const std::string& column) {
        if (data.columns.size() == 2) fail("give it once for texts, or twice for pairs");
        data.columns.push_back(column);
      })
      ->needs("--data");
}

Take sweep(std::map<std::string, std::vector<int64_t>>& target) {
  return [&target](const std::string& setting) {
    const auto [name, list] = parse_setting(setting);
    for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
      end = list.find(',', start);
      target[name].push_back(parse_size(list.substr(start, end - start)));
    }
  };
}

void add_part_flag(CLI::App& app, std::string& part) {
  add(app, "--part", "NAME", "One part of a model that has several, such as unet", assign(part));
}

void add_optimize(CLI::App& root, Request& request) {
  BuildOptions& options = request.build;
  CLI::App& app = add_command(root, "optimize", "Write the fastest version of a model that gives the right answers",
                              Command::kOptimize, request);
  add_model(app, kModelHelp, options.model)->required(false);
  add(app, "-o,--output", "DIR", "The folder to write", assign(options.output));
  add(app, "--target", "TARGET",
      "Where the model will run: cpu (default), cuda, tensorrt, rocm, migraphx, dml, openvino, webgpu or gpu",
      assign(options.target));
  add(app, "--arch", "ARCH", "The GPU, such as gfx90a or sm_80 (default: what is safe on all)", assign(options.arch));
  add_engine_flags(app, options);
  add_data_flags(app, "check and time with", options.data);
  add(app, "--label-column", "NAME", "The column of --data with the right answers, to report accuracy by",
      assign(options.data.label_column))
      ->needs("--data");
  add(app, "--max-loss", "[OUTPUT=]X", "The loss allowed; may repeat", [&](const std::string& value) {
    const auto [output, loss] = value.contains('=') ? parse_setting(value) : std::pair(std::string(), value);
    options.max_loss.push_back({output, parse_number(loss, 0.0, 1e30, "a number that is not negative")});
  });
  add(app, "--onnx-form", "FORM", "The form of an integer ONNX file: blocks, qdq, qoperator or dynamic",
      one_of({"blocks", "qdq", "qoperator", "dynamic"}, assign(options.onnx_form)));
  add(app, "--calibration", "METHOD", "How static int8 finds its ranges: minmax, percentile or entropy",
      one_of({"minmax", "percentile", "entropy"}, assign(options.calibration)));
  app.add_flag("--keep-io-types", options.keep_io_types,
               "With =false, an fp16 or bf16 file's inputs and outputs get that type");
  add(app, "--workload", "NAME=N", "A dimension's size to time at; may repeat", sizes(options.workload));
  add_build_flags(app, options);
  app.add_flag("--clean-cache,--clean_cache", request.extras.cache.fresh, "Take nothing from the cache");
  add(app, "--save-config", "FILE", "Only write the workflow that would be run, for `burnish run`",
      [&](const std::string& file) {
        request.extras.config_file = file;
        request.extras.only_saves_config = true;
      });
  add_olive_spellings(app, request);
}

void add_compile(CLI::App& root, Request& request) {
  BuildOptions& options = request.build;
  CLI::App& app = add_command(root, "compile", "Write a model's file for the engine", Command::kCompile, request);
  add_model(app, kModelHelp, options.model);
  add(app, "-o,--output", "PATH", "A .burnish file, or a folder that gets the tokenizer too", assign(options.output))
      ->required();
  CompileOptions& extras = request.compile;
  add(app, "--device", "DEVICE", "Where the model will run: cpu (default), cuda, hip or opencl", assign(extras.device));
  add(app, "--arch", "ARCH", "The GPU, such as sm_90 or gfx90a (default: this machine's)", assign(options.arch));
  add(app, "--emit", "WHAT",
      "model (default), or library: with libburnish.so, burnish.h, a CMake package and example.c",
      one_of({"model", "library"}, [&](const std::string& value) { extras.emits_library = value == "library"; }));
  app.add_flag_callback("--encoders-only", [&] { options.encoders_only = true; }, "Take hidden states in place of ids");
  app.add_flag_callback(
      "--tune", [&] { extras.tunes = true; }, "Time the kernels' variants here, and keep the fastest");
  add(app, "--workload", "NAME=N,...", "A dimension's sizes to tune at; may repeat", sweep(extras.sweep))
      ->needs("--tune");
  add_engine_flags(app, options);
  add_build_flags(app, options);
}

void add_infer(CLI::App& root, Request& request) {
  InferOptions& options = request.infer;
  CLI::App& app = add_command(root, "infer", "Run a model on text, images, audio or tensors", Command::kInfer, request);
  add_model(app, kModelHelp, options.model);
  add(app, "--text", "TEXT", "A text to run; may repeat", append(options.texts));
  add(app, "--pair", "TEXT", "The second text of a pair, once for each --text", append(options.pairs));
  add(app, "--image", "FILE", "An image to run; may repeat", append(options.images));
  add(app, "--audio", "FILE", "An audio file to run; may repeat", append(options.audio));
  add(app, "--input", "[NAME=]FILE", "Tensors from an .npz or .npy file; may repeat", append(options.inputs));
  add(app, "-o,--output", "FILE", "Write the results to an .npz file", assign(options.output));
  add_part_flag(app, options.session.part);
  add_session_flags(app, options.session);
}

void add_bench(CLI::App& root, Request& request) {
  BenchOptions& options = request.bench;
  CLI::App& app = add_command(root, "bench", "Time models side by side", Command::kBench, request);
  add(app, "MODEL", "", text("{}. One or more", kModelHelp), append(options.models))->required()->allow_extra_args();
  add(app, "--workload", "NAME=N,...", "A dimension's sizes to time at; may repeat", sweep(options.sweep));
  add_data_flags(app, "time with", options.data);
  app.add_flag_callback("--profile", [&] { options.session.profiling = true; }, "Give the time by operator too");
  add_part_flag(app, options.session.part);
  add_session_flags(app, options.session);
}

void add_verify(CLI::App& root, Request& request) {
  VerifyOptions& options = request.verify;
  CLI::App& app = add_command(root, "verify", "Compare two models, or check one", Command::kVerify, request);
  add(app, "MODEL", "", text("{}. One or two", kModelHelp), append(options.models))->required()->allow_extra_args();
  add_data_flags(app, "compare on", options.data);
  add_part_flag(app, options.session.part);
  add(app, "--timeout", "S", "Seconds that a target's device may take to load a file, or for one call (default: 600)",
      seconds(options.timeout_seconds));
  add_session_flags(app, options.session);
}

void add_inspect(CLI::App& root, Request& request) {
  InspectOptions& options = request.inspect;
  CLI::App& app = add_command(root, "inspect", "Say what is in a model", Command::kInspect, request);
  add_model(app, kModelHelp, options.model);
  add_source_flags(app, options);
  add(app, "--part", "NAME", "One part of a model that has several (default: all)", assign(options.part));
  add(app, "--target", "TARGET", "Name each node that would fail on this target, such as rocm", assign(options.target));
  add(app, "--arch", "ARCH", "The GPU, such as gfx90a or sm_80 (default: what is safe on all)", assign(options.arch));
  add(app, "--shape", "[PART.]NAME=N", "Fix a dimension; may repeat", sizes(options.shape));
  add(app, "--workload", "[PART.]NAME=N", "A dimension's size to count FLOPs at; may repeat", sizes(options.workload));
}

void add_doctor(CLI::App& root, Request& request) {
  CLI::App& app = add_command(root, "doctor", "Say what this machine can run", Command::kDoctor, request);
  add(app, "--timeout", "S", "Seconds that a provider may take to start, or to run (default: 60)",
      seconds(request.doctor.timeout_seconds));
}

// Last first, as CLI11 takes them. It would read `--text=` as a flag that still wants its value.
std::vector<std::string> stack_of(std::span<const std::string> arguments) {
  std::vector<std::string> stack;
  bool flags_ended = false;
  for (const std::string& argument : arguments) {
    flags_ended = flags_ended || argument == "--";
    const bool empty_value = !flags_ended && argument.starts_with("--") && argument.find('=') == argument.size() - 1;
    stack.push_back(guarded(argument.substr(0, argument.size() - (empty_value ? 1 : 0))));
    if (empty_value) stack.emplace_back();
  }
  std::ranges::reverse(stack);
  return stack;
}

}  // namespace

Request parse_arguments(std::span<const std::string> arguments) {
  Request request;
  CLI::App app("The fastest version of a neural network that still gives the right answers.", "burnish");
  app.set_version_flag("--version", text("burnish {}", version()));
  app.require_subcommand(1, 1);
  app.get_formatter()->column_width(32);
  for (const auto add_one : {add_optimize, add_export, add_compile, add_run, add_infer, add_bench, add_generate,
                             add_verify, add_inspect, add_doctor, add_cache})
    add_one(app, request);
  try {
    app.parse(stack_of(arguments));
  } catch (const CLI::CallForVersion& call) {
    return {.message = text("{}\n", call.what())};
  } catch (const CLI::CallForHelp&) {
    return {.message = app.help()};
  } catch (const CLI::Error& error) {
    if (!app.get_subcommands().empty()) {
      std::string cause = error.what();
      std::erase(cause, kGuard);
      fail("{}; see `burnish {} --help`", cause, app.get_subcommands().front()->get_name());
    }
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    fail("{}; the commands are: {}", arguments.empty() ? "name a command" : text("'{}' is not a command", arguments[0]),
         join(names));
  }
  return request;
}

}  // namespace burnish
