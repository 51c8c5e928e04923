// The flags of `generate`, for text and for pictures.
#include "cli/flags.h"

namespace burnish::flags {
namespace {

constexpr double kMostGuidance = 1000;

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

}  // namespace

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

}  // namespace burnish::flags
