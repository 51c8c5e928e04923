// The functions of burnish.h. No exception leaves them.
#include <algorithm>
#include <array>

#include "base/version.h"
#include "capi/open_model.h"
#include "capi/status.h"
#include "pipelines/tokens/loop.h"
#include "pipelines/tokens/options.h"

// NOLINTBEGIN(readability-identifier-naming)
struct burnish_model {
  std::shared_ptr<const burnish::capi::OpenModel> open;
};

struct burnish_context {
  std::shared_ptr<const burnish::capi::OpenModel> model;
  std::vector<burnish::Tensor> results;
  burnish::TokenIds tokens;
  burnish::PromptCache cache;
};
// NOLINTEND(readability-identifier-naming)

namespace burnish::capi {
namespace {

// Of a fixed size, so that reporting a lack of memory needs none.
thread_local std::array<char, 2048> last_error;

burnish_status report(burnish_status status, std::string_view message) {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

burnish_status guarded(FunctionRef<void()> work) noexcept {
  try {
    work();
    return BURNISH_OK;
  } catch (const Refusal& refusal) {
    return report(refusal.status, refusal.what());
  } catch (const std::bad_alloc&) {
    return report(BURNISH_FAILED, "out of memory");
  } catch (const std::exception& error) {
    return report(BURNISH_FAILED, error.what());
  } catch (...) {
    return report(BURNISH_FAILED, "a callback threw an exception");
  }
}

NamedTensor borrow(const burnish_tensor& given) {
  expect_given(given.name, "an input's name");
  return with_context(text("the input '{}'", given.name), [&]() -> NamedTensor {
    const std::optional<DType> dtype = dtype_from_number(given.type);
    if (!dtype || !is_real(*dtype)) fail("there is no type {}", given.type);
    if (given.rank < 0 || given.rank > kMaxRank) fail("its rank is {}, not one from 0 to {}", given.rank, kMaxRank);
    if (given.rank > 0 && given.shape == nullptr) fail("its shape is null");
    const TensorView view{*dtype, Extents(std::span(given.shape, given.rank)), const_cast<void*>(given.data)};
    if (view.size_bytes() > 0 && given.data == nullptr) fail("its data is null");
    const bool is_aligned = reinterpret_cast<uintptr_t>(given.data) % byte_size(*dtype, 1) == 0;
    return {given.name, is_aligned && given.data != nullptr ? Tensor::borrow(view) : Tensor::copy_of(view)};
  });
}

void run(burnish_context& context, std::span<const burnish_tensor> given, std::span<burnish_tensor> wanted) {
  const Runner& runner = context.model->runner();
  std::vector<NamedTensor> inputs(given.size());
  std::vector<std::string> names;
  failing_as(BURNISH_BAD_INPUT, [&] {
    std::ranges::transform(given, inputs.begin(), borrow);
    runner.signature().check(inputs);
    for (const burnish_tensor& output : wanted) {
      expect_given(output.name, "an output's name");
      runner.signature().output_index(output.name);
      if (std::ranges::count(names, output.name) > 0) fail("the output '{}' is asked for twice", output.name);
      names.emplace_back(output.name);
    }
  });
  if (names.empty()) throw Refusal{BURNISH_BAD_ARGUMENT, "no output is asked for"};
  context.results = runner.run(inputs, names);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Tensor& result = context.results[i];
    wanted[i] = {wanted[i].name, static_cast<int32_t>(result.dtype), result.shape.rank(), result.shape.begin(),
                 result.data};
  }
}

void generate(burnish_context& context, TokenIds prompt, const burnish_generation& asked) {
  const auto if_set = []<class T>(T value) { return value != 0 ? std::optional(value) : std::nullopt; };
  const GenerationOptions options{.max_new_tokens = if_set(asked.max_new_tokens),
                                  .temperature = if_set(asked.temperature),
                                  .top_k = if_set(asked.top_k),
                                  .top_p = if_set(asked.top_p),
                                  .seed = asked.seed};
  const TokenModel model = context.model->token_model();
  const TokenRules rules =
      failing_as(BURNISH_BAD_ARGUMENT, [&] { return rules_for(context.model->generation(), model, options); });
  const std::unique_ptr<TokenLoop> loop = failing_as(
      BURNISH_BAD_INPUT, [&] { return continue_prompts(model, {std::move(prompt)}, rules, &context.cache); });
  TokenIds tokens;
  for (bool goes_on = true; goes_on && loop->step();) {
    for (const int64_t token : loop->rows().front().new_ids().subspan(tokens.size())) {
      tokens.push_back(token);
      goes_on = asked.on_token == nullptr || asked.on_token(token, asked.user) == 0;
    }
  }
  context.tokens = std::move(tokens);
}

size_t listed(const std::vector<burnish_tensor>* tensors, const burnish_tensor** list) {
  if (list != nullptr) *list = tensors != nullptr ? tensors->data() : nullptr;
  return tensors != nullptr ? tensors->size() : 0;
}

}  // namespace
}  // namespace burnish::capi

using namespace burnish::capi;

const char* burnish_version() {
  return burnish::version().data();
}  // NOLINT(bugprone-suspicious-stringview-data-usage)
const char* burnish_last_error() { return last_error.data(); }

burnish_status burnish_open(const char* path, const burnish_options* options, burnish_model** model) {
  return guarded([&] {
    expect_given(model, "model");
    *model = nullptr;
    expect_given(path, "path");
    *model = new burnish_model{std::make_shared<const OpenModel>(path, read_options(options))};
  });
}

void burnish_close(burnish_model* model) { delete model; }

size_t burnish_inputs(const burnish_model* model, const burnish_tensor** inputs) {
  return listed(model != nullptr ? &model->open->inputs() : nullptr, inputs);
}

size_t burnish_outputs(const burnish_model* model, const burnish_tensor** outputs) {
  return listed(model != nullptr ? &model->open->outputs() : nullptr, outputs);
}

burnish_status burnish_create_context(const burnish_model* model, burnish_context** context) {
  return guarded([&] {
    expect_given(context, "context");
    *context = nullptr;
    expect_given(model, "model");
    *context = new burnish_context{model->open};
  });
}

void burnish_destroy_context(burnish_context* context) { delete context; }

burnish_status burnish_run(burnish_context* context, const burnish_tensor* inputs, size_t input_count,
                           burnish_tensor* outputs, size_t output_count) {
  return guarded([&] {
    expect_given(context, "context");
    if (input_count > 0) expect_given(inputs, "inputs");
    expect_given(outputs, "outputs");
    run(*context, {inputs, input_count}, {outputs, output_count});
  });
}

burnish_status burnish_generate(burnish_context* context, const int64_t* prompt, size_t prompt_length,
                                const burnish_generation* options, const int64_t** tokens, size_t* token_count) {
  return guarded([&] {
    expect_given(context, "context");
    if (prompt_length > 0) expect_given(prompt, "prompt");
    expect_given(tokens, "tokens");
    expect_given(token_count, "token_count");
    generate(*context, {prompt, prompt + prompt_length}, read_options(options));
    *tokens = context->tokens.data();
    *token_count = context->tokens.size();
  });
}
