#include "workflow/export/arrangement.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "ir/caches.h"
#include "models/task.h"
#include "passes/fix_dimensions.h"
#include "passes/outputs.h"
#include "passes/recompose.h"
#include "workflow/job/pipeline_options.h"
#include "workflow/sources/decoder_files.h"
#include "workflow/sources/source.h"

namespace burnish {
namespace {

/// Optimum's flag for an example's size, the end of the names of the dimensions that it sets, and its default.
struct ExampleSize {
  std::string_view flag;
  std::string_view ending;
  int64_t usual;
};

constexpr ExampleSize kAudioLength = {"audio_sequence_length", "sequence_length", 16000};
constexpr std::array kExampleSizes = {ExampleSize{"batch_size", "batch_size", 2},
                                      ExampleSize{"sequence_length", "sequence_length", 16},
                                      ExampleSize{"height", "height", 64}, ExampleSize{"width", "width", 64},
                                      ExampleSize{"num_channels", "num_channels", 3}};

class Arranger {
 public:
  Arranger(Project& project, const ExportFlags& flags, Progress& progress)
      : project_(project), flags_(flags), progress_(progress), unused_sizes_(flags.example_sizes) {}

  std::vector<std::string> run() {
    if (flags_.for_transformers_js() && is_diffusion_model(project_.parts)) {
      fail("--layout {} has no place for a diffusion model", flags_.layout);
    }
    if (!flags_.library.empty()) follow_library();
    if (flags_.legacy) split_decoder();
    if (flags_.monolith) join_parts();
    if (flags_.no_dynamic_axes) fix_axes();
    for (const auto& [old_name, new_name] : flags_.renamed_outputs) rename_output(old_name, new_name);
    const bool has_pair = part_written_as(project_, kDecoderWithPastFile) != nullptr;
    if (flags_.no_post_process && !has_pair) note("--no-post-process", "there are no two decoders to merge");
    if (flags_.for_transformers_js() && project_.has_several_parts() && !has_pair) {
      fail("--layout {} needs a decoder with a cache: leave out --task, or end it in {}", flags_.layout,
           models::kWithPast);
    }
    for (const auto& [flag, size] : unused_sizes_) {
      note("--" + flag, flags_.no_dynamic_axes ? "the model has no such free dimension"
                                               : "no example is traced, and only --no-dynamic-axes fixes sizes");
    }
    return std::move(notes_);
  }

 private:
  Subject& first() { return project_.parts.front(); }
  bool has_side_file(const char* name) const {
    return std::ranges::count(project_.side_files, name, &SideFile::name) > 0;
  }
  void note(std::string_view flag, std::string_view why) {
    notes_.push_back(text("{} changes nothing: {}.", flag, why));
  }

  Subject derived(const Subject& original, Graph graph, std::string_view file) {
    Subject subject = original;
    std::vector<CachePair> caches = cache_pairs(signature_of(graph));
    subject.model.parts = {{std::filesystem::path(file).stem(), std::move(graph), std::move(caches)}};
    // Those sizes are in the graph already.
    const DimSizes fixed = std::exchange(subject.options.shape, {});
    apply_options(subject, progress_);
    subject.options.shape = fixed;
    return subject;
  }

  void follow_library() {
    const std::string_view own = is_diffusion_model(project_.parts) ? "diffusers"
                                 : has_side_file("modules.json")    ? "sentence_transformers"
                                                                    : "transformers";
    if (flags_.library == own) return;
    if (flags_.library != "transformers" || own != "sentence_transformers") {
      fail("--library-name {} does not suit this model, which is saved for {}", flags_.library, own);
    }
    const std::vector<std::string>& names = first().graph().output_names;
    const size_t position = std::ranges::find(names, "last_hidden_state") - names.begin();
    if (position == names.size()) return;
    first() = derived(first(), select_outputs(first().graph(), {&position, 1}), kOnnxName);
  }

  void split_decoder() {
    const Subject whole = first();
    const auto task = whole.model.metadata.find("task");
    if (task == whole.model.metadata.end() || task->second != to_string(models::Task::kTextGeneration)) {
      return note("--legacy", "it is for decoders that generate text");
    }
    project_.parts = {derived(whole, legacy_decoder(whole.graph(), false), kDecoderFile)};
    if (whole.model.parts.front().caches.empty()) return;
    project_.parts.push_back(derived(whole, legacy_decoder(whole.graph(), true), kDecoderWithPastFile));
  }

  void join_parts() {
    if (!project_.has_several_parts()) return note("--monolith", "the model is one file anyway");
    const Subject* encoder = part_written_as(project_, kEncoderFile);
    const Subject* decoder = part_written_as(project_, kDecoderFile);
    if (encoder == nullptr || decoder == nullptr) fail("--monolith cannot join the parts of a diffusion model");
    if (encoder->options.task.ends_with(models::kWithPast)) {
      fail("--monolith has no cache, so it does not go with the task {}", encoder->options.task);
    }
    project_.parts = {derived(*decoder, join_encoder_and_decoder(encoder->graph(), decoder->graph()), kOnnxName)};
  }

  void fix_axes() {
    if (project_.has_several_parts() || is_diffusion_model(project_.parts)) {
      fail("--no-dynamic-axes is for a model of one file that is no diffusion model; name each size with --shape");
    }
    if (!first().model.parts.front().caches.empty()) {
      fail("--no-dynamic-axes cannot fix a cache, which grows; name a task without {}", models::kWithPast);
    }
    const Signature signature = signature_of(first().graph());
    const bool hears = std::ranges::count(signature.inputs, "input_values", &Port::name) > 0;
    DimSizes sizes;
    for (const std::string& name : dim_names(signature)) {
      const auto suits = [&](const ExampleSize& size) { return name.ends_with(size.ending); };
      const ExampleSize* size =
          hears && suits(kAudioLength) ? &kAudioLength : std::ranges::find_if(kExampleSizes, suits);
      if (size == kExampleSizes.end()) fail("--no-dynamic-axes has no size for '{}'; give one with --shape", name);
      const std::string flag(size->flag);
      sizes[name] = flags_.example_sizes.contains(flag) ? flags_.example_sizes.at(flag) : size->usual;
      unused_sizes_.erase(flag);
    }
    Graph fixed = with_context("--no-dynamic-axes", [&] { return fix_dimensions(first().graph(), sizes); });
    first() = derived(first(), std::move(fixed), kOnnxName);
    first().options.shape.merge(sizes);
  }

  void rename_output(const std::string& old_name, const std::string& new_name) {
    if (project_.has_several_parts()) fail("--rename-output is for a model of one file");
    if (old_name.starts_with(kPresentPrefix)) fail("--rename-output: a cache is known by its name, and keeps it");
    const Signature signature = signature_of(first().graph());
    const size_t position = with_context("--rename-output", [&] { return signature.output_index(old_name); });
    const auto has_it = [&](const std::vector<Port>& ports) {
      return std::ranges::count(ports, new_name, &Port::name) > 0;
    };
    if (has_it(signature.inputs) || has_it(signature.outputs))
      fail("--rename-output: the name '{}' is taken", new_name);
    first().model.parts.front().graph.output_names[position] = first().outputs[position].name = new_name;
  }

  Project& project_;
  const ExportFlags& flags_;
  Progress& progress_;
  std::map<std::string, int64_t> unused_sizes_;
  std::vector<std::string> notes_;
};

}  // namespace

std::vector<std::string> arrange(Project& project, const ExportFlags& flags, Progress& progress) {
  return Arranger(project, flags, progress).run();
}

std::string_view onnx_name(const Subject& part) {
  for (const std::string_view file : {kEncoderFile, kDecoderFile, kDecoderWithPastFile}) {
    if (part.name() + ".onnx" == file) return file;
  }
  return kOnnxName;
}

const Subject* part_written_as(const Project& project, std::string_view file) {
  const auto found = std::ranges::find_if(project.parts, [&](const Subject& each) { return onnx_name(each) == file; });
  return found == project.parts.end() ? nullptr : &*found;
}

}  // namespace burnish
