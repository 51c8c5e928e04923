#include <algorithm>

#include "flows/configs/reader.h"
#include "flows/steps/kind.h"

namespace burnish::flows {
namespace {

using Type = Option::Type;

Field typed_item(const Field& value, const Option& option) {
  const std::vector<std::string> allowed = words_of(option.values);
  if (option.type == Type::kInteger || option.type == Type::kIntegers) {
    const int64_t number = value.integer();
    if (!allowed.empty() && std::ranges::count(allowed, std::to_string(number)) == 0)
      value.refuse("expected one of {}, got {}", join(allowed), number);
    return number;
  }
  if (allowed.empty()) return value.string();
  // Older configs name the integer types as ONNX Runtime does, as in QUInt8.
  const std::string word = value.string();
  return (word.starts_with("QInt") || word.starts_with("QUInt") ? Field(word.substr(1)).at(value.path()) : value)
      .one_of(allowed);
}

Field typed(const Field& value, const Option& option) {
  if (option.type == Type::kAny) return value;
  if (option.type == Type::kFlag) return value.flag();
  if (option.type == Type::kNumber) return value.number();
  if (option.type != Type::kTexts && option.type != Type::kIntegers) return typed_item(value, option);
  Field list = Field::list();
  for (const Field& item : value.items()) {
    if (item.present()) list.push(typed_item(item, option));
  }
  return list;
}

// Empty where it is one value.
std::vector<Field> choices_in(const Field& value, const Option& option, bool is_searched) {
  const bool is_open = !value.present() || value == Field("SEARCHABLE_VALUES");
  if (is_open) return option.searched.empty() ? std::vector<Field>() : Field::parse(option.searched).items();
  if (value.is_object() && value["olive_parameter_type"].present())
    return value["support"].is_list() ? value["support"].items() : std::vector<Field>();
  const bool is_single = option.type <= Type::kText;
  return is_searched && is_single && value.is_list() ? value.items() : std::vector<Field>();
}

void read_option(const Field& value, const Option& option, bool is_searched, Step& step, Reading& reading) {
  if (value == Field("DEFAULT_VALUE") || (!value.present() && !is_searched)) return;
  if (!option.excuse.empty()) {
    const Field harmless = Field::parse(option.harmless);
    if (value.present() && value != harmless && !equal_in_any_case(value.as_text(), harmless.as_text())) {
      reading.warnings().push_back(value.remark("it is not honoured: {}", option.excuse));
    }
    return;
  }
  std::vector<Field> choices = choices_in(value, option, is_searched);
  const bool asks_for_search =
      value == Field("SEARCHABLE_VALUES") || (value.is_object() && value["olive_parameter_type"].present());
  for (Field& each : choices) each = typed(each, option);
  if (is_searched && choices.size() > 1) return step.choices.push_back({std::string(option.name), std::move(choices)});
  if (asks_for_search && choices.size() != 1)
    reading.warnings().push_back(
        value.remark("it is not searched, and takes {}", choices.empty() ? "its default" : choices.front().dump()));
  if (!choices.empty()) step.options.set(option.name, choices.front());
  if (choices.empty() && value.present() && !asks_for_search) step.options.set(option.name, typed(value, option));
}

const StepKind* kind_spelled(const std::string& type) {
  const auto found = std::ranges::find_if(step_kinds(), [&](const StepKind& kind) {
    return kind.name == type || std::ranges::count(words_of(kind.old_names), type) > 0;
  });
  return found == step_kinds().end() ? nullptr : &*found;
}

std::optional<Step> read_step(const std::string& name, const Field& pass, Reading& reading) {
  std::vector<std::string> types;
  for (const StepKind& kind : step_kinds())
    std::ranges::move(words_of(text("{} {}", kind.name, kind.old_names)), std::back_inserter(types));
  std::erase(types, "");
  std::ranges::move(refused_types(), std::back_inserter(types));
  Section section(pass, "config");
  const std::string type = section.require("type").one_of(types);
  const StepKind* kind = kind_spelled(type);
  if (kind == nullptr) {
    reading.workflow.obstacles.push_back(pass.remark("{} is refused: {}", type, why_refused(type)));
    return std::nullopt;
  }

  Step step{name, std::string(kind->name), type, Field::object().at(section.path())};
  const bool is_searched = !section.take("disable_search").flag(false) && reading.workflow.search &&
                           reading.workflow.search->searches_options;
  for (const Option& option : kind->options) {
    const Field value = option.required           ? section.require(option.name)
                        : option.old_name.empty() ? section.take(option.name)
                                                  : section.take({option.name, option.old_name});
    read_option(value, option, is_searched, step, reading);
  }
  if (kind->takes_data) step.data = read_data_reference(section, read_script(section), reading);
  section.excuse("host", "every pass runs where Burnish does", reading.warnings());
  section.excuse("evaluator", "the workflow's own evaluator measures each candidate", reading.warnings());
  section.excuse("output_name", "the footprints name each pass's model", reading.warnings());
  reading.workflow.fresh = section.take("clean_run_cache").flag(false) || reading.workflow.fresh;
  section.warn_of_rest(reading.warnings());
  if (const Field name_of_data = step.options["external_data_name"];
      name_of_data.string("").contains('/') || name_of_data.string("").ends_with(".onnx")) {
    name_of_data.refuse("expected the name of a file, with no folder, that is not the model's");
  }
  if (kind->vet != nullptr) kind->vet(step.options);
  return step;
}

class FlowReader {
 public:
  FlowReader(const Field& passes, Reading& reading) : passes_(passes), reading_(reading) {
    for (const auto& [name, pass] : passes.members()) names_.push_back(name);
  }

  void add_all() { add("", Field::list_of(names_)); }

  void add(const std::string& name, const Field& pass_names) {
    Flow flow{name};
    std::vector<std::string> spelled;
    for (const Field& each : pass_names.items()) {
      spelled.push_back(std::ranges::count(names_, each.string()) > 0 ? each.string() : each.one_of(names_));
      if (const std::vector<Step>& place = place_named(spelled.back()); !place.empty()) flow.places.push_back(place);
    }
    if (name.empty()) flow.name = join(spelled, "-");
    for (size_t index = 0; index + 1 < flow.places.size(); ++index) {
      for (const Step& step : flow.places[index]) {
        if (step_kind(step.type).gives != StepKind::Gives::kLastFormat || step.type == kOptimization) continue;
        reading_.workflow.obstacles.push_back(passes_[flow.places[index + 1].front().name].remark(
            "no pass can follow {}, whose model is not ONNX", step.type));
      }
    }
    reading_.workflow.flows.push_back(std::move(flow));
  }

 private:
  // A pass that no flow has is never read, and so stands in nobody's way.
  const std::vector<Step>& place_named(const std::string& name) {
    const auto [entry, is_new] = places_.try_emplace(name);
    if (!is_new) return entry->second;
    std::vector<Field> alternatives = passes_[name].items();
    if (alternatives.empty()) passes_[name].refuse("expected a pass, or a list of them");
    if (!reading_.workflow.search) alternatives.resize(1);
    for (const Field& pass : alternatives) {
      if (std::optional<Step> step = read_step(name, pass, reading_)) entry->second.push_back(std::move(*step));
    }
    return entry->second;
  }

  const Field& passes_;
  Reading& reading_;
  std::vector<std::string> names_;
  std::map<std::string, std::vector<Step>> places_;
};

}  // namespace

void read_passes(const Field& passes, const Field& pass_flows, const Field& builds, Reading& reading) {
  FlowReader reader(passes, reading);
  for (const Field& flow : pass_flows.items()) reader.add("", flow);
  for (const auto& [name, build] : builds.members()) {
    Section section(build);
    const Field pipeline = section.take("pipeline").otherwise(builds["_default"]["pipeline"]);
    if (name != "_default") reader.add(name, pipeline.present() ? pipeline : section.require("pipeline"));
    section.excuse("output_dir", "each build has a folder of its own name in the workflow's", reading.warnings());
    section.excuse("host", "every pass runs where Burnish does", reading.warnings());
    for (const char* key : {"components", "target", "evaluator", "search_strategy"}) {
      if (const Field own = section.take(key); own.present())
        reading.workflow.obstacles.push_back(own.remark("a build cannot have its own; give it a config of its own"));
    }
    section.refuse_rest();
  }
  if (reading.workflow.flows.empty()) reader.add_all();
}

}  // namespace burnish::flows
