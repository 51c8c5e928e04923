#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/version.h"
#include "formats/onnx/standard.h"

namespace burnish {
namespace {

using Command = Request::Command;
using Take = std::function<void(const std::string&)>;

constexpr const char* kModelHelp = "A hub id, a checkpoint, an .onnx or .burnish file, or a folder that holds one";
constexpr int64_t kLargestSize = 1 << 20;
constexpr int64_t kMostThreads = 1024;
constexpr double kMostGuidance = 1000;
constexpr double kLongestTimeout = 1e6;

// CLI11 reads "[a, b]" as two values and "{}" as none, unless something follows them.
constexpr char kGuard = '\x1f';

std::string guarded(const std::string& word) {
  return word.ends_with(']') || word.ends_with('}') || word.ends_with(kGuard) ? word + kGuard : word;
}

template <class Number>
Number parse_number(std::string_view digits, Number least, Number most, std::string_view expected) {
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size() || !(number >= least && number <= most)) {
    fail("expected {}, got '{}'", expected, digits);
  }
  return number;
}

int64_t parse_size(std::string_view digits) {
  return parse_number<int64_t>(digits, 1, kLargestSize, text("a positive whole number of at most {}", kLargestSize));
}

std::pair<std::string, std::string> parse_setting(const std::string& setting) {
  const size_t separator = setting.rfind('=');
  if (separator == std::string::npos || separator == 0) fail("expected NAME=N, got '{}'", setting);
  return {setting.substr(0, separator), setting.substr(separator + 1)};
}

// Every value goes through `take`, in order, so a flag may repeat and CLI11 converts nothing.
CLI::Option* add(CLI::App& app, const std::string& flag, const std::string& value, const std::string& help,
                 const Take& take) {
  const auto take_all = [=](const CLI::results_t& values) {
    for (std::string each : values) {
      if (each.ends_with(kGuard)) each.pop_back();
      with_context(flag.substr(flag.rfind(',') + 1), [&] { take(each); });
    }
    return true;
  };
  return app.add_option(flag, take_all, help)->type_name(value)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

template <class Target>
Take assign(Target& target) {
  return [&target](const std::string& value) { target = value; };
}

Take append(std::vector<std::string>& target) {
  return [&target](const std::string& value) { target.push_back(value); };
}

Take one_of(const std::vector<std::string>& choices, const Take& take) {
  return [=](const std::string& value) {
    if (std::ranges::count(choices, value) == 0) fail("expected one of {}, got '{}'", join(choices), value);
    take(value);
  };
}

Take sizes(DimSizes& target) {
  return [&target](const std::string& setting) {
    const auto [name, size] = parse_setting(setting);
    target[name] = parse_size(size);
  };
}

Take seconds(double& target) {
  return [&target](const std::string& value) {
    target = parse_number(value, 1e-3, kLongestTimeout, "seconds, from 0.001 to 1000000");
  };
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Command command,
                      Request& request) {
  CLI::App& subcommand = *app.add_subcommand(name, help);
  subcommand.callback([&request, command] { request.command = command; });
  subcommand.add_flag_callback("--json", [&request] { request.json = true; }, "Print one JSON document");
  return subcommand;
}

void add_model(CLI::App& app, const std::string& help, std::string& model) {
  add(app, "MODEL", "", help, assign(model))->required()->multi_option_policy(CLI::MultiOptionPolicy::Throw);
}

// The options of all commands share these.
template <class Options>
void add_source_flags(CLI::App& app, Options& options) {
  add(app, "--revision", "REV", "A hub model's branch, tag or commit", assign(options.revision));
  add(app, "--task", "TASK", "One of Optimum's task names (default: the checkpoint's own)", assign(options.task));
}

template <class Options>
void add_model_flags(CLI::App& app, Options& options) {
  add_source_flags(app, options);
  add(app, "--adapter", "ADAPTER", "A PEFT LoRA adapter to merge into a checkpoint: a folder or a hub id",
      [&](const std::string& name) {
        if (name.empty() || !options.adapter.empty()) fail("expected the name of one adapter");
        options.adapter = name;
      });
  add(app, "--threads", "N", "Threads to run the model on (default: all cores)", [&](const std::string& value) {
    options.threads = parse_number<int>(value, 1, kMostThreads, text("a number from 1 to {}", kMostThreads));
  });
}

void add_build_flags(CLI::App& app, BuildOptions& options) {
  add_model_flags(app, options);
  add(app, "--shape", "NAME=N", "Fix a dimension; may repeat", sizes(options.shape));
  add(app, "--timeout", "S", "Seconds that loading a result, or one call, may take (default: 600)",
      seconds(options.timeout_seconds));
  add(app, "--max-memory", "GB", "The memory that one running result may take (default: what is free)",
      [&](const std::string& value) {
        options.max_memory =
            static_cast<int64_t>(1e9 * parse_number(value, 1e-3, 1e6, "gigabytes, from 0.001 to 1000000"));
      });
  app.add_flag_callback("--no-check", [&] { options.check = false; }, "Do not run what is written");
}

void add_engine_flags(CLI::App& app, BuildOptions& options) {
  add(app, "--precision", "P", "auto, fp32, fp16, bf16, int8 or int4 (default: auto; compile takes that as fp32)",
      one_of({"auto", "fp32", "fp16", "bf16", "int8", "int4"}, assign(options.precision)));
  add(app, "--keep-op", "OP", "An operator to leave in fp32; may repeat", append(options.keep_operators));
  add(app, "--keep-node", "NAME", "A node or layer to leave in fp32; may repeat", append(options.keep_nodes));
  add(app, "--padding", "MODE", "exact (default), or skip: per-token outputs are zero at padding, which is faster",
      one_of({"exact", "skip"}, [&](const std::string& value) { options.skip_padding = value == "skip"; }));
}

void add_data_flags(CLI::App& app, const std::string& purpose, DataSource& data) {
  add(app, "--data", "PATH",
      text("Samples to {}: .txt, .csv, .tsv, .jsonl, .npz, or a folder of images or audio", purpose), assign(data.path))
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add(app, "--column", "NAME", "The column of --data with the text, by name or number from 1; twice for pairs",
      [&](const std::string& column) {
        if (data.columns.size() == 2) fail("give it once for texts, or twice for pairs");
        data.columns.push_back(column);
      })
      ->needs("--data");
}

void add_session_flags(CLI::App& app, SessionOptions& options) {
  add_model_flags(app, options);
  add(app, "--device", "DEVICE", "Run on the engine, on this device: cpu", assign(options.device));
  add(app, "--provider", "NAME", "Run on ONNX Runtime, with this provider, such as cuda:1; repeat for fallbacks",
      [&](const std::string& name) { options.providers.push_back({name}); });
}

void add_part_flag(CLI::App& app, std::string& part) {
  add(app, "--part", "NAME", "One part of a model that has several, such as unet", assign(part));
}

void add_optimize(CLI::App& root, Request& request) {
  BuildOptions& options = request.build;
  CLI::App& app = add_command(root, "optimize", "Write the fastest version of a model that gives the right answers",
                              Command::kOptimize, request);
  add_model(app, kModelHelp, options.model);
  add(app, "-o,--output", "DIR", "The folder to write", assign(options.output))->required();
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
}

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

void add_compile(CLI::App& root, Request& request) {
  BuildOptions& options = request.build;
  CLI::App& app = add_command(root, "compile", "Write a model's file for the engine", Command::kCompile, request);
  add_model(app, kModelHelp, options.model);
  add(app, "-o,--output", "PATH", "A .burnish file, or a folder that gets the tokenizer too", assign(options.output))
      ->required();
  add(app, "--device", "DEVICE", "Where the model will run: cpu", assign(options.target));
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

// Each notes in `given` that it was, since the model decides later whether it suits.
auto flags_of_group(CLI::App& app, const char* group, std::vector<std::string>& given) {
  return [&app, group, &given](const std::string& flag, const char* value, const char* help, const Take& take) {
    const auto note_and_take = [=, &given](const std::string& each) {
      given.push_back(flag.substr(flag.rfind(',') + 1));
      take(each);
    };
    add(app, flag, value, help, note_and_take)->group(group);
  };
}

void add_picture_flags(CLI::App& app, GenerateOptions& options) {
  PictureRequest& picture = options.request;
  const auto size = [](int64_t& target) { return [&target](const std::string& value) { target = parse_size(value); }; };
  const auto flag = flags_of_group(app, "Pictures", options.picture_flags);
  flag("-o,--output", "FILE", "The image to write: .png, .jpg, .webp, .bmp or .tiff", assign(options.output));
  flag("--negative-prompt", "TEXT", "What the picture should not show", assign(picture.negative_prompt));
  flag("--steps", "N", "Denoising steps (default: 25; for turbo, 4)", size(picture.steps));
  flag("--guidance", "X", "How closely to follow the prompt; 1 or less is off (default: 7.5; for XL, 5; turbo, 0)",
       [&](const std::string& value) {
         picture.guidance = parse_number(value, 0.0, kMostGuidance, text("a number from 0 to {}", kMostGuidance));
       });
  flag("--scheduler", "NAME", "ddim, euler or euler-ancestral (default: the pipeline's own, or the nearest)",
       assign(picture.scheduler));
  flag("--height", "N", "In pixels (default: the model's own)", size(picture.height));
  flag("--width", "N", "In pixels (default: the model's own)", size(picture.width));
}

void add_text_flags(CLI::App& app, GenerateOptions& all) {
  TextRequest& request = all.text;
  GenerationOptions& options = request.options;
  const auto whole = [](const std::string& value) {
    return parse_number<int64_t>(value, 0, INT64_MAX, "a whole number");
  };
  const auto count = [=](std::optional<int64_t>& target) -> Take {
    return [=, &target](const std::string& value) { target = whole(value); };
  };
  const auto real = [](std::optional<double>& target) -> Take {
    return [&target](const std::string& value) {
      target = parse_number(value, 0.0, 1e30, "a number that is not negative");
    };
  };
  const auto flag = flags_of_group(app, "Text", all.text_flags);
  flag("--max-new-tokens", "N", "The most tokens to write (default: the model's own, or 512)",
       count(options.max_new_tokens));
  flag("--min-new-tokens", "N", "Choose no stop token before so many", count(options.min_new_tokens));
  flag("--temperature", "X", "Sample, at this temperature (default: take the likeliest token)",
       real(options.temperature));
  flag("--top-k", "N", "Sample, among the N likeliest tokens", count(options.top_k));
  flag("--top-p", "X", "Sample, among the likeliest tokens that have this share together", real(options.top_p));
  app.add_flag_function(
         "--do-sample", [&](int64_t on) { options.do_sample = on > 0; }, "Sample, with the model's own settings")
      ->group("Text");
  flag("--repetition-penalty", "X", "Above 1, makes a token less likely to come again",
       real(options.repetition_penalty));
  flag("--no-repeat-ngram-size", "N", "Let no N tokens in a row come twice", count(options.no_repeat_ngram_size));
  flag("--num-beams", "1", "There is no beam search; this says that none is wanted", count(options.num_beams));
  flag("--stop", "TEXT", "End the text before this; may repeat",
       [&](const std::string& value) { (options.stop ? *options.stop : options.stop.emplace()).push_back(value); });
  flag("--eos-token-id", "ID", "A token to stop at, in place of the model's own; may repeat",
       [=, &options](const std::string& value) {
         (options.eos_token_id ? *options.eos_token_id : options.eos_token_id.emplace()).push_back(whole(value));
       });
  flag("--system", "TEXT", "A chat's system message", assign(request.system));
  app.add_flag("--raw", request.raw, "Continue the prompt as it is, without the chat template")->group("Text");
  flag("--audio", "FILE", "A recording for Whisper, which a PROMPT may name too; may repeat",
       [&](const std::string& file) {
         request.prompts.push_back(file);
         request.are_audio = true;
       });
  flag("--language", "CODE", "The recording's language (default: detected); --task translate gives English",
       assign(options.language));
}

void add_generate(CLI::App& root, Request& request) {
  GenerateOptions& options = request.generate;
  CLI::App& app =
      add_command(root, "generate", "Write text, transcribe speech or make a picture", Command::kGenerate, request);
  add_model(app, "A language model, Whisper or a Stable Diffusion pipeline: a hub id, a folder or a file",
            options.model);
  add(app, "PROMPT", "", "Several are a batch. With none, a terminal holds a conversation, and a pipe gives the prompt",
      [&](const std::string& prompt) { options.text.prompts.push_back(options.request.prompt = prompt); })
      ->allow_extra_args();
  add(app, "--seed", "N", "Of sampling (default: a new one), or of a picture's noise, as in diffusers (default: 0)",
      [&](const std::string& value) {
        options.request.seed = parse_number<uint64_t>(value, 0, UINT64_MAX, "a whole number from 0 to 2^64 - 1");
        options.text.options.seed = options.request.seed;
      });
  add_session_flags(app, options.session);
  add_text_flags(app, options);
  add_picture_flags(app, options);
  app.callback([&request, &options] {
    request.command = Command::kGenerate;
    std::string& task = options.session.task;
    if (task == "transcribe" || task == "translate") options.text.options.task = std::exchange(task, "");
  });
}

void add_bench(CLI::App& root, Request& request) {
  BenchOptions& options = request.bench;
  CLI::App& app = add_command(root, "bench", "Time models side by side", Command::kBench, request);
  add(app, "MODEL", "", text("{}. One or more", kModelHelp), append(options.models))->required()->allow_extra_args();
  add(app, "--workload", "NAME=N,...", "A dimension's sizes to time at; may repeat", [&](const std::string& setting) {
    const auto [name, list] = parse_setting(setting);
    for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
      end = list.find(',', start);
      options.sweep[name].push_back(parse_size(list.substr(start, end - start)));
    }
  });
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
  for (const auto add_one :
       {add_optimize, add_export, add_compile, add_infer, add_bench, add_generate, add_verify, add_inspect, add_doctor})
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
