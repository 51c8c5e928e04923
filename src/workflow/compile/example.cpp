#include "workflow/compile/example.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "base/format.h"
#include "runners/engine_runner.h"
#include "workflow/samples/cases.h"

namespace burnish {
namespace {

constexpr std::string_view kProgram = R"c(/* Calls the model beside it once:
 *
 *   cc example.c -L. -lburnish -Wl,-rpath,'$ORIGIN' -o example && ./example [MODEL [DEVICE]]
 */
#include <stdio.h>
#include <stdlib.h>

#include "burnish.h"

static void check(burnish_status status) {{
  if (status == BURNISH_OK) return;
  fprintf(stderr, "error: %s\n", burnish_last_error());
  exit(1);
}}

int main(int argc, char** argv) {{
  const burnish_options options = {{.size = sizeof(options), .device = argc > 2 ? argv[2] : NULL{}}};
  burnish_model* model;
  burnish_context* context;
  check(burnish_open(argc > 1 ? argv[1] : "model.burnish", &options, &model));
  check(burnish_create_context(model, &context));

{}
  burnish_destroy_context(context);
  burnish_close(model);
  return 0;
}}
)c";

constexpr std::string_view kGeneration = R"c(  /* Put your tokenizer's ids here. */
  const int64_t prompt[] = {1, 2, 3};
  const burnish_generation generation = {.size = sizeof(generation), .max_new_tokens = 8};
  const int64_t* tokens;
  size_t count;
  check(burnish_generate(context, prompt, sizeof(prompt) / sizeof(*prompt), &generation, &tokens, &count));
  printf("tokens:");
  for (size_t i = 0; i < count; ++i) printf(" %lld", (long long)tokens[i]);
  printf("\n");
)c";

constexpr std::string_view kRun = R"c(  /* Put your data here. */
{}  const burnish_tensor inputs[] = {{
{}  }};
  burnish_tensor outputs[] = {{{}}};
  const size_t count = sizeof(outputs) / sizeof(*outputs);
  check(burnish_run(context, inputs, {}, outputs, count));

  for (const burnish_tensor* output = outputs; output < outputs + count; ++output) {{
    int64_t elements = 1;
    printf("%s [", output->name);
    for (int axis = 0; axis < output->rank; ++axis) {{
      printf(axis == 0 ? "%lld" : ", %lld", (long long)output->shape[axis]);
      elements *= output->shape[axis];
    }}
    printf("]");
    for (int i = 0; i < 4 && i < elements && output->type == BURNISH_FLOAT32; ++i) {{
      printf(" %g", ((const float*)output->data)[i]);
    }}
    printf("\n");
  }}
)c";

// Whatever a file calls its tensors stays a string.
std::string c_string(std::string_view name) {
  std::string spelled = "\"";
  for (const char letter : name) {
    const bool is_plain = letter >= ' ' && letter <= '~' && !std::string_view("\"\\?").contains(letter);
    spelled += is_plain ? std::string(1, letter) : text("\\{:03o}", static_cast<uint8_t>(letter));
  }
  return spelled + '"';
}

struct CType {
  std::string constant;
  std::string element;
};

CType c_type(DType dtype) {
  using enum DType;
  constexpr std::array kNamed = {kFloat32, kUint8, kInt8, kInt32, kInt64, kBool, kFloat16, kFloat64, kBFloat16};
  std::string constant = text("BURNISH_{}", dtype);
  std::ranges::transform(constant, constant.begin(),
                         [](char letter) { return static_cast<char>(std::toupper(letter)); });
  if (std::ranges::count(kNamed, dtype) == 0) constant = std::to_string(static_cast<int>(dtype));
  if (dtype == kFloat32 || dtype == kFloat64) return {constant, dtype == kFloat32 ? "float" : "double"};
  return {constant, text("{}int{}_t", to_string(dtype).starts_with("int") ? "" : "u", std::max(bit_width(dtype), 8))};
}

// The largest is valid as an id and as a mask. Floats that C has no type for stay zero.
double filler_for(const TensorView& tensor) {
  if (tensor.count() == 0 || is_packed(tensor.dtype) || (is_floating(tensor.dtype) && bit_width(tensor.dtype) < 32))
    return 0;
  const Tensor values = Tensor::cast_of(tensor, DType::kFloat64);
  return std::ranges::max(values.elements<double>());
}

// A model from an ONNX file may not say what it takes.
Batch example_call(Host& host, const Subject& subject) {
  const Signature signature = signature_of(subject.graph());
  Samples samples = subject.calls ? samples_for(host, subject) : Samples(host, signature, {}, {}, &subject.graph());
  const bool may_try = subject.graph().origin && subject.options.check;
  const auto runner = may_try ? open_engine(subject.model, {.threads = subject.options.threads}) : nullptr;
  return choose_cases(samples, {}, runner.get()).all.front().inputs;
}

std::string run_once(Host& host, const Subject& subject) {
  const Batch call = example_call(host, subject);
  std::string arrays;
  std::string inputs;
  for (size_t i = 0; i < call.size(); ++i) {
    const auto& [name, tensor] = call[i];
    const auto [constant, element] = c_type(tensor.dtype);
    arrays += text("  static {} data_{}[{}];\n", element, i, std::max<int64_t>(tensor.count(), 1));
    if (const double filler = filler_for(tensor); filler != 0) {
      arrays += text("  for (size_t i = 0; i < {}; ++i) data_{}[i] = {:g};\n", tensor.count(), i, filler);
    }
    const std::string shape = tensor.shape.rank() == 0 ? "NULL" : text("(const int64_t[]){{{}}}", join(tensor.shape));
    inputs += text("      {{{}, {}, {}, {}, data_{}}},\n", c_string(name), constant, tensor.shape.rank(), shape, i);
  }
  const auto named = [](const std::string& name) { return text("{{.name = {}}}", c_string(name)); };
  const std::vector<std::string> outputs = counted_outputs(signature_of(subject.graph()));
  return text(kRun, arrays, call.empty() ? "      {0},\n" : inputs, join(outputs | std::views::transform(named)),
              call.size());
}

}  // namespace

std::string example_program(Host& host, const Project& project) {
  const Subject& first = project.parts.front();
  if (first.model.metadata.contains(kGenerationKey) && token_input(signature_of(first.graph())) != nullptr) {
    return text(kProgram, "", kGeneration);
  }
  return text(kProgram, project.has_several_parts() ? ", .part = " + c_string(first.name()) : "",
              run_once(host, first));
}

}  // namespace burnish
